"""Doubts about formulas that only the rest of their argument can raise or settle."""

import re
from collections.abc import Sequence

from darapti.errors import UserError
from darapti.logic.prover import merges_harmlessly, prove_both
from darapti.logic.syntax import EQUALS, Formula, Quantified, atoms, free_names

_ONLY_PROVER9 = re.compile(
    r"\b(?:all|exists) +\w+ +[-(\w]|(?:^|[\s(|&>])-[\w(]|<-(?!>)|\.\s*$", re.M
)
_NEVER_PROVER9 = re.compile(
    r"[∀∃¬∧∨⊕→↔~^]|=>|\b(?:forall|not|and|or|v|implies) |\b(?:all|exists?|some)(?: +\w+)+ *\. *\S"
)
_NOTS = re.compile("^(?:not)+")
_SECONDS = 4.0


def is_prover9(texts: Sequence[str]) -> bool:
    """Whether the formulas are in Prover9's syntax, and show it."""
    text = "\n".join(texts)
    return bool(_ONLY_PROVER9.search(text)) and not _NEVER_PROVER9.search(text)


def same_outcomes(first: Sequence[Formula], second: Sequence[Formula]) -> bool:
    """Of two readings of an argument, each with its conclusion last, under both logics."""
    if list(first) == list(second) or merges_harmlessly(first, second, _SECONDS):
        return True
    one, other = (prove_both(reading[:-1], reading[-1], _SECONDS) for reading in (first, second))
    return one == other and "Timeout" not in one.values()


def require_one_reading(formulas: Sequence[Formula], *, prover9: bool) -> None:
    found = atoms(*formulas)
    predicates = {atom.predicate for atom in found}
    applied = {atom.predicate for atom in found if atom.arguments}
    for name in sorted(predicates):
        bare = _NOTS.sub("", name)
        others = (other for other in predicates if other != name)
        if bare != name and any(_NOTS.sub("", other) == bare for other in others):
            raise UserError(f"{name!r} may be the negation of {bare!r}. Write ¬, or rename it.")
        is_terse = name not in applied and re.fullmatch("[A-Z][a-z]{1,2}", name)
        if is_terse and {name[0], EQUALS} & applied:
            raise UserError(f"{name!r} may be {name[0]} of {name[1:]}. Put arguments in brackets.")
    if not prover9:
        return
    names = sorted(name for formula in formulas for name in _prover9_variables(formula))
    if names and not same_outcomes(formulas, list(map(_closed, formulas))):
        raise UserError(
            f"Prover9 takes {names[0]!r} for a variable, as it does any name that starts with u to "
            "z, and that changes the outcome. Rename it."
        )


def _prover9_variables(formula: Formula) -> list[str]:
    return sorted(name for name in free_names(formula) if name[0] in "uvwxyz")


def _closed(formula: Formula) -> Formula:
    for name in _prover9_variables(formula):
        formula = Quantified("forall", name, formula)
    return formula
