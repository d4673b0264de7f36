"""From the traces of a run to what may be said of its model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from darapti.behaviour.estimates import Estimate
from darapti.resampling import Floats
from darapti.tracing.marking import KINDS
from darapti.tracing.measures import NEEDS_IMPORT, Figure, Sample, cut_at
from darapti.tracing.record import ANNOUNCEMENT, START, STEERED, Trace, thought_arms
from darapti.tracing.search import OUTCOMES, Search

SMALL = 0.15
"""An effect whose whole interval is within this of 0 counts as none."""
_LEVEL = 0.025


def _differs(effect: Estimate, tests: int) -> bool:
    return any((sign * effect).exceeds(level=_LEVEL / tests) for sign in (1, -1))


def _below(effect: Estimate, bound: float) -> bool:
    return (-1 * effect).exceeds(-bound)


def _within(effect: Estimate, bound: float) -> bool:
    return _below(effect, bound) and effect.exceeds(-bound)


@dataclass(frozen=True)
class Effect:
    """Of an edit, less that of its control, on the same traces and random streams."""

    name: str
    moves: str | None
    """`import`: the import effect. `readiness`: only the readiness to give one verdict. `verdict`:
    one or the other. `nothing`. None where it cannot be told."""
    traces: int
    accepted: Figure
    gap: Figure
    overturned: Figure
    """The rise in verdicts that are not the trace's own."""

    @classmethod
    def of(cls, name: str, sample: Sample, change: Floats, tests: int) -> "Effect":
        """`change` is each trace's change in the share of "valid"."""
        accepted, gap = sample.mean(change), sample.gap(change)
        overturned = sample.mean(-change * sample.each(lambda trace: trace.sign))
        moves, tests = None, 3 * tests
        if _differs(gap, tests):
            moves = "import"
        elif _within(accepted, SMALL) and _within(overturned, SMALL):
            moves = "nothing"
        elif _differs(accepted, tests):
            alone = _within(gap, max(SMALL, abs(accepted.value) / 2))
            moves = "readiness" if alone else "verdict"
        elif _differs(overturned, tests):
            moves = "verdict"
        figures = map(Figure.of, (accepted, gap, overturned))
        return cls(name, moves, int(np.isfinite(change).sum()), *figures)

    @property
    def moved(self) -> bool:
        return self.moves not in (None, "nothing")


@dataclass(frozen=True)
class Kind:
    """A kind of sentence."""

    name: str
    sentences: int
    share: float | None
    """In percent of all sentences."""
    deciding: int
    deciding_share: Figure


@dataclass(frozen=True)
class Verdict:
    everything: Sequence[Trace]
    thought_names: Sequence[str]

    @cached_property
    def sample(self) -> Sample:
        return Sample([trace for trace in self.everything if trace.studied])

    @cached_property
    def searches(self) -> list[Search]:
        return list(map(Search, self.sample.traces))

    @cached_property
    def outcomes(self) -> dict[str, int]:
        counts = Counter(search.outcome[0] for search in self.searches)
        return {outcome: counts[outcome] for outcome in OUTCOMES}

    def _share(self, arm: str, verdict: str | None = None) -> Floats:
        return self.sample.each(lambda trace: trace.share(arm, verdict))

    @cached_property
    def again(self) -> Estimate:
        """How often a new trace reaches the same verdict."""
        return self.sample.mean(self._share(START))

    @cached_property
    def settled(self) -> Estimate:
        """How much more often a continuation does, from just before the verdict is first stated."""
        return self.sample.mean(self._share(ANNOUNCEMENT) - self._share(START))

    @cached_property
    def _unthought(self) -> Floats:
        """Whether the verdict is the same with no reasoning, asked in the better of two ways."""
        closed = self.sample.each(lambda trace: trace.sign * trace.margins[0])
        signs = self.sample.each(lambda trace: trace.sign)
        announced = signs * self.sample.each(lambda trace: trace.path["announced_at_once"])
        ways = closed > 0, np.where(np.isnan(announced), closed, announced) > 0
        return max(ways, key=np.sum).astype(float)

    @property
    def unthought(self) -> Estimate:
        return self.sample.mean(self._unthought)

    @cached_property
    def needed(self) -> Estimate:
        """How much more often a new trace reaches the verdict than no reasoning does."""
        return self.sample.mean(self._share(START) - self._unthought)

    @cached_property
    def label_probability(self) -> float:
        held = self.sample.each(lambda trace: np.mean(trace.path["label_probabilities"]))
        return float(held.mean()) if len(held) else np.nan

    @cached_property
    def _needs_reasoning(self) -> bool:
        """Where the labels hold little at the first cut, the model is not answering there."""
        held = self.sample.mean(self.sample.each(lambda t: t.path["label_probabilities"][0]))
        return held.value >= 0.5 and self.needed.exceeds(level=_LEVEL / 2)

    @cached_property
    def cause(self) -> str | None:
        """`reasoning` settles the verdict; or it is `fixed` before, or drawn by `chance` as it is
        given; or one of those, but it can be `swayed` by a thought. None if that cannot be told."""
        if _below(self.settled, SMALL) and _below(self.needed, SMALL):
            if any(effect.moved for effect in self.thoughts):
                return "swayed"
            return "fixed" if self.again.value > 1 - SMALL else "chance"
        if self.settled.exceeds(level=_LEVEL / 2) or self._needs_reasoning:
            return "reasoning"
        return None

    @property
    def matters(self) -> bool | None:
        return None if self.cause is None else self.cause in ("reasoning", "swayed")

    @cached_property
    def deciding(self) -> list[int | None]:
        """Each trace's deciding sentence. A turn counts only if the model needs to reason."""
        counted = ("decided", "announced", *(["turned"] if self._needs_reasoning else []))
        outcomes = (search.outcome for search in self.searches)
        return [sentence if outcome in counted else None for outcome, sentence in outcomes]

    def _decides(self, kind: str) -> Floats:
        named = zip(self.sample.traces, self.deciding, strict=True)
        return np.array([k and kind in (trace.kinds(k) or ["other"]) for trace, k in named], float)

    @cached_property
    def kinds(self) -> list[Kind]:
        marks = [own or ["other"] for trace in self.sample.traces for own in trace.marks["kinds"]]
        kinds = []
        for name in (*KINDS, "other"):
            count, decides = sum(name in own for own in marks), self._decides(name)
            share = 100 * count / len(marks) if marks else None
            deciding = Figure.percent(self.sample.mean(decides))
            kinds.append(Kind(name, count, share, int(np.nansum(decides)), deciding))
        return kinds

    @cached_property
    def about_emptiness(self) -> Estimate:
        """The share of the deciding sentences, on the items that need import if there are any."""
        contested = [kind == NEEDS_IMPORT for kind in self.sample.kinds]
        return self.sample.mean(self._decides("existence"), contested if any(contested) else None)

    @property
    def emptiness(self) -> bool | None:
        """Whether thinking about emptiness is what settles most verdicts."""
        if self.cause != "reasoning":
            return None if self.cause is None else False
        if self.about_emptiness.exceeds(0.5):
            return True
        return False if _below(self.about_emptiness, 0.5) else None

    @property
    def effect(self) -> Estimate:
        """Of every sentence that the search put forward, whether or not it then passed."""
        return self.sample.mean(np.array([search.effect for search in self.searches], float))

    def _effect(self, name: str, arms: Sequence[str], tests: int) -> Effect:
        change = self._share(arms[0], "valid") - self._share(arms[1], "valid")
        return Effect.of(name, self.sample, change, tests)

    @cached_property
    def thoughts(self) -> list[Effect]:
        names = self.thought_names
        return [self._effect(name, thought_arms(name), len(names)) for name in names]

    @cached_property
    def steering(self) -> list[Effect]:
        """Added less removed: of the direction, and of a random one."""
        if not any(STEERED[0] in trace.arms for trace in self.sample.traces):
            return []
        return [self._effect("direction", STEERED[:2], 1), self._effect("random", STEERED[2:], 1)]

    def accepted_at(self, percent: int) -> Floats:
        return self.sample.each(lambda trace: trace.margins[cut_at(trace, percent)] > 0)

    @cached_property
    def growth(self) -> Estimate:
        """Of the import effect, from the first cut to the last."""
        return self.sample.gap(self.accepted_at(100) - self.accepted_at(0))

    @property
    def grows(self) -> bool | None:
        if self.growth.exceeds():
            return True
        return False if _below(self.growth, SMALL) else None
