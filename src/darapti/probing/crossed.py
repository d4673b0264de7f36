"""The search for `subject-exists`: a probe on the interactions of crossed sets.

Each fold is scored by a probe that was fitted, and whose place was chosen, on the other folds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import torch
from einops import einsum, rearrange, reduce, repeat
from torch import Tensor

from darapti.probing import foils
from darapti.probing.estimators import Estimator, Linear, Targets
from darapti.probing.places import Place
from darapti.probing.records import Curve, Measured, Onset, curve_at, measured_at
from darapti.probing.search import (
    ALPHA,
    FOLDS,
    Examples,
    Search,
    Store,
    feature_scale,
    gap_long,
    rounding,
    spread,
)
from darapti.probing.sets import COLUMNS, Sets, interactions
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Array
from darapti.stimuli.crossed import FOILS, LINKS

_RESERVED = 0
_SHUFFLES = 99


@dataclass(frozen=True)
class Scores:
    test: Floats
    """[estimator, set, column]: held out, with the real link's mean in training at 1."""
    validation: Floats
    """[fold]: the first estimator's validation score, on the other folds alone."""
    size: float


class CrossedSearch(Search[Scores]):
    """The first estimator decides. The others' directions are checked and saved beside it."""

    trials = 10

    def __init__(self, sets: Sets, estimators: Sequence[Estimator], seed: int) -> None:
        self.sets, self.estimators, self.seed = sets, estimators, seed
        held = [(k,) for k in range(FOLDS)] + list(combinations(range(FOLDS), 2))
        self._training: dict[tuple[int, ...], Any] = {
            folds: sets.training(*folds) for folds in held
        }
        self._tested = sets.folds >= 0
        self._by_schema = sets.by_schema(self._tested)
        self._others = [sets.by_schema(self._tested & (sets.folds != k)) for k in range(FOLDS)]

    @cached_property
    def examples(self) -> Examples:
        """Those that count as trained on are the real link's four cells, on broken chains."""
        ids, table = self.sets.ids, self.sets.table
        free = (table.schema_fold != _RESERVED) & (table.group_fold != _RESERVED)
        return Examples(
            dict(zip(ids.ravel().tolist(), (self.signal > 0).tolist(), strict=True)),
            ids[self._training[_RESERVED,], :4].ravel().tolist(),
            ids[free.to_numpy()].ravel().tolist(),
        )

    def read(self, store: Store, key: str) -> Array:
        return store.read(key, self.sets.ids.ravel().tolist())

    @property
    def signal(self) -> Floats:
        return self.sets.exists.ravel()

    def variation(self, activations: Array) -> Tensor:
        axes = "(set cell) feature -> set cell feature"
        cells = rearrange(torch.from_numpy(activations), axes, set=len(self.sets.ids))
        centred = cells - reduce(cells, "set cell feature -> set 1 feature", "mean")
        return rearrange(centred, "set cell feature -> (set cell) feature")

    @cached_property
    def units(self) -> Any:
        schemas = self.sets.table.schema.factorize()[0]
        return repeat(schemas, "set -> (set cell)", cell=self.sets.ids.shape[1])

    def _features(self, activations: Array) -> Tensor:
        """Before the subject the interactions are zero but for rounding, which is taken out."""
        features = interactions(activations)
        return (
            features
            if features.square().mean().sqrt() > rounding(activations) / 10
            else 0 * features
        )

    def _train(self, features: Tensor, sets: Any) -> tuple[Tensor, Targets]:
        train = rearrange(features[sets, : len(LINKS)], "set link feature -> (set link) feature")
        labels = repeat(torch.eye(len(LINKS))[0], "link -> (set link) 1", set=len(sets))
        blocks = repeat(torch.arange(len(sets)), "set -> (set link)", link=len(LINKS))
        return train, Targets(labels, blocks, torch.ones(len(train), 1))

    def _score(
        self, estimator: Estimator, source: Tensor, held: tuple[int, ...], target: Tensor
    ) -> Floats:
        """[set, column] of `target`, by a probe that is fitted without the held folds."""
        train, targets = self._train(source, self._training[held])
        if not train.any():
            return np.zeros(target.shape[:2])
        scale = feature_scale(estimator, train, 1e-4 * float(train.std()))
        real = train[:: len(LINKS)]
        test = torch.cat([real, rearrange(target, "set column feature -> (set column) feature")])
        if isinstance(estimator, Linear):
            scores = estimator.scores(train / scale, targets, test / scale)
        else:  # An interaction of zero has to score zero, so only the odd part counts.
            both = estimator.scores(train / scale, targets, torch.cat([test, -test]) / scale)
            scores = both[: len(test)] - both[len(test) :]
        scores = scores[len(real) :] / scores[: len(real)].mean().abs().clamp(min=1e-30)
        return rearrange(scores, "(set column) 1 -> set column", column=len(COLUMNS)).numpy()

    def _held_out(self, estimator: Estimator, source: Tensor, target: Tensor) -> Floats:
        scores = np.zeros(target.shape[:2])
        for fold in range(FOLDS):
            inside = self.sets.folds == fold
            scores[inside] = self._score(estimator, source, (fold,), target[inside])
        return scores

    def measure(self, activations: Array) -> Scores:
        features, folds = self._features(activations), self.sets.folds
        test = np.stack([self._held_out(each, features, features) for each in self.estimators])
        inner = np.zeros((FOLDS, *features.shape[:2]))
        for held in combinations(range(FOLDS), 2):
            inside: Any = np.isin(folds, held)
            scores = self._score(self.estimators[0], features, held, features[inside])
            for fold in held:
                inner[fold, inside] = scores
        validation = [
            foils.validation_score(a @ b) for a, b in zip(self._others, inner, strict=True)
        ]
        return Scores(test, np.array(validation), self._size(activations, features))

    def _size(self, activations: Array, features: Tensor) -> float:
        """The length of the real link's mean lead over the foils. Noise cancels between folds."""
        leads = self._leads(features).numpy()
        means = np.stack([leads[self.sets.folds == fold].mean(0) for fold in range(FOLDS)])
        products = (means @ means.T)[np.triu_indices(FOLDS, 1)]
        return float(ratio(np.sqrt(max(products.mean(), 0)), spread(self.variation(activations))))

    @staticmethod
    def _leads(features: Tensor) -> Tensor:
        return features[:, 0] - features[:, 1 : len(LINKS)].mean(1)

    def directions(self, activations: Array) -> dict[str, Floats]:
        train, targets = self._train(self._features(activations), self._training[_RESERVED,])
        vectors = {}
        for estimator in self.estimators:
            scale = feature_scale(estimator, train, 1e-4 * float(train.std()))
            if (weights := estimator.direction(train / scale, targets)) is not None:
                vectors[estimator.name] = gap_long(weights / scale, train, targets)
        return vectors

    def _chosen(self, measurements: Mapping[Place, Scores]) -> list[Place]:
        """For each fold, the place that the other folds favour."""
        places = list(measurements)
        best = np.argmax([scores.validation for scores in measurements.values()], axis=0)
        return [places[index] for index in best]

    def _nested(self, measurements: Mapping[Place, Scores]) -> Floats:
        """[set, column]: each set, at the place that was chosen without it."""
        scores = np.zeros((len(self._tested), len(COLUMNS)))
        for fold, place in enumerate(self._chosen(measurements)):
            inside = self.sets.folds == fold
            scores[inside] = measurements[place].test[0, inside]
        return scores

    def _judged(self, measurements: Mapping[Place, Scores]) -> list[tuple[Floats, Floats]]:
        """The search as a whole, and the place whose direction is saved: scores, and their null."""
        saved = measurements[self._chosen(measurements)[_RESERVED]].test[0]
        both = (self._by_schema @ scores for scores in (self._nested(measurements), saved))
        return [(means, foils.null_maxima(means, self.seed)) for means in both]

    def checks(self, measurements: Mapping[Place, Scores]) -> dict[str, bool]:
        whole, saved = (foils.checks(*judged) for judged in self._judged(measurements))
        return {name: whole[name] and saved[name] for name in whole}

    def _wins(self, scores: Floats) -> Floats:
        """[schema, foil]: the share of sets in which the real link beats the foil."""
        return self._by_schema @ (np.sign(foils.leads(scores)) + 1) / 2

    def describe(self, measurements: Mapping[Place, Scores], store: Store) -> Measured:
        place, nested = self._chosen(measurements)[_RESERVED], self._nested(measurements)
        means, wins, checks = (
            self._by_schema @ nested,
            self._wins(nested),
            self.checks(measurements),
        )
        curves = {at: self._curve(at, scores) for at, scores in measurements.items()}
        result = measured_at(place) | Measured(
            estimator=self.estimators[0].name,
            auroc=float(wins.mean()),
            interval=foils.mean_interval(wins.mean(1)),
            p=max(foils.p_value(*judged) for judged in self._judged(measurements)),
            alpha=ALPHA,
            shuffles=foils.FLIPS,
            checks=checks,
            sets=int(self._tested.sum()),
            schemas=len(means),
            foil_shares=dict(zip(FOILS, foils.shares(means).tolist(), strict=True)),
            foil_bounds=dict(zip(FOILS, foils.share_bounds(means).tolist(), strict=True)),
            foil_wins=dict(zip(FOILS, wins.mean(0).tolist(), strict=True)),
            size=measurements[place].size,
            curves=list(curves.values()),
        )
        if all(checks.values()):
            for at, names in self._passing(measurements, place).items():
                curves[at]["found"] = names
            first = min(at.layer for at, curve in curves.items() if curve["found"])
            result["onset"] = Onset(layer=first, interval=[])
        return result

    def _curve(self, place: Place, scores: Scores) -> Curve:
        wins = [self._wins(test) for test in scores.test]
        aurocs = {e.name: float(w.mean()) for e, w in zip(self.estimators, wins, strict=True)}
        curve = curve_at(place, aurocs, float(scores.validation[_RESERVED]), barred=False)
        means = self._by_schema @ scores.test[0]
        curve["wins"] = float(wins[0].mean(0).min())
        curve["share"] = float(foils.shares(means).max()) if foils.leads_clearly(means) else np.nan
        curve["size"] = scores.size
        return curve

    def _passing(
        self, measurements: Mapping[Place, Scores], chosen: Place
    ) -> dict[Place, list[str]]:
        """No test chose the other probes, so their null covers every place and estimator."""
        axes = "schema set, estimator set column -> estimator schema column"
        means = {at: einsum(self._by_schema, s.test, axes) for at, s in measurements.items()}
        null = np.full(foils.FLIPS, -np.inf)
        for scores in (each for place in means.values() for each in place):
            null = np.maximum(null, foils.null_maxima(scores, self.seed))
        return {
            at: [
                estimator.name
                for i, estimator in enumerate(self.estimators)
                if (at, i) == (chosen, 0) or all(foils.checks(scores[i], null).values())
            ]
            for at, scores in means.items()
        }

    def halves(self, activations: Array) -> tuple[Floats, Floats]:
        leads, random = self._leads(self._features(activations)).numpy(), np.random.default_rng(0)
        differences = []
        for half in (0, 1):
            schemas = self.sets.by_schema(self._tested & (self.sets.folds % 2 == half)) @ leads
            signs = random.choice([-1, 1], (_SHUFFLES, len(schemas))) / len(schemas)
            differences.append(np.vstack([schemas.mean(0), signs @ (schemas - schemas.mean(0))]))
        return differences[0], differences[1]

    def transfer(self, source: Array, target: Array, estimator: int) -> float:
        features = self._features(source), self._features(target)
        return float(self._wins(self._held_out(self.estimators[estimator], *features)).mean())
