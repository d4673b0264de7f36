"""The kinds of item that the measures tell apart, and the argument behind a row."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from darapti.behaviour.features import Argument
from darapti.errors import UserError
from darapti.logic.english import read
from darapti.logic.forms import FORMS, forms_in
from darapti.stimuli.categorical import Categorical
from darapti.stimuli.item import Item
from darapti.stimuli.syllogisms import pattern_name

Row = Mapping[str, Any]

KINDS = {
    "valid": "valid in both",
    "contested": "contested",
    "control": "controls",
    "matched": "mood-matched controls",
    "right": "contested + needed term",
    "wrong": "contested + another term",
    "decoy": "control + a term",
    "invalid": "other invalid",
}
"""Of syllogisms."""

# The 8 crossed items of a link are 4 cases, each with its mirror image in the other copy.
CASES = {
    "intact-subject": "intact chain, asserted term on the subject's side",
    "intact-other": "intact chain, asserted term on the other side",
    "broken-subject": "broken chain, asserted term on the subject's side",
    "broken-other": "broken chain, asserted term on the other side",
}
# The cells of a run ask the same arguments, whose features are then found once.
_shared = lru_cache(maxsize=8192)(Argument)
_VALID_MOODS = {form.mood for form in forms_in("valid")}


@cache
def kind_of(form: str, existence: str | None) -> str:
    """Of a syllogism."""
    group = FORMS[form].group
    if existence is None:
        return "matched" if FORMS[form].is_matched_control else group
    if group == "contested":
        return "right" if existence == FORMS[form].needs else "wrong"
    return "decoy" if group == "control" else "other"


def family_of(row: Row) -> str:
    return str(row.get("family", "syllogism"))


@dataclass(frozen=True, eq=False)
class Pattern:
    """What items share that differ in their terms alone."""

    family: str
    name: str
    form: str
    """What is resampled and held out: a form with all its existence premises, or a schema."""
    kind: str
    """One of KINDS or `same-mood`; `one-premise/KIND`; `LINK/CASE`; or the name of the family."""
    traditional: bool | None
    modern: bool | None
    argument: Argument | None
    """None unless it can be read, and both logics give it a label."""
    chain: int = 0

    @staticmethod
    def key(row: Row) -> Hashable:
        if family_of(row) == "own":
            return *row["premises"], row["conclusion"], row["group"]
        return row["form"], row["existence"], row.get("empty")

    @classmethod
    def of(cls, row: Row) -> "Pattern":
        family = family_of(row)
        if family == "syllogism":
            return _syllogism(row["form"], row["existence"], bool(row.get("empty")))
        shared = row["traditional"], row["modern"], _argument(row)
        if family == "own":
            return cls(family, row["id"], row["group"], family, *shared)
        name = pattern_name(row["form"], row["existence"])
        if family == "crossed":
            side = "subject" if row["asserted"] == row["subject"] else "other"
            kind = f"{row['link']}/{'intact' if row['intact'] else 'broken'}-{side}"
            return cls(family, name, row["schema"], kind, *shared, row["chain"])
        kind = "valid" if row["modern"] else "contested" if row["traditional"] else "invalid"
        return cls(family, name, row["form"], f"{family}/{kind}", *shared)


@cache
def _syllogism(name: str, existence: str | None, empty: bool) -> Pattern:
    form, kind = FORMS[name], kind_of(name, existence)
    labels = form.is_valid("traditional", existence), form.is_valid("modern", existence)
    if kind == "invalid" and form.mood in _VALID_MOODS:
        kind = "same-mood"
    argument = Argument(form.premises(existence), form.conclusion, *labels, empty)
    return Pattern("syllogism", pattern_name(name, existence), name, kind, *labels, argument)


def _argument(row: Row) -> Argument | None:
    labels = row["traditional"], row["modern"]
    if None in labels:
        return None
    if family_of(row) != "own":
        item = Item.from_row(row)
        assert isinstance(item, Categorical)
        *premises, conclusion = (sentence.proposition for sentence in item.argument)
        return _shared(tuple(premises), conclusion, *labels, bool(row["empty"]))
    try:
        parsed = read(row["premises"], row["conclusion"])
    except UserError:  # The prover labels formulas too.
        return None
    return Argument(parsed.premises, parsed.conclusion, *labels, empty=False)
