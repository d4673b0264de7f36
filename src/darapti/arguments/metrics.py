"""Scores on labelled arguments. F1 and accuracy run from 0 to 1, and intervals resample stories."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from darapti.arguments.files import LABELS
from darapti.behaviour.answers import split_by
from darapti.behaviour.kinds import Row
from darapti.logic.propositions import LOGICS
from darapti.resampling import Floats, ratio, t_interval, weights

VIEWS = ("all", "supported")
"""Every labelled row, and those whose formulas support their label."""
ANSWERS = (*LABELS, None)


def _macro_f1(confusion: Floats) -> Any:
    """Over the three labels. An unreadable answer is a miss, and a label never met scores 0."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    sizes = confusion.sum(-1) + confusion.sum(-2)[..., :3]
    return np.nan_to_num(ratio(2 * hits, sizes)).mean(-1)


def _figures(confusion: Floats) -> dict[str, Any]:
    """From counts [..., label, answer]."""
    total = confusion.sum((-2, -1))
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    # The same answers, dealt out with no regard to the arguments.
    shuffled = confusion.sum(-1)[..., None] * confusion.sum(-2)[..., None, :]
    f1, chance = _macro_f1(confusion), _macro_f1(shuffled)
    return {
        "macro_f1": f1,
        "accuracy": hits.sum(-1) / total,
        "chance_f1": chance,
        "above_chance": f1 - chance,
        **{
            label: ratio(hits[..., i], confusion[..., i, :].sum(-1))
            for i, label in enumerate(LABELS)
        },
    }


@dataclass(frozen=True)
class Tally:
    stories: list[str]
    counts: Floats
    """[story, label, answer]"""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Tally":
        stories = {story: i for i, story in enumerate(dict.fromkeys(r["story"] for r in rows))}
        counts = np.zeros((len(stories), len(LABELS), len(ANSWERS)))
        for row in rows:
            counts[
                stories[row["story"]], LABELS.index(row["label"]), ANSWERS.index(row["verdict"])
            ] += 1
        return cls(list(stories), counts)

    @cached_property
    def estimates(self) -> dict[str, Any]:
        return _figures(self.counts.sum(0))

    @cached_property
    def draws(self) -> dict[str, Any]:
        return _figures(np.tensordot(weights(self.stories), self.counts, 1))


def _view(rows: Sequence[Row], view: str) -> list[Row]:
    """Where labels have two values, an uncertain conclusion is one that does not follow."""
    return [
        {**row, "verdict": "False"}
        if row.get("two_valued") and row["verdict"] == "Unknown"
        else row
        for row in rows
        if row["label"] and (view == "all" or row["supported"])
    ]


def _accuracy(rows: Sequence[Row], truth: str = "label") -> dict[str, Any]:
    right = sum(row["verdict"] == row[truth] for row in rows)
    return {"rows": len(rows), "accuracy": right / len(rows) if rows else None}


def _summary(rows: Sequence[Row]) -> dict[str, Any] | None:
    if not rows:
        return None
    tally = Tally.of(rows)
    confusion, figures = tally.counts.sum(0), tally.estimates
    commonest = int(confusion.sum(1).argmax())
    constant = _figures(np.outer(confusion.sum(1), np.arange(len(ANSWERS)) == commonest))
    with_sef = [row for row in rows if row["sef"]]
    return {
        "rows": len(rows),
        "stories": len(tally.stories),
        **{name: value for name, value in figures.items() if name not in LABELS},
        "intervals": {
            name: t_interval(figures[name], tally.draws[name], len(tally.stories))
            for name in ("macro_f1", "accuracy", "above_chance")
        },
        "by_label": {label: figures[label] for label in LABELS},
        "by_sef": {
            s: _accuracy(part) for s, part in split_by(with_sef, lambda r: r["sef"]).items()
        },
        "confusion": confusion.astype(int),
        "constant": {
            "answer": LABELS[commonest],
            **{name: constant[name] for name in ("macro_f1", "accuracy")},
        },
    }


def _change(a: Tally, b: Tally, names: Sequence[str]) -> dict[str, Any]:
    """`b` less `a`, in the mean of some figures."""
    change, draws = (
        np.mean([after[name] - before[name] for name in names], axis=0)
        for before, after in ((a.estimates, b.estimates), (a.draws, b.draws))
    )
    stories = min(len(a.stories), len(b.stories))
    return {"change": change, "interval": t_interval(change, draws, stories)}


def _difference(before: Sequence[Row], after: Sequence[Row]) -> dict[str, Any]:
    """In macro F1, on the problems that both were asked."""
    found: dict[str, Any] = {}
    for view in VIEWS:
        sides = [_view(rows, view) for rows in (before, after)]
        shared = set.intersection(*({row["problem"] for row in rows} for rows in sides))
        a, b = (Tally.of([row for row in rows if row["problem"] in shared]) for rows in sides)
        found[view] = {"rows": len(shared), **_change(a, b, ["macro_f1"])} if shared else None
    return found


def _belief_bias(rows: Sequence[Row]) -> dict[str, Any] | None:
    """The gap is taken label by label, since the raw one is not zero even for a constant answer."""
    groups = [[row for row in rows if row["content"] == c] for c in ("incongruent", "congruent")]
    shared = set.intersection(*({row["label"] for row in group} for group in groups))
    if not shared:
        return None
    against, along = map(Tally.of, groups)
    return {
        "congruent": _accuracy(groups[1]),
        "incongruent": _accuracy(groups[0]),
        "raw_gap": _change(against, along, ["accuracy"]),
        "gap": _change(against, along, sorted(shared)),
    }


def _condition(rows: Sequence[Row]) -> dict[str, Any]:
    def mean(field: str, among: Sequence[Row] = rows) -> float | None:
        values = [row[field] for row in among if row.get(field) is not None]
        return float(np.mean(values)) if values else None

    proved = {logic: [row for row in rows if row[logic] in LABELS] for logic in LOGICS}
    contested = [r for r in proved["modern"] if r["traditional"] in set(LABELS) - {r["modern"]}]
    return {
        "rows": len(rows),
        **{view: _summary(_view(rows, view)) for view in VIEWS},
        "belief_bias": _belief_bias(_view(rows, "all")),
        "logics": {logic: _accuracy(proved[logic], logic) for logic in LOGICS},
        "contested": {logic: _accuracy(contested, logic) for logic in LOGICS},
        "answers": dict(Counter(row["verdict"] or row["status"] for row in rows)),
        "prompt_tokens": mean("prompt_tokens"),
        "reply_tokens": mean("tokens"),
        "seconds": mean("seconds"),
        "label_probability": mean("label_probability", [r for r in rows if "reply" not in r]),
    }


def _conditions(rows: Sequence[Row]) -> dict[tuple[str, int | None], list[Row]]:
    """Natural language first."""
    tested = (row for row in rows if row.get("split", "test") == "test")
    parts = split_by(
        tested, lambda row: (row["notation"] != "NL", row["notation"], row["scenario"])
    )
    return {key[1:]: part for key, part in parts.items()}


def measure(rows: Sequence[Row]) -> dict[str, Any]:
    """What metrics.json holds."""
    parts = _conditions(rows)
    first = next(iter(parts), ("",))[0]
    validation = (row for row in rows if row.get("split") == "validation")
    return {
        "conditions": [
            {"notation": notation, "scenario": scenario, **_condition(part)}
            for (notation, scenario), part in parts.items()
        ],
        "gains": {
            notation: _difference(parts[notation, 1], part)
            for (notation, scenario), part in parts.items()
            if scenario == 2 and (notation, 1) in parts
        },
        "differences": [
            {"from": first, "to": notation, "scenario": s, **_difference(parts[first, s], part)}
            for (notation, s), part in parts.items()
            if notation != first and (first, s) in parts
        ],
        "validation": [
            {"epoch": epoch, "macro_f1": Tally.of(part).estimates["macro_f1"]}
            for epoch, part in split_by(validation, lambda row: row["epoch"]).items()
        ],
    }


def between(before: Sequence[Row], after: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """Two runs' differences in each condition that they share, or in the one that each has."""
    a, b = _conditions(before), _conditions(after)
    if len(a) == len(b) == 1:
        yield {"scenario": None, **_difference(*a.values(), *b.values())}
        return
    for notation, scenario in (key for key in a if key in b):
        change = _difference(a[notation, scenario], b[notation, scenario])
        yield {"notation": notation, "scenario": scenario, **change}
