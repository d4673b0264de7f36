"""From an item's id, or from a few of its columns, back to the item."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, cast

from darapti.errors import UserError, require_choice
from darapti.logic.propositions import LOGICS, Logic
from darapti.stimuli.categorical import Categorical
from darapti.stimuli.families import Selection
from darapti.stimuli.languages import language_code
from darapti.stimuli.stock import Draw
from darapti.stimuli.triplets import Triplet

_ID = re.compile(r"(.+)/([\w-]+)/([\w:+-]+)(?:@(\w+))?(?:#(\d{1,9}))?")


@dataclass(frozen=True)
class Name:
    """The parts of a built-in item's id."""

    triplet: str
    language: str
    pattern: str
    """The form, with `+term` if an existence premise is added."""
    reading: str | None = None
    sample: int = 0

    @classmethod
    def read(cls, id: str) -> "Name | None":
        """None for a text that is not laid out as an id."""
        if not (parts := _ID.fullmatch(id.strip())):
            return None
        return cls(parts[1], parts[2], parts[3], parts[4], int(parts[5] or 0))

    def item(self, draw: Draw) -> Categorical:
        if self.reading:
            require_choice("reading", self.reading, LOGICS)
        item = _only_item(self.pattern, draw)
        return replace(item, reading=cast(Logic | None, self.reading), sample=self.sample)

    def row(self, *, empty: bool, terms: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Its labels and factors, where the terms file is not at hand.

        `terms` may give the minor, middle and major term. Letters stand in for the others.
        """
        words = {"minor": "S", "middle": "M", "major": "P", **(terms or {})}
        triplet = Triplet(self.triplet, language_code(self.language), empty, **words)
        return self.item(Draw(triplet, 0, triplet.id, (), tuple("ABCDEFGHIJKL"))).to_row()


@lru_cache(maxsize=4096)
def _selection(pattern: str) -> Selection:
    return Selection.of([pattern])


def _only_item(pattern: str, draw: Draw) -> Categorical:
    item, *others = _selection(pattern).items([draw])
    if others:
        raise UserError(f"{pattern!r} is not one form.")
    return item
