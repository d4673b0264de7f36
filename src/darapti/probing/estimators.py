"""The ways to fit a probe. Each fits many labellings of the same examples at once.

A new linear estimator is a subclass of `Linear` and an entry in `ESTIMATORS`.
"""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import torch
from einops import einsum, rearrange
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from darapti.errors import UserError, require_choice

PENALTY = 1e-3
"""On the mean log loss, for standardised features that are scaled to a mean norm of 1."""
RIDGE = 0.3
"""As a share of the examples' mean squared norm."""
_ITERATIONS = 16


@dataclass(frozen=True)
class Targets:
    labels: Tensor
    """[example, labelling]: 1, 0, or NaN for an example that a labelling leaves out."""
    blocks: Tensor
    """[example]: classes are compared within a block."""
    intercepts: Tensor
    """[example, intercept]: constant features, for estimators that need them."""

    @cached_property
    def known(self) -> Tensor:
        """[example, labelling]: 1 where there is a label."""
        return self.labels.isfinite().float()

    @cached_property
    def differences(self) -> Tensor:
        """[example, labelling]: weights that sum to the mean difference within blocks."""
        known = block_means(self.known, self.blocks)
        means = block_means(self.labels.nan_to_num(), self.blocks) / known
        centred = (self.labels - means).nan_to_num()
        return centred / (centred * self.labels).nansum(0).clamp(min=1e-6)


def block_means(values: Tensor, blocks: Tensor) -> Tensor:
    _, blocks, sizes = blocks.unique(return_inverse=True, return_counts=True)
    sums = values.new_zeros(len(sizes), values.shape[1]).index_add_(0, blocks, values)
    return (sums / rearrange(sizes, "block -> block 1"))[blocks]


class Estimator(ABC):
    standardised: ClassVar[bool] = False
    """Whether it is given features of equal variance, in place of the activations themselves."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        return self.name

    @abstractmethod
    def scores(self, train: Tensor, targets: Targets, test: Tensor) -> Tensor:
        """[test example, labelling], higher for class 1."""

    @abstractmethod
    def direction(self, train: Tensor, targets: Targets) -> Tensor | None:
        """[feature], for the first labelling. None if the probe is not linear."""


class Linear(Estimator):
    """Its fit may not depend on the basis, since wide features are rotated into a narrow one."""

    @abstractmethod
    def weights(self, train: Tensor, targets: Targets) -> Tensor:
        """[feature, labelling]"""

    def scores(self, train: Tensor, targets: Targets, test: Tensor) -> Tensor:
        return test @ self.weights(train, targets)

    def direction(self, train: Tensor, targets: Targets) -> Tensor:
        return self.weights(train, targets)[:, 0]


class MeanDifference(Linear):
    name = "mean-difference"

    def weights(self, train: Tensor, targets: Targets) -> Tensor:
        axes = "example feature, example labelling -> feature labelling"
        return einsum(train, targets.differences, axes)

    def scores(self, train: Tensor, targets: Targets, test: Tensor) -> Tensor:
        return torch.linalg.multi_dot([test, train.T, targets.differences])


class Ridge(Linear):
    """Least squares with no intercept: it scores class 1 as 1 and class 0 as 0."""

    name = "ridge"

    def weights(self, train: Tensor, targets: Targets) -> Tensor:
        ridge = RIDGE * float(train.square().sum(1).mean())
        labels = targets.labels.nan_to_num()
        if len(train) < train.shape[1]:
            return train.T @ _solve(train @ train.T, ridge, labels)
        return _solve(train.T @ train, ridge, train.T @ labels)


class Logistic(Linear):
    """The log loss curves by at most 1/4, so one ridge solve bounds it for every labelling (Böhning
    and Lindsay, 1988). Each step is then a matrix product, and Nesterov's momentum keeps them few.
    """

    name = "logistic"
    standardised = True

    def weights(self, train: Tensor, targets: Targets) -> Tensor:
        return torch.linalg.multi_dot(self._factors(train, targets))

    def scores(self, train: Tensor, targets: Targets, test: Tensor) -> Tensor:
        return torch.linalg.multi_dot([test, *self._factors(train, targets)])

    def _factors(self, train: Tensor, targets: Targets) -> list[Tensor]:
        """Matrices whose product is the weights, to be multiplied in the cheapest order."""
        features = torch.cat([train, targets.intercepts], 1)
        count, width = features.shape
        ridge = 4 * count * PENALTY
        # The solve is among the examples or among the features, whichever makes a step cheaper.
        if by_example := count < 2 * width:
            inverse = torch.cholesky_inverse(_factor(features @ features.T, ridge))
            smoother = torch.eye(count).sub_(inverse, alpha=ridge)
        else:
            solver = _solve(features.T @ features, ridge, features.T)
        known, pull = 4 * targets.known, 4 * targets.labels.nan_to_num()

        def working(logits: Tensor) -> Tensor:
            return torch.addcmul(pull, logits.sigmoid(), known, value=-1).add_(logits)

        logits = ahead = torch.zeros_like(pull)
        for step in range(_ITERATIONS):
            previous, response = logits, working(ahead)
            logits = smoother @ response if by_example else features @ (solver @ response)
            ahead = previous.lerp_(logits, 1 + step / (step + 3))
        if by_example:
            return [train.T, inverse, working(logits)]
        return [solver[: train.shape[1]], working(logits)]


def _factor(gram: Tensor, ridge: float) -> Tensor:
    gram.diagonal().add_(max(ridge, 1e-30))
    return torch.linalg.cholesky(gram)


def _solve(gram: Tensor, ridge: float, right: Tensor) -> Tensor:
    return torch.cholesky_solve(right, _factor(gram, ridge))


@dataclass(frozen=True)
class Classifier(Estimator):
    """Any scikit-learn classifier. It is fitted once for each labelling, so it is slow."""

    model: Any
    standardised = True

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def identity(self) -> str:
        return f"{self.name}({self.model.get_params()})"

    def _fit(self, train: Tensor, labels: Tensor) -> Any:
        """None if the labelling has one class. Features get unit variance, as it will expect."""
        known = labels.isfinite()
        if len(labels[known].unique()) < 2:
            return None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                return clone(self.model).fit(_unit_variance(train[known]), labels[known].numpy())
            except ValueError as error:
                cause = str(error).splitlines()[0]
                raise UserError(f"{self.name} cannot be fitted: {cause} Try another.") from error

    def scores(self, train: Tensor, targets: Targets, test: Tensor) -> Tensor:
        features = _unit_variance(test)
        scores = [_decide(self._fit(train, labels), features) for labels in targets.labels.T]
        return torch.tensor(np.stack(scores, axis=1), dtype=torch.float32)

    def direction(self, train: Tensor, targets: Targets) -> Tensor | None:
        weights = getattr(self._fit(train, targets.labels[:, 0]), "coef_", None)
        return None if weights is None else torch.tensor(weights, dtype=torch.float32).flatten()


def _unit_variance(features: Tensor) -> Any:
    return (features * features.shape[1] ** 0.5).numpy()


def _decide(model: Any, features: Any) -> Any:
    if model is None:
        return np.zeros(len(features))
    if hasattr(model, "decision_function"):
        return model.decision_function(features)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(features)[:, 1]
    return model.predict(features)


ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator for estimator in (MeanDifference(), Logistic(), Ridge())
}


def estimator_from(given: object, seed: int) -> Estimator:
    """A built-in estimator's name, a scikit-learn classifier, or the dotted name of its class."""
    if isinstance(given, Estimator):
        return given
    if isinstance(given, str):
        if "." not in given:
            require_choice("estimator", given, [*ESTIMATORS, "sklearn.MODULE.CLASS"])
            return ESTIMATORS[given]
        given = _imported(given)
    if not (isinstance(given, BaseEstimator) and is_classifier(given)):
        raise UserError(
            f"{given!r:.80} is no scikit-learn classifier. Give one such as LinearSVC(), or one of "
            f"{', '.join(ESTIMATORS)}."
        )
    model = clone(given)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return Classifier(model.set_params(**dict.fromkeys(unseeded, seed)))


def _imported(name: str) -> object:
    module, _, attribute = name.rpartition(".")
    try:
        kind = getattr(import_module(module), attribute)
        return kind() if isinstance(kind, type) and issubclass(kind, BaseEstimator) else kind
    except (ImportError, AttributeError, TypeError, ValueError):
        raise UserError(
            f"Cannot make an estimator from {name!r}. Name a class that needs no arguments, such "
            "as sklearn.svm.LinearSVC."
        ) from None
