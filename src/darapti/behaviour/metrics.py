"""The paper's metrics on its 24 forms, and the competence and stance that make them readable.

Every figure is in percent. One that is undefined is NaN, which files hold as null.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from darapti.logic.forms import FORMS
from darapti.resampling import Floats, percentile_interval, ratio, t_interval, weights
from darapti.stimuli.syllogisms import pattern_name

Row = Mapping[str, Any]

PAPER = ("acc_t", "acc_m", "cons", "pre_v", "rec_v", "pre_i", "rec_i")
KINDS = {
    "valid": "valid in both",
    "contested": "contested",
    "control": "controls",
    "matched": "mood-matched controls",
    "right": "contested + needed term",
    "wrong": "contested + another term",
    "decoy": "control + a term",
    "invalid": "other invalid",
}
LEAST_COMPETENCE = 20
# These claim something of forms in general, so forms are resampled as well as triplets.
_ACROSS_FORMS = ("competence", "competence_matched", "existence_gap")
_OUTCOMES = {"valid": 0, "invalid": 1, None: 2}


@cache
def kind_of(form: str, existence: str | None) -> str:
    group = FORMS[form].group
    if existence is None:
        return "matched" if FORMS[form].is_matched_control else group
    if group == "contested":
        return "right" if existence == FORMS[form].needs else "wrong"
    return "decoy" if group == "control" else "other"


def cell_of(row: Row) -> str:
    return row["language"] + ("-" if row["empty"] else "+")


def split_by(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return dict(sorted(parts.items()))


@dataclass(frozen=True)
class Tally:
    triplets: list[str]
    patterns: list[tuple[str, str | None]]
    counts: Floats
    """[triplet, pattern, outcome], the outcomes being valid, invalid and unreadable."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Tally":
        triplets: dict[str, int] = {}
        patterns: dict[tuple[str, str | None], int] = {}
        places = [
            (
                triplets.setdefault(row["triplet"], len(triplets)),
                patterns.setdefault((row["form"], row["existence"]), len(patterns)),
                _OUTCOMES[row["verdict"]],
            )
            for row in rows
        ]
        counts = np.zeros((len(triplets), len(patterns), 3))
        np.add.at(counts, tuple(np.transpose(places)), 1)
        return cls(list(triplets), list(patterns), counts)

    def where(self, *kinds: str) -> list[int]:
        return [i for i, pattern in enumerate(self.patterns) if kind_of(*pattern) in kinds]

    def figures(self, counts: Floats) -> dict[str, Any]:
        """From counts [..., pattern, outcome]."""

        def totals(*kinds: str) -> Any:
            return np.moveaxis(counts[..., self.where(*kinds), :].sum(-2), -1, 0)

        def accepted(*kinds: str) -> Any:
            yes, no, _ = totals(*kinds)
            return ratio(yes, yes + no)

        (tp, fn, _), (fp, tn, _) = totals("valid"), totals("contested")
        asked = totals("valid", "contested").sum(0)
        accept = {kind: accepted(kind) for kind in KINDS}
        accept["control"] = accepted("control", "matched")
        competence = accept["valid"] - accept["control"]
        shares = {
            "acc_t": ratio(tp + fp, asked),
            "acc_m": ratio(tp + tn, asked),
            "pre_v": ratio(tp, tp + fp),
            "rec_v": ratio(tp, tp + fn),
            "pre_i": ratio(tn, tn + fn),
            "rec_i": ratio(tn, tn + fp),
            **{f"accept_{kind}": share for kind, share in accept.items()},
            "competence": competence,
            "competence_matched": accept["valid"] - accept["matched"],
            "existence_gap": accept["right"] - accept["wrong"],
            "stance": ratio(accept["valid"] - accept["contested"], competence),
        }
        return {name: 100 * share for name, share in shares.items()}

    @cached_property
    def estimates(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.figures(self.counts.sum(0)).items()}

    @cached_property
    def draws(self) -> dict[str, Floats]:
        counts = np.tensordot(weights(self.triplets), self.counts, 1)
        across = self.figures(counts * weights(form for form, _ in self.patterns)[..., None])
        return self.figures(counts) | {name: across[name] for name in _ACROSS_FORMS}

    @property
    def competent(self) -> bool | None:
        """None where the sample has no valid forms or no controls."""
        interval = percentile_interval(self.draws["competence"])
        if interval is None:
            return None
        return interval[0] > 0 and self.estimates["competence"] >= LEAST_COMPETENCE

    @property
    def steady(self) -> Any:
        """For each of the paper's forms, whether it got one readable verdict throughout."""
        counts = self.counts.sum(0)[self.where("valid", "contested")]
        return counts[:, :2].max(1) == counts.sum(1)

    @property
    def consistency(self) -> float:
        return float(100 * ratio(self.steady.sum(), len(self.steady)))


def _interval(name: str, estimate: float, draws: Floats, triplets: int) -> list[float] | None:
    if name in _ACROSS_FORMS:
        return percentile_interval(draws)
    return t_interval(estimate, draws, triplets)


def _name_stance(stance: float, interval: list[float] | None) -> str | None:
    if interval is None:
        return None
    low, high = interval
    if stance <= 25 and high < 50:
        return "traditional"
    if stance >= 75 and low > 50:
        return "modern"
    return "between" if low > 0 and high < 100 else None


def summarise(rows: Sequence[Row]) -> dict[str, Any]:
    tally = Tally.of(rows)
    figures = {**tally.estimates, "cons": tally.consistency}
    if not tally.competent:
        figures["stance"] = np.nan
    intervals = {}
    for name, draws in tally.draws.items():
        interval = _interval(name, figures[name], draws, len(tally.triplets))
        bounded = interval and name not in (*_ACROSS_FORMS, "stance")
        intervals[name] = np.clip(interval or [], 0, 100).tolist() if bounded else interval
    masses = [row["label_probability"] for row in rows if "label_probability" in row]
    return {
        **figures,
        "competent": tally.competent,
        "logic": _name_stance(figures["stance"], intervals["stance"]),
        "label_probability": 100 * float(np.mean(masses)) if masses else None,
        "intervals": intervals,
        "triplets": len(tally.triplets),
        "paper_forms": len(tally.where("valid", "contested")),
        "rows": len(rows),
        "statuses": dict(Counter(row["status"] for row in rows)),
        "forced": sum(bool(row.get("forced")) for row in rows),
        "forms": {
            pattern_name(*pattern): counts.astype(int).tolist()
            for pattern, counts in zip(tally.patterns, tally.counts.sum(0), strict=True)
        },
    }


def unprompted(rows: Iterable[Row]) -> list[Row]:
    """Rows whose prompt names a logic say nothing of the model's own."""
    return [row for row in rows if not row["reading"]]


def measure(rows: Sequence[Row]) -> dict[str, Any]:
    """What metrics.json holds."""
    own = unprompted(rows)
    languages = split_by(own, lambda row: row["language"])
    halves = split_by(own, lambda row: row["empty"])
    first, *others = languages
    differences = {
        f"{other} - {first}": difference(languages[first], languages[other], across="language")
        for other in others
    }
    if len(halves) == 2:
        differences["empty - non-empty"] = difference(halves[False], halves[True], across="triplet")
    readings = split_by(rows, lambda row: row["reading"] or "")
    return {
        "cells": {cell: summarise(part) for cell, part in split_by(own, cell_of).items()},
        "overall": summarise(own),
        "differences": {name: found for name, found in differences.items() if found},
        "readings": {name: summarise(part) for name, part in readings.items() if name},
    }


def difference(
    before: Sequence[Row], after: Sequence[Row], *, across: str | None = None
) -> dict[str, Any] | None:
    """`after` less `before`, on the items that they share but for the field `across`."""
    fields = [field for field in ("triplet", "language", "form", "existence") if field != across]

    def item(row: Row) -> tuple[Any, ...]:
        return tuple(row[field] for field in fields)

    shared = set(map(item, before)) & set(map(item, after))
    if not shared:
        return None
    a, b = (Tally.of([row for row in rows if item(row) in shared]) for rows in (before, after))
    triplets = min(len(a.triplets), len(b.triplets))
    found: dict[str, Any] = {"triplets": triplets, "paired": across != "triplet"}
    for name in ("acc_t", "acc_m", "accept_contested", "competence", "stance"):
        defined = name != "stance" or (a.competent and b.competent)
        change = b.estimates[name] - a.estimates[name] if defined else np.nan
        draws = b.draws[name] - a.draws[name]
        found[name] = {"change": change, "interval": _interval(name, change, draws, triplets)}
    return found
