"""A user's own item, which is shown as it was written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from darapti.logic.notations import NATURAL
from darapti.logic.propositions import LOGICS, TERMS, Logic
from darapti.stimuli.item import Item
from darapti.stimuli.text import Text, read_marks

FIELDS = (
    "id", "family", "language", "group", "premises", "conclusion", "traditional", "modern",
    "reading", "sample", "label", "argument", "marked", "columns",
)  # fmt: skip
"""What a row has of its own, beside the file's columns."""
_LISTED = 10


@dataclass(frozen=True)
class Wording:
    parts: tuple[str, ...]
    """The premises and then the conclusion."""
    marked: str
    """What is shown, with the user's marks: the whole argument, or else its parts a line each."""
    is_whole: bool

    @cached_property
    def _placed(self) -> tuple[Text, list[Text]]:
        """The spans, in the text that is shown and in each part."""
        shown = read_marks(self.marked)
        names = {len(self.parts) - 2: "last-premise", len(self.parts) - 1: "conclusion"}
        ends, parts, after = dict(shown.ends), [], 0
        for i, part in enumerate(self.parts):
            # A conclusion may stand before its premises, and a part may have gained a capital.
            start = _find(part, shown.string, after)
            start = start if start >= 0 else _find(part, shown.string, 0)
            after = start + len(part) if start >= 0 else after
            within = {s: end - start for s, end in shown.ends.items() if 0 <= start < end <= after}
            if i in names and names[i] not in ends:
                ends[names[i]] = after if start >= 0 else len(shown.string)
                within[names[i]] = len(part)
            parts.append(Text(part, within))
        return Text(shown.string, dict(sorted(ends.items(), key=lambda span: span[1]))), parts

    @property
    def shown(self) -> Text:
        return self._placed[0]

    @property
    def sentences(self) -> list[Text]:
        return self._placed[1]


def _find(part: str, text: str, start: int) -> int:
    places = (text.find(spelling, start) for spelling in (part, part[0].lower() + part[1:]))
    return min((place for place in places if place >= 0), default=-1)


@dataclass(frozen=True)
class Own(Item):
    family = "own"
    name: str
    language_code: str
    group_name: str
    wording: Wording
    label: bool | None
    """The file's: whether the argument is valid."""
    proved: tuple[bool | None, ...] = (None, None)
    """Whether it is valid in traditional and in modern logic, where that is known."""
    columns: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def restore(cls, row: Mapping[str, Any]) -> Self:
        parts, whole = (*row["premises"], row["conclusion"]), row.get("argument")
        wording = Wording(parts, row.get("marked") or whole or "\n".join(parts), bool(whole))
        name = row["id"].removesuffix(f"#{row['sample']}" if row["sample"] else "")
        name = name.removesuffix(f"@{row['reading']}" if row["reading"] else "")
        columns = {column: row[column] for column in row["columns"]}
        proved = tuple(row[logic] for logic in LOGICS)
        return cls(name, row["language"], row["group"], wording, row["label"], proved, columns)

    @property
    def stem(self) -> str:
        return self.name

    @property
    def language(self) -> str:
        return self.language_code

    @property
    def group(self) -> str:
        return self.group_name

    @property
    def labels(self) -> Mapping[Logic, bool | None]:
        return dict(zip(LOGICS, self.proved, strict=True))

    @property
    def factors(self) -> dict[str, Any]:
        wording, shown = self.wording, self.wording.shown.string
        return {
            "label": self.label,
            "argument": shown if wording.is_whole else None,
            "marked": wording.marked if wording.marked != shown else None,
            "columns": list(self.columns),
            **self.columns,
        }

    @property
    def mentions(self) -> Mapping[str, Sequence[str]]:
        return {role: [str(self.columns[role])] for role in TERMS if self.columns.get(role)}

    @property
    def as_written(self) -> Text | None:
        return self.wording.shown if self.wording.is_whole else None

    def sentences(self, notation: str = NATURAL) -> Sequence[Text]:
        return self.wording.sentences


def summary(items: Sequence[Own]) -> str:
    """What was read, and where the file's label is not that of a logic."""
    labelled = [item for item in items if item.label is not None]
    lines = [
        f"Read {len(items):,} items in {len({item.group for item in items}):,} groups. "
        f"{len(labelled):,} have the file's label, and "
        f"{sum(item.labels['modern'] is not None for item in items):,} a label for each logic."
    ]
    for logic in LOGICS:
        if ids := [item.id for item in labelled if item.labels[logic] not in (None, item.label)]:
            listing = ", ".join(ids[:_LISTED]) + (", ..." if len(ids) > _LISTED else ".")
            lines.append(f"The label is not {logic} logic's in {len(ids):,}: {listing}")
    return "\n".join(lines)
