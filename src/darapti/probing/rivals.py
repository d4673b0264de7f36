"""Is it really import? Overlap with rival directions, and transfer between subsets of items."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
from scipy.linalg import orth

from darapti.probing.design import Design
from darapti.probing.estimators import Estimator, MeanDifference
from darapti.probing.folds import Folds
from darapti.probing.records import Rivals, Transfer
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Array


def cosine(one: Floats, other: Floats) -> Any:
    norms = np.linalg.norm(one, axis=-1) * np.linalg.norm(other, axis=-1)
    return ratio((one * other).sum(-1), norms)


def overlap(
    folds: Folds, activations: Array, estimator: Estimator, rivals: Mapping[str, Floats]
) -> Rivals:
    """Cosines of the mean difference with each rival, and what is left without them all."""
    (direction,) = folds.directions([MeanDifference()], activations).values()
    units = [rival / np.linalg.norm(rival) for rival in rivals.values() if rival.any()]
    span = orth(np.transpose(units)) if units else np.zeros((len(direction), 0), np.float32)
    without = activations - activations @ span @ span.T
    left = np.linalg.norm(direction - span @ (direction @ span))
    return Rivals(
        cosines={name: float(cosine(direction, rival)) for name, rival in rivals.items()},
        norm_left=float(ratio(left, np.linalg.norm(direction))),
        auroc_without=folds.auroc(folds.score([estimator], without).wins[0]),
    )


def transfer(
    design: Design,
    subsets: Mapping[str, Mapping[str, Any]],
    activations: Array,
    estimator: Estimator,
    seed: int,
) -> list[Transfer]:
    """AUROC of a probe that is fitted on one subset and tested on another."""
    transfers = []
    for axis, masks in subsets.items():
        for source, target in permutations(sorted(masks), 2):
            folds = Folds(design, seed=seed, train=masks[source], test=masks[target])
            if folds.usable:
                auroc = folds.auroc(folds.score([estimator], activations).wins[0])
                transfers.append(Transfer(axis=axis, source=source, target=target, auroc=auroc))
    return transfers
