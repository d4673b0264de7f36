"""How much of a shift in the import effect the difference between two checkpoints restores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypedDict

import numpy as np
from einops import reduce

from darapti.behaviour.estimates import Estimate, coded
from darapti.resampling import Floats
from darapti.rows import Row

Way = Literal["one-vector", "by-role"]
"""The same vector at every token; or one for each of the first, subject, predicate and answer
tokens, and one for the rest."""
Measure = Literal["verdicts", "margins"]
Model = tuple[str, int | None]
"""`source` or `target`; or a way, with the layer after which it is added."""

WAYS: tuple[Way, ...] = ("one-vector", "by-role")
RESTORED = 80
_CELLS = 4
_SOURCE, _TARGET = ("source", None), ("target", None)
# A smaller shift, in points or in nats, is too little to take a share of.
_LEAST: dict[Measure, float] = {"verdicts": 20, "margins": 0.5}


@dataclass(frozen=True)
class Figure:
    value: float
    interval: Sequence[float] | None

    @classmethod
    def of(cls, estimate: Estimate) -> "Figure":
        return cls(estimate.value, estimate.interval())


@dataclass(frozen=True)
class Behaviour:
    """The import effects are against the hardest foil."""

    effect: Figure
    margin_effect: Figure
    accepts_valid: float


@dataclass(frozen=True)
class Attempt:
    way: Way
    layer: int
    behaviour: Behaviour
    restored: Figure
    """In percent, by the foil and the measure that give least."""
    mended: float | None
    """How many percent fewer verdicts differ from the source's. A model that rejects everything
    has no import effect, and would otherwise pass for one that follows traditional logic."""
    carries: bool


class Point(TypedDict):
    way: Way
    layer: int
    restored: float


class Shift:
    """One split of a run."""

    def __init__(self, rows: Sequence[Row], split: str) -> None:
        rows = sorted((r for r in rows if r["shard"].startswith(split)), key=lambda r: r["shard"])
        self._items = items = [item for row in rows for item in row.get("items", ())]
        margins: dict[Model, list[float | None]] = defaultdict(list)
        for row in (row for row in rows if "margins" in row):
            margins[row["model"], row["layer"]] += row["margins"]
        self._margins = {model: np.array(own, float) for model, own in margins.items()}
        # A set has the real link's cells, and then those of each foil.
        starts = range(0, len(items), _CELLS)
        reals = np.maximum.accumulate(
            [n * (items[i]["link"] == "real") for n, i in enumerate(starts)]
        )
        self._links = np.array([items[start]["link"] for start in starts])
        self._reals, self._schemas = reals, coded([items[start]["schema"] for start in starts])
        self._signs = np.array([1 if i["asserted"] == i["predicate"] else -1 for i in items])

    def _values(self, model: Model, measure: Measure) -> Floats:
        """For each item, its margin, or 100 if it is accepted and 0 if not. NaN is no verdict."""
        margins = self._margins[model]
        return (
            margins
            if measure == "margins"
            else np.where(np.isnan(margins), np.nan, 100 * (margins > 0))
        )

    @property
    def answered(self) -> float:
        """The percentage of items with a verdict, in the checkpoint that gives fewer."""
        return min(
            100 * float(np.isfinite(self._margins[model]).mean()) for model in (_SOURCE, _TARGET)
        )

    def _effects(self, values: Floats, measure: Measure) -> dict[str, Estimate]:
        """The import effect against each foil, as the benchmark defines it, but set by set."""
        interactions = reduce(self._signs * values, "(link cell) -> link", "sum", cell=_CELLS)
        effects = (interactions[self._reals] - interactions) / 100
        return {
            str(foil): 100
            * Estimate.mean(effects[own], self._schemas[own], bounded=measure == "verdicts")
            for foil in np.unique(self._links[self._links != "real"])
            for own in [self._links == foil]
        }

    def _changes(self, model: Model, measure: Measure) -> dict[str, Estimate]:
        """From the target."""
        return self._effects(self._values(model, measure) - self._values(_TARGET, measure), measure)

    @cached_property
    def measures(self) -> list[Measure]:
        """Those by which the checkpoints are shown to differ, the same way against every foil."""

        def differ(measure: Measure, sign: int) -> bool:
            changes = [sign * change for change in self._changes(_SOURCE, measure).values()]
            shown = (change.exceeds(0) and change.value >= _LEAST[measure] for change in changes)
            return bool(changes) and all(shown)

        both = (measure for measure in _LEAST if differ(measure, 1) or differ(measure, -1))
        return list(both) if self.answered >= 50 else []

    def behaviour(self, model: Model) -> Behaviour:
        verdicts, margins = (
            Figure.of(min(self._effects(self._values(model, m), m).values(), key=_value))
            for m in _LEAST
        )
        valid = self._margins[model][[item["modern"] for item in self._items]] > 0
        return Behaviour(verdicts, margins, 100 * float(valid.mean()))

    def attempt(self, way: Way, layer: int) -> Attempt:
        shares = [
            100 * (change / shifts[foil])
            for measure in self.measures
            for shifts in [self._changes(_SOURCE, measure)]
            for foil, change in self._changes((way, layer), measure).items()
        ]
        # An undefined share, where the swap left no verdicts, counts as the least.
        restored = min(shares, key=_value, default=Estimate())
        before, after = map(self._disagreement, (_TARGET, (way, layer)))
        mended = 100 * (1 - after / before) if "verdicts" in self.measures else None
        carries = restored.value >= RESTORED and restored.exceeds(50)
        carries = carries and (mended is None or mended >= 50)
        behaviour = self.behaviour((way, layer))
        return Attempt(way, layer, behaviour, Figure.of(restored), mended, carries)

    def _disagreement(self, model: Model) -> float:
        own, theirs = (self._values(m, "verdicts") for m in (model, _SOURCE))
        return float((own != theirs)[~np.isnan(theirs)].mean())

    @property
    def tried(self) -> list[tuple[Way, int]]:
        added = [(name, layer) for name, layer in self._margins if layer is not None]
        return sorted((way, layer) for way in WAYS for name, layer in added if name == way)

    @cached_property
    def curves(self) -> list[Point]:
        """For choosing, from few items: in margins, over all foils together."""

        def total(model: Model) -> float:
            return sum(change.value for change in self._changes(model, "margins").values())

        shift = total(_SOURCE) or float("nan")
        return [Point(way=w, layer=n, restored=100 * total((w, n)) / shift) for w, n in self.tried]

    @property
    def best_layers(self) -> dict[Way, int]:
        """Where each way comes closest to the source."""
        ranked = sorted(self.curves, key=_miss, reverse=True)
        return {point["way"]: point["layer"] for point in ranked}

    def is_restored(self, way: Way) -> bool:
        return any(_miss(point) <= 100 - RESTORED for point in self.curves if point["way"] == way)


def _value(estimate: Estimate) -> float:
    return estimate.value if estimate.value == estimate.value else -float("inf")


def _miss(point: Point) -> float:
    miss = abs(100 - point["restored"])
    return miss if miss == miss else float("inf")


@dataclass(frozen=True)
class Restoring:
    answered: float
    measures: Sequence[Measure]
    source: Behaviour
    target: Behaviour
    attempts: Sequence[Attempt]
    """On the test items, at the layer that did best on the validation items."""
    curves: Sequence[Point]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Restoring":
        test = Shift(rows, "test")
        tried = sorted(test.tried, key=lambda own: WAYS.index(own[0]))
        attempts = [test.attempt(way, layer) for way, layer in tried]
        ends = test.behaviour(_SOURCE), test.behaviour(_TARGET)
        return cls(test.answered, test.measures, *ends, attempts, Shift(rows, "validation").curves)
