"""What the metrics.json of `patch` and `steer` holds. docs/causal.md defines the figures.

A comparison keeps a copy of its runs' metrics, so the fields that format 1 lacks are optional.
"""

from typing import Literal, NotRequired, TypedDict

COMMON_SUFFIX = "shared-ending"
"""The column of every token after the last difference."""
Interval = list[float] | None
Status = Literal["used", "unaligned", "off_labels", "no_thinking", "no_gap"]


class Effect(TypedDict):
    direction: str
    cell: str
    effect: float
    raw: float
    interval: Interval
    pairs: int


class Cell(Effect):
    layer: int
    kind: str
    head: int | None
    column: str


class Rise(TypedDict):
    column: str
    first: int
    last: int


class Carrier(TypedDict):
    column: str
    layers: list[int]
    peak: float


class PairRecord(TypedDict):
    source: str
    base: str
    source_margin: float | None
    base_margin: float | None
    status: Status


class Support(TypedDict, total=False):
    supported: bool
    """False if the labels held under half of the probability throughout. Then there are margins,
    but no verdicts and no finding."""
    label_probability: float | None
    """In percent, without edits. Null for replies, and in format 1."""
    off_labels: int
    no_thinking: int
    """The pairs or items that were set aside for either reason."""
    used_without_thinking: int


class PatchingMetrics(Support):
    pairs: int
    used: int
    unaligned: int
    no_gap: int
    patches_off_labels: NotRequired[int]
    opposite_verdicts: int | None
    source_lower: NotRequired[int]
    mean_gap: float | None
    cells: list[Cell]
    attribution: list[Cell]
    agreement: float | None
    along: list[Cell]
    top: list[str]
    together: dict[str, Effect]
    rise: Rise | None
    carriers: NotRequired[list[Carrier]]
    changed_blocks: NotRequired[list[int] | None]
    pair_list: NotRequired[list[PairRecord]]


class Response(TypedDict):
    """To one condition. Shares are in percent."""

    competence: float | None
    stance: float | None
    logic: None
    """These few items cannot show one."""
    accept_contested: float | None
    existence_gap: float | None
    intervals: dict[str, Interval]
    flipped: float | None
    others_changed: float | None
    mean_margin: NotRequired[float | None]
    off_labels: NotRequired[float]
    kl: float | None


class Curve(Response):
    steered: str
    dose: float


class SteeredItem(TypedDict):
    id: str
    argument: str
    margins: dict[str, float | None]
    """By dose. Null where the labels held under half of the probability."""


class SteeringMetrics(Support):
    used: None
    used_by: NotRequired[str]
    """The command that decides it."""
    checks: dict[str, bool | None]
    swing: float | None
    random_swing: float | None
    random_directions: int
    p: float | None
    margin_shift: NotRequired[dict[str, float | None]]
    random_shift: NotRequired[float | None]
    shift_p: NotRequired[float | None]
    flipped: float | None
    others_changed: float | None
    kl: float | None
    triplets: int
    """Or groups."""
    items: NotRequired[int]
    curves: list[Curve]
    erased: Response | None
    item_list: NotRequired[list[SteeredItem]]
