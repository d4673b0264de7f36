"""What is swapped and where: a method, a token and a layer, or a band of layers."""

from dataclasses import dataclass, fields
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, Self

from darapti.rows import Row

if TYPE_CHECKING:
    from darapti.asking.chat import Encoded

Method = Literal["probe", "das", "patch", "validity", "answer", "random"]
EARLY = "existence-premise"
ONWARD = "subject-onward"
# Runs of tokens, by the spans that end their first token and each of their parts.
_RUNS = {EARLY: ("asserted", EARLY), ONWARD: ("subject", "predicate", "answer")}


@dataclass(frozen=True)
class Candidate:
    method: Method
    position: str
    layer: int
    last_layer: int
    rank: int = 1
    variant: str = ""
    """The probe's estimator, or which of the random controls."""

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(**{field.name: row[field.name] for field in fields(cls)})

    @property
    def id(self) -> str:
        layers = f"{self.layer}-{self.last_layer}"
        return ":".join([self.method, self.variant, self.position, layers, str(self.rank)])

    @property
    def layers(self) -> range:
        return range(self.layer, self.last_layer + 1)


def aligned(position: str, base: "Encoded", source: "Encoded") -> tuple[tuple[int, int], ...]:
    """Each token of the base at a position, with the source's token in the same role.

    Within a run, parts are aligned from their ends, where a term's last token lies.
    """
    spans = _RUNS.get(position, (position,))
    if position == EARLY and "asserted" not in base.positions:  # Only crossed items mark it.
        spans = (position,)
    if not all(span in prompt.positions for span in spans for prompt in (base, source)):
        return ()
    ends = [(base.positions[span], source.positions[span]) for span in spans]
    pairs = ends[:1]
    for (start, source_start), (end, source_end) in pairwise(ends):
        first = min(source_start + 1, source_end)
        pairs += [(at, max(first, source_end - end + at)) for at in range(start + 1, end + 1)]
    return tuple(pairs)
