"""From a plan to its result: the steps that the verbs take, and that a study strings together."""

from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.causal.interchange.plan import Choices, require_unedited
from darapti.causal.interchange.plan import Plan as InterchangePlan
from darapti.causal.interchange.transplant import Transplanting
from darapti.causal.patch_plan import PatchPlan
from darapti.causal.steer_plan import SteerPlan
from darapti.errors import UserError
from darapti.probing.plan import Plan
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE
from darapti.probing.running import carry_out
from darapti.results.base import Result
from darapti.results.causal import Patching, Steering
from darapti.results.interchange import Interchange, Transplant
from darapti.results.probing import Probing
from darapti.rows import digest
from darapti.runs.answers import claim, items_identity
from darapti.runs.folder import slug
from darapti.runs.settings import settings
from darapti.runs.traces import Traces

PROBED_TRIPLETS = 16


def plan_probe(
    model: str | Path,
    out: str | Path | None,
    traces: str | Path | None,
    given: dict[str, Any],
    **choices: Any,
) -> Plan:
    """`given` has the shared options, and `choices` those of `Plan.of`."""
    if given.get("server"):
        raise UserError("A server gives no activations. Evaluate there, then probe with --traces.")
    source = Traces.at(traces) if traces else None
    if not (source or given.get("items")) and given.get("triplets") is None:
        given = given | {"triplets": PROBED_TRIPLETS}
    options = source.as_asked(given) if source else settings(given, out)
    return Plan.of(Local.open(model, options), traces=source, **choices)


def run_probe(plan: Plan, out: str | Path | None = None) -> Probing:
    origin = plan.traces.identity(plan.local) if plan.traces else {}
    with claim(plan.local, out, items_identity(plan.local) | origin) as folder:
        carry_out(plan, folder)
        return Probing.finish(folder)


def run_interchange(
    local: Local, probed: Probed, choices: Choices | None = None, out: str | Path | None = None
) -> Interchange:
    try:
        plan = InterchangePlan.of(local, probed, choices or Choices())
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


def probe_for_interchange(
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


def run_patch(plan: PatchPlan, out: str | Path | None = None) -> Patching:
    with plan.run(out) as folder:
        return Patching.finish(folder)


def run_steer(plan: SteerPlan, out: str | Path | None = None) -> Steering:
    with plan.run(out) as folder:
        return Steering.finish(folder)
