"""Crossed items as whole sets, dealt into folds that share no schema and no term."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from einops import einsum, rearrange
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor, from_numpy, tensor

from darapti.probing.search import FOLDS, MOST_TRAINED, CannotTell
from darapti.resampling import Floats
from darapti.runs.activations import Array
from darapti.stimuli.crossed import LINKS

LEAST_SCHEMAS = 8
COLUMNS = (*((link, False) for link in LINKS), ("real", True))
"""Each link on broken chains, where every right answer is "invalid"; then the real one, intact."""
_CELLS = [(*column, *copies) for column in COLUMNS for copies in product((0, 1), repeat=2)]
_INTERACTION = tensor([[0.5, -0.5], [-0.5, 0.5]])


def is_read(link: str, intact: bool) -> bool:
    """Whether the contrast needs this cell of a set."""
    return (link, intact) in COLUMNS


@dataclass(frozen=True)
class Sets:
    table: Any
    """One set a row, with its `schema` and `group`, and the fold of each."""
    ids: Any
    """[set, cell]"""

    @classmethod
    def of(cls, examples: Any) -> "Sets":
        items = examples[(examples.family == "crossed") & (examples.reading == "")]
        if items.empty:
            raise CannotTell("the run has no crossed items. Add `crossed` to --forms")
        rows, ids = [], []
        for (_, _, schema), part in items.groupby(["triplet", "language", "schema"]):
            keys = zip(part.link, part.intact, part.asserted, part.subject, strict=True)
            cells = dict(reversed(list(zip(keys, part.id, strict=True))))
            if all(cell in cells for cell in _CELLS):
                rows.append((schema, part.group.iloc[0], part.chain.iloc[0]))
                ids.append([cells[cell] for cell in _CELLS])
        table = pd.DataFrame(rows, columns=["schema", "group", "chain"])
        sets = cls(_dealt(table), np.array(ids))
        tested = table[sets.folds >= 0]
        if tested.schema.nunique() < LEAST_SCHEMAS or len(set(sets.folds) - {-1}) < FOLDS:
            raise CannotTell(
                f"it takes crossed sets of at least {LEAST_SCHEMAS} schemas, on {FOLDS} or more "
                f"groups of terms, and there are {table.schema.nunique()} on "
                f"{table.group.nunique()}"
            )
        return sets

    @cached_property
    def folds(self) -> Any:
        """[set]: the fold that tests it, or -1 if its schema and its terms lie in two."""
        same = self.table.schema_fold == self.table.group_fold
        return np.where(same, self.table.schema_fold, -1)

    def training(self, *held_out: int) -> Any:
        """Indices of the sets that have neither a schema nor a term of these folds."""
        held = self.table.schema_fold.isin(held_out) | self.table.group_fold.isin(held_out)
        free = np.flatnonzero(~held)
        most = MOST_TRAINED // len(LINKS)
        return np.sort(np.random.default_rng(0).permutation(free)[:most])

    def by_schema(self, among: Any) -> Floats:
        """[schema, set]: weights that average each schema's sets, of those in a mask."""
        codes = pd.factorize(self.table.schema.where(among))[0]
        members = rearrange(np.arange(codes.max() + 1), "schema -> schema 1") == codes
        return members / members.sum(1, keepdims=True)

    @cached_property
    def exists(self) -> Floats:
        """[set, cell]: whether the conclusion's subject is known to exist."""
        cells = [link == "real" and asserted == subject for link, _, asserted, subject in _CELLS]
        return np.tile(np.array(cells, np.float32), (len(self.table), 1))


def interactions(activations: Array) -> Tensor:
    """[set, column, feature]: what it adds that the subject is of the asserted term's copy."""
    cells = rearrange(
        from_numpy(activations),
        "(set column asserted subject) feature -> set column asserted subject feature",
        column=len(COLUMNS), asserted=2, subject=2,
    )  # fmt: skip
    axes = "set column asserted subject feature, asserted subject -> set column feature"
    return einsum(cells, _INTERACTION, axes)


def _dealt(table: Any) -> Any:
    """Schemas and groups that meet in a set share a fold, unless nearly all of them meet."""
    pairs = [(f"schema {s}", f"group {g}") for s, g in zip(table.schema, table.group, strict=True)]
    linked = DisjointSet(name for pair in pairs for name in pair)
    for schema, group in pairs:
        linked.merge(schema, group)
    table = table.assign(component=[min(linked.subset(schema)) for schema, _ in pairs])
    sizes = table.component.value_counts()
    if len(sizes) >= FOLDS and sizes.max() <= len(table) / 3:
        folds = _deal(table, "component")
        return table.assign(schema_fold=folds, group_fold=folds)
    table = table.assign(group_fold=_deal(table, "group"))
    return table.assign(schema_fold=_follow(table))


def _follow(table: Any) -> Any:
    """Each schema joins the emptiest fold that one of its groups is in, so that it is tested."""
    options = table.groupby(["chain", "schema"]).group_fold.unique()
    loads, folds = [0] * FOLDS, {}
    for (_, schema), own in sorted(options.items(), key=lambda entry: len(entry[1])):
        folds[schema] = min(sorted(own), key=lambda fold: loads[fold])
        loads[folds[schema]] += 1
    return table.schema.map(folds).to_numpy(int)


def _deal(table: Any, unit: str) -> Any:
    """The largest first, each to the emptiest fold; and among equals from short chains to long."""
    units = table.groupby(unit).chain.agg(["size", "mean"])
    loads, folds = [0] * FOLDS, {}
    for name, size in units.sort_values(["size", "mean"], ascending=[False, True])["size"].items():
        folds[name] = loads.index(min(loads))
        loads[folds[name]] += size
    return table[unit].map(folds).to_numpy(int)
