"""Categorical propositions over any number of terms, and what follows from them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from darapti.logic.syntax import Atom, Binary, Formula, Not, Quantified

Logic = Literal["traditional", "modern"]
LOGICS: tuple[Logic, ...] = ("traditional", "modern")
Outcome = Literal["True", "False", "Unknown", "Inconsistent", "Timeout"]
TERMS = ("minor", "middle", "major")
_CONTRADICTORY = {"A": "O", "E": "I", "X": "N", "is": "is not"}
_CONTRADICTORY |= {second: first for first, second in _CONTRADICTORY.items()}
_OUTCOMES: dict[tuple[bool, bool], Outcome] = {
    (True, False): "True",
    (False, True): "False",
    (True, True): "Unknown",
    (False, False): "Inconsistent",
}


@dataclass(frozen=True)
class Proposition:
    """`kind` is A, E, I or O; or "is" or "is not", whose subject is a name.

    Three kinds have no predicate: X is "There are <subject>", N is "There are no <subject>", and
    M is "There may be <subject>", which rules nothing out.
    """

    kind: str
    subject: str
    predicate: str = ""

    def renamed(self, names: Mapping[str, str]) -> "Proposition":
        """A name stays as it is."""
        subject = self.name or names[self.subject]
        return Proposition(self.kind, subject, self.predicate and names[self.predicate])

    @property
    def name(self) -> str | None:
        return self.subject if self.kind in ("is", "is not") else None

    @property
    def terms(self) -> list[str]:
        return [self.predicate] if self.name else [t for t in (self.subject, self.predicate) if t]

    @property
    def contradictory(self) -> "Proposition":
        return Proposition(_CONTRADICTORY[self.kind], self.subject, self.predicate)

    @property
    def formula(self) -> Formula:
        subject = Atom(self.subject, ("x",))
        predicate: Formula = Atom(self.predicate or self.subject, (self.name or "x",))
        if self.kind in ("E", "O", "N", "is not"):
            predicate = Not(predicate)
        match self.kind:
            case "A" | "E" | "M":
                return Quantified("forall", "x", Binary("implies", subject, predicate))
            case "I" | "O":
                return Quantified("exists", "x", Binary("and", subject, predicate))
            case "X" | "N":
                return Quantified("exists" if self.kind == "X" else "forall", "x", predicate)
        return predicate


def terms_of(propositions: Iterable[Proposition]) -> list[str]:
    return list(dict.fromkeys(term for p in propositions for term in p.terms))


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


def outcome_of(can_hold: bool, can_fail: bool) -> Outcome:
    """By whether the premises can hold with the conclusion, and whether they can without it."""
    return _OUTCOMES[can_hold, can_fail]


def outcome(premises: Sequence[Proposition], conclusion: Proposition, logic: Logic) -> Outcome:
    can_hold, can_fail = (
        _Individuals([*premises, case], logic).possible
        for case in (conclusion, conclusion.contradictory)
    )
    return outcome_of(can_hold, can_fail)


def counter_model(
    premises: Iterable[Proposition], conclusion: Proposition, logic: Logic
) -> dict[str, list[str]] | None:
    """Members for each term that make the premises true and the conclusion false, if any do."""
    individuals = _Individuals([*premises, conclusion.contradictory], logic)
    return individuals.members() if individuals.possible else None


_Demand = tuple[set[str], set[str]]
"""The terms that must be true of an individual, and those that must not."""


class _Individuals:
    """Those that some propositions call for. In traditional logic every term calls for one.

    A universal proposition only passes membership on or forbids it. So it is enough to give each
    individual the terms that it must have, and see whether one of them is forbidden.
    """

    def __init__(self, propositions: Sequence[Proposition], logic: Logic) -> None:
        self.terms = terms_of(propositions)
        self.wider: dict[str, set[str]] = defaultdict(set)
        self.apart: dict[str, set[str]] = defaultdict(set)
        self.named: dict[str, _Demand] = defaultdict(lambda: (set(), set()))
        self.unnamed: list[_Demand] = []
        for p in propositions:
            match p.kind:
                case "A":
                    self.wider[p.subject].add(p.predicate)
                case "E" | "N":
                    self.apart[p.subject].add(p.predicate or p.subject)
                case "I" | "X":
                    self.unnamed.append((set(p.terms), set()))
                case "O":
                    self.unnamed.append(({p.subject}, {p.predicate}))
                case "is" | "is not":
                    self.named[p.subject][p.kind == "is not"].add(p.predicate)
        if logic == "traditional":
            self.unnamed += [({term}, set()) for term in self.terms]

    @property
    def possible(self) -> bool:
        return all(self._meets(*demand) for demand in (*self.named.values(), *self.unnamed))

    def _widened(self, terms: set[str]) -> set[str]:
        reached, latest = set(terms), terms
        while latest := {wider for term in latest for wider in self.wider[term]} - reached:
            reached |= latest
        return reached

    def _meets(self, within: set[str], outside: set[str]) -> bool:
        within = self._widened(within)
        return within.isdisjoint(outside) and all(within.isdisjoint(self.apart[t]) for t in within)

    def members(self) -> dict[str, list[str]]:
        """One individual meets several demands where it can, so that there are few."""
        cast = dict(self.named)
        taken = set(map(str.casefold, cast))
        letters = (chr(ord("a") + i % 26) + "'" * (i // 26) for i in count())
        unused = (letter for letter in letters if letter not in taken)
        for within, outside in self.unnamed:
            joined = (
                (name, (within | has, outside | lacks)) for name, (has, lacks) in cast.items()
            )
            met = next((pair for pair in joined if self._meets(*pair[1])), None)
            name, demand = met or (next(unused), (within, outside))
            cast[name] = demand
        terms = {name: self._widened(within) for name, (within, _) in cast.items()}
        return {term: [name for name in cast if term in terms[name]] for term in self.terms}
