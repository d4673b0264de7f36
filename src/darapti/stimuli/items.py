"""Items: a form, perhaps with an existence premise, filled with a triplet's terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from darapti.errors import require_choice
from darapti.logic.forms import FORMS, Form, forms_in, parse_form
from darapti.logic.propositions import LOGICS, TERMS
from darapti.stimuli.triplets import Triplet

# One control of each figure also gets the existence premises, which cannot make it valid.
# They share a mood with the contested forms where the figure has such a control.
DECOYS = ("AEO-1", "AAI-2", "AEO-3", "AAO-4")

Pattern = tuple[Form, str | None]
"""A form, and the term that an added "There are X" names."""


@dataclass(frozen=True)
class Item:
    triplet: Triplet
    form: Form
    existence: str | None = None
    reading: str | None = None
    """The logic that the prompt tells the model to use, if any."""
    sample: int = 0

    @property
    def id(self) -> str:
        reading = f"@{self.reading}" if self.reading else ""
        sample = f"#{self.sample}" if self.sample else ""
        pattern = pattern_name(str(self.form), self.existence)
        return f"{self.triplet.id}/{self.triplet.language}/{pattern}{reading}{sample}"

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Item":
        triplet = Triplet(*(row[field] for field in ("triplet", "language", "empty", *TERMS)))
        return cls(triplet, FORMS[row["form"]], row["existence"], row["reading"], row["sample"])

    def to_row(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "triplet": self.triplet.id,
            "language": self.triplet.language,
            "empty": self.triplet.empty,
            **self.triplet.terms,
            "form": str(self.form),
            "existence": self.existence,
            "reading": self.reading,
            "sample": self.sample,
            **{logic: self.form.is_valid(logic, self.existence) for logic in LOGICS},
        }


def pattern_name(form: str, existence: str | None) -> str:
    return f"{form}+{existence}" if existence else form


def select_patterns(names: Sequence[str]) -> list[Pattern]:
    """Each name is that of a set, such as `paper`, a form, or a form and term (`AAI-3+middle`)."""
    return list(dict.fromkeys(pattern for name in names for pattern in _patterns(name)))


def _patterns(name: str) -> list[Pattern]:
    if name == "paper":
        return [(form, None) for form in forms_in("valid", "contested")]
    if name == "bare":
        return [(form, None) for form in forms_in("valid", "contested", "control")]
    if name == "controls":
        with_premise = [*forms_in("contested"), *(FORMS[decoy] for decoy in DECOYS)]
        return [*_patterns("bare"), *((form, term) for form in with_premise for term in TERMS)]
    if name == "all":
        return [*_patterns("controls"), *((form, None) for form in forms_in("invalid"))]
    form, _, term = name.partition("+")
    if term:
        require_choice("term", term, TERMS)
    return [(parse_form(form), term or None)]


def build_items(
    triplets: Iterable[Triplet],
    patterns: Sequence[Pattern],
    *,
    samples: int = 1,
    readings: bool = False,
) -> list[Item]:
    """With `readings`, each form is also asked under each stated logic."""
    return [
        Item(triplet, form, existence, reading, sample)
        for triplet in triplets
        for reading in ((None, *LOGICS) if readings else (None,))
        for form, existence in patterns
        if not (reading and existence)
        for sample in range(samples)
    ]
