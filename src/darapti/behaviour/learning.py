"""Learn a rule of up to three conditions that predicts verdicts, and say it in words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darapti.behaviour.features import FEATURES
from darapti.resampling import Floats

Truths = NDArray[np.bool_]
# A further condition must explain this share of the verdicts.
_PRICE = 0.01
_BEAM = 40


@dataclass(frozen=True)
class Condition:
    feature: int
    true: bool

    def holds(self, features: Truths) -> Truths:
        return np.asarray(features[:, self.feature] == self.true)

    def __str__(self) -> str:
        return FEATURES[self.feature].words(self.true)


@dataclass(frozen=True)
class LearnedRule:
    first: Condition
    rest: tuple[tuple[str, Condition], ...] = ()
    """Each is joined to all that comes before it, by "and" or by "or"."""

    def holds(self, features: Truths) -> Truths:
        """From [argument, feature]."""
        result = self.first.holds(features)
        for joint, condition in self.rest:
            also = condition.holds(features)
            result = result & also if joint == "and" else result | also
        return result

    def __str__(self) -> str:
        text = str(self.first)
        for i, (joint, condition) in enumerate(self.rest):
            if i and joint != self.rest[i - 1][0]:
                text = f"({text})"
            text += f" {joint} {condition}"
        return f"valid iff {text}"


def learn(features: Truths, yes: Floats, no: Floats, allowed: Sequence[int]) -> LearnedRule:
    """By beam search. `yes` and `no` count the verdicts on each row of [argument, feature]."""
    conditions = [Condition(feature, true) for feature in allowed for true in (True, False)]
    truths = np.stack([condition.holds(features) for condition in conditions]).astype(float)
    votes, price = yes - no, _PRICE * (yes.sum() + no.sum())
    # Whole numbers that are too small to outweigh a vote, and that give each rule a score of its
    # own. So two that tie are one rule in other words, and only the first need stay in the beam.
    marks = np.random.default_rng(0).integers(-999, 1000, len(votes)) * (yes + no > 0)
    scale = 1 + abs(marks).sum()
    votes, price = scale * votes + marks, scale * price
    alone = truths @ votes
    beam, accepted = [LearnedRule(condition) for condition in conditions], truths
    best, record = beam[int(alone.argmax())], alone.max()
    for length in (1, 2):
        both = (accepted * votes) @ truths.T
        scores = np.stack([both, (accepted @ votes)[:, None] + alone - both])
        order = np.argsort(-scores, axis=None, kind="stable")
        order = order[np.unique(-scores.flat[order], return_index=True)[1][:_BEAM]]
        beam = [
            LearnedRule(beam[rule].first, (*beam[rule].rest, (("and", "or")[joint], conditions[c])))
            for joint, rule, c in zip(*np.unravel_index(order, scores.shape), strict=True)
        ]
        accepted = np.stack([rule.holds(features) for rule in beam]).astype(float)
        if scores.max() - length * price > record:
            best, record = beam[0], scores.max() - length * price
    return best
