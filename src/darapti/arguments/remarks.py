"""What was repaired and what could not be done, in the form that commands print."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from darapti.arguments.problem import Statement

_SHOWN = 20


@dataclass(frozen=True)
class Remark:
    where: str
    """The file and its line, or its sheet and row."""
    place: str
    """Such as `premise 2`."""
    message: str
    position: int | None = None
    """The character, from 1."""

    def __str__(self) -> str:
        return f"{', '.join(filter(None, [self.where, self.place]))}: {self.message}"


def repairs(where: str, statements: Iterable[Statement]) -> list[Remark]:
    return [Remark(where, s.place, repair) for s in statements for repair in s.repairs]


def failures(where: str, statements: Iterable[Statement]) -> list[Remark]:
    return [Remark(where, s.place, s.failure, s.position) for s in statements if s.failure]


def listing(title: str, remarks: Sequence[Remark]) -> list[str]:
    shown = [f"  {remark}" for remark in remarks[:_SHOWN]]
    if len(remarks) > _SHOWN:
        shown.append(f"  and {len(remarks) - _SHOWN:,} more, which --json lists.")
    return [f"{title} ({len(remarks):,}):", *shown] if remarks else []
