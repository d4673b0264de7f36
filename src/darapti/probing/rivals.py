"""Is it really import? Overlap with rival directions, and transfer between subsets of items."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
from scipy.linalg import orth

from darapti.logic.forms import FORMS
from darapti.probing.contrasts import Design
from darapti.probing.folds import Folds
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Array


def cosine(one: Floats, other: Floats) -> Any:
    norms = np.linalg.norm(one, axis=-1) * np.linalg.norm(other, axis=-1)
    return ratio((one * other).sum(-1), norms)


def overlap(
    folds: Folds, activations: Array, estimator: int, rivals: Mapping[str, Floats]
) -> dict[str, Any]:
    """Cosines of the mean difference with each rival, and what is left without them all."""
    direction = folds.mean_differences(activations)[0]
    units = [rival / np.linalg.norm(rival) for rival in rivals.values() if rival.any()]
    span = orth(np.transpose(units)) if units else np.zeros((len(direction), 0), np.float32)
    without = activations - activations @ span @ span.T
    return {
        "cosines": {name: cosine(direction, rival) for name, rival in rivals.items()},
        "norm_left": ratio(
            np.linalg.norm(direction - span @ (direction @ span)), np.linalg.norm(direction)
        ),
        "auroc_without": folds.auroc(folds.score(without).wins[estimator]),
    }


def transfer(design: Design, activations: Array, estimator: int, seed: int) -> list[dict[str, Any]]:
    """AUROC of a probe that is fitted on one subset and tested on another."""
    table = design.table
    needs = table.form.map(lambda form: FORMS[form].needs)
    subsets = {
        "language": {
            code: table.counted & (table.language == code) for code in set(table.language)
        },
        "minor term": {
            "non-empty": table.counted & ~table["empty"],
            "empty": table.counted & table["empty"],
        },
    }
    if design.name == "existence":
        subsets["needed term"] = {term: table.existence == term for term in set(table.existence)}
    elif design.name in ("needs-import", "stance"):
        terms = set(needs.dropna())
        subsets["needed term"] = {term: (needs == term) | (table.label == 0) for term in terms}
    found = []
    for axis, masks in subsets.items():
        for source, target in permutations(sorted(masks), 2):
            folds = Folds(design, seed=seed, fit=masks[source], test=masks[target])
            if folds.usable:
                auroc = folds.auroc(folds.score(activations).wins[estimator])
                found.append({"axis": axis, "source": source, "target": target, "auroc": auroc})
    return found
