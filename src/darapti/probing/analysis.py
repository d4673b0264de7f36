"""Search one run's activations for each contrast's direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from darapti.probing.detection import detection_limit
from darapti.probing.places import Place
from darapti.probing.records import ContrastResult, Measured
from darapti.probing.search import CannotTell, Contrast, Examples, Search, Settings, Store
from darapti.resampling import Floats

_FAILURES = {
    "null": "it does not beat the null",
    "foil shares": "a foil may carry half of its signal or more",
    "intact chains": "it does not hold on intact chains",
    "surface": "it does not beat a baseline that reads only the text",
    "the text so far": "it does not beat a baseline that reads the thinking so far",
    "decoys": "it also fires on decoys",
}


def cannot_tell(reason: object, measured: Measured | None = None) -> ContrastResult:
    return {"found": False, "status": "cannot tell", "reason": str(reason), **(measured or {})}


def sharing_alpha(settings: Settings, contrasts: Sequence[Contrast]) -> Settings:
    family = sum(contrast.shares_alpha and not contrast.never_counts for contrast in contrasts)
    return replace(settings, family=max(1, family))


@dataclass
class Analysis:
    store: Store
    settings: Settings = field(default_factory=Settings)
    directions: dict[str, Floats] = field(default_factory=dict)
    examples: dict[str, Examples] = field(default_factory=dict)

    def run(self, contrast: Contrast, examples: Any, places: Sequence[Place]) -> ContrastResult:
        try:
            search = contrast.search(examples, self.settings)
        except CannotTell as reason:
            return cannot_tell(reason)
        measurements = {}
        for place, activations in search.visit(self.store, places, f"Probing {contrast.name}"):
            measurements[place] = search.measure(activations)
            for estimator, vector in search.directions(activations).items():
                self.directions[place.direction_key(contrast.name, estimator)] = vector
        if not measurements:
            return cannot_tell("some of its items lack each of the positions that were asked for")
        self.examples[contrast.name] = search.examples
        measured = search.describe(measurements, self.store)
        measured["estimators"] = [estimator.name for estimator in search.estimators]
        if why := contrast.never_counts:
            return {"found": False, "status": "never counts", "reason": why, **measured}
        if all(measured["checks"].values()):
            measured["detection_limit"] = None
            return {"found": True, "status": "found", "reason": "it passes every check", **measured}
        return self._not_found(search, measurements, measured)

    def _not_found(
        self, search: Search[Any], measurements: dict[Place, Any], measured: Measured
    ) -> ContrastResult:
        """ "None found" is said only where some direction would have been."""
        measured["detection_limit"] = None
        try:
            search.require_support(measurements)
        except CannotTell as reason:
            return cannot_tell(reason, measured)
        # A signal that beat the null may be the variable, with a foil's share just under a half.
        seen = measured.get("size", 0) if measured["checks"]["null"] else 0
        measured |= detection_limit(search, measurements, self.store, self.settings.seed, seen)
        failed = next(name for name, passed in measured["checks"].items() if not passed)
        why = _FAILURES.get(failed, f"it fails against {failed}")
        if measured["detection_limit"] is not None:
            return {"found": False, "status": "none found", "reason": why, **measured}
        if measured.get("surface_auroc", 0) >= 0.8:
            return cannot_tell(
                f"the text alone explains it (AUROC {measured['surface_auroc']:.2f}), so no "
                "direction of any size would count",
                measured,
            )
        return cannot_tell(f"{why}, nor would a direction of any size in this sample", measured)
