"""Score probes on pairs of examples whose terms and forms they never saw.

A pair is two examples of one block. Its probe is fitted on other triplets, without either of the
pair's forms. The AUROC is the share of pairs with different labels that are put in order. Scores
of two probes are never compared, which would bias the AUROC below one half.

Both estimators are solved on the examples' Gram matrix, for every shuffle of the labels at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from darapti.probing.contrasts import Design
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Array

ESTIMATORS = ("mean-difference", "logistic")
PENALTY = 1e-3
"""On the mean log loss, for standardised features that are scaled to a mean norm of 1."""
_ITERATIONS = 16
_FORM_GROUPS = 9
_MOST_PAIRS = 20_000


@dataclass(frozen=True)
class Fold:
    fitted: Tensor
    """Indices among the fitted examples."""
    scored: Tensor
    pairs: Tensor
    first: Tensor
    """For each of this fold's pairs, an index into `scored`, as is `second`."""
    second: Tensor


@dataclass(frozen=True)
class Outcome:
    wins: Floats
    """[estimator, pair]: 1 in order, 0 out of order, one half for a tie or for equal labels."""
    test: Floats
    """[estimator, shuffle]: AUROC on the test triplets. Shuffle 0 is the true labels."""
    choose: Floats
    """[estimator]: AUROC on the triplets that choose a site, plus a trifle that breaks ties."""


class Folds:
    def __init__(
        self, design: Design, *, shuffles: int = 0, seed: int = 0, fit: Any = None, test: Any = None
    ) -> None:
        """`fit` and `test` are masks that narrow the examples, for transfer between subsets."""
        self.design, table = design, design.table
        random = np.random.default_rng(seed)
        fit, test = (table.counted if mask is None else mask for mask in (fit, test))
        self.fitted = np.flatnonzero(fit & (table.split == "fit"))
        self.labels = torch.tensor(design.shuffled(shuffles, seed))
        self.blocks = torch.tensor(table.block.to_numpy())
        self.pairs = _pairs(design, test & (table.split != "fit"), random)
        self.tested = (table.split == "test").to_numpy()[self.pairs[:, 0]]
        self.signs = (self.labels[self.pairs[:, 0]] - self.labels[self.pairs[:, 1]]).nan_to_num()
        self.differs = self.signs[:, 0].numpy() != 0
        forms = random.permutation(sorted(set(table.form)))
        groups = table.form.map({form: i % _FORM_GROUPS for i, form in enumerate(forms)}).to_numpy()
        held, fold_of = np.unique(np.sort(groups[self.pairs]), axis=0, return_inverse=True)
        self.folds = []
        for i, out in enumerate(held):
            pairs = np.flatnonzero(fold_of == i)
            scored, ends = np.unique(self.pairs[pairs], return_inverse=True)
            fitted = np.flatnonzero(~np.isin(groups[self.fitted], out))
            if len(fitted) and (shuffles or self.differs[pairs].any()):
                self.folds.append(Fold(*map(torch.tensor, (fitted, scored, pairs, *ends.T))))

    @property
    def usable(self) -> bool:
        """Whether each split has both classes side by side."""
        whole = self._centred_labels(torch.arange(len(self.fitted)))
        enough = self.differs[self.tested].any() and self.differs[~self.tested].any()
        return bool(enough and whole[:, 0].any())

    def auroc(self, wins: Floats, among: Any = True) -> float:
        counted = self.tested & self.differs & among
        return float(ratio(wins[counted].sum(), counted.sum()))

    def features(self, activations: Array) -> tuple[Tensor, Tensor]:
        """Activations less their block's mean, and the scale that standardises them."""
        x = torch.from_numpy(activations)
        centred = x - _block_means(x, self.blocks)
        # The floor keeps a feature that only rounding moves from being blown up.
        spread = centred[self.fitted].square().mean(0).sqrt() + 1e-4 * x.norm() / x.numel() ** 0.5
        return centred, (spread * x.shape[1] ** 0.5).clamp(min=1e-20)

    @cached_property
    def _intercepts(self) -> Tensor:
        """The Gram matrix of one constant feature for each named role."""
        roles = self.design.table.existence.to_numpy()[self.fitted]
        return torch.from_numpy(roles[:, None] == roles).float()

    def _centred_labels(self, among: Tensor) -> Tensor:
        """As weights on the examples, these sum to the mean difference within blocks."""
        rows = torch.from_numpy(self.fitted)[among]
        y, blocks = self.labels[rows], self.blocks[rows]
        known = _block_means(y.isfinite().float(), blocks)
        centred = (y - _block_means(y.nan_to_num(), blocks) / known).nan_to_num()
        return centred / (centred * y).nansum(0).clamp(min=1e-6)

    @cached_property
    def _targets(self) -> list[tuple[Tensor, Tensor]]:
        labels = self.labels[self.fitted].nan_to_num(0.5)
        return [(self._centred_labels(fold.fitted), labels[fold.fitted]) for fold in self.folds]

    def score(self, activations: Array, target: Array | None = None) -> Outcome:
        """With a `target`, fit on `activations` and test on it: the same examples, elsewhere."""
        x, scale = self.features(activations)
        fitted = x[self.fitted]
        others = x if target is None else self.features(target)[0]
        raw, standard = others @ fitted.T, others @ (fitted / scale**2).T
        gram = fitted @ (fitted / scale**2).T + self._intercepts
        ordered = torch.zeros(2, *self.signs.shape, dtype=torch.int8)
        gaps = torch.zeros(2, len(self.pairs))
        for fold, (centred, labels) in zip(self.folds, self._targets, strict=True):
            logistic = fit_logistic(gram[fold.fitted][:, fold.fitted], labels)
            for e, (kernel, weights) in enumerate(((raw, centred), (standard, logistic))):
                scores = kernel[fold.scored][:, fold.fitted] @ weights
                gap = (scores[fold.first] - scores[fold.second]) * self.signs[fold.pairs]
                ordered[e, fold.pairs], gaps[e, fold.pairs] = gap.sign().to(torch.int8), gap[:, 0]
        test = 0.5 + ordered[:, self.tested].sum(1).double() / (2 * self._test_pairs)
        wins = (ordered[..., 0].float() + 1) / 2
        choosing = ~self.tested & self.differs
        clarity = gaps[:, choosing].mean(1) / gaps[:, choosing].square().mean(1).sqrt()
        choose = wins[:, choosing].double().mean(1) + 1e-6 * clarity.double().nan_to_num()
        return Outcome(wins.numpy(), test.nan_to_num(0.5).numpy(), choose.numpy())

    @cached_property
    def _test_pairs(self) -> Tensor:
        return self.signs[self.tested].abs().sum(0)

    def mean_differences(self, activations: Array) -> Floats:
        """[shuffle, feature], over every form of the fitted triplets. Positive is class 1."""
        weights = self._centred_labels(torch.arange(len(self.fitted)))
        return (weights.T @ self.features(activations)[0][self.fitted]).numpy()

    def directions(self, activations: Array) -> dict[str, Floats]:
        x, scale = self.features(activations)
        z = x[self.fitted] / scale
        weights = fit_logistic(
            z @ z.T + self._intercepts, self.labels[self.fitted, :1].nan_to_num(0.5)
        )
        found = (self.mean_differences(activations)[0], ((weights.T @ z)[0] / scale).numpy())
        return dict(zip(ESTIMATORS, found, strict=True))


def fit_logistic(gram: Tensor, labels: Tensor) -> Tensor:
    """Weights on the examples, [example, shuffle].

    The log loss curves by at most 1/4, so one ridge solve bounds it for every shuffle (Böhning and
    Lindsay, 1988). Each step is then one matrix product, and Nesterov's momentum keeps them few.
    """
    ridge = 4 * len(gram) * PENALTY
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + ridge * torch.eye(len(gram))))
    smoother, pull = gram @ inverse, 4 * labels
    logits = ahead = torch.zeros_like(labels)
    for step in range(_ITERATIONS):
        previous, logits = logits, smoother @ (ahead + pull).sub_(ahead.sigmoid(), alpha=4)
        ahead = previous.lerp(logits, 1 + step / (step + 3))
    return inverse @ (logits + pull).sub_(logits.sigmoid(), alpha=4)


def _block_means(values: Tensor, blocks: Tensor) -> Tensor:
    _, blocks, sizes = blocks.unique(return_inverse=True, return_counts=True)
    sums = values.new_zeros(len(sizes), values.shape[1]).index_add_(0, blocks, values)
    return (sums / sizes[:, None])[blocks]


def _pairs(design: Design, among: Any, random: np.random.Generator) -> Any:
    """[pair, 2]. They do not depend on the labels, so every shuffle is scored on the same ones."""
    table = design.table[among]
    found = [np.empty((0, 2), np.int64)]
    share = -(-_MOST_PAIRS // max(1, table.block.nunique()))
    for members in table.groupby("block").groups.values():
        pairs = np.asarray(members)[np.transpose(np.triu_indices(len(members), 1))]
        found.append(pairs[np.sort(random.permutation(len(pairs))[:share])])
    return np.concatenate(found)
