"""Find the sentence that settles a trace's verdict, by a bisection that allows for noise.

Before some cut, continuations reach the trace's verdict at any one rate; from it on, nearly always.
That cut is 0 for a verdict that is settled from the start, and one past the last for a verdict
that is settled only in the answer. The path gives the prior, so samples go first where it moves.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaln, softmax

from darapti.resampling import Floats
from darapti.tracing.record import ANNOUNCEMENT, SEARCH, START, WITH, WITHOUT, Trace

NAMED = 0.9
"""The posterior probability from which a sentence is tested on new samples."""
LEAST_EFFECT = 0.25
"""How far a sentence must raise the probability of the verdict, to be said to settle it."""
_ENOUGH = 0.97
_SPARE_ROUNDS = 3
# Beta priors on the rate of the trace's own verdict.
_OPEN, _SETTLED = (1, 1), (9, 1)

OUTCOMES = {
    "decided": "a sentence decides it",
    "turned": "every trace reaches it, and a sentence turns the answer",
    "fixed": "it is fixed before the thinking",
    "announced": "it is open until it is stated",
    "answered": "it is open until the answer",
    "untold": "cannot tell",
}


def most_rounds(sentences: int) -> int:
    return math.ceil(math.log2(sentences + 1)) + _SPARE_ROUNDS


@dataclass(frozen=True)
class Search:
    trace: Trace

    @cached_property
    def rounds(self) -> int:
        return sum(arm.startswith(SEARCH) for arm in self.trace.arms)

    @cached_property
    def counts(self) -> Floats:
        """[cut, (the trace's verdict, the other)], less the samples that test the result."""
        counts = np.zeros((self.trace.length + 1, 2))
        for arm, rows in self.trace.arms.items():
            if arm in (START, ANNOUNCEMENT) or arm.startswith(SEARCH):
                for row in rows:
                    if row["verdict"]:
                        counts[row["cut"], int(row["verdict"] != self.trace.verdict)] += 1
        return counts

    @cached_property
    def posterior(self) -> Floats:
        """Over the first settled cut, from 0 to one past the last."""
        rises = np.diff(self.trace.support).clip(min=0)
        within = 1 / len(rises) + rises / max(rises.sum(), 1)
        prior = np.concatenate([[0.2], 0.7 * within / within.sum(), [0.1]])
        before = np.vstack([[0, 0], self.counts.cumsum(0)])
        after = before[-1] - before
        return softmax(np.log(prior) + betaln(*(before + _OPEN).T) + betaln(*(after + _SETTLED).T))

    @property
    def unanimous(self) -> bool:
        return self.trace.share(START) == 1

    @property
    def next_cut(self) -> int | None:
        """The one that parts the posterior most evenly; None once the search is over."""
        spent = self.rounds >= most_rounds(self.trace.length)
        if spent or self.unanimous or not self.counts.any() or self.posterior.max() >= _ENOUGH:
            return None
        return int(np.abs(self.posterior.cumsum()[:-1] - 0.5).argmin())

    @property
    def settled(self) -> int | None:
        """The first settled cut, where the samples show it."""
        if self.unanimous:
            return 0
        if not self.counts.any() or self.posterior.max() < NAMED:
            return None
        return int(self.posterior.argmax())

    @property
    def candidate(self) -> int | None:
        """The sentence that is to be tested with and without."""
        return self.settled if self.settled and self.settled <= self.trace.length else None

    @property
    def effect(self) -> float:
        """Of the candidate, on samples that had no part in choosing it."""
        return self.trace.share(WITH) - self.trace.share(WITHOUT)

    @cached_property
    def outcome(self) -> tuple[str, int | None]:
        """One of OUTCOMES, and the sentence at which the verdict is settled."""
        trace = self.trace
        if self.settled == 0:
            return self._foregone()
        if self.settled == trace.length + 1:
            return "answered", None
        if not (self.candidate and self.effect >= LEAST_EFFECT):
            return "untold", None
        merely_states = trace.kinds(self.candidate) == ["verdict"]
        return "announced" if merely_states else "decided", self.candidate

    def _foregone(self) -> tuple[str, int | None]:
        """Resampling cannot show what a model thinks every time, but the path can."""
        trace, turn = self.trace, self.trace.no_return
        if trace.support[0] > 0.5 or trace.sign * (trace.path["announced_at_once"] or 0) > 0:
            return "fixed", None
        if not turn or trace.kinds(turn) == ["verdict"]:
            return "untold", None
        rise = trace.support[turn] - trace.support[turn - 1]
        return ("turned", turn) if rise >= LEAST_EFFECT else ("untold", None)
