"""The search for a contrast of two classes, which is scored on matched pairs.

Each pair is scored at the place and by the estimator that were chosen without its folds. The null
is the best AUROC at any place under shuffled labels, so it holds for every probe at once.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from darapti.probing import baselines, rivals
from darapti.probing.decoys import MOST_EFFECT
from darapti.probing.estimators import ESTIMATORS, Linear
from darapti.probing.examples import SPLIT_NAMES
from darapti.probing.folds import Folds
from darapti.probing.intervals import Bootstrap, widened
from darapti.probing.places import Place
from darapti.probing.records import Measured, curve_at, measured_at
from darapti.probing.scan import Scan, Scores
from darapti.probing.search import (
    ALPHA,
    LEAST_GROUPS,
    CannotTell,
    Examples,
    Search,
    Settings,
    Store,
)
from darapti.resampling import Floats
from darapti.runs.activations import Array

if TYPE_CHECKING:
    from darapti.probing.two_classes import TwoClasses

LEAST_LEAD = 0.02
"""In AUROC. Between two near-perfect scores, any lead at all would have an interval above 0."""
_USUAL = (ESTIMATORS["mean-difference"], ESTIMATORS["logistic"])


class PairedSearch(Search[Scores]):
    trials = 5

    def __init__(self, contrast: "TwoClasses", examples: Any, settings: Settings) -> None:
        self.contrast, self.every, self.settings = contrast, examples, settings
        self.estimators = settings.estimators or _USUAL
        self._is_fast = all(isinstance(estimator, Linear) for estimator in self.estimators)
        self.design = contrast.design(examples, settings.seed)
        table = self.design.table
        if table.label.nunique() < 2:
            raise CannotTell("the sample lacks one of its two classes")
        if (count := table.cluster.nunique()) < LEAST_GROUPS:
            units = "groups" if self.design.unit == "group" else "triplets"
            apart = " that have nothing in common" if count < table.group.nunique() else ""
            raise CannotTell(
                f"it takes at least {LEAST_GROUPS} {units}{apart}, and there are {count}"
            )
        self.plain = self._folds(0)
        if not self.plain.usable:
            raise CannotTell("too few comparable items fall in different classes")
        self.alpha = ALPHA / settings.family
        self.decoys = contrast.decoys(examples)

    def _folds(self, shuffles: int) -> Folds:
        counted = self.contrast.counted(self.design.table)
        seed = self.settings.seed
        return Folds(self.design, shuffles=shuffles, seed=seed, train=counted, test=counted)

    @cached_property
    def folds(self) -> Folds:
        """A classifier that is fitted once for each shuffle gets the fewest that can pass."""
        if self._is_fast and not self.contrast.never_counts:
            return self._folds(100 * max(2, self.settings.family) - 1)
        return self._folds(round(1 / self.alpha) - 1)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.folds)

    @cached_property
    def examples(self) -> Examples:
        table = self.design.table.dropna(subset="label")
        seen = table[~table.reserved]
        trained = [] if "minus" in table else seen.id[seen.train & self.contrast.counted(seen)]
        labels = dict(zip(table.id, (table.label > 0).tolist(), strict=True))
        return Examples(labels, list(trained), seen.id.tolist())

    def read(self, store: Store, key: str) -> Array:
        """The design's examples, and then those that the decoy check needs."""
        activations = self.design.read(store, key)
        if self.decoys and self.decoys.ids:
            return np.concatenate([activations, store.read(key, self.decoys.ids)])
        return activations

    def _cells(self, activations: Array) -> Array:
        return activations[: len(self.design.table)]

    @cached_property
    def signal(self) -> Floats:
        decoys = (
            [self.examples.labels.get(id, False) for id in self.decoys.ids] if self.decoys else []
        )
        return np.concatenate([self.design.labels > 0, decoys]).astype(np.float32)

    def variation(self, activations: Array) -> Tensor:
        return self.plain.centred(self._cells(activations))

    @property
    def units(self) -> Any:
        return self.design.units

    def directions(self, activations: Array) -> dict[str, Floats]:
        return self.plain.directions(self.estimators, self._cells(activations))

    def measure(self, activations: Array) -> Scores:
        return self._measure(self.folds, activations)

    def remeasure(self, activations: Array, before: Scores) -> Scores:
        """A slow classifier keeps the null that it had."""
        if self._is_fast:
            return self.measure(activations)
        scores = self._measure(self.plain, activations)
        test = np.hstack([scores.outcome.test, before.outcome.test[:, 1:]])
        return replace(scores, outcome=replace(scores.outcome, test=test))

    def _measure(self, folds: Folds, activations: Array) -> Scores:
        cells = self._cells(activations)
        features = [folds.features(estimator, cells) for estimator in self.estimators]
        outcome = folds.score_features(self.estimators, features)
        if self.design.unit == "triplet":  # Its labels vary by triplet, and those are held out.
            inner = np.outer(outcome.validation, np.ones(len(folds.folds)))
        else:
            inner = folds.inner_scores(self.estimators, features)
        choose = inner[:, 0] if self.design.unit == "group" else outcome.validation
        return Scores(outcome, inner, choose, *self._decoy_effects(activations))

    def _decoy_effects(self, activations: Array) -> Floats:
        """[validation or test, estimator]. A probe with no direction cannot be checked."""
        effects = np.zeros((2, len(self.estimators)))
        if self.decoys:
            vectors, decoys = self.directions(activations), activations[len(self.design.table) :]
            for e, estimator in enumerate(self.estimators):
                along = decoys @ vectors.get(estimator.name, np.nan * activations[0])
                effects[:, e] = [self.decoys.effect(along, s) for s in ("validation", "test")]
        return effects

    @cached_property
    def _surface(self) -> Floats:
        return self.contrast.baseline(self.folds, self.settings.seed)

    @cached_property
    def _traces(self) -> dict[str, Floats]:
        """At each step of thinking, how a reader of the text so far does."""
        return {
            step: baselines.text_wins(self.folds, texts, self.settings.seed)
            for step, by_id in self.settings.texts.items()
            for texts in [[by_id[id] for id in self.design.table.id]]
        }

    def _checks(self, scan: Scan, place: Place, estimator: int, wins: Floats) -> dict[str, bool]:
        scores, surface = scan.scores[place], self._surface
        checks = {"null": bool(scores.outcome.test[estimator, 0] > scan.threshold)}
        if self.folds.auroc(surface) >= self.contrast.too_good:
            checks["surface"] = self.bootstrap.exceeds(wins, 0.5, surface < 1)
        else:
            checks["surface"] = self.bootstrap.exceeds(wins - surface, LEAST_LEAD)
        if np.isinf(self.contrast.too_good) and place.position in self.settings.texts:
            lead = wins - self._traces[place.position]
            checks["the text so far"] = self.bootstrap.exceeds(lead, LEAST_LEAD)
        if self.decoys:
            checks["decoys"] = bool(scores.test_decoys[estimator] < MOST_EFFECT)
        return checks | self.contrast.checks(self.bootstrap, wins)

    def _own_checks(self, scan: Scan, place: Place, estimator: int) -> dict[str, bool]:
        return self._checks(scan, place, estimator, scan.scores[place].outcome.wins[estimator])

    def checks(self, measurements: Mapping[Place, Scores]) -> dict[str, bool]:
        """Those of the probe whose direction is saved. The search as a whole must beat chance."""
        scan = Scan(self.folds, measurements, self.alpha)
        checks = self._own_checks(scan, *scan.chosen)
        return checks | {"null": checks["null"] and self.bootstrap.exceeds(scan.wins, 0.5)}

    def require_support(self, measurements: Mapping[Place, Scores]) -> None:
        scan = Scan(self.folds, measurements, self.alpha)
        place, estimator = scan.chosen
        if scan.threshold >= 1:
            raise CannotTell("even a perfect probe would not beat the null on so small a sample")
        if np.isnan(measurements[place].test_decoys[estimator]):
            raise CannotTell(
                "its check needs a linear probe, and controls with existence premises in the sample"
            )

    def describe(self, measurements: Mapping[Place, Scores], store: Store) -> Measured:
        scan, folds = Scan(self.folds, measurements, self.alpha), self.folds
        (place, estimator), wins, hard = scan.chosen, scan.wins, self._surface < 1
        names, auroc = [each.name for each in self.estimators], folds.auroc(wins)
        curves = {
            at: curve_at(
                at,
                dict(zip(names, scores.outcome.test[:, 0].tolist(), strict=True)),
                float(scores.merit.max()),
                bool(scores.barred[scores.outcome.test[:, 0].argmax()]),
            )
            for at, scores in measurements.items()
        }
        result = measured_at(place) | Measured(
            estimator=names[estimator],
            auroc=auroc,
            interval=widened(self.bootstrap.interval(wins), auroc, scan.null_variance),
            surface_auroc=folds.auroc(self._surface),
            hard_auroc=folds.auroc(wins, hard),
            hard_interval=self.bootstrap.interval(wins, hard),
            random_auroc=None,
            curves=list(curves.values()),
        )
        if self.design.unit == "group":
            result["groups"] = self.design.table.cluster.nunique()
        else:
            counts = self.design.table.groupby("split").triplet.nunique()
            result["triplets"] = counts.rename(SPLIT_NAMES).to_dict()
        if self.contrast.never_counts:
            return result
        result["checks"] = checks = self.checks(measurements)
        result |= scan.against_null(place, estimator)
        result |= self._at_chosen(scan, store)
        if all(checks.values()):
            for at, e in scan.above_null():
                if (at, e) == scan.chosen or all(self._own_checks(scan, at, e).values()):
                    curves[at]["found"].append(names[e])
            result["onset"] = scan.onset(self.bootstrap, barring=True)
            result["decodable"] = scan.onset(self.bootstrap, barring=False)
        return result

    def _at_chosen(self, scan: Scan, store: Store) -> Measured:
        place, index = scan.chosen
        estimator, cells = self.estimators[index], place.pick(self.design.read(store, place.key))
        vector = self.directions(cells).get(estimator.name, np.nan * cells[0])
        result = self.contrast.details(
            self.folds, scan.wins, self.every,
            lambda ids: place.pick(store.read(place.key, ids)) @ vector,
        )  # fmt: skip
        if self.decoys:
            result["decoy_effect"] = float(scan.scores[place].test_decoys[index])
        others = self._rival_directions(store, place)
        subsets = self.contrast.subsets(self.design.table)
        return result | Measured(
            rivals=rivals.overlap(self.plain, cells, estimator, others),
            transfer=rivals.transfer(self.design, subsets, cells, estimator, self.settings.seed),
            text={step: self.folds.auroc(wins) for step, wins in self._traces.items()},
        )

    def _rival_directions(self, store: Store, place: Place) -> dict[str, Floats]:
        """Rival items have no existence premise, so at that position there is no rival."""
        directions, settings = {}, Settings(estimators=_USUAL[:1])
        for rival in self.settings.rivals:
            try:
                search = rival.search(self.every, settings)
            except CannotTell:
                continue
            activations = place.pick(search.read(store, place.key))
            if rival.name != self.contrast.name and np.isfinite(activations).all():
                (directions[rival.name],) = search.directions(activations).values()
        if self.settings.answer_direction is not None and place.head is None:
            directions["answer"] = self.settings.answer_direction
        return directions

    def halves(self, activations: Array) -> tuple[Floats, Floats]:
        table, folds = self.design.table, self.folds
        first = table.fold % 2 == 0 if self.design.unit == "group" else table.train
        counted, centred, differences = (
            self.contrast.counted(table),
            self.variation(activations),
            [],
        )
        for half in (first, ~first):
            rows = np.flatnonzero(half & counted)
            targets = folds.targets(rows)
            means = (targets.differences.T @ centred[rows]).numpy()
            chance_gaps = (targets.differences.T @ targets.labels[:, :1].nan_to_num()).numpy()
            differences.append(np.vstack([means[0], (means - chance_gaps * means[0])[1:]]))
        return differences[0], differences[1]

    def transfer(self, source: Array, target: Array, estimator: int) -> float:
        chosen = [self.estimators[estimator]]
        outcome = self.plain.score(chosen, self._cells(source), self._cells(target))
        return self.plain.auroc(outcome.wins[0])
