"""Judge an argument under both logics."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from darapti.logic.english import read_syllogism
from darapti.logic.forms import FORMS, Form
from darapti.logic.propositions import (
    LOGICS,
    TERMS,
    Proposition,
    counter_model,
    terms_of,
    there_are,
)
from darapti.logic.prover import SECONDS, Outcome, prove, prove_both
from darapti.logic.syntax import Formula, atoms

_VALID = {"True": True, "Inconsistent": True, "False": False, "Unknown": False, "Timeout": None}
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
    """For each logic in which a syllogism fails, the members of each term."""
    repairs: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        name = f" ({self.name})" if self.name else ""
        lines = [f"Repaired {repair}." for repair in self.repairs]
        lines.append(f"Form: {self.form or 'not a standard syllogism'}{name}")
        for logic in LOGICS:
            outcome = self.outcomes[logic]
            label = f" ({outcome})" * (not self.form and outcome in ("True", "Unknown"))
            lines.append(f"{logic.capitalize()} logic: {_SAYS[outcome]}{label}")
            if members := self.counter_models.get(logic):
                sets = (f"{term} = {{{', '.join(names)}}}" for term, names in members.items())
                lines.append(f"  Counter-model: {'; '.join(sets)}")
        if self.needs:
            premises = " or ".join(f"'There are {term}'" for term in self.needs)
            lines.append(f"It rests on existential import: modern logic needs {premises}.")
        return "\n".join(lines)


def judge_syllogism(text: str) -> Judgement:
    """Of an English argument of up to three terms."""
    stated, concluded = read_syllogism(text)
    # The conclusion comes first, so its subject is the minor term and its predicate the major.
    role = dict(zip(terms_of([concluded, *stated]), ("minor", "major", "middle"), strict=False))
    words = {name: term for term, name in role.items()}
    conclusion, *premises = (proposition.renamed(role) for proposition in (concluded, *stated))
    failures = {
        logic: {
            words[term]: sorted(chr(ord("a") + i) for (i,) in structure.extensions[term])
            for term in TERMS
            if term in words
        }
        for logic in LOGICS
        if (structure := counter_model(premises, conclusion, logic))
    }
    form = _form_of(premises, conclusion)
    return Judgement(
        traditional="traditional" not in failures,
        modern="modern" not in failures,
        outcomes=prove_both([p.formula for p in premises], conclusion.formula),
        form=str(form) if form else None,
        name=form.name if form else None,
        needs=[
            word
            for term, word in words.items()
            if "modern" in failures
            and not counter_model([*premises, there_are(term)], conclusion, "modern")
        ],
        counter_models={str(logic): members for logic, members in failures.items()},
    )


def judge_formulas(
    premises: Sequence[Formula], conclusion: Formula, seconds: float = SECONDS
) -> Judgement:
    outcomes = prove_both(premises, conclusion, seconds)
    traditional, modern = (_VALID[outcomes[logic]] for logic in LOGICS)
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


def _form_of(premises: list[Proposition], conclusion: Proposition) -> Form | None:
    categorical = {premise for premise in premises if premise.kind != "X"}
    for form in FORMS.values():
        if form.conclusion == conclusion and set(form.premises()) == categorical:
            return form
    return None
