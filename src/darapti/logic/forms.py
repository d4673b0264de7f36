"""The 256 forms of the syllogism: 64 moods in 4 figures."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Literal

from darapti.errors import UserError
from darapti.logic.propositions import TERMS, Logic, Proposition, counter_model, there_are

Group = Literal["valid", "contested", "control", "invalid"]

# Subject and predicate of the major premise, then of the minor premise.
_FIGURES = {
    1: (("middle", "major"), ("minor", "middle")),
    2: (("major", "middle"), ("minor", "middle")),
    3: (("middle", "major"), ("middle", "minor")),
    4: (("major", "middle"), ("middle", "minor")),
}

# The vowels of a traditional name spell its mood.
_NAMES = {
    1: ("Barbara", "Celarent", "Darii", "Ferio", "Barbari", "Celaront"),
    2: ("Cesare", "Camestres", "Festino", "Baroco", "Cesaro", "Camestrop"),
    3: ("Darapti", "Disamis", "Datisi", "Felapton", "Bocardo", "Ferison"),
    4: ("Bamalip", "Camenes", "Dimaris", "Calemop", "Fesapo", "Fresison"),
}


@dataclass(frozen=True)
class Form:
    mood: str
    figure: int

    def __str__(self) -> str:
        return f"{self.mood}-{self.figure}"

    @property
    def name(self) -> str | None:
        for name in _NAMES[self.figure]:
            if "".join(letter for letter in name.upper() if letter in "AEIO") == self.mood:
                return name
        return None

    def premises(self, existence: str | None = None) -> tuple[Proposition, ...]:
        """The major premise, the minor premise, and "There are <existence>" if a term is given."""
        major, minor = _FIGURES[self.figure]
        stated = (Proposition(self.mood[0], *major), Proposition(self.mood[1], *minor))
        return (*stated, there_are(existence)) if existence else stated

    @property
    def conclusion(self) -> Proposition:
        return Proposition(self.mood[2], "minor", "major")

    def is_valid(self, logic: Logic, existence: str | None = None) -> bool:
        return _is_valid(self, logic, existence)

    @property
    def group(self) -> Group:
        """Valid in both logics (15), in the traditional alone (9), or in neither (232).

        Of the last, the 23 controls look like the contested forms: they have two universal
        premises and a particular conclusion.
        """
        if self.is_valid("modern"):
            return "valid"
        if self.is_valid("traditional"):
            return "contested"
        looks_contested = set(self.mood[:2]) <= set("AE") and self.mood[2] in "IO"
        return "control" if looks_contested else "invalid"

    @property
    def needs(self) -> str | None:
        """The term whose existence makes a contested form valid in modern logic."""
        if self.group != "contested":
            return None
        (term,) = (term for term in TERMS if self.is_valid("modern", term))
        return term

    @property
    def is_matched_control(self) -> bool:
        """A control that shares its mood, and so its words, with a contested form."""
        return self.group == "control" and any(
            Form(self.mood, figure).group == "contested" for figure in _FIGURES
        )


@cache
def _is_valid(form: Form, logic: Logic, existence: str | None) -> bool:
    return counter_model(form.premises(existence), form.conclusion, logic) is None


FORMS = {
    str(form): form
    for form in (
        Form("".join(mood), figure) for figure in _FIGURES for mood in product("AEIO", repeat=3)
    )
}


def forms_in(*groups: Group) -> list[Form]:
    return [form for group in groups for form in FORMS.values() if form.group == group]


@cache
def parse_form(text: str) -> Form:
    """Read `AAI-3`, `aai3` or `Darapti`."""
    wanted = text.strip().upper()
    for form in FORMS.values():
        if wanted in (str(form), f"{form.mood}{form.figure}", (form.name or str(form)).upper()):
            return form
    raise UserError(f"Unknown form {text!r}. Give a mood and a figure, such as AAI-3, or a name.")
