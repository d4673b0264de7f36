"""What a probe is asked to tell apart, and how its examples are grouped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from darapti.behaviour.metrics import kind_of
from darapti.logic.propositions import TERMS
from darapti.resampling import Floats
from darapti.runs.activations import Activations, Array
from darapti.runs.folder import Row

_CONTROLS = ("control", "matched")
# The kinds of item in the positive class, and in the negative one.
_CLASSES = {
    "existence": (("right",), ("wrong",)),
    "needs-import": (("contested",), _CONTROLS),
    "paper": (("contested",), ("valid",)),
    "stance": (("contested",), ("valid", *_CONTROLS)),
    "validity": (("valid",), _CONTROLS),
}
CONTRASTS = (*_CLASSES, "verdict", "emptiness")
RIVALS = ("validity", "emptiness")
LEAST_TRIPLETS = 8
# A probe's cost is cubic in its examples, so triplets past this many go to the other splits.
MOST_FITTED = 1024
_SPLITS = ("fit", "fit", "test", "test", "choose", "choose", "fit", "test")


def examples(rows: Sequence[Row]) -> Any:
    """Rows as a frame, each triplet in one of three splits: to fit, to choose a site, to test."""
    fields = ["id", "triplet", "language", "empty", *TERMS, "form", "existence", "reading"]
    table = pd.DataFrame(
        {field: [row[field] or "" for row in rows] for field in fields}
        | {
            "empty": [row["empty"] for row in rows],
            "sample": [row["sample"] for row in rows],
            "kind": [kind_of(row["form"], row["existence"]) for row in rows],
            "verdict": [{"valid": 1, "invalid": 0}.get(row["verdict"], np.nan) for row in rows],
            "length": [len(row["prompt"]) for row in rows],
        }
    )
    table["family"] = table.triplet.map(_families(table))
    halves = [sorted(set(part.family)) for _, part in table.groupby("empty")]
    order = dict.fromkeys(filter(None, chain(*zip_longest(*halves))))
    largest_contrast = table[table.reading == ""].kind.isin(["contested", *_CONTROLS])
    sizes = table[table.reading == ""][largest_contrast].family.value_counts()
    splits, fitted = {}, 0
    for turn, (family, split) in enumerate(zip(order, cycle(_SPLITS))):
        fitted += sizes.get(family, 0) * (split == "fit")
        full = fitted > MOST_FITTED and turn >= len(_SPLITS)
        splits[family] = "test" if split == "fit" and full else split
    table["split"] = table.family.map(splits)
    return table.sort_values("id", ignore_index=True)


def _families(table: Any) -> dict[str, str]:
    """Triplets that share a term must fall in one split, or the term would not be held out."""
    linked = DisjointSet(sorted(set(table.triplet)))
    first: dict[str, str] = {}
    for triplet, *terms in table[["triplet", *TERMS]].drop_duplicates().to_numpy():
        for term in terms:
            linked.merge(first.setdefault(term.casefold(), triplet), triplet)
    return {triplet: min(family) for family in linked.subsets() for triplet in family}


@dataclass(frozen=True)
class Design:
    name: str
    table: Any
    """One example a row, with its `label` (1, 0 or NaN) and the `block` it is compared within."""
    unit: str
    """`form` or `triplet`: what the labels belong to, and so what the null shuffles."""

    @classmethod
    def of(cls, name: str, table: Any, own: Mapping[str, float] | None = None) -> "Design":
        """`own` gives the labels, by item id, of a contrast that is not built in."""
        table = _stated(table) if name == "stance" else table[table.reading == ""]
        if own is not None:
            table = table.assign(label=table.id.str.replace(r"#\d+$", "", regex=True).map(own))
            table = table.dropna(subset="label")
            by_form = (table.groupby(["form", "existence"]).label.nunique() == 1).all()
        elif by_form := name in _CLASSES:
            positive, negative = _CLASSES[name]
            table = table[table.kind.isin([*positive, *negative])]
            table = table.assign(label=table.kind.isin(positive))
        elif name == "verdict":
            table = table[table.kind == "contested"].assign(label=table.verdict)
        else:
            table = table[table.existence == ""].assign(label=table["empty"])
        within = ["split", "language", "existence", "triplet" if by_form else "form"]
        table = table.assign(
            label=table.label.astype(float),
            block=table.groupby(within).ngroup(),
            # Only AAI-4 needs the major term, so that role cannot be held out.
            counted=(table.existence != "major") | (name != "existence"),
        )
        return cls(name, table.reset_index(drop=True), "form" if by_form else "triplet")

    @cached_property
    def labels(self) -> Floats:
        return self.table.label.to_numpy()

    def shuffled(self, count: int, seed: int) -> Floats:
        """[example, 1 + count]: the labels, and then the labels with whole units exchanged."""
        table, random = self.table, np.random.default_rng(seed)
        units, names = pd.factorize(table[self.unit])
        rest = ["existence"] if self.unit == "form" else ["language", "form", "existence", "sample"]
        columns = table.groupby(rest).ngroup().to_numpy()
        grid = np.full((len(names), columns.max() + 1), np.nan, np.float32)
        grid[units, columns] = self.labels
        strata = np.zeros(len(names), int)
        if self.unit == "triplet":
            strata[units] = pd.factorize(table.split)[0]
        swaps = np.tile(np.arange(len(names)), (count + 1, 1))
        for stratum in set(strata):
            swaps[1:, strata == stratum] = random.permuted(swaps[1:, strata == stratum], axis=1)
        return grid[swaps[:, units], columns].T

    def read(self, store: Activations, name: str) -> Array:
        found = store.read(name, self.table.id.tolist())
        return (
            found - store.read(name, self.table.minus.tolist()) if "minus" in self.table else found
        )


def _stated(table: Any) -> Any:
    """An example is an item under the modern reading, less the same item under the traditional."""
    modern = table[table.reading == "modern"]
    modern = modern.assign(minus=modern.id.str.replace("@modern", "@traditional"))
    return modern[modern.minus.isin(table.id)]
