"""Search the sites for a contrast's direction, and decide whether it counts as found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from darapti.probing import controls
from darapti.probing.contrasts import LEAST_TRIPLETS, Design
from darapti.probing.folds import ESTIMATORS, Folds, Outcome
from darapti.progress import progress
from darapti.resampling import Floats
from darapti.runs.activations import Activations, Array, key

ALPHA = 0.05
LEAST_LEAD = 0.02
"""In AUROC. Between two near-perfect scores, any lead at all would have an interval above 0."""


@dataclass(frozen=True)
class Place:
    site: str
    position: str
    head: int | None = None

    @property
    def layer(self) -> int:
        return int(self.site.split(".")[1])

    @property
    def key(self) -> str:
        return key(self.site, self.position)

    def pick(self, activations: Array) -> Array:
        return activations if self.head is None else np.ascontiguousarray(activations[:, self.head])

    def direction_key(self, contrast: str, estimator: str) -> str:
        return f"{contrast}|{estimator}|{self.key}" + ("" if self.head is None else f"|{self.head}")


def visit(
    design: Design, store: Activations, places: Sequence[Place], label: str
) -> Iterator[tuple[Place, Array]]:
    """One site in memory at a time, heads apart. A position that an example lacks is skipped."""
    with progress(f"{label}: {design.name}", len(places), "site") as bar:
        for place in places:
            activations = design.read(store, place.key)
            if np.isfinite(activations).all():
                for head in range(activations.shape[1]) if activations.ndim == 3 else [None]:
                    part = Place(place.site, place.position, head)
                    yield part, part.pick(activations)
            bar.update()


@dataclass(frozen=True)
class Scan:
    outcomes: dict[Place, Outcome]
    barred: dict[Place, Any] = field(default_factory=dict)
    """[estimator]: whether the probe fires on the choosing triplets' decoys."""

    def merit(self, place: Place) -> Floats:
        """A barred probe is chosen only if all are, or it would hide a real direction elsewhere."""
        return self.outcomes[place].choose - self.barred.get(place, 0)

    @property
    def chosen(self) -> tuple[Place, int]:
        """The best place and estimator on the triplets that are kept for choosing."""
        place = max(self.outcomes, key=lambda place: self.merit(place).max())
        return place, int(self.merit(place).argmax())

    @property
    def wins(self) -> Floats:
        place, estimator = self.chosen
        return self.outcomes[place].wins[estimator]

    @property
    def null(self) -> Floats:
        """For each shuffle, the best test AUROC at any place by either estimator."""
        return np.max([outcome.test[:, 1:] for outcome in self.outcomes.values()], axis=(0, 1))


def obstacle(design: Design) -> str | None:
    """Why this sample can tell nothing, if so."""
    table = design.table
    if table.label.nunique() < 2:
        return "the sample lacks one of its two classes"
    if (count := table.family.nunique()) < LEAST_TRIPLETS:
        shared = " that share no term" * (count < table.triplet.nunique())
        return f"it takes at least {LEAST_TRIPLETS} triplets{shared}, and there are {count}"
    if not Folds(design).usable:
        return "too few matched items fall in different classes"
    return None


def cannot_tell(reason: str) -> dict[str, Any]:
    return {"found": False, "status": "cannot tell", "reason": reason}


def judge(folds: Folds, scan: Scan, random: Scan, *, alpha: float, seed: int) -> dict[str, Any]:
    """The chosen probe beside the null, the surface baseline and random weights."""
    place, estimator = scan.chosen
    wins, surface = scan.wins, controls.surface_wins(folds, seed)
    hard = surface < 1
    found: dict[str, Any] = {
        "site": place.site,
        "layer": place.layer,
        "position": place.position,
        "head": place.head,
        "estimator": ESTIMATORS[estimator],
        "auroc": folds.auroc(wins),
        "interval": controls.mean_interval(folds, wins),
        "surface_auroc": folds.auroc(surface),
        "hard_auroc": folds.auroc(wins, hard),
        "hard_interval": controls.mean_interval(folds, wins, hard),
        "random_auroc": folds.auroc(random.wins),
        "triplets": folds.design.table.groupby("split").triplet.nunique().to_dict(),
        "curves": [
            {
                **vars(at),
                "layer": at.layer,
                **dict(zip(ESTIMATORS, outcome.test[:, 0], strict=True)),
                "choose": scan.merit(at).max(),
                "barred": np.any(
                    scan.barred.get(at, False) & (outcome.test[:, 0] == outcome.test[:, 0].max())
                ),
                "random": random.outcomes[at].test[estimator, 0],
            }
            for at, outcome in scan.outcomes.items()
        ],
    }
    checks = {
        "surface": controls.exceeds(folds, wins, 0.5, hard)
        if found["surface_auroc"] >= controls.TOO_GOOD
        else controls.exceeds(folds, wins - surface, LEAST_LEAD),
        "random weights": controls.exceeds(folds, wins - random.wins, LEAST_LEAD),
    }
    if len(null := np.sort(scan.null)[::-1]):
        observed = scan.outcomes[place].test[estimator, 0]
        # An AUROC above this shuffle's has a p-value of at most alpha.
        threshold = null[int(alpha * (len(null) + 1) + 1e-9) - 1]
        p = (1 + (null >= observed).sum()) / (1 + len(null))
        checks = {"null": bool(observed > threshold), **checks}
        found |= {"p": p, "alpha": alpha, "threshold": threshold, "shuffles": len(null)}
    if folds.design.name == "needs-import":
        matched = (folds.design.table.kind == "matched").to_numpy()[folds.pairs].any(1)
        found["matched_auroc"] = folds.auroc(wins, matched)
        checks["mood-matched controls"] = controls.exceeds(folds, wins, 0.5, matched)
    return found | {"checks": checks}


def onset(folds: Folds, scan: Scan, threshold: float) -> dict[str, Any]:
    """The first layer at which an unbarred probe beats the null, with an interval over triplets."""
    counted = folds.tested & folds.differs
    drawn = controls.pair_weights(folds, counted, ("family",))
    drawn /= drawn.sum(1, keepdims=True)
    never = max(place.layer for place in scan.outcomes) + 1
    first, firsts = never, np.full(len(drawn), never)
    for place, outcome in scan.outcomes.items():
        allowed = np.logical_not(scan.barred.get(place, False))
        if (allowed * outcome.test[:, 0]).max() > threshold:
            first = min(first, place.layer)
        above = (allowed * (drawn @ outcome.wins[:, counted].T)).max(1) > threshold
        firsts[above] = np.minimum(firsts[above], place.layer)
    bounds = np.percentile(firsts, [2.5, 97.5], method="nearest")
    return {"layer": first, "interval": [None if bound == never else bound for bound in bounds]}
