"""What every contrast's search does: read each place, measure it, and judge the measurements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from darapti.probing.estimators import Estimator, Linear, Targets
from darapti.probing.places import Place
from darapti.probing.records import Measured
from darapti.progress import progress
from darapti.resampling import Floats
from darapti.runs.activations import Array

ALPHA = 0.05
LEAST_GROUPS = 8
MOST_TRAINED = 1024
"""Examples in one fit. Further ones are only tested, so time grows no faster than the items."""
FOLDS = 4
"""Of schemas, or of a user's groups. Saved directions never see the first."""

Measurement = TypeVar("Measurement")


class CannotTell(Exception):
    """The sample can say nothing of a contrast. The message gives the reason."""


class Store(Protocol):
    def read(self, name: str, ids: Sequence[str]) -> Array: ...


@dataclass(frozen=True)
class Examples:
    """The items of a contrast, as the users of its directions need them."""

    labels: dict[str, bool]
    trained: list[str]
    """The items that the saved directions were fitted on."""
    seen: list[str]
    """Those, and the items that chose the place."""


class Search(ABC, Generic[Measurement]):
    estimators: Sequence[Estimator]
    trials: int
    """Directions that are added at each size, to find the detection limit."""

    @property
    @abstractmethod
    def examples(self) -> Examples: ...

    @abstractmethod
    def read(self, store: Store, key: str) -> Array:
        """[row, feature], or [row, head, feature]."""

    @property
    @abstractmethod
    def signal(self) -> Floats:
        """[row]: 1 where a true direction would be added, and else 0."""

    @abstractmethod
    def variation(self, activations: Array) -> Tensor:
        """[row, feature]: activations less the mean of those that they are compared with."""

    @property
    @abstractmethod
    def units(self) -> Any:
        """[row of `variation`]: a number for each unit of the null, such as a schema."""

    @abstractmethod
    def measure(self, activations: Array) -> Measurement: ...

    def remeasure(self, activations: Array, before: Measurement) -> Measurement:
        """Of a place that was measured `before` a direction was added to it."""
        return self.measure(activations)

    @abstractmethod
    def directions(self, activations: Array) -> dict[str, Floats]:
        """By estimator. Each points to class 1, and is as long as the classes' gap along it."""

    @abstractmethod
    def checks(self, measurements: Mapping[Place, Measurement]) -> dict[str, bool]:
        """A direction is found when all of them pass."""

    @abstractmethod
    def describe(self, measurements: Mapping[Place, Measurement], store: Store) -> Measured: ...

    @abstractmethod
    def halves(self, activations: Array) -> tuple[Floats, Floats]:
        """Mean differences on two halves of the data, each [1 + shuffle, feature].

        A shuffled one has the half's true difference taken out, which would show under any labels.
        """

    @abstractmethod
    def transfer(self, source: Array, target: Array, estimator: int) -> float:
        """The held-out AUROC of a probe that is fitted in one model and tested in another."""

    def require_support(self, measurements: Mapping[Place, Measurement]) -> None:
        """Raises `CannotTell` if a check has failed for want of data."""

    def visit(
        self, store: Store, places: Sequence[Place], label: str
    ) -> Iterator[tuple[Place, Array]]:
        """One site in memory at a time, heads apart. A position that an item lacks is skipped."""
        with progress(label, len(places), "site") as bar:
            for place in places:
                activations = self.read(store, place.key)
                if np.isfinite(activations).all():
                    for head in range(activations.shape[1]) if activations.ndim == 3 else [None]:
                        part = Place(place.site, place.position, head)
                        yield part, part.pick(activations)
                bar.update()


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    family: int = 1
    """How many contrasts share the error rate."""
    estimators: Sequence[Estimator] = ()
    """In place of the contrast's own."""
    texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each step of thinking, each item's text so far."""
    rivals: Sequence["Contrast"] = ()
    answer_direction: Floats | None = None


@dataclass(frozen=True)
class Contrast(ABC):
    name: str
    positions: ClassVar[tuple[str, ...] | None] = None
    """Where it is read by default, if not where the model answers."""
    shares_alpha: ClassVar[bool] = True
    """The headline was named before any run, so it has an error rate of its own."""
    never_counts: ClassVar[str | None] = None
    """Why it is no evidence, if so."""
    needs_readings: ClassVar[bool] = False

    @abstractmethod
    def search(self, examples: Any, settings: Settings) -> Search[Any]:
        """Raises `CannotTell` if these examples will not do. It reads no activations."""


def feature_scale(estimator: Estimator, train: Tensor, floor: float) -> Tensor:
    """What an estimator's features are divided by. The floor keeps rounding from being blown up."""
    if not estimator.standardised:
        return torch.ones(train.shape[1])
    spread = train.square().mean(0).sqrt() + floor
    return (spread * train.shape[1] ** 0.5).clamp(min=1e-20)


def spread(variation: Tensor) -> float:
    """The root-mean-square distance of an item from its like. Sizes are multiples of it."""
    return float(variation.square().sum(1).mean().sqrt())


def rounding(activations: Array) -> float:
    """A difference between activations that is smaller than this may be rounding."""
    return 1e-4 * float(torch.from_numpy(activations).norm()) / activations.size**0.5


def narrowed(estimator: Estimator, train: Tensor, test: Tensor) -> tuple[Tensor, Tensor]:
    """A linear probe lies in the span of its training examples, so that is all it needs."""
    if not isinstance(estimator, Linear) or train.shape[1] <= len(train):
        return train, test
    basis, triangle = torch.linalg.qr(train.T)
    return triangle.T, test @ basis


def gap_long(vector: Tensor, train: Tensor, targets: Targets) -> Floats:
    """The vector, scaled so that adding it moves class 0 to class 1."""
    unit = vector / vector.norm().clamp(min=1e-30)
    return (unit * (targets.differences[:, 0] @ train @ unit)).numpy()
