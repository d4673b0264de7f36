"""Is it the same direction in two checkpoints? Cosines, probe transfer and CKA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from darapti.probing.contrasts import Design
from darapti.probing.folds import Folds
from darapti.probing.rivals import cosine
from darapti.probing.search import Place, visit
from darapti.resampling import ratio
from darapti.runs.activations import Activations, Array

_SHUFFLES = 99
_MOST_EXAMPLES = 2000


def cosines(
    design: Design, one: Activations, other: Activations, places: Sequence[Place], seed: int
) -> list[dict[str, Any]]:
    """At each place, how alike the two mean differences are, and the two representations.

    Every cosine sets one half of the triplets against the other half. The ceiling does so within
    one model. The floor is the 95th percentile when one side's labels are shuffled and its own
    class difference is taken out: a strong direction would otherwise show under any labels.
    """
    table = design.table
    halves = [
        Folds(
            Design(design.name, table.assign(split=np.where(half, "fit", "test")), design.unit),
            shuffles=_SHUFFLES,
            seed=seed,
        )
        for half in (table.split == "fit", table.split != "fit")
    ]
    chance_gaps = halves[1].mean_differences(design.labels[:, None].astype(np.float32))[1:]
    found = []
    for place, x in visit(design, one, places, "Comparing"):
        y = design.read(other, place.key)
        (x1, x2), (y1, y2) = ([half.mean_differences(z) for half in halves] for z in (x, y))
        null = [cosine(a[0], b[1:] - chance_gaps * b[0]) for a, b in ((x1, y2), (y1, x2))]
        within = [cosine(x1[0], x2[0]), cosine(y1[0], y2[0])]
        found.append(
            {
                **vars(place),
                "layer": place.layer,
                "cosine": (cosine(x1[0], y2[0]) + cosine(y1[0], x2[0])) / 2,
                "ceiling": np.sqrt(np.prod(np.clip(within, 0, None))),
                "floor": np.percentile(np.abs(np.nan_to_num(null)), 95),
                "cka": cka(x, y),
            }
        )
    return found


def cka(x: Array, y: Array) -> float:
    """Linear centred kernel alignment (Kornblith et al., 2019). It needs no shared basis."""
    step = -(-len(x) // _MOST_EXAMPLES)
    a, b = (z[::step] - z[::step].mean(0, dtype=float) for z in (x, y))
    k, m = a @ a.T, b @ b.T
    return float(ratio((k * m).sum(), np.linalg.norm(k) * np.linalg.norm(m)))


def probe_transfer(
    folds: Folds, source: Activations, target: Activations, place: Place, estimator: int
) -> float:
    """A probe that is fitted in one model and tested in another, with terms and forms held out."""
    fitted, tested = (place.pick(folds.design.read(s, place.key)) for s in (source, target))
    return folds.auroc(folds.score(fitted, tested).wins[estimator])
