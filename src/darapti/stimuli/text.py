"""Text that knows where its named spans end."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

FIELD = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Text:
    """A string, with the offset just past the last mention of each span."""

    string: str
    ends: Mapping[str, int]

    def __add__(self, other: "Text | str") -> "Text":
        return joined([self, other])

    def __radd__(self, other: str) -> "Text":
        return joined([other, self])

    def __hash__(self) -> int:
        return hash(self.string)

    def marked(self, span: str) -> "Text":
        return Text(self.string, {**self.ends, span: len(self.string)})


def joined(parts: Iterable[Text | str], separator: str = "") -> Text:
    strings, ends, start = [], {}, 0
    for part in parts:
        if isinstance(part, Text):
            for span, end in part.ends.items():
                ends[span] = start + end
            part = part.string
        strings.append(part)
        start += len(part) + len(separator)
    return Text(separator.join(strings), ends)


def fill(template: str, fields: Mapping[str, Text | str]) -> Text:
    """Substitute in one pass, so that braces inside a term stay text."""
    return joined(fields[p] if i % 2 else p for i, p in enumerate(FIELD.split(template)))
