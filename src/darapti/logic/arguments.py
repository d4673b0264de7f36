"""Judge an argument under both logics."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from darapti.logic.english import read_argument
from darapti.logic.forms import FORMS, Form
from darapti.logic.propositions import (
    LOGICS,
    TERMS,
    Outcome,
    Proposition,
    counter_model,
    outcome,
    terms_of,
    there_are,
)
from darapti.logic.prover import SECONDS, prove, prove_both
from darapti.logic.syntax import Formula, atoms

VALID = {"True": True, "Inconsistent": True, "False": False, "Unknown": False, "Timeout": None}
_SAYS = {
    "True": "valid",
    "False": "invalid; the conclusion is False, as its negation follows",
    "Unknown": "invalid",
    "Inconsistent": "Inconsistent premises, from which everything follows",
    "Timeout": "Timeout: the prover settled nothing. Raise --timeout",
}


@dataclass(frozen=True)
class Judgement:
    traditional: bool | None
    """Whether the conclusion follows. None is a time-out."""
    modern: bool | None
    outcomes: dict[str, Outcome]
    """For each logic: True, False, Unknown, Inconsistent or Timeout."""
    form: str | None
    """Mood and figure, or None for an argument that is not a standard syllogism."""
    name: str | None
    needs: list[str]
    """Terms whose existence alone would make the argument valid in modern logic too."""
    counter_models: dict[str, dict[str, list[str]]]
    """For each logic in which an English argument fails, the members of each term."""
    repairs: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    """What the outcome rests on, such as that two terms are not synonyms."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        name = f" ({self.name})" if self.name else ""
        lines = [f"Repaired {repair}." for repair in self.repairs]
        lines.append(f"Form: {self.form or 'not a standard syllogism'}{name}")
        for logic in LOGICS:
            proved = self.outcomes[logic]
            label = f" ({proved})" if not self.form and proved in ("True", "Unknown") else ""
            lines.append(f"{logic.capitalize()} logic: {_SAYS[proved]}{label}")
            if members := self.counter_models.get(logic):
                sets = (f"{term} = {{{', '.join(names)}}}" for term, names in members.items())
                lines.append(f"  Counter-model: {'; '.join(sets)}")
        if self.needs:
            premises = " or ".join(f"'There are {term}'" for term in self.needs)
            lines.append(f"It rests on existential import: modern logic needs {premises}.")
        lines += [f"This assumes that {assumption}." for assumption in self.assumptions]
        return "\n".join(lines)


def judge_english(text: str) -> Judgement:
    argument = read_argument(text)
    premises, conclusion, assumptions = argument.premises, argument.conclusion, argument.assumptions
    outcomes: dict[str, Outcome] = {logic: outcome(premises, conclusion, logic) for logic in LOGICS}
    # From the conclusion's subject to its predicate, as S, M, P.
    inner = [term for term in terms_of(premises) if term not in conclusion.terms]
    terms = list(dict.fromkeys([*conclusion.terms[:-1], *inner, conclusion.terms[-1]]))
    failures: dict[str, dict[str, list[str]]] = {
        logic: {term: members[term] for term in terms}
        for logic in LOGICS
        if (members := counter_model(premises, conclusion, logic))
    }
    form = _form_of(premises, conclusion, terms)
    return Judgement(
        traditional="traditional" not in failures,
        modern="modern" not in failures,
        outcomes=outcomes,
        form=str(form) if form else None,
        name=form.name if form else None,
        needs=[
            term
            for term in terms_of([conclusion, *premises])
            if "modern" in failures
            and outcome([*premises, there_are(term)], conclusion, "modern") == "True"
        ],
        counter_models=failures,
        assumptions=assumptions,
    )


def judge_formulas(
    premises: Sequence[Formula], conclusion: Formula, seconds: float = SECONDS
) -> Judgement:
    outcomes = prove_both(premises, conclusion, seconds)
    traditional, modern = (VALID[outcomes[logic]] for logic in LOGICS)
    terms = dict.fromkeys(
        a.predicate for a in atoms(*premises, conclusion) if len(a.arguments) == 1
    )
    needs = [
        term
        for term in (terms if traditional and modern is False else ())
        if prove([*premises, there_are(term).formula], conclusion, "modern", seconds=seconds)
        == "True"
    ]
    return Judgement(traditional, modern, outcomes, None, None, needs, {})


def _form_of(
    premises: Sequence[Proposition], conclusion: Proposition, terms: list[str]
) -> Form | None:
    if len(terms) != len(TERMS):
        return None
    roles = dict(zip(terms, TERMS, strict=True))
    stated = {premise.renamed(roles) for premise in premises if premise.kind != "X"}
    concluded = conclusion.renamed(roles)
    for form in FORMS.values():
        if form.conclusion == concluded and set(form.premises()) == stated:
            return form
    return None
