"""What probes.json holds. Reports read these, so nothing here imports torch."""

from collections.abc import Mapping
from typing import Literal, NotRequired, TypedDict, cast

from darapti.probing.places import Place, PlaceFields

HEADLINE = "subject-exists"
MOST_SHARE = 0.5
"""Of its signal. Each foil must be shown to have less."""
Interval = list[float] | None


class Curve(PlaceFields):
    """One place. Each estimator's held-out AUROC is also here, under the estimator's name."""

    choose: float
    """The validation score, by which a place is chosen."""
    barred: bool
    """Whether the probe is excluded, because it also fires on decoys."""
    found: NotRequired[list[str]]
    """The estimators whose vector at this place passes every check."""
    wins: NotRequired[float]
    """`subject-exists`: the share of sets in which the real link beats the hardest foil."""
    share: NotRequired[float]
    """`subject-exists`: the largest foil's share, where the real link has a signal."""
    size: NotRequired[float]
    """`subject-exists`: the real link's mean lead over the foils, in the detection limit's unit."""


class Onset(TypedDict):
    layer: int
    interval: list[int | None]


class Rivals(TypedDict):
    cosines: dict[str, float]
    norm_left: float
    auroc_without: float


class Transfer(TypedDict):
    axis: str
    source: str
    target: str
    auroc: float


class Detection(TypedDict):
    size: float
    found: int
    trials: int


class Measured(TypedDict, total=False):
    """What a search reports. A contrast has the fields that its checks need."""

    own: bool
    """Whether it is a user's contrast, which may have the name of a built-in one."""
    site: str
    layer: int
    position: str
    head: int | None
    estimator: str
    estimators: list[str]
    auroc: float
    interval: Interval
    p: float
    alpha: float
    shuffles: int
    checks: dict[str, bool]
    curves: list[Curve]
    onset: Onset
    detection_limit: float | None
    detection: list[Detection]

    sets: int
    schemas: int
    foil_shares: dict[str, float]
    foil_bounds: dict[str, float]
    foil_wins: dict[str, float]
    size: float

    threshold: float
    triplets: dict[str, int]
    groups: int
    surface_auroc: float
    hard_auroc: float
    hard_interval: Interval
    random_auroc: float | None
    """Only in runs of 0.4.0 and before, which also probed random weights."""
    matched_auroc: float
    decoy_effect: float
    valid_level: float
    decodable: Onset
    rivals: Rivals
    transfer: list[Transfer]
    text: dict[str, float]


class ContrastResult(Measured):
    found: bool
    status: Literal["found", "none found", "cannot tell", "never counts"]
    reason: str


class Probes(TypedDict):
    contrasts: dict[str, ContrastResult]
    dtype: str
    sites: list[str]
    positions: list[str]
    layers: NotRequired[int]
    asked: NotRequired[dict[str, object]]
    """What tells this analysis from another of the same run."""
    analysis: NotRequired[int]
    """Its number. The earlier ones are in `analyses/`."""
    lens: NotRequired[list[dict[str, float]]]
    splits: NotRequired[dict[str, list[str]]]


class Likeness(PlaceFields):
    cosine: float
    ceiling: float
    floor: float
    cka: float


class Pair(TypedDict):
    one: str
    other: str
    contrast: str
    same_text: bool | None
    curves: list[Likeness]


class ProbeTransfer(TypedDict):
    contrast: str
    source: str
    target: str
    auroc: float


class Refusal(TypedDict):
    one: str
    other: str
    reason: str


class Compared(TypedDict):
    """What comparison.json holds under `directions`."""

    pairs: list[Pair]
    transfer: list[ProbeTransfer]
    refused: list[Refusal]


def scanned(probes: Probes) -> dict[str, ContrastResult]:
    """The contrasts that were measured at some place."""
    return {name: result for name, result in probes["contrasts"].items() if "curves" in result}


def chosen_place(result: Measured) -> Place:
    return Place(result["site"], result["position"], result["head"])


def measured_at(place: Place) -> Measured:
    return Measured(site=place.site, layer=place.layer, position=place.position, head=place.head)


def estimators_of(result: Measured) -> list[str]:
    return result.get("estimators", ["mean-difference", "logistic"])


def curve_at(place: Place, aurocs: Mapping[str, float], choose: float, barred: bool) -> Curve:
    return cast(Curve, {**aurocs, **place.fields, "choose": choose, "barred": barred, "found": []})


def vector_found(result: ContrastResult, curve: Curve, estimator: str) -> bool:
    """Runs of format 1 checked only the probe that they chose."""
    if "found" in curve:
        return estimator in curve["found"]
    chosen = (Place.of(curve), estimator) == (chosen_place(result), result["estimator"])
    return chosen and result["found"]
