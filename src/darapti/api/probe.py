"""`probe`: directions and their controls, by layer and position."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.results.probing import Probing
from darapti.runs.command import recorded
from darapti.studies.steps import plan_probe, run_probe


@recorded
def probe(
    model: str | Path,
    *,
    out: str | Path | None = None,
    contrasts: str | Sequence[str] | None = None,
    sites: str | Sequence[str] = "resid",
    positions: str | Sequence[str] | None = None,
    labels: str | Path | None = None,
    estimator: object = None,
    traces: str | Path | None = None,
    prompts_only: bool = False,
    **options: Any,
) -> Probing:
    """Evaluate a model, keep its activations, and search them for each contrast's direction.

    A contrast that is not built in names a column of `items`, or of `labels`, a table of item ids.
    `estimator` is any scikit-learn classifier, or the name of a built-in one.
    `traces` is a run of replies, as from a server, to replay in place of generating.
    With `prompts_only`, `subject-exists` is sought in the prompts, and no item is answered.
    """
    plan = plan_probe(
        model, out, traces, options, contrasts=contrasts, sites=sites, positions=positions,
        labels=labels, estimator=estimator, prompts_only=prompts_only,
    )  # fmt: skip
    return run_probe(plan, out)
