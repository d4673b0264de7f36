"""The syllogisms: one of 256 forms, perhaps with an existence premise, on a triplet's terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from darapti.errors import UserError, require_choice
from darapti.logic.forms import FORMS, Form, forms_in, parse_form
from darapti.logic.propositions import LOGICS, TERMS, Logic, Proposition
from darapti.stimuli.categorical import Categorical, Sentence, triplet_of
from darapti.stimuli.languages import languages
from darapti.stimuli.stock import Draw

PREMISES = ("major-premise", "minor-premise", "existence-premise")
# One control of each figure also gets the existence premises, which cannot make it valid.
# They share a mood with the contested forms where the figure has such a control.
DECOYS = ("AEO-1", "AAI-2", "AEO-3", "AAO-4")

Pattern = tuple[Form, str | None]
"""A form, and the term that an added "There are X" names."""


@dataclass(frozen=True)
class Syllogism(Categorical):
    family = "syllogism"
    spans = (*PREMISES, *(f"{term}-term" for term in TERMS), "conclusion")
    form: Form
    existence: str | None = None

    @classmethod
    def select(cls, name: str) -> list[str]:
        return [pattern_name(str(form), term) for form, term in _patterns(name)]

    @classmethod
    def build(cls, names: Sequence[str], draw: Draw) -> Iterable[Self]:
        return (cls(draw.triplet, *pattern) for name in names for pattern in _patterns(name))

    @classmethod
    def restore(cls, row: Mapping[str, Any]) -> Self:
        return cls(triplet_of(row), FORMS[row["form"]], row["existence"])

    @property
    def pattern(self) -> str:
        return pattern_name(str(self.form), self.existence)

    @property
    def argument(self) -> Sequence[Sentence]:
        return _argument(self.form, self.existence)

    @property
    def labels(self) -> Mapping[Logic, bool | None]:
        return {logic: self.form.is_valid(logic, self.existence) for logic in LOGICS}

    @property
    def factors(self) -> dict[str, Any]:
        return super().factors | self.triplet.terms


def with_term_spans(proposition: Proposition, span: str) -> Sentence:
    predicate_span = f"{proposition.predicate}-term" if proposition.predicate else None
    return Sentence(proposition, span, f"{proposition.subject}-term", predicate_span)


@cache
def _argument(form: Form, existence: str | None) -> list[Sentence]:
    premises = map(with_term_spans, form.premises(existence), PREMISES)
    return [*premises, with_term_spans(form.conclusion, "conclusion")]


def pattern_name(form: str, existence: str | None) -> str:
    return f"{form}+{existence}" if existence else form


def select_patterns(names: Sequence[str]) -> list[Pattern]:
    """Each name is that of a set, such as `paper`, a form, or a form and term (`AAI-3+middle`)."""
    for name in names:
        if not _patterns(name):
            parse_form(name)  # It says what is wrong.
    return list(dict.fromkeys(pattern for name in names for pattern in _patterns(name)))


@cache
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
    if name == "same-mood":
        moods = {form.mood for form in forms_in("valid")}
        return [(form, None) for form in forms_in("invalid") if form.mood in moods]
    written, _, term = name.partition("+")
    try:
        form = parse_form(written)
    except UserError:
        return []
    if term:
        require_choice("term", term, TERMS)
    return [(form, term or None)]


def upgraded(row: dict[str, Any]) -> dict[str, Any]:
    """A format 1 row of a syllogism with the fields that it lacks. Other rows stay as they are.

    Where the terms or the language's file are not at hand, S, M, P and English stand in.
    """
    if "family" in row or "triplet" not in row or row.get("form") not in FORMS:
        return row
    form, existence = FORMS[row["form"]], row.get("existence")
    patterns = languages().get(row["language"], languages()["en"])["sentences"]
    terms = {role: row.get(role, letter) for role, letter in zip(TERMS, "SMP", strict=True)}
    *premises, conclusion = (
        patterns[p.kind].format(subject=terms[p.subject], predicate=terms.get(p.predicate))
        for p in (sentence.proposition for sentence in _argument(form, existence))
    )
    added = {"family": "syllogism", "group": row["triplet"], "premises": premises}
    labels = {logic: form.is_valid(logic, existence) for logic in LOGICS if logic not in row}
    return {**row, **added, "conclusion": conclusion, **labels}  # type: ignore[dict-item]
