"""`trace`: where in its thinking a model decides, and whether emptiness is what settles it."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.probing.probed import Probed
from darapti.results.base import Result
from darapti.results.tracing import Tracing
from darapti.runs.command import recorded
from darapti.tracing.costs import TraceCost
from darapti.tracing.plan import Choices, TracePlan


@recorded
def trace(
    model: str | Path,
    *,
    out: str | Path | None = None,
    traces: str | Path | Result | None = None,
    resamples: int = Choices.resamples,
    thought: str | Sequence[str] | None = None,
    edit: str = Choices.edit,
    at: str | int | None = None,
    lead_in: str | None = None,
    marker: str | None = None,
    marker_server: str | None = None,
    direction: str | Path | Result | None = None,
    contrast: str | None = None,
    site: str | None = None,
    dose: float = Choices.dose,
    limit: int | None = None,
    **options: Any,
) -> Tracing:
    """Score the verdict after each sentence, sample again where it moves, and put thoughts in.

    `traces` is a run of replies to study in place of generating them. `thought` is your own
    sentence, or several, and `marker` a model that says what each sentence is about. A probed
    run's `direction` is read along each trace, and steered while the model thinks.
    """
    plan = _plan(
        model, traces=traces, resamples=resamples, thought=thought, edit=edit, at=at,
        lead_in=lead_in, marker=marker, marker_server=marker_server, direction=direction,
        contrast=contrast, site=site, dose=dose, limit=limit, **options,
    )  # fmt: skip
    with plan.run(out) as folder:
        return Tracing.finish(folder)


def dry_run_trace(model: str | Path, **options: Any) -> TraceCost:
    """Tokens and memory for `trace`, which takes the same options. No weights are fetched."""
    return TraceCost.of(_plan(model, **options))


def _plan(
    model: str | Path,
    traces: str | Path | Result | None = None,
    direction: str | Path | Result | None = None,
    contrast: str | None = None,
    **options: Any,
) -> TracePlan:
    if contrast and not direction:
        raise UserError("--contrast applies to a direction. Add --direction.")
    own = {
        field.name: options.pop(field.name) for field in fields(Choices) if field.name in options
    }
    probed = Probed.open(direction, contrast) if direction else None
    return TracePlan.of(model, Choices(**own), options, Path(traces) if traces else None, probed)
