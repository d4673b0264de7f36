"""How often is a direction found where there is none, and how often where there is one?

The items and the search are the real ones. The activations are made up: noise for each item, group
and form, with a known pattern added at the last site. A form's noise is the same on every triplet,
which is what fools a probe whose site is chosen on the forms that test it.
"""

from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd

import darapti
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.examples import examples
from darapti.probing.places import Place
from darapti.probing.search import Settings


def linked(table, link, copy="subject"):
    """Whether the link is this one, and the asserted term is of that term's copy."""
    same = table.asserted == table.subject
    return (table.link == link) & (same if copy == "subject" else same == table.intact)


CASES = {
    "subject-exists": {
        "noise": lambda t: 0 * linked(t, "real"),
        "mere connection": lambda t: 4 * (linked(t, "real") | linked(t, "reversed")),
        "the predicate exists": lambda t: 4 * linked(t, "real", "predicate"),
        "a foil has exactly half": lambda t: 4 * linked(t, "real") + 2 * linked(t, "reversed"),
        "true, weak": lambda t: 2 * linked(t, "real"),
        "true": lambda t: 4 * linked(t, "real"),
    },
    "existence": {"noise": lambda t: 0 * (t.kind == ""), "true": lambda t: 6 * (t.kind == "right")},
    "needs-import": {"noise": lambda t: 0 * (t.kind == "")},
    "own": {"noise": lambda t: 0 * t.index, "true": lambda t: 3 * (t.index % 2)},
}


class Made:
    def __init__(self, table, signal, last, width, seed):
        self.signal, self.last, self.width, self.seed = np.asarray(signal), last, width, seed
        self.index = pd.Index(table.id)
        kinds = (table.id, table.group, table.form, table.form + table.existence)
        self.codes = [pd.factorize(kind)[0] for kind in kinds]

    def read(self, name, ids):
        layer, rows = int(name.split(".")[1]), self.index.get_indexer(ids)
        random = np.random.default_rng([self.seed, layer])
        activations = sum(
            0.5 * random.standard_normal((codes.max() + 1, self.width), np.float32)[codes[rows]]
            for codes in self.codes
        )
        activations[:, 0] += self.signal[rows] * (layer == self.last)
        return activations


def sample(name, triplets):
    if name == "own":
        words = np.random.default_rng(0).choice(list("abcdefghij"), (80, 6))
        blank = {"family": "own", "language": "en", "reading": None, "sample": 0, "premises": []}
        rows = [
            blank | {"id": f"{i:02}", "group": f"g{i}", "conclusion": " ".join(text)}
            for i, text in enumerate(words)
        ]
        return Own(name, {row["id"]: i % 2 == 1 for i, row in enumerate(rows)}), examples(rows)
    forms = "crossed" if name == "subject-exists" else "controls"
    items = darapti.items(triplets=triplets, languages="en", forms=forms)
    rows = items.astype(object).where(items.notna(), None).to_dict("records")
    return CONTRASTS[name], examples(rows)


def main(
    contrasts: tuple[str, ...] = tuple(CASES),
    runs: int = 100,
    sites: int = 30,
    width: int = 48,
    triplets: int = 12,
    out: Path = Path("runs/false_findings.csv"),
) -> None:
    """A true direction gets a fifth of the `runs`. `covered` is how often the 95% interval holds
    0.5, which is the truth under noise alone."""
    places = [Place(f"blocks.{layer}.hook_resid_post", "answer") for layer in range(sites)]
    rows = []
    for name in contrasts:
        contrast, table = sample(name, triplets)
        for case, signal in CASES[name].items():
            for seed in range(max(1, runs // 5) if case.startswith("true") else runs):
                store = Made(table, signal(table), sites - 1, width, seed)
                search = contrast.search(table, Settings(seed))
                measured = {at: search.measure(search.read(store, at.key)) for at in places}
                result = search.describe(measured, store)
                low, high = result["interval"]
                outcome = {"found": all(result["checks"].values()), "covered": low <= 0.5 <= high}
                rows.append({"contrast": name, "case": case, "auroc": result["auroc"], **outcome})
    table = pd.DataFrame(rows).groupby(["contrast", "case"], sort=False).mean().round(3)
    out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(out)
    print(table)


if __name__ == "__main__":
    cyclopts.run(main)
