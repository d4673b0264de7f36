"""Judge an argument under both logics."""

from dataclasses import asdict, dataclass
from typing import Any

from darapti.errors import UserError
from darapti.logic.english import read_argument
from darapti.logic.forms import FORMS, Form
from darapti.logic.propositions import LOGICS, TERMS, Proposition, counter_model, there_are


@dataclass(frozen=True)
class Judgement:
    traditional: bool
    modern: bool
    form: str | None
    """Mood and figure, or None for an argument that is not a standard syllogism."""
    name: str | None
    needs: list[str]
    """Terms whose existence alone would make the argument valid in modern logic too."""
    counter_models: dict[str, dict[str, list[str]]]
    """For each logic in which the argument fails, the members of each term."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        name = f" ({self.name})" if self.name else ""
        lines = [f"Form: {self.form or 'not a standard syllogism'}{name}"]
        for logic in LOGICS:
            members = self.counter_models.get(logic)
            lines.append(f"{logic.capitalize()} logic: {'invalid' if members else 'valid'}")
            if members:
                sets = (f"{term} = {{{', '.join(names)}}}" for term, names in members.items())
                lines.append(f"  Counter-model: {'; '.join(sets)}")
        if self.needs:
            premises = " or ".join(f"'There are {term}'" for term in self.needs)
            lines.append(f"It rests on existential import: modern logic needs {premises}.")
        return "\n".join(lines)


def check(text: str) -> Judgement:
    """Say whether an English argument of up to three terms is valid in each logic, and why."""
    stated, concluded = read_argument(text)
    spelling: dict[str, str] = {}
    for proposition in (concluded, *stated):
        for term in filter(None, (proposition.subject, proposition.predicate)):
            spelling.setdefault(term.casefold(), term)
    if len(spelling) > 3:
        raise UserError(
            f"The argument has {len(spelling)} terms ({', '.join(list(spelling.values())[:6])}); "
            "a syllogism has 3. Spell each term the same way every time."
        )
    # The conclusion was read first, so its subject is the minor term and its predicate the major.
    role = dict(zip(spelling, ("minor", "major", "middle"), strict=False))
    words = {role[key]: term for key, term in spelling.items()}
    conclusion, *premises = (
        Proposition(p.kind, role[p.subject.casefold()], role.get(p.predicate.casefold(), ""))
        for p in (concluded, *stated)
    )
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


def _form_of(premises: list[Proposition], conclusion: Proposition) -> Form | None:
    categorical = {premise for premise in premises if premise.kind != "X"}
    for form in FORMS.values():
        if form.conclusion == conclusion and set(form.premises()) == categorical:
            return form
    return None
