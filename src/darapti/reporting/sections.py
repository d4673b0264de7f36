"""The pieces that a report is made of, and how its numbers are spelt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

Data = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Section:
    title: str
    findings: Sequence[str] = ()
    parts: Sequence[Table | Chart] = ()
    replies: Data = field(default_factory=dict)
    """For each cell and form, the rows behind it."""


def number(value: float | None, digits: int = 1, *, signed: bool = False) -> str:
    if value is None or value != value:
        return "–"
    # Adding zero turns a rounded -0.0 into 0.0.
    return f"{round(value, digits) + 0.0:{'+' * signed}.{digits}f}"


def estimate(
    value: float | None, interval: Sequence[float] | None, digits: int = 1, *, signed: bool = False
) -> str:
    text = number(value, digits, signed=signed)
    if value is None or not interval:
        return text
    return f"{text} [{number(interval[0], digits)}, {number(interval[1], digits)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
