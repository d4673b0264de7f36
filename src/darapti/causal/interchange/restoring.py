"""How much of a shift in the import effect the difference between two checkpoints restores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal, TypedDict

from darapti.behaviour.answers import Answers
from darapti.behaviour.estimates import Estimate
from darapti.behaviour.figures import Figures
from darapti.rows import Row

Way = Literal["one-vector", "by-role"]
"""The same vector at every token; or one for each of the first, subject, predicate and answer
tokens, and one for the rest."""
Measure = Literal["verdicts", "margins"]
Model = tuple[str, int | None]
"""`source` or `target`; or a way, with the layer after which it is added."""

WAYS: tuple[Way, ...] = ("one-vector", "by-role")
RESTORED = 80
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
        items = {row["shard"]: row["items"] for row in rows if "items" in row}
        self._rows: dict[Model, list[Row]] = defaultdict(list)
        for row in (row for row in rows if "margins" in row):
            answered = map(_answered, items[row["shard"]], row["margins"])
            self._rows[row["model"], row["layer"]] += answered
        self._figures = {model: Figures(Answers.of(own)) for model, own in self._rows.items()}

    @property
    def answered(self) -> float:
        """The percentage of items with a verdict, in the checkpoint that gives fewer."""
        own = (self._rows[model] for model in (_SOURCE, _TARGET))
        return min(100 * fmean(row["verdict"] is not None for row in rows) for rows in own)

    def _effects(self, model: Model, measure: Measure) -> Mapping[str, Estimate]:
        figures = self._figures[model]
        return figures.import_effects if measure == "verdicts" else figures.margin_import_effects

    def _changes(self, model: Model, measure: Measure) -> dict[str, Estimate]:
        """From the target, against each foil."""
        own, target = (self._effects(m, measure) for m in (model, _TARGET))
        return {foil: own.get(foil, Estimate()) - effect for foil, effect in target.items()}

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
            Figure.of(min(self._effects(model, m).values(), key=_value, default=Estimate()))
            for m in _LEAST
        )
        valid = [row["verdict"] == "valid" for row in self._rows[model] if row["modern"]]
        return Behaviour(verdicts, margins, 100 * fmean(valid))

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
        pairs = zip(self._rows[model], self._rows[_SOURCE], strict=True)
        return fmean(own["verdict"] != theirs["verdict"] for own, theirs in pairs)

    @property
    def tried(self) -> list[tuple[Way, int]]:
        added = [(name, layer) for name, layer in self._rows if layer is not None]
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


def _answered(item: Row, margin: float | None) -> Row:
    """The row of an evaluation. Its group is its schema, so that intervals are over schemas."""
    if margin is None:
        return item | {"group": item["schema"], "verdict": None, "status": "unclear"}
    verdict = "valid" if margin > 0 else "invalid"
    return item | {"group": item["schema"], "verdict": verdict, "status": "ok", "margin": margin}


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
