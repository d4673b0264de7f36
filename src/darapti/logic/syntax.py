"""First-order formulas, and their truth in a finite structure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

EQUALS = "="
"""The predicate of identity."""
DEEPEST = 100
"""The levels that a formula may have. Functions of a formula recurse on it."""
BINDING = {"iff": 0, "implies": 1, "or": 2, "xor": 2, "and": 3}


@dataclass(frozen=True)
class Atom:
    predicate: str
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Not:
    body: Formula


@dataclass(frozen=True)
class Binary:
    connective: Literal["and", "or", "xor", "implies", "iff"]
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Quantified:
    quantifier: Literal["forall", "exists"]
    variable: str
    body: Formula


Formula = Atom | Not | Binary | Quantified


def _children(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, Binary):
        return formula.left, formula.right
    return () if isinstance(formula, Atom) else (formula.body,)


def _levels(formula: Formula) -> Iterator[list[Formula]]:
    level = [formula]
    while level:
        yield level
        level = [child for part in level for child in _children(part)]


def depth(formula: Formula) -> int:
    return sum(1 for _ in _levels(formula))


def parts(formula: Formula) -> Iterator[Formula]:
    """The formula and all that it is made of."""
    return (part for level in _levels(formula) for part in level)


def atoms(*formulas: Formula) -> list[Atom]:
    return [part for formula in formulas for part in parts(formula) if isinstance(part, Atom)]


def respelt(formula: Formula, spell: Callable[[Atom], Atom]) -> Formula:
    if isinstance(formula, Binary):
        left, right = respelt(formula.left, spell), respelt(formula.right, spell)
        return Binary(formula.connective, left, right)
    if isinstance(formula, Atom):
        return spell(formula)
    return replace(formula, body=respelt(formula.body, spell))


def free_names(formula: Formula) -> frozenset[str]:
    """Its constants: the arguments that no quantifier binds."""
    if isinstance(formula, Atom):
        return frozenset(formula.arguments)
    if isinstance(formula, Binary):
        return free_names(formula.left) | free_names(formula.right)
    names = free_names(formula.body)
    return names - {formula.variable} if isinstance(formula, Quantified) else names


@dataclass(frozen=True)
class Structure:
    """The individuals 0 to size - 1, and the tuples of them that each predicate is true of."""

    size: int
    extensions: Mapping[str, frozenset[tuple[int, ...]]]

    def satisfies(self, formula: Formula, names: Mapping[str, int] | None = None) -> bool:
        """`names` says which individual each constant or free variable stands for."""
        names = names or {}
        match formula:
            case Atom(predicate, arguments):
                individuals = tuple(names[name] for name in arguments)
                if predicate == EQUALS:
                    return len(set(individuals)) == 1
                return individuals in self.extensions[predicate]
            case Not(body):
                return not self.satisfies(body, names)
            case Binary(connective, left, right):
                p, q = self.satisfies(left, names), self.satisfies(right, names)
                table = {"and": p and q, "or": p or q, "xor": p != q, "implies": p <= q}
                return p == q if connective == "iff" else table[connective]
            case Quantified(quantifier, variable, body):
                cases = (self.satisfies(body, {**names, variable: i}) for i in range(self.size))
                return all(cases) if quantifier == "forall" else any(cases)
