"""Means, and sums and ratios of them, with intervals over both groups of terms and forms.

The variance is cluster-robust in two ways at once (Cameron, Gelbach and Miller), and passes through
arithmetic by the delta method. Clusters go by name, so two estimates are paired wherever they share
one, and independent elsewhere.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from darapti.resampling import Floats

Codes = NDArray[np.uint64]
Interval = list[float]


def coded(names: ArrayLike) -> Codes:
    """A number for each name, the same in every run."""
    return np.asarray(pd.util.hash_array(np.asarray(names, dtype=object)))


@dataclass(frozen=True)
class _Totals:
    """How far each cluster moves a mean."""

    clusters: Codes
    totals: Floats

    @classmethod
    def of(cls, clusters: Codes, residuals: Floats) -> "_Totals":
        distinct, index = np.unique(clusters, return_inverse=True)
        # Residuals about the sample's own mean are too small by this factor.
        correction = math.sqrt(len(distinct) / max(len(distinct) - 1, 1))
        return cls(distinct, correction * np.bincount(index, residuals))


@dataclass(frozen=True, eq=False)
class _Sample:
    residuals: Floats
    groups: Codes
    forms: Codes | None
    bounded: bool

    @cached_property
    def by_group(self) -> _Totals:
        return _Totals.of(self.groups, self.residuals)

    @cached_property
    def by_form(self) -> _Totals:
        assert self.forms is not None
        return _Totals.of(self.forms, self.residuals)

    @cached_property
    def by_both(self) -> _Totals:
        assert self.forms is not None
        return _Totals.of(self.groups ^ (self.forms >> np.uint64(1)), self.residuals)


@dataclass(frozen=True)
class Estimate:
    value: float = math.nan
    slopes: Mapping[_Sample, float] = field(default_factory=dict)
    """How the value changes with the mean of each sample behind it."""

    @classmethod
    def mean(
        cls, values: Floats, groups: Codes, forms: Codes | None = None, *, bounded: bool = True
    ) -> "Estimate":
        """Of the values that are not NaN. With `forms`, it is a claim about forms in general.

        `bounded` values, such as verdicts, can all be alike by chance.
        """
        known = ~np.isnan(values)
        if not known.any():
            return cls()
        mean = float(values[known].mean())
        residuals = (values[known] - mean) / known.sum()
        forms = None if forms is None else forms[known]
        return cls(mean, {_Sample(residuals, groups[known], forms, bounded): 1.0})

    def _with(self, other: "Estimate", value: float, own: float, theirs: float) -> "Estimate":
        slopes = {sample: own * slope for sample, slope in self.slopes.items()}
        for sample, slope in other.slopes.items():
            slopes[sample] = slopes.get(sample, 0) + theirs * slope
        return Estimate(value, slopes)

    def __add__(self, other: "Estimate") -> "Estimate":
        return self._with(other, self.value + other.value, 1, 1)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self._with(other, self.value - other.value, 1, -1)

    def __rmul__(self, factor: float) -> "Estimate":
        return self._with(Estimate(), factor * self.value, factor, 0)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        if other.value == 0:
            return Estimate()
        ratio = self.value / other.value
        return self._with(other, ratio, 1 / other.value, -ratio / other.value)

    def through(self, function: Callable[[float], float]) -> "Estimate":
        """The estimate of a smooth function of this one."""
        step = 1e-6
        slope = (function(self.value + step) - function(self.value - step)) / (2 * step)
        return self._with(Estimate(), float(function(self.value)), float(slope), 0)

    @property
    def groups(self) -> int:
        """How many the smallest sample has."""
        return min((len(sample.by_group.clusters) for sample in self.slopes), default=0)

    def interval(
        self, tests: int = 1, *, within: tuple[float, float] = (-math.inf, math.inf)
    ) -> Interval | None:
        """95%, widened for being one of several `tests`. A single group gives none."""
        if math.isnan(half := self._half_width(1 - 0.025 / tests)):
            return None
        return [max(self.value - half, within[0]), min(self.value + half, within[1])]

    def exceeds(self, bound: float = 0, *, level: float = 0.025) -> bool:
        """By a one-sided test. At the default level, that is whether its whole interval does."""
        return self.value - self._half_width(1 - level) > bound

    def _half_width(self, quantile: float) -> float:
        if not math.isfinite(self.value) or self.groups < 2:
            return math.nan
        normal = float(ndtri(quantile)) ** 2
        across_forms = {s: slope for s, slope in self.slopes.items() if s.forms is not None}
        variance, freedom = _variance([(s.by_group, slope) for s, slope in self.slopes.items()])
        squared = float(stdtrit(freedom, quantile)) ** 2 * variance
        if across_forms:
            variance, freedom = _variance([(s.by_form, slope) for s, slope in across_forms.items()])
            by_form = float(stdtrit(freedom, quantile)) ** 2 * variance
            twice, _ = _variance([(s.by_both, slope) for s, slope in across_forms.items()])
            squared = max(squared, by_form, squared + by_form - normal * twice)
        # At a ceiling every residual is 0. The rule of three allows for answers that were not
        # seen, and half a form for forms that were not.
        squared += normal * sum(
            slope**2
            * max(0, (1.5 / (len(s.residuals) + 1)) ** 2 - float(s.residuals @ s.residuals))
            for s, slope in self.slopes.items()
            if s.bounded
        )
        least = normal * sum(
            (0.5 * slope / (len(s.by_form.clusters) + 1)) ** 2
            for s, slope in across_forms.items()
            if s.bounded
        )
        return math.sqrt(max(squared, least))


def _variance(parts: list[tuple[_Totals, float]]) -> tuple[float, float]:
    """Of a weighted sum of means, with Satterthwaite's degrees of freedom."""
    weighted = [slope * part.totals for part, slope in parts]
    clusters, index = np.unique(np.concatenate([p.clusters for p, _ in parts]), return_inverse=True)
    variance = float(np.square(np.bincount(index, np.concatenate(weighted))).sum())
    own = [(float(totals @ totals), max(len(totals) - 1, 1)) for totals in weighted]
    spread = sum(share**2 / freedom for share, freedom in own)
    freedom = sum(share for share, _ in own) ** 2 / spread if spread else math.inf
    return variance, max(1, min(freedom, len(clusters) - 1))
