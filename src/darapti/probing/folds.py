"""Score probes on pairs of examples that they never saw the like of.

A pair is two examples of one block. Its probe is fitted without the fold of either. The AUROC is
the share of pairs with different labels that are put in order. Scores of two probes are never
compared, which would bias the AUROC below one half.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from einops import rearrange
from torch import Tensor

from darapti.probing.design import Design
from darapti.probing.estimators import Estimator, Targets, block_means
from darapti.probing.search import feature_scale, gap_long, narrowed, rounding
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Array

_MOST_PAIRS = 20_000
_MOST_VALIDATION_PAIRS = 2000


@dataclass(frozen=True)
class Fold:
    held: int
    """A bit for each fold of the design that this one's probe does not see."""
    trained: Tensor
    """Indices among the training examples."""
    targets: Targets
    scored: Tensor
    pairs: Tensor
    first: Tensor
    """For each of this fold's pairs, an index into `scored`, as is `second`."""
    second: Tensor


@dataclass(frozen=True)
class Outcome:
    order: Any
    """[estimator, pair]: 1 in order, -1 out of order, 0 for a tie or for equal labels."""
    test: Floats
    """[estimator, shuffle]: AUROC on the test pairs. Shuffle 0 is the true labels."""
    validation: Floats
    """[estimator]: AUROC on the validation pairs, plus a trifle that breaks ties."""

    @property
    def wins(self) -> Floats:
        return (self.order.astype(np.float32) + 1) / 2


class Folds:
    def __init__(
        self,
        design: Design,
        *,
        shuffles: int = 0,
        seed: int = 0,
        train: Any = True,
        test: Any = True,
    ) -> None:
        """`train` and `test` are masks that narrow the examples, for transfer between subsets."""
        self.design, table = design, design.table
        self._random = np.random.default_rng(seed)
        self.trained = np.flatnonzero(train & table.train)
        self.labels = torch.tensor(design.shuffled(shuffles, seed))
        self._blocks = torch.tensor(table.block.to_numpy())
        self.pairs = _pairs(table[test & (table.validation | table.test)], self._random)
        self.tested = table.test.to_numpy()[self.pairs[:, 0]]
        self.signs = (self.labels[self.pairs[:, 0]] - self.labels[self.pairs[:, 1]]).nan_to_num()
        self.differs = self.signs[:, 0].numpy() != 0
        self.validating = table.validation.to_numpy()[self.pairs[:, 0]] & self.differs
        self.counted = self.tested & self.differs
        self._bits = 1 << table.fold.to_numpy()
        self._held = self._bits[self.pairs[:, 0]] | self._bits[self.pairs[:, 1]]
        self.folds = []
        for held in np.unique(self._held):
            pairs = np.flatnonzero(self._held == held)
            scored, ends = np.unique(self.pairs[pairs], return_inverse=True)
            trained = np.flatnonzero(self._bits[self.trained] & held == 0)
            if len(trained):
                targets = self.targets(self.trained[trained])
                indices = map(torch.tensor, (scored, pairs, *ends.reshape(-1, 2).T))
                self.folds.append(Fold(int(held), torch.tensor(trained), targets, *indices))

    def targets(self, rows: Any, labels: Tensor | None = None) -> Targets:
        """Each term that an existence premise may name gets an intercept."""
        roles, names = pd.factorize(self.design.table.existence)
        intercepts = torch.eye(len(names))[roles[rows]]
        return Targets(
            self.labels[rows] if labels is None else labels, self._blocks[rows], intercepts
        )

    @property
    def usable(self) -> bool:
        """Whether each split has both classes side by side."""
        if not (self.counted.any() and self.validating.any()):
            return False
        return bool(self.targets(self.trained).differences[:, 0].any())

    def auroc(self, wins: Floats, among: Any = True) -> float:
        counted = self.counted & among
        return float(ratio(wins[counted].sum(dtype=float), counted.sum()))

    def centred(self, activations: Array) -> Tensor:
        features = torch.from_numpy(activations)
        return features - block_means(features, self._blocks)

    def features(
        self, estimator: Estimator, activations: Array, target: Array | None = None
    ) -> tuple[Tensor, Tensor]:
        """Of the training examples, and of all. With a `target`, the second are taken from it."""
        centred = self.centred(activations)
        scale = feature_scale(estimator, centred[self.trained], rounding(activations))
        every = centred if target is None else self.centred(target)
        return narrowed(estimator, centred[self.trained] / scale, every / scale)

    def score(
        self, estimators: Sequence[Estimator], activations: Array, target: Array | None = None
    ) -> Outcome:
        """With a `target`, fit on `activations` and test on it: the same examples, elsewhere."""
        features = [self.features(estimator, activations, target) for estimator in estimators]
        return self.score_features(estimators, features)

    def score_features(
        self, estimators: Sequence[Estimator], features: Sequence[tuple[Tensor, Tensor]]
    ) -> Outcome:
        gaps = torch.zeros(len(estimators), len(self.pairs))
        totals = torch.zeros(len(estimators), self.labels.shape[1])
        for e, (estimator, (train, every)) in enumerate(zip(estimators, features, strict=True)):
            for fold, (signs, tested) in zip(self.folds, self._fold_signs, strict=True):
                scores = estimator.scores(train[fold.trained], fold.targets, every[fold.scored])
                gap = (scores[fold.first] - scores[fold.second]) * signs
                gaps[e, fold.pairs] = gap[:, 0]
                totals[e] += tested @ gap.sign()
        test = (0.5 + totals.double() / (2 * self._test_pairs)).nan_to_num(0.5)
        validating = gaps[:, self.validating].double()
        validation = _validation_score(validating, torch.ones(1, validating.shape[1]).double())
        return Outcome(gaps.sign().to(torch.int8).numpy(), test.numpy(), validation[:, 0])

    @cached_property
    def _fold_signs(self) -> list[tuple[Tensor, Tensor]]:
        tested = torch.tensor(self.tested).float()
        return [(self.signs[fold.pairs], tested[fold.pairs]) for fold in self.folds]

    @cached_property
    def _test_pairs(self) -> Tensor:
        return self.signs[self.tested].abs().sum(0)

    def inner_scores(
        self, estimators: Sequence[Estimator], features: Sequence[tuple[Tensor, Tensor]]
    ) -> Floats:
        """[estimator, fold]: validation scores to which no label of that fold contributes."""
        inner = self._inner
        gaps = torch.zeros(len(estimators), len(inner.columns))
        for e, (estimator, (train, every)) in enumerate(zip(estimators, features, strict=True)):
            if len(inner.columns):
                scores = estimator.scores(train, inner.targets, every[inner.scored])
                gaps[e] = scores[inner.higher, inner.columns] - scores[inner.lower, inner.columns]
        return _validation_score(gaps.double(), inner.members)

    @cached_property
    def _inner(self) -> "_Inner":
        """For each fold, the validation pairs outside it, each by a probe that sees neither."""
        sample = self._random.permutation(np.flatnonzero(self.validating))[:_MOST_VALIDATION_PAIRS]
        outer = rearrange(np.array([fold.held for fold in self.folds], int), "fold -> fold 1")
        folds, among = np.nonzero(outer & self._held[sample] == 0)
        pairs = sample[among]
        held, columns = np.unique(outer[folds, 0] | self._held[pairs], return_inverse=True)
        hidden = rearrange(self._bits[self.trained], "example -> example 1") & held != 0
        labels = self.labels[self.trained, :1].where(~torch.tensor(hidden), torch.nan)
        ordered = np.where(
            self.signs[pairs, :1].numpy() > 0, self.pairs[pairs], self.pairs[pairs, ::-1]
        )
        scored, ends = np.unique(ordered, return_inverse=True)
        members = torch.sparse_coo_tensor(
            torch.tensor(np.stack([folds, np.arange(len(folds))])), torch.ones(len(folds)).double(),
            (len(self.folds), len(folds)), check_invariants=True,
        )  # fmt: skip
        indices = map(torch.tensor, (scored, columns, *ends.reshape(-1, 2).T))
        return _Inner(self.targets(self.trained, labels), members, *indices)

    def directions(self, estimators: Sequence[Estimator], activations: Array) -> dict[str, Floats]:
        """Fitted on every training example that is not reserved."""
        rows, targets = self._saved
        train, vectors = self.centred(activations)[rows], {}
        for estimator in estimators:
            scale = feature_scale(estimator, train, rounding(activations))
            if (weights := estimator.direction(train / scale, targets)) is not None:
                vectors[estimator.name] = gap_long(weights / scale, train, targets)
        return vectors

    @cached_property
    def _saved(self) -> tuple[Any, Targets]:
        rows = self.trained[~self.design.table.reserved.to_numpy()[self.trained]]
        return rows, self.targets(rows, self.labels[rows, :1])


@dataclass(frozen=True)
class _Inner:
    targets: Targets
    """A labelling for each set of folds that is hidden."""
    members: Tensor
    """[fold, comparison]: 1 where a comparison validates a fold."""
    scored: Tensor
    columns: Tensor
    """[comparison]: its labelling."""
    higher: Tensor
    """[comparison]: its example of class 1, as an index into `scored`."""
    lower: Tensor


def _validation_score(gaps: Tensor, members: Tensor) -> Floats:
    """[estimator, row of `members`]: the AUROC, and a trifle for how clear the gaps are."""
    count, order, total, squares = (
        (members @ values.T).T for values in (torch.ones_like(gaps), gaps.sign(), gaps, gaps**2)
    )
    clarity = total / (squares * count).sqrt()
    return (0.5 + (order / (2 * count)).nan_to_num() + 1e-6 * clarity.nan_to_num()).numpy()


def _pairs(table: Any, random: np.random.Generator) -> Any:
    """[pair, 2]. They do not depend on the labels, so every shuffle is scored on the same ones."""
    pairs = [np.empty((0, 2), np.int64)]
    share = -(-_MOST_PAIRS // max(1, table.block.nunique()))
    for members in table.groupby("block").groups.values():
        total = len(members) * (len(members) - 1) // 2
        # Pair k is (i, j) with k = j (j - 1) / 2 + i, so that no list of all pairs is made.
        drawn = np.sort(random.choice(total, min(share, total), replace=False))
        second = ((1 + np.sqrt(1 + 8 * drawn)) // 2).astype(np.int64)
        ends = np.column_stack([drawn - second * (second - 1) // 2, second])
        pairs.append(np.asarray(members)[ends])
    return np.concatenate(pairs)
