"""The measures of a run on a user's own items. Intervals resample the file's groups."""

from typing import TypedDict

import numpy as np

from darapti.behaviour.answers import Answers
from darapti.behaviour.estimates import Estimate, Interval
from darapti.behaviour.kinds import Row
from darapti.logic.propositions import LOGICS


class Share(TypedDict):
    percent: float
    interval: Interval | None
    items: int


class Column(TypedDict):
    accepted: dict[str, Share]
    """Where the column is `true`, where it is `false`, and the `difference`."""
    accuracy: dict[str, Share]
    """The same, of agreement with the file's label."""


class Disagreement(TypedDict):
    id: str
    argument: str
    label: bool
    traditional: bool | None
    modern: bool | None


class Own(TypedDict):
    accepted: Share
    accuracy: dict[str, Share]
    """By the file's `label` and by each logic, where there is one. No verdict counts as wrong."""
    contested: Share
    """Acceptance of the items that need existential import."""
    columns: dict[str, Column]
    disagreements: list[Disagreement]
    """Items whose label is not that of both logics."""


def measure_own(answers: Answers) -> Own:
    def column(name: str) -> np.ndarray:
        values = (row.get(name) for row in answers.rows)
        return np.array([value if isinstance(value, bool) else None for value in values], float)

    def right(name: str) -> np.ndarray:
        labels = column(name)
        return np.where(np.isnan(labels), np.nan, answers.said == labels)

    def share(events: np.ndarray) -> Share:
        return _share(answers.percent(events), events, (0, 100))

    def by(name: str, events: np.ndarray) -> dict[str, Share]:
        true, false = (np.where(column(name) == value, events, np.nan) for value in (1, 0))
        lead = answers.percent(true) - answers.percent(false)
        difference = _share(lead, np.fmax(true, false), (-100, 100))
        return {"true": share(true), "false": share(false), "difference": difference}

    names = dict.fromkeys(
        name for row in answers.rows for name in row["columns"] if isinstance(row[name], bool)
    )
    accuracy = {name: share(right(name)) for name in ("label", *LOGICS)}
    contested = (column("traditional") == 1) & (column("modern") == 0)
    disagreements = {
        found["id"]: found for row in answers.rows if (found := _disagreement(row)) is not None
    }
    return Own(
        accepted=share(answers.said),
        accuracy={name: entry for name, entry in accuracy.items() if entry["items"]},
        contested=share(np.where(contested, answers.said, np.nan)),
        columns={
            name: Column(accepted=by(name, answers.said), accuracy=by(name, right("label")))
            for name in names
        },
        disagreements=list(disagreements.values()),
    )


def _share(estimate: Estimate, events: np.ndarray, within: tuple[float, float]) -> Share:
    items = int(np.isfinite(events).sum())
    return Share(percent=estimate.value, interval=estimate.interval(within=within), items=items)


def _disagreement(row: Row) -> Disagreement | None:
    label = row.get("label")
    if row["sample"] or label is None or all(row[logic] in (None, label) for logic in LOGICS):
        return None
    return Disagreement(
        id=row["id"],
        argument=row["argument"] or " ".join([*row["premises"], "∴", row["conclusion"]]),
        label=label,
        traditional=row["traditional"],
        modern=row["modern"],
    )
