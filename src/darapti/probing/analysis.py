"""Everything that `probe` reports on one run's activations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from darapti.probing import controls, rivals
from darapti.probing.contrasts import RIVALS, Design
from darapti.probing.decoys import MOST_EFFECT, Decoys
from darapti.probing.folds import ESTIMATORS, Folds
from darapti.probing.search import (
    ALPHA,
    Place,
    Scan,
    cannot_tell,
    judge,
    obstacle,
    onset,
    visit,
)
from darapti.resampling import Floats, ratio
from darapti.runs.activations import Activations


@dataclass
class Analysis:
    table: Any
    store: Activations
    random_store: Activations
    places: Sequence[Place]
    seed: int = 0
    answer_direction: Floats | None = None
    texts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each step of thinking, each item's text so far."""
    directions: dict[str, Floats] = field(default_factory=dict)

    def run(self, designs: Sequence[Design]) -> dict[str, dict[str, Any]]:
        """The contrasts that can count share the error rate, and get the shuffles that it needs."""
        family = max(1, sum(design.name != "paper" for design in designs))
        shuffles = 100 * max(2, family) - 1
        return {design.name: self._contrast(design, ALPHA / family, shuffles) for design in designs}

    def _contrast(self, design: Design, alpha: float, shuffles: int) -> dict[str, Any]:
        if reason := obstacle(design):
            return cannot_tell(reason)
        counts = design.name != "paper"
        folds = Folds(design, shuffles=shuffles * counts, seed=self.seed)
        plain = Folds(design, seed=self.seed)
        scan = Scan({})
        for place, activations in visit(design, self.store, self.places, "Probing"):
            scan.outcomes[place] = folds.score(activations)
            for name, vector in plain.directions(activations).items():
                self.directions[place.direction_key(design.name, name)] = vector
            if design.name == "existence":
                scan.barred[place] = self._decoy_effects(place, "choose") >= MOST_EFFECT
        if not scan.outcomes:
            return cannot_tell("its items have none of the positions that were asked for")
        untrained = visit(design, self.random_store, self.places, "Probing random weights")
        random = Scan({place: plain.score(activations) for place, activations in untrained})
        result = judge(folds, scan, random, alpha=alpha, seed=self.seed)
        if not counts:
            reason = (
                "the 9 are the only forms of the 24 with one 'Some', so counting words solves it"
            )
            return {"found": False, "status": "never counts", "reason": reason, **result}

        place, estimator = scan.chosen
        if design.name == "existence":
            result["decoy_effect"] = effect = self._decoy_effects(place, "test")[estimator]
            result["checks"]["decoys"] = bool(effect < MOST_EFFECT)
        if design.name == "needs-import":
            result["valid_level"] = self._valid_level(place, estimator)
        activations = place.pick(design.read(self.store, place.key))
        result["rivals"] = rivals.overlap(
            plain, activations, estimator, self._rivals(design, place)
        )
        result["transfer"] = rivals.transfer(design, activations, estimator, self.seed)
        result["text"] = {
            step: controls.text_auroc(plain, [texts[id] for id in design.table.id])
            for step, texts in self.texts.items()
        }
        if failed := [name for name, passed in result["checks"].items() if not passed]:
            if result["threshold"] >= 1:
                return result | cannot_tell(
                    "even a perfect probe would not beat the null on so few forms and triplets"
                )
            if failed == ["decoys"] and np.isnan(result["decoy_effect"]):
                return result | cannot_tell("the sample has no controls with existence premises")
            reason = f"it fails against {', '.join(failed)}"
            return {"found": False, "status": "none found", "reason": reason, **result}
        result["onset"] = onset(folds, scan, result["threshold"])
        result["decodable"] = onset(folds, Scan(scan.outcomes), result["threshold"])
        return {"found": True, "status": "found", "reason": "it passes every control", **result}

    @cached_property
    def _decoys(self) -> Decoys:
        return Decoys(self.table)

    def _decoy_effects(self, place: Place, split: str) -> Floats:
        activations = place.pick(self.store.read(place.key, self._decoys.ids))
        vectors = (self.directions[place.direction_key("existence", name)] for name in ESTIMATORS)
        return np.array([self._decoys.effect(activations @ vector, split) for vector in vectors])

    def _valid_level(self, place: Place, estimator: int) -> float:
        """Where the 15 lie along `needs-import`, with the controls at 0 and the 9 at 1."""
        table = self.table.query("split == 'test' and reading == '' and existence == ''")
        vector = self.directions[place.direction_key("needs-import", ESTIMATORS[estimator])]
        along = place.pick(self.store.read(place.key, table.id.tolist())) @ vector
        means = table.assign(along=along).groupby(table.kind.replace("matched", "control")).along
        control, valid, contested = means.mean().reindex(["control", "valid", "contested"])
        return float(ratio(valid - control, contested - control))

    def _rivals(self, design: Design, place: Place) -> dict[str, Floats]:
        """Rival items have no existence premise, so at that position there is no rival."""
        found = {}
        for name in RIVALS:
            rival = Design.of(name, self.table)
            if name != design.name and not obstacle(rival):
                activations = place.pick(rival.read(self.store, place.key))
                if np.isfinite(activations).all():
                    found[name] = Folds(rival).mean_differences(activations)[0]
        if self.answer_direction is not None and place.head is None:
            found["answer"] = self.answer_direction
        return found
