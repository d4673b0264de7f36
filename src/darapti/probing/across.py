"""Is it the same direction in two checkpoints? Cosines, and CKA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from darapti.probing.places import Place
from darapti.probing.records import Likeness
from darapti.probing.rivals import cosine
from darapti.probing.search import Search, Store
from darapti.resampling import ratio
from darapti.runs.activations import Array

_MOST_EXAMPLES = 500


def cosines(
    search: Search[Any], one: Store, other: Store, places: Sequence[Place]
) -> list[Likeness]:
    """At each place, how alike the two mean differences are, and the two representations.

    Every cosine sets one half of the data against the other half. The ceiling does so within one
    model. The floor is the 95th percentile when one side's labels are shuffled.
    """
    curves = []
    for place, x in search.visit(one, places, "Comparing"):
        if not np.isfinite(y := search.read(other, place.key)).all():
            continue
        (x1, x2), (y1, y2) = search.halves(x), search.halves(y)
        null = [cosine(a[0], b[1:]) for a, b in ((x1, y2), (y1, x2))]
        within = [cosine(x1[0], x2[0]), cosine(y1[0], y2[0])]
        curves.append(
            Likeness(
                **place.fields,
                cosine=float(cosine(x1[0], y2[0]) + cosine(y1[0], x2[0])) / 2,
                ceiling=float(np.sqrt(np.prod(np.clip(within, 0, None)))),
                floor=float(np.percentile(np.abs(np.nan_to_num(null)), 95)),
                cka=cka(x, y),
            )
        )
    return curves


def cka(x: Array, y: Array) -> float:
    """Linear centred kernel alignment (Kornblith et al., 2019). It needs no shared basis."""
    rows = np.random.default_rng(0).permutation(len(x))[:_MOST_EXAMPLES]
    a, b = (z[rows] - z[rows].mean(0, dtype=float) for z in (x, y))
    k, m = a @ a.T, b @ b.T
    return float(ratio((k * m).sum(), np.linalg.norm(k) * np.linalg.norm(m)))
