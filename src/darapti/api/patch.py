"""`patch`: activation patching, within a checkpoint or from one into another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.causal.directions import open_probed
from darapti.causal.experiment import Thinking, open_model
from darapti.causal.patch_plan import PatchPlan
from darapti.probing.records import HEADLINE
from darapti.results.base import Result
from darapti.results.causal import Patching
from darapti.runs.command import recorded
from darapti.studies.steps import run_patch


@recorded
def patch(
    model: str | Path,
    *,
    out: str | Path | None = None,
    pairs: str | Path | None = None,
    source: str | Path | None = None,
    sites: str | Sequence[str] = "resid",
    by: str | None = None,
    method: str = "exact",
    direction: str | Path | Result | None = None,
    contrast: str | None = None,
    limit: int | None = None,
    thinking: str = "replay",
    traces: str | Path | None = None,
    **options: Any,
) -> Patching:
    """Patch between the two prompts of each pair, or with `source`, between two checkpoints.

    `pairs` is a kind of pair or a table of your own. With `items`, pairs are made of those that
    differ in the column `contrast`. `direction` is a probed run: its direction is patched alone,
    beside the whole activation. `traces` is a run of replies to replay in place of generating.
    """
    reasoning = Thinking.of(thinking, traces)
    usual = HEADLINE if pairs == "crossed" else "existence"
    probed = open_probed(direction, contrast, usual) if direction else None
    local = open_model(model, options, out, reasoning, probed.folder if probed else None)
    if probed:
        contrast = probed.contrast if "items" in probed.folder.manifest else None
    plan = PatchPlan.of(
        local,
        pairs=pairs,
        source=Local.open(source, local.options) if source else None,
        sites=sites,
        by=by,
        method=method,
        probed=probed,
        contrast=contrast,
        limit=limit,
        thinking=reasoning,
    )
    return run_patch(plan, out)
