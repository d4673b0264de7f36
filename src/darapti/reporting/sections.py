"""The pieces that a report is made of, and how its numbers are spelt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import east_asian_width

from matplotlib.figure import Figure

Data = Mapping[str, Any]
UNTESTED = "–"
"""A cell with nothing to say."""
_REPLY_CHARACTERS = 8_000_000


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    rows: Sequence[Mapping[str, Any]]

    @property
    def lines(self) -> list[list[str]]:
        """The header and the rows, each cell on one line."""
        lines = [list(self.rows[0]), *(list(row.values()) for row in self.rows)]
        return [[" ".join(str(cell).split()) for cell in line] for line in lines]

    def __str__(self) -> str:
        lines = self.lines
        widths = [max(map(_columns, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        padded = (zip(line, widths, strict=True) for line in lines)
        return "\n".join(
            "  ".join(cell + " " * (width - _columns(cell)) for cell, width in line).rstrip()
            for line in padded
        )


def _columns(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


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

    @property
    def headings(self) -> dict[str, str]:
        return {column: self.key.get(column, "") for row in self.rows[:1] for column in row}

    @property
    def _legend(self) -> str:
        return " ".join(f"{name}: {meaning}." for name, meaning in self.headings.items() if meaning)

    @property
    def table(self) -> Table:
        return Table("overview", f"{self.sentence} {self._legend}".strip(), self.rows)

    def __str__(self) -> str:
        table = f"{self.table}\n{self._legend}".rstrip() if self.rows else ""
        notes = "\n".join(f"Note: {caution}" for caution in self.cautions)
        return "\n\n".join(filter(None, [self.sentence, table, notes]))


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


def listing(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def some(names: Sequence[str], plural: str) -> str:
    """The names if they are short to say, and otherwise how many."""
    is_short = len(names) == 1 or len(" ".join(names).split()) <= 3
    return listing(names) if is_short else f"{len(names)} {plural}"


def filled(rows: Sequence[Data]) -> list[Data]:
    """With the same columns in every row, less those that say nothing."""
    columns = dict.fromkeys(column for row in rows for column in row)
    kept = [name for name in columns if any(row.get(name, UNTESTED) != UNTESTED for row in rows)]
    return [{name: row.get(name, UNTESTED) for name in kept} for row in rows]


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
