"""`interchange`: whether a model uses a direction, and whether one carries a shift of logic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.api.probe import plan_probe, run_probe
from darapti.asking.local import Local
from darapti.causal.interchange.plan import Choices, Plan, require_unedited
from darapti.causal.interchange.transplant import Transplanting
from darapti.errors import UserError
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE
from darapti.results.base import Result
from darapti.results.interchange import Interchange, Transplant
from darapti.rows import digest
from darapti.runs.answers import claim, items_identity
from darapti.runs.folder import slug
from darapti.runs.settings import local_like, settings


def interchange(
    model: str | Path,
    *,
    out: str | Path | None = None,
    direction: str | Path | Result | None = None,
    contrast: str | None = None,
    source: str | Path | None = None,
    layers: str | Sequence[int] | None = None,
    positions: str | Sequence[str] | None = None,
    ranks: str | Sequence[int] | None = None,
    steps: int = Choices.steps,
    random: int = Choices.random,
    **options: Any,
) -> Interchange | Transplant:
    """Swap a direction's coordinate between held-out items, and see whether the verdict follows.

    `direction` is a probed run of this or a related model, whose settings are taken. Without one,
    the model is probed first. With `source`, a related checkpoint, the mean difference between
    the two is added in place of any swap. `triplets` counts the test's sets of terms.
    """
    sets = options.pop("triplets", None)
    choices = Choices(
        layers=layers, positions=positions, ranks=ranks, steps=steps, random=random, sets=sets
    )
    if source:
        swaps = direction or contrast or options.get("items")
        if swaps or choices != Choices(layers=layers, sets=sets):
            raise UserError(
                "--source adds the difference between two checkpoints on the crossed items, and "
                "swaps nothing. Of the test's own options, give it --layers alone."
            )
        target = Local.open(model, settings(options, out))
        return run_transplant(target, Local.open(source, target.options), choices, out)
    probed = Probed.open(direction or _probe(model, contrast, choices, options), contrast)
    return run_interchange(local_like(probed.folder, model, options), probed, choices, out)


def run_interchange(
    local: Local, probed: Probed, choices: Choices | None = None, out: str | Path | None = None
) -> Interchange:
    try:
        plan = Plan.of(local, probed, choices or Choices())
        identity = items_identity(local, "interchange") | plan.identity
        with claim(local, out, identity, plan.facts, title="interchange") as folder:
            plan.carry_out(folder)
            return Interchange.finish(folder)
    finally:
        local.unload()


def run_transplant(
    target: Local, source: Local, choices: Choices | None = None, out: str | Path | None = None
) -> Transplant:
    try:
        plan = Transplanting.of(target, source, choices or Choices())
        identity = items_identity(target, "transplant") | plan.identity
        names = {"source_name": source.checkpoint.short_name, "target_name": target.name}
        if source.checkpoint.short_name == target.checkpoint.short_name:
            names = {"source_name": source.checkpoint.name, "target_name": target.checkpoint.name}
        title = f"transplant {names['source_name']} into"
        with claim(target, out, identity, names, title=title) as folder:
            plan.carry_out(folder)
            return Transplant.finish(folder)
    finally:
        source.unload()
        target.unload()


def _probe(
    model: str | Path, contrast: str | None, choices: Choices, options: dict[str, Any]
) -> Result:
    """In a folder of its own, so that no other analysis is displaced."""
    if not (contrast or options.get("items")):
        contrast = HEADLINE
    given = {"forms": "crossed:default"} if contrast == HEADLINE else {}
    plan = plan_probe(model, None, None, given | options, contrasts=contrast)
    local = plan.local
    require_unedited(local)
    choices.layers_among(range(len(local.sites.blocks)))
    code = digest([local.identity, items_identity(local), contrast])[:6]
    return run_probe(plan, Path("runs", f"{slug(f'probe for interchange {local.name}')}-{code}"))
