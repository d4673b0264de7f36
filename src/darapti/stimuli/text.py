"""Text that knows where its named spans end."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from darapti.errors import UserError

FIELD = re.compile(r"\{(\w+)\}")
# Single brackets and braces belong to formulas, as does a `[[name:` that one bracket closes.
_OPENING = r"\[\[([^\W\d][\w-]{0,40})[:：](?![^\[\]]{0,99}\](?!\]))"
_MARK = re.compile(_OPENING + r" *(?!\]\])(\S[^\n]{0,2000}?) *\]\](?!\])")
_TAKEN = re.compile(r"all|prompt|answer|before-thinking|thinking-\w+", re.IGNORECASE)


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


def read_marks(marked: str) -> Text:
    """The text without its marks: `All [[subject: unicorns]] are white` has the span `subject`."""
    parts: list[Text | str] = []
    pieces = _MARK.split(marked)
    for before, name, words in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        if _TAKEN.fullmatch(name):
            raise UserError(f"a span cannot be named {name!r}, a position of every run. Rename it.")
        parts += [before, Text(words, {name.lower(): len(words)})]
    text = joined([*parts, pieces[-1]])
    if opening := re.search(_OPENING, text.string):
        raise UserError(
            f"the mark {opening[0]!r} needs some words and then ]], with no mark within."
        )
    return text
