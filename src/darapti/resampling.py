"""Intervals by the Bayesian bootstrap: each draw gives every cluster a random weight.

Weights by name make two samples paired wherever they share a cluster, and independent elsewhere.
"""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

DRAWS = 1000
Floats = NDArray[np.floating[Any]]


@lru_cache(maxsize=2048)
def _weight(cluster: str) -> Floats:
    return np.random.default_rng(zlib.crc32(cluster.encode())).exponential(size=DRAWS)


def weights(clusters: Iterable[object]) -> Floats:
    """[draw, cluster]"""
    return np.stack([_weight(str(cluster)) for cluster in clusters], axis=1)


def ratio(numerator: Any, denominator: Any) -> Any:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def t_interval(estimate: float, draws: Floats, clusters: int, tests: int = 1) -> list[float] | None:
    """95%, over one kind of cluster. Percentiles would be far too narrow when there are few."""
    if clusters < 2 or not np.isfinite(estimate):
        return None
    error = np.std(draws) * np.sqrt((clusters + 1) / (clusters - 1))
    half = float(stdtrit(clusters - 1, 1 - 0.025 / tests) * error)
    return [estimate - half, estimate + half]


def excludes_zero(interval: Sequence[float] | None, clusters: int, tests: int) -> bool:
    """Whether a t interval still does, once it is widened for being one of several (Bonferroni)."""
    if not interval:
        return False
    low, high = interval
    widening = stdtrit(clusters - 1, 1 - 0.025 / tests) / stdtrit(clusters - 1, 0.975)
    return bool(abs(high + low) > widening * (high - low) + 1e-9)


def percentile_interval(draws: Floats) -> list[float] | None:
    """95%, for draws that weigh both triplets and forms."""
    return np.percentile(draws, [2.5, 97.5]).tolist() if np.isfinite(draws).all() else None
