"""The pieces that a report is made of, and how its numbers are spelt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure

Data = Mapping[str, Any]
_REPLY_CHARACTERS = 8_000_000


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
class Overview:
    """What a page and the terminal open with. Nothing but its table grows with the models."""

    sentence: str
    rows: Sequence[Mapping[str, Any]] = ()
    """One for each checkpoint, with cells of a few words."""
    key: Mapping[str, str] = field(default_factory=dict)
    """By column, what its heading means, in a few words."""
    cautions: Sequence[str] = ()
    """Short sentences that change how the finding must be read. They are never folded away."""
    figure: str | None = None
    """The name of the main chart. By default, and if there is no such chart, the first."""


@dataclass(frozen=True)
class Section:
    """Detail, which a page folds away under its title."""

    title: str
    findings: Sequence[str] = ()
    parts: Sequence[Table | Chart] = ()
    replies: Data = field(default_factory=dict)
    """For each cell and group, the rows behind it."""
    overview: Overview | None = None
    """For a page that has this section first."""
    methods: str = ""
    """Its sentences of the methods paragraph, after those on the model and how it was asked."""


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


def browsable(rows: Sequence[Data], place: Callable[[Data], tuple[str, str]]) -> Data:
    """The first rows of each cell and group, as many as keep the page quick to open."""
    grouped: dict[str, dict[str, list[Data]]] = {}
    for row in rows:
        cell, pattern = place(row)
        grouped.setdefault(cell, {}).setdefault(pattern, []).append(row)
    size = sum(len(row.get("prompt", "")) + len(row.get("reply", "")) + 80 for row in rows)
    share = min(1.0, _REPLY_CHARACTERS / max(size, 1))
    fields = ("id", "prompt", "reply", "verdict", "status", "margin", "forced", "error")
    return {
        cell: {
            pattern: {
                "total": len(group),
                "rows": [
                    {field: row[field] for field in fields if field in row}
                    for row in group[: max(1, int(share * len(group)))]
                ],
            }
            for pattern, group in sorted(patterns.items())
        }
        for cell, patterns in sorted(grouped.items())
    }
