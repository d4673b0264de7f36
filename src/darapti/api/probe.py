"""`probe`: directions and their controls, by layer and position."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.errors import UserError
from darapti.probing.plan import Plan
from darapti.probing.running import carry_out
from darapti.results.probing import Probing
from darapti.runs.answers import claim, items_identity
from darapti.runs.settings import settings
from darapti.runs.traces import Traces

TRIPLETS = 16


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
    **options: Any,
) -> Probing:
    """Evaluate a model, keep its activations, and search them for each contrast's direction.

    A contrast that is not built in names a column of `items`, or of `labels`, a table of item ids.
    `estimator` is any scikit-learn classifier, or the name of a built-in one.
    `traces` is a run of replies, as from a server, to replay in place of generating.
    """
    plan = plan_probe(
        model, out, traces, options,
        contrasts=contrasts, sites=sites, positions=positions, labels=labels, estimator=estimator,
    )  # fmt: skip
    return run_probe(plan, out)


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
        given = given | {"triplets": TRIPLETS}
    options = source.as_asked(given) if source else settings(given, out)
    return Plan.of(Local.open(model, options), traces=source, **choices)


def run_probe(plan: Plan, out: str | Path | None = None) -> Probing:
    origin = plan.traces.identity(plan.local) if plan.traces else {}
    with claim(plan.local, out, items_identity(plan.local) | origin) as folder:
        carry_out(plan, folder)
        return Probing.finish(folder)
