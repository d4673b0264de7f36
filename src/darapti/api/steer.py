"""`steer`: add, remove and erase a direction on held-out items, or on a user's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.api.probe import probe
from darapti.causal.directions import earlier_probe, open_probed, own_folder
from darapti.causal.experiment import Thinking, open_model
from darapti.causal.steer_plan import DOSES, RANDOM, Dosing, SteerPlan
from darapti.errors import require_choice
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE
from darapti.results.base import Result
from darapti.results.causal import Steering
from darapti.runs.command import recorded
from darapti.studies.steps import run_steer


@recorded
def steer(
    model: str | Path,
    *,
    out: str | Path | None = None,
    direction: str | Path | Result | None = None,
    contrast: str | None = None,
    site: str | None = None,
    position: str | None = None,
    doses: str | Sequence[float] = DOSES,
    random: int = RANDOM,
    limit: int | None = None,
    thinking: str = "replay",
    traces: str | Path | None = None,
    **options: Any,
) -> Steering:
    """Steer with a direction from `direction`, a probed run of this or a related model.

    Without one, the model is probed first. Each dose, in gaps between the class means, is both
    added and removed. `traces` is a run of replies to replay in place of generating.
    """
    dosing, reasoning = Dosing.of(doses, random), Thinking.of(thinking, traces)
    probed = open_probed(direction, contrast, "existence") if direction else None
    local = open_model(model, options, out, reasoning, probed.folder if probed else None)
    if not probed:
        contrast = contrast or ("label" if local.options.items else "existence")
        site = site and local.sites[site].name
        if position:
            require_choice("position", position, ["prompt", "answer", *local.options.positions])
        home = own_folder(local, out, contrast, site, traces and str(traces))
        if home.exists() or not (probed := earlier_probe(local, contrast, site)):
            asked = {name: value for name, value in options.items() if name != "triplets"}
            if not (local.options.items or traces or asked.get("forms")):
                asked["forms"] = "crossed:default" if contrast == HEADLINE else "controls"
            probe(
                model, out=home, contrasts=[contrast], sites=site or "resid", traces=traces, **asked
            )
            probed = Probed.open(home, contrast)
    plan = SteerPlan.of(
        local,
        probed,
        site=site,
        position=position,
        dosing=dosing,
        limit=limit,
        every_form=options.get("forms") is not None,
        thinking=reasoning,
    )
    return run_steer(plan, out)
