"""Intervals for a mean over the test pairs."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from darapti.probing.folds import Folds
from darapti.resampling import DRAWS, Floats, percentile_interval, ratio, weights


class Bootstrap:
    """It resamples groups, and for built-in items forms too."""

    def __init__(self, folds: Folds) -> None:
        self.folds = folds

    def pair_weights(self, clusters: Sequence[str]) -> Floats:
        """[draw, counted pair]. A cluster that both examples are in counts once."""
        first, second = self.folds.pairs[self.folds.counted].T
        product = np.ones((DRAWS, len(first)), np.float32)
        for cluster in clusters:
            codes, names = pd.factorize(self.folds.design.table[cluster])
            drawn = weights(names).astype(np.float32)
            product *= drawn[:, codes[first]]
            product *= np.where(codes[first] == codes[second], 1, drawn[:, codes[second]])
        return product

    @cached_property
    def _weights(self) -> Floats:
        by_group = self.folds.design.unit == "group"
        return self.pair_weights(("cluster",) if by_group else ("cluster", "form"))

    def interval(self, values: Floats, among: Any = True) -> list[float] | None:
        inside = (self.folds.counted & among)[self.folds.counted].astype(np.float32)
        totals = self._weights @ (inside * values[self.folds.counted].astype(np.float32))
        return percentile_interval(ratio(totals, self._weights @ inside))

    def exceeds(self, values: Floats, level: float, among: Any = True) -> bool:
        interval = self.interval(values, among)
        return interval is not None and interval[0] > level


def widened(interval: list[float] | None, auroc: float, null_variance: float) -> list[float]:
    """The bootstrap holds the probes fixed, and so misses that each fold trains the others'.

    The shuffles, which refit them, do not. Wilson's interval is taken for as many independent
    pairs as would give the shuffles' variance, and the wider of the two stands on each side.
    """
    slack = 1.96**2 * 4 * null_variance
    centre = (auroc + slack / 2) / (1 + slack)
    half = np.sqrt(slack * auroc * (1 - auroc) + slack**2 / 4) / (1 + slack)
    low, high = interval or (auroc, auroc)
    return [max(0.0, min(low, centre - half)), min(1.0, max(high, centre + half))]
