"""First-order formulas, and their truth in a finite structure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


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
                return tuple(names[name] for name in arguments) in self.extensions[predicate]
            case Not(body):
                return not self.satisfies(body, names)
            case Binary(connective, left, right):
                p, q = self.satisfies(left, names), self.satisfies(right, names)
                table = {"and": p and q, "or": p or q, "xor": p != q, "implies": p <= q}
                return p == q if connective == "iff" else table[connective]
            case Quantified(quantifier, variable, body):
                cases = (self.satisfies(body, {**names, variable: i}) for i in range(self.size))
                return all(cases) if quantifier == "forall" else any(cases)
