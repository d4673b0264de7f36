"""A two-class contrast at every place: which probe is chosen, and what it has to beat."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from einops import rearrange

from darapti.probing.decoys import MOST_EFFECT
from darapti.probing.folds import Folds, Outcome
from darapti.probing.intervals import Bootstrap
from darapti.probing.places import Place
from darapti.probing.records import Measured, Onset
from darapti.resampling import Floats, ratio


@dataclass(frozen=True)
class Scores:
    outcome: Outcome
    inner: Floats
    """[estimator, fold]: the validation score without that fold."""
    choose: Floats
    """[estimator]: the validation score without the reserved examples."""
    validation_decoys: Floats
    """[estimator]: how strongly it fires on decoys, as is `test_decoys`."""
    test_decoys: Floats

    @property
    def barred(self) -> Any:
        return self.validation_decoys >= MOST_EFFECT

    @property
    def merit(self) -> Floats:
        """A barred probe is chosen only if all are, or it would hide a real direction elsewhere."""
        return self.choose - self.barred


@dataclass(frozen=True)
class Scan:
    folds: Folds
    scores: Mapping[Place, Scores]
    alpha: float

    @cached_property
    def chosen(self) -> tuple[Place, int]:
        """The place and the estimator whose direction is the contrast's."""
        place = max(self.scores, key=lambda place: self.scores[place].merit.max())
        return place, int(self.scores[place].merit.argmax())

    @cached_property
    def wins(self) -> Floats:
        """[pair]: each by the probe that was chosen without its folds, so free of that choice."""
        every = list(self.scores.values())
        merits = np.stack([(scores.inner.T - scores.barred).T for scores in every])
        best = rearrange(merits, "place estimator fold -> (place estimator) fold").argmax(0)
        order = np.zeros(len(self.folds.pairs), np.float32)
        for fold, index in zip(self.folds.folds, best, strict=True):
            (place, estimator), pairs = divmod(index, merits.shape[1]), fold.pairs.numpy()
            order[pairs] = every[place].outcome.order[estimator, pairs]
        return (order + 1) / 2

    @cached_property
    def _shuffled(self) -> Floats:
        """[probe, shuffle]"""
        return np.concatenate([scores.outcome.test[:, 1:] for scores in self.scores.values()])

    @property
    def null_variance(self) -> float:
        """Of one probe's AUROC."""
        return float(np.square(self._shuffled - 0.5).mean())

    @cached_property
    def threshold(self) -> float:
        """An AUROC above this has a family-wise p-value of at most alpha."""
        null = np.sort(self._shuffled.max(0))[::-1]
        return float(null[int(self.alpha * (len(null) + 1) + 1e-9) - 1])

    def against_null(self, place: Place, estimator: int) -> Measured:
        null, observed = self._shuffled.max(0), self.scores[place].outcome.test[estimator, 0]
        p = float((1 + (null >= observed).sum()) / (1 + len(null)))
        return Measured(p=p, alpha=self.alpha, threshold=self.threshold, shuffles=len(null))

    def above_null(self) -> Iterator[tuple[Place, int]]:
        for place, scores in self.scores.items():
            for estimator in np.flatnonzero(scores.outcome.test[:, 0] > self.threshold):
                yield place, int(estimator)

    def onset(self, bootstrap: Bootstrap, *, barring: bool) -> Onset:
        """The first layer at which a probe beats the null, with an interval over groups."""
        drawn = bootstrap.pair_weights(("cluster",))
        drawn = ratio(drawn, drawn.sum(1, keepdims=True))
        never = max(place.layer for place in self.scores) + 1
        first, firsts = self.chosen[0].layer, np.full(len(drawn), never)
        for place, scores in self.scores.items():
            allowed = ~(scores.barred & barring)
            if (allowed * scores.outcome.test[:, 0]).max() > self.threshold:
                first = min(first, place.layer)
            aurocs = drawn @ scores.outcome.wins[:, self.folds.counted].T
            above = (allowed * aurocs).max(1) > self.threshold
            firsts[above] = np.minimum(firsts[above], place.layer)
        bounds = np.percentile(firsts, [2.5, 97.5], method="nearest").tolist()
        return Onset(layer=first, interval=[None if bound == never else bound for bound in bounds])
