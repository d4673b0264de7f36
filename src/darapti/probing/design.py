"""The examples of a two-class contrast: their labels, how they are held out, and their null."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from darapti.probing.search import FOLDS, MOST_TRAINED, Store
from darapti.resampling import Floats
from darapti.runs.activations import Array

_FORM_FOLDS = 9


@dataclass(frozen=True)
class Design:
    table: Any
    """One example a row. Beside the columns of `examples` it has:

    - `label`: 1, 0 or NaN;
    - `block`: examples are compared within one;
    - `fold`: a probe that scores an example was fitted without that example's fold;
    - `train`, `validation`, `test`: whether it serves for each;
    - `reserved`: whether the saved directions must never see it.
    """
    unit: Literal["form", "triplet", "group"]
    """What the labels belong to, and so what the null shuffles."""

    @classmethod
    def of_forms(cls, table: Any, unit: Literal["form", "triplet"], seed: int) -> "Design":
        """Built-in items: triplets are split, and forms, or schemas, are dealt into folds."""
        sizes = table[table.split == "train"].groupby("cluster").size()
        surplus = sizes.index[sizes.cumsum() - sizes >= MOST_TRAINED]
        split = table.split.mask(table.cluster.isin(surplus), "test")
        table = table.assign(split=split, label=table.label.astype(float))
        within = [
            "split",
            "family",
            "language",
            "existence",
            "triplet" if unit == "form" else "form",
        ]
        forms = table.schema.where(table.schema != "", table.form)
        dealt = np.random.default_rng(seed).permutation(sorted(set(forms)))
        table = table.assign(
            block=table.groupby(within).ngroup(),
            fold=forms.map({form: i % _FORM_FOLDS for i, form in enumerate(dealt)}),
            reserved=split == "test",
            **{name: split == name for name in ("train", "validation", "test")},
        )
        return cls(table.reset_index(drop=True), unit)

    @classmethod
    def of_groups(cls, table: Any, seed: int) -> "Design":
        """A user's items: groups are dealt into folds of like labels, and each fold is tested."""
        random = np.random.default_rng(seed)
        means = table.groupby("cluster").label.mean().sample(frac=1, random_state=random)
        order = means.sort_values(kind="stable").index
        fold = table.cluster.map({name: i % FOLDS for i, name in enumerate(order)})
        most = MOST_TRAINED * FOLDS // (FOLDS - 1)
        table = table.assign(
            label=table.label.astype(float),
            block=fold,
            fold=fold,
            reserved=fold == 0,
            train=_rarer_first(table.label.to_numpy(), random) < most,
            validation=True,
            test=True,
        )
        return cls(table.reset_index(drop=True), "group")

    @cached_property
    def labels(self) -> Floats:
        return self.table.label.to_numpy()

    @cached_property
    def units(self) -> Any:
        """[example]: the number of its unit."""
        return self.table["cluster" if self.unit == "group" else self.unit].factorize()[0]

    def read(self, store: Store, key: str) -> Array:
        """An example with a `minus` is its activations less that other item's."""
        activations = store.read(key, self.table.id.tolist())
        if "minus" in self.table:
            return activations - store.read(key, self.table.minus.tolist())
        return activations

    def shuffled(self, count: int, seed: int) -> Floats:
        """[example, 1 + count]: the labels, and then the labels with whole units exchanged."""
        random = np.random.default_rng(seed)
        exchange = self._exchange_groups if self.unit == "group" else self._exchange_units
        return np.column_stack([self.labels, exchange(count, random)]).astype(np.float32)

    def _exchange_units(self, count: int, random: np.random.Generator) -> Floats:
        table, units, by_form = self.table, self.units, self.unit == "form"
        rest = ["existence"] if by_form else ["language", "form", "existence", "sample"]
        columns = table.groupby(rest).ngroup().to_numpy()
        grid = np.full((units.max() + 1, columns.max() + 1), np.nan, np.float32)
        grid[units, columns] = self.labels
        strata = np.zeros(len(grid), int)
        strata[units] = pd.factorize(table.family if by_form else table.split)[0]
        swaps = np.tile(np.arange(len(grid)), (count, 1))
        for stratum in set(strata):
            swaps[:, strata == stratum] = random.permuted(swaps[:, strata == stratum], axis=1)
        return grid[swaps[:, units], columns].T

    def _exchange_groups(self, count: int, random: np.random.Generator) -> Floats:
        """Within a fold, groups of one label exchange it. Other groups shuffle their own."""
        table, shuffled = self.table, np.empty((len(self.table), count), np.float32)
        is_pure = table.groupby("cluster").label.transform("nunique") == 1
        for _, part in table[is_pure].groupby("fold"):
            groups = pd.factorize(part.cluster)[0]
            labels = np.tile(part.label.groupby(groups).first(), (count, 1))
            shuffled[part.index] = random.permuted(labels, axis=1)[:, groups].T
        for rows in table[~is_pure].groupby("cluster").groups.values():
            shuffled[rows] = random.permuted(np.tile(self.labels[rows], (count, 1)), axis=1).T
        return shuffled


def _rarer_first(labels: Any, random: np.random.Generator) -> Any:
    """A random rank for each example, in which the two classes take turns while both last."""
    order = random.permutation(len(labels))
    turns = pd.Series(labels[order]).groupby(labels[order]).cumcount().to_numpy()
    return np.argsort(order[np.argsort(turns, kind="stable")])
