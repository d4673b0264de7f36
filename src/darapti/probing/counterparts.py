"""Crossed items of two runs that share none, paired by schema and cell: the same argument in
other terms, or in another language."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from darapti.probing.search import Store
from darapti.rows import Row
from darapti.runs.activations import Array

_CELL = ("schema", "link", "asserted", "subject", "predicate")


@dataclass(frozen=True)
class Renamed:
    """One run's activations, under the ids of their counterparts."""

    store: Store
    ids: dict[str, str]

    def read(self, name: str, ids: Sequence[str]) -> Array:
        return self.store.read(name, [self.ids[id] for id in ids])


def counterparts(ones: Iterable[Row], others: Iterable[Row]) -> tuple[list[Row], dict[str, str]]:
    """The first run's rows that have one, and by id the id of each one's counterpart.

    Groups that share a term in either run, or between them, are made one.
    """
    first, second = _by_cell(ones), _by_cell(others)
    pairs = [(row, second[cell]) for cell, row in first.items() if cell in second]
    linked = DisjointSet()
    for one, other in pairs:
        linked.add(group := (0, one["group"]))
        for term in (*one["terms"], *other["terms"]):
            linked.add(named := (1, term.casefold()))
            linked.merge(group, named)
    names = {member: name for own in linked.subsets() for name in [min(own)[1]] for member in own}
    rows = [one | {"group": names[0, one["group"]]} for one, _ in pairs]
    return rows, {one["id"]: other["id"] for one, other in pairs}


def _by_cell(rows: Iterable[Row]) -> dict[tuple[object, ...], Row]:
    """The nth set of a schema goes with the nth."""
    plain = [r for r in rows if r["family"] == "crossed" and not (r["reading"] or r["sample"])]
    sets: dict[str, dict[tuple[str, str], int]] = defaultdict(dict)
    cells = {}
    for row in sorted(plain, key=lambda row: row["id"]):
        own = sets[row["schema"]]
        nth = own.setdefault((row["triplet"], row["language"]), len(own))
        cells[nth, *(row[factor] for factor in _CELL)] = row
    return cells
