"""Decide with z3 what follows from first-order premises."""

import re
from collections.abc import Sequence
from itertools import count

from darapti.logic.propositions import LOGICS, Logic, Outcome, outcome_of
from darapti.logic.syntax import EQUALS, Atom, Binary, Formula, Not, Quantified

SECONDS = 10.0
_SMT = {"and": "and", "or": "or", "xor": "xor", "implies": "=>", "iff": "="}


def prove(
    premises: Sequence[Formula], conclusion: Formula, logic: Logic, *, seconds: float = SECONDS
) -> Outcome:
    """Traditional logic assumes that every one-place predicate is true of something.

    One name at two arities is two predicates, and two constants may name one thing. First-order
    logic is undecidable: `Timeout` says that a search of `seconds` settled nothing.
    """
    cases = _cases((*premises, conclusion), logic)
    can_hold, can_fail = (_satisfiable(case, seconds / 2) for case in cases)
    return "Timeout" if can_hold is None or can_fail is None else outcome_of(can_hold, can_fail)


def _cases(argument: Sequence[Formula], logic: Logic) -> tuple[str, str]:
    """Scripts of the premises with the conclusion, which is last, and with its negation."""
    script = _Script()
    *stated, goal = map(script.term, argument)
    if logic == "traditional":
        stated += [f"(exists ((x Thing)) ({p} x))" for p in script.one_place()]
    given = script.declarations() + "".join(f"(assert {premise})" for premise in stated)
    return f"{given}(assert {goal})", f"{given}(assert (not {goal}))"


def prove_both(
    premises: Sequence[Formula], conclusion: Formula, seconds: float = SECONDS
) -> dict[str, Outcome]:
    """Under each logic."""
    return {logic: prove(premises, conclusion, logic, seconds=seconds) for logic in LOGICS}


def merges_harmlessly(apart: Sequence[Formula], merged: Sequence[Formula], seconds: float) -> bool:
    """Whether one argument only joins names of another, and all four outcomes are proved alike.

    A model of `merged` under traditional logic gives one of either argument under either logic,
    and any of those gives one of `apart` under modern logic. So these two settle the rest.
    """
    if not _is_renaming(apart, merged):
        return False
    return all(
        _satisfiable(strict, seconds / 2) or _satisfiable(lax, seconds / 2) is False
        for strict, lax in zip(_cases(merged, "traditional"), _cases(apart, "modern"), strict=True)
    )


def _is_renaming(first: Sequence[Formula], second: Sequence[Formula]) -> bool:
    """Whether each predicate and constant of the first is one of the second's throughout."""
    texts = (" ".join(map(_Script().term, formulas)) for formulas in (first, second))
    old, new = (re.split(r"\b(s\d+)", text) for text in texts)
    if old[::2] != new[::2]:
        return False
    return len(set(zip(old[1::2], new[1::2], strict=True))) == len(set(old[1::2]))


def equivalent(first: Formula, second: Formula, seconds: float = 2.0) -> bool:
    """Whether they are proved to hold in the same structures."""
    if first == second:
        return True
    script = _Script()
    differ = script.term(Binary("xor", first, second))
    return _satisfiable(f"{script.declarations()}(assert {differ})", seconds) is False


def _satisfiable(script: str, seconds: float) -> bool | None:
    """z3 can search for ever where a small model exists, so small domains are tried as well."""
    import z3

    for size, share in ((0, 0.01), (4, 0.09), (8, 0.2), (0, 0.7)):
        things = "".join(f"(declare-const t{i} Thing)" for i in range(size))
        any_of = "".join(f"(= x t{i})" for i in range(size))
        solver = z3.SimpleSolver()
        # Left to itself, z3 swallows Ctrl-C.
        solver.set(timeout=max(1, int(1000 * share * seconds)), ctrl_c=False, ematching=not size)
        limit = f"{things}(assert (forall ((x Thing)) (or {any_of})))" if size else ""
        solver.from_string(script + limit)
        if (found := str(solver.check())) == "sat" or (found == "unsat" and not size):
            return found == "sat"
    return None


class _Script:
    """Formulas as SMT-LIB, under names of our own, so that none needs quoting."""

    def __init__(self) -> None:
        self.symbols: dict[tuple[str, int | None], str] = {}
        """By name and arity, which is None for a constant."""
        self._variables = count()

    def _symbol(self, name: str, arity: int | None) -> str:
        return self.symbols.setdefault((name, arity), f"s{len(self.symbols)}")

    def term(self, formula: Formula, bound: dict[str, str] | None = None) -> str:
        bound = bound or {}
        match formula:
            case Atom(predicate, arguments):
                head = "=" if predicate == EQUALS else self._symbol(predicate, len(arguments))
                names = [bound.get(name) or self._symbol(name, None) for name in arguments]
                return f"({head} {' '.join(names)})" if names else head
            case Not(body):
                return f"(not {self.term(body, bound)})"
            case Binary(connective, left, right):
                return f"({_SMT[connective]} {self.term(left, bound)} {self.term(right, bound)})"
            case Quantified(quantifier, variable, body):
                name = f"v{next(self._variables)}"
                inner = self.term(body, bound | {variable: name})
                return f"({quantifier} (({name} Thing)) {inner})"

    def one_place(self) -> list[str]:
        return [symbol for (_, arity), symbol in self.symbols.items() if arity == 1]

    def declarations(self) -> str:
        return "(declare-sort Thing 0)" + "".join(
            f"(declare-const {symbol} Thing)"
            if arity is None
            else f"(declare-fun {symbol} ({'Thing ' * arity}) Bool)"
            for (_, arity), symbol in self.symbols.items()
        )
