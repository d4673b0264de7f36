"""How often does "none found" rule out a direction that is there?

A true direction of each strength lies in the made-up activations of one site, so that every trial
of the detection limit meets it. A limit promises a power of 80%: at no strength should more than
a fifth of the runs miss the direction and give a limit at or below its size.
"""

from itertools import product

import cyclopts
import pandas as pd
from false_findings import CASES, Made, sample

from darapti.probing.analysis import Analysis
from darapti.probing.places import Place
from darapti.probing.search import Settings, spread

STRENGTHS = {"subject-exists": (0, 1), "existence": (0, 2.4), "own": (0, 0.8)}
"""Noise, and a direction that is often missed."""
PLACE = Place("blocks.0.hook_resid_post", "answer")


def main(contrasts: tuple[str, ...] = tuple(STRENGTHS), runs: int = 20, width: int = 48) -> None:
    rows = []
    for name in contrasts:
        contrast, table = sample(name, triplets=12)
        pattern = CASES[name]["true"](table) > 0
        for strength, seed in product(STRENGTHS[name], range(runs)):
            store, settings = Made(table, strength * pattern, 0, width, seed), Settings(seed)
            search = contrast.search(table, settings)
            size = strength / spread(search.variation(search.read(store, PLACE.key)))
            result = Analysis(store, settings).run(contrast, table, [PLACE])
            limit = result.get("detection_limit") or float("nan")
            outcome = {"found": result["found"], "limit": limit, "ruled_out": limit <= size}
            rows.append({"contrast": name, "strength": strength, "size": size, **outcome})
    print(pd.DataFrame(rows).groupby(["contrast", "strength"], sort=False).mean().round(3))


if __name__ == "__main__":
    cyclopts.run(main)
