"""`interchange`: whether a model uses a direction, and whether one carries a shift of logic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.causal.interchange.plan import Choices
from darapti.errors import UserError
from darapti.probing.probed import Probed
from darapti.results.base import Result
from darapti.results.interchange import Interchange, Transplant
from darapti.runs.command import recorded
from darapti.runs.settings import local_like, settings
from darapti.studies.steps import probe_for_interchange, run_interchange, run_transplant


@recorded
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
    probed = Probed.open(
        direction or probe_for_interchange(model, contrast, choices, options), contrast
    )
    return run_interchange(local_like(probed.folder, model, options), probed, choices, out)
