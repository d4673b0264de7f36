"""Categorical propositions over the terms S, M and P, and what follows from them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal

from darapti.logic.syntax import Atom, Binary, Formula, Not, Quantified, Structure

Logic = Literal["traditional", "modern"]
LOGICS: tuple[Logic, ...] = ("traditional", "modern")
TERMS = ("minor", "middle", "major")


@dataclass(frozen=True)
class Proposition:
    """`kind` is A, E, I or O; or X for "There are <subject>", which has no predicate."""

    kind: str
    subject: str
    predicate: str = ""

    def renamed(self, names: Mapping[str, str]) -> "Proposition":
        return Proposition(self.kind, names[self.subject], self.predicate and names[self.predicate])

    @property
    def formula(self) -> Formula:
        subject = Atom(self.subject, ("x",))
        if self.kind == "X":
            return Quantified("exists", "x", subject)
        predicate: Formula = Atom(self.predicate, ("x",))
        if self.kind in "EO":
            predicate = Not(predicate)
        if self.kind in "AE":
            return Quantified("forall", "x", Binary("implies", subject, predicate))
        return Quantified("exists", "x", Binary("and", subject, predicate))


def terms_of(propositions: Iterable[Proposition]) -> list[str]:
    return list(dict.fromkeys(t for p in propositions for t in (p.subject, p.predicate) if t))


def predicate_names(terms: Iterable[str]) -> dict[str, str]:
    """`NightOwls` for "night owls". Terms that differ get names that differ, in any case."""
    names: dict[str, str] = {}
    for term in dict.fromkeys(terms):
        words = re.findall(r"\w+", re.sub("['’]", "", term))
        name = "".join(word[0].upper() + word[1:] for word in words) or "Term"
        while name.casefold() in map(str.casefold, names.values()):
            name += "2"
        names[term] = name
    return names


def there_are(term: str) -> Proposition:
    return Proposition("X", term)


@cache
def _structures() -> list[Structure]:
    """One structure for each way to inhabit the 8 regions of a Venn diagram, smallest first.

    One-place predicates cannot tell apart two individuals of one region, so these are all the
    cases that there are.
    """
    return [
        Structure(
            size,
            {
                term: frozenset((i,) for i, region in enumerate(regions) if region >> bit & 1)
                for bit, term in enumerate(TERMS)
            },
        )
        for size in range(1, 9)
        for regions in combinations(range(8), size)
    ]


@cache
def _true_in(proposition: Proposition) -> frozenset[int]:
    formula = proposition.formula
    return frozenset(i for i, world in enumerate(_structures()) if world.satisfies(formula))


def counter_model(
    premises: Iterable[Proposition], conclusion: Proposition, logic: Logic
) -> Structure | None:
    """A smallest structure with true premises and a false conclusion; None if there is none.

    Traditional logic is modern logic on the assumption that no term is empty.
    """
    assumed = [there_are(term) for term in TERMS] if logic == "traditional" else []
    cases = frozenset(range(len(_structures()))) - _true_in(conclusion)
    for premise in (*premises, *assumed):
        cases &= _true_in(premise)
    return _structures()[min(cases)] if cases else None
