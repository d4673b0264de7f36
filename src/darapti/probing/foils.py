"""Does the real link beat its foils? Tests on held-out scores, with the schema as the unit.

Scores are [..., schema, column]: the real link, each foil, and last the real link on intact chains.
"""

from functools import cache
from typing import Any

import numpy as np
from einops import einsum
from scipy.special import stdtrit

from darapti.probing.records import MOST_SHARE
from darapti.probing.search import ALPHA
from darapti.resampling import Floats

FLIPS = 1999
_CLEAR_SIGNAL = 3.5
_AMPLE = 5
DEPENDENCE = 2**0.5
"""Each fold trains the probes that test the others, which can double the variance of a mean."""


def leads(scores: Floats, share: float = 1) -> Floats:
    """[..., schema, foil]: by how much `share` of the real link's score exceeds each foil's."""
    return share * scores[..., :1] - scores[..., 1:-1]


def t_values(values: Floats) -> Floats:
    """[..., column], over schemas."""
    count = values.shape[-2]
    if count < 2:
        return np.zeros_like(values.sum(-2))
    return values.mean(-2) / (values.std(-2, ddof=1) / count**0.5 + 1e-12)


def validation_score(scores: Floats) -> Floats:
    """The weakest of the evidence that `found` needs, with places that hold no signal last.

    Otherwise noise would be chosen over a signal that a foil shares, which is worth reporting.
    Ample evidence counts alike, so that the earliest such place is chosen: later layers only carry
    on what it computes, and a swap there comes too late.
    """
    needed = np.concatenate([leads(scores, MOST_SHARE), scores[..., -1:]], -1)
    evidence = np.minimum(t_values(needed).min(-1), _AMPLE)
    return np.arctan(evidence) - np.pi * ~leads_clearly(scores)


def leads_clearly(scores: Floats) -> Any:
    """Whether the real link is well ahead of the foils' mean."""
    return t_values(leads(scores).mean(-1, keepdims=True))[..., 0] >= _CLEAR_SIGNAL


@cache
def _signs(schemas: int, seed: int) -> Floats:
    return np.random.default_rng(seed).choice([-1.0, 1.0], (FLIPS, schemas))


def null_maxima(scores: Floats, seed: int) -> Floats:
    """[flip]: the largest t against any foil, when whole schemas change their signs."""
    gaps, count = leads(scores), scores.shape[0]
    sums = einsum(_signs(count, seed), gaps, "flip schema, schema foil -> flip foil")
    spread = np.clip(count * np.square(gaps).sum(0) - sums**2, 1e-24, None)
    return (sums * np.sqrt((count - 1) / spread)).max(1)


def p_value(scores: Floats, null: Floats) -> float:
    """That the real link does not beat its hardest foil, family-wise over what `null` covers."""
    observed = t_values(leads(scores)).min() / DEPENDENCE
    return float((1 + (null >= observed).sum()) / (1 + len(null)))


def shares(scores: Floats) -> Floats:
    """[foil]: each one's share of the real link's signal. NaN where there is no signal."""
    real, *foils, _ = scores.mean(0)
    return np.array(foils) / (real if real > 0 else np.nan)


def share_bounds(scores: Floats) -> Floats:
    """[foil]: one-sided 95% upper bounds on the shares (Fieller, 1954). NaN where there is none."""
    means = scores.mean(0)
    squares = np.outer(means, means) - _critical(scores) ** 2 * np.cov(scores.T) / len(scores)
    real, cross, foil = squares[0, 0], squares[0, 1:-1], squares.diagonal()[1:-1]
    if real <= 0 or means[0] <= 0:
        return np.full(len(foil), np.nan)
    return (cross + np.sqrt(np.clip(cross**2 - real * foil, 0, None))) / real


def _critical(scores: Floats) -> float:
    return float(stdtrit(len(scores) - 1, 1 - ALPHA))


def checks(scores: Floats, null: Floats) -> dict[str, bool]:
    """On broken chains the subject is of one copy just when the predicate is of the other, so a
    direction for the predicate would pass there. On intact chains its sign would turn."""
    return {
        "null": p_value(scores, null) <= ALPHA,
        "foil shares": bool((share_bounds(scores) < MOST_SHARE).all()),
        "intact chains": bool(t_values(scores)[-1] > _critical(scores)),
    }


def mean_interval(values: Floats) -> list[float]:
    """95%, for the mean of a share over schemas."""
    half = stdtrit(len(values) - 1, 0.975) * DEPENDENCE * values.std(ddof=1) / len(values) ** 0.5
    return np.clip(values.mean() + np.array([-half, half]), 0, 1).tolist()
