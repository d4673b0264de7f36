"""From the rows of a steering run to dose-response curves. No model is needed.

They show whether a direction can control the answer. Whether the model uses it is for the
interchange test to say.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from darapti.behaviour.answers import Answers, Mask
from darapti.behaviour.figures import Figures
from darapti.behaviour.kinds import Pattern
from darapti.behaviour.metrics import intervals_of
from darapti.causal.records import Curve, Response, SteeredItem, SteeringMetrics
from darapti.causal.support import mean_label_probability, on_labels, without_thinking
from darapti.resampling import Floats
from darapti.rows import Row

TEST_DOSE = 1.0
"""The gap between the two classes' means. It is fixed, so that no dose is picked for its result."""
ERASED = "erased"
MOST_OTHERS_CHANGED = 5.0
MOST_KL = 0.1
LEAST_RANDOM = 19
"""With fewer random directions, no p value can reach 0.05."""


def condition_name(random: int | None, dose: float) -> str:
    return f"{'direction' if random is None else f'random-{random}'}@{dose:+g}"


UNEDITED = condition_name(None, 0)


def _is_contested(pattern: Pattern) -> bool:
    """A user's items all count: they are what the direction is tried on."""
    if pattern.family == "syllogism":
        return pattern.kind == "contested"
    return pattern.family == "own" or (pattern.traditional, pattern.modern) == (True, False)


def _is_targeted(pattern: Pattern) -> bool:
    """Whether its answer turns on existence."""
    return _is_contested(pattern) or pattern.kind in ("right", "wrong") or "/intact" in pattern.kind


def _mean(values: Floats | Mask, among: Mask) -> float:
    kept = values[among & ~np.isnan(values)]
    return float(kept.mean()) if len(kept) else math.nan


def _label_probability(row: Row, condition: str) -> float | None:
    return row.get("label_probabilities", {}).get(condition)


class Doses:
    """Items off the labels, or without thinking, are set aside unless there are no others."""

    def __init__(self, rows: Sequence[Row], mode: str | None = None) -> None:
        self._divergences: Row = next((r["kl"] for r in rows if r["id"] == "ordinary-text"), {})
        self._asked = [row for row in rows if "margins" in row]
        self._held = held = mean_label_probability(self._asked)
        said = [row for row in self._asked if on_labels(row.get("label_probability", held))]
        self._supported, self._said = bool(said), said or self._asked
        empty = without_thinking(rows, mode)
        self._thought = [r for r in self._said if r.get("thought", r["id"] not in empty)]
        self._rows = self._thought or self._said
        self._answers = Answers.of([{**row, "verdict": None} for row in self._rows])
        self._contested = self._answers.each(_is_contested, bool)
        self._targeted = self._answers.each(_is_targeted, bool)
        self._names = list(self._rows[0]["margins"])

    @cached_property
    def _off_labels(self) -> dict[str, Mask]:
        return {
            name: np.array([not on_labels(_label_probability(row, name)) for row in self._rows])
            for name in self._names
        }

    @cached_property
    def _margins(self) -> dict[str, Floats]:
        """NaN where there is no verdict."""
        return {
            name: np.where(off, np.nan, np.array([r["margins"][name] for r in self._rows], float))
            for name, off in self._off_labels.items()
        }

    def _signs(self, name: str) -> Floats:
        return np.sign(np.nan_to_num(self._margins[name]))

    def _share(self, events: Mask, among: Mask) -> float:
        return 100 * _mean(events, among) if self._supported else math.nan

    def _response(self, name: str) -> Response:
        """No verdict counts as a change, but not as a flip."""
        signs, before = self._signs(name), self._signs(UNEDITED)
        off_labels = float(self._off_labels[name].mean())
        # The few items that stay on the labels do not stand for the rest.
        readable = (signs != 0) & (off_labels <= 0.5)
        answers = replace(self._answers, said=np.where(readable, signs > 0, np.nan))
        figures, contested = Figures(answers), answers[self._contested]
        estimates = {
            "competence": figures.competence,
            "stance": figures.stance,
            "accept_contested": contested.percent(contested.said),
            "existence_gap": figures.existence_gap,
        }
        return Response(
            competence=estimates["competence"].value,
            stance=estimates["stance"].value,
            logic=None,
            accept_contested=estimates["accept_contested"].value,
            existence_gap=estimates["existence_gap"].value,
            intervals=intervals_of(estimates),
            flipped=self._share(signs * before < 0, self._contested),
            others_changed=self._share(signs != before, ~self._targeted),
            mean_margin=_mean(self._margins[name], self._targeted & readable),
            off_labels=100 * off_labels,
            kl=self._divergences.get(name),
        )

    def _swing(self, random: int | None) -> float:
        added, removed = (self._signs(condition_name(random, d)) for d in (TEST_DOSE, -TEST_DOSE))
        up, down = (added > 0) & (removed < 0), (added < 0) & (removed > 0)
        return self._share(up, self._targeted) - self._share(down, self._targeted)

    def _shift(self, random: int | None, among: Mask | None = None) -> float:
        added, removed = (self._margins[condition_name(random, d)] for d in (TEST_DOSE, -TEST_DOSE))
        return _mean(added - removed, self._targeted if among is None else among)

    @property
    def _random(self) -> int:
        return len({name.partition("@")[0] for name in self._names if name.startswith("random")})

    def _against_random(self, measure: Callable[[int | None], float]) -> tuple[float, float]:
        """The most that a random direction does, and the p value."""
        if math.isnan(own := measure(None)):
            return math.nan, math.nan
        random = np.abs([measure(i) for i in range(self._random)])
        # One that takes the model off the labels has done no less.
        as_large = int((~(random < abs(own))).sum())
        return float(np.nanmax(random, initial=0)), (1 + as_large) / (1 + len(random))

    def summary(self, *, found: bool | None) -> SteeringMetrics:
        curves = [
            Curve(steered=steered, dose=float(dose), **self._response(name))
            for name in self._names
            if name != ERASED
            for steered, dose in [name.split("@")]
        ]
        tested = [c for c in curves if c["steered"] == "direction" and abs(c["dose"]) == TEST_DOSE]
        figures = [(curve["flipped"], curve["others_changed"], curve["kl"]) for curve in tested]
        flipped, others, kl = np.array(figures, float).max(0).tolist()
        (random_swing, p), (random_shift, shift_p) = map(
            self._against_random, (self._swing, self._shift)
        )
        return SteeringMetrics(
            supported=self._supported,
            label_probability=self._held and 100 * self._held,
            off_labels=len(self._asked) - len(self._said),
            no_thinking=len(self._said) - len(self._rows),
            used_without_thinking=len(self._rows) - len(self._thought),
            used=None,
            used_by="darapti interchange",
            checks={
                "was found": found,
                "beats random directions": None if math.isnan(p) else p <= 0.05,
                "spares other forms": None if math.isnan(others) else others <= MOST_OTHERS_CHANGED,
                "spares ordinary text": kl <= MOST_KL,
            },
            swing=self._swing(None),
            random_swing=random_swing,
            random_directions=self._random,
            p=p,
            margin_shift={
                "contested": self._shift(None),
                "others": self._shift(None, ~self._targeted),
            },
            random_shift=random_shift,
            shift_p=shift_p,
            flipped=flipped,
            others_changed=others,
            kl=kl,
            triplets=self._answers.groups,
            items=len(self._rows),
            curves=curves,
            erased=self._response(ERASED) if ERASED in self._names else None,
            item_list=[_steered_item(row) for row in self._asked if row["family"] == "own"],
        )


def _steered_item(row: Row) -> SteeredItem:
    margins = {
        name.removeprefix("direction@"): margin
        if on_labels(_label_probability(row, name))
        else None
        for name, margin in row["margins"].items()
        if not name.startswith("random")
    }
    argument = "\n".join([*row["premises"], row["conclusion"]])
    return SteeredItem(id=row["id"], argument=argument, margins=margins)
