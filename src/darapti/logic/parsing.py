"""Read first-order formulas as people write them.

A text that could be meant in several ways is read only if all of them are proved equivalent.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from darapti.logic.grammar import Reader
from darapti.logic.prover import equivalent
from darapti.logic.syntax import Formula, Quantified, depth, free_names
from darapti.logic.tokens import MEANING, FormulaError, Token, require_depth, tokens

_VARIABLE = re.compile(r"[xyz]\d?")
_PROVER9_VARIABLE = re.compile(r"[u-z]\d?")
# The paper's dialects write "exclusive or" as ^. They are in lower case, and have none of these.
_CARET_IS_AND = re.compile(r"[A-Z∀∃¬∧∨⊕→!]|[-=]>|\b(?:all|exists) ")
_LOOSER_THAN_AND = ("or", "xor", "implies", "if", "iff")
_MOST_TOKENS_REPAIRED = 400
_MOST_READINGS = 40


@dataclass(frozen=True)
class Parsed:
    formula: Formula
    repairs: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def parse(text: str, prover9: bool = False) -> Parsed:
    """In `prover9`, a formula without quantifiers holds for all values of u to z."""
    found, end = tokens(text), Token("", len(text.rstrip()) + 1)
    repairs = []
    if found and found[-1].text == ".":
        found.pop()
        repairs.append("dropped the full stop")
    if "^" in text and not _CARET_IS_AND.search(text):
        raise FormulaError("^ may be ∧ or ⊕. Write one of those.", text.index("^") + 1)
    found.append(end)
    levels = _levels(found)
    if levels[-1] or min(levels) < 0:
        first = _rebracketed(found, levels)
        repairs.append("balanced the brackets")
    else:
        first = _read(found)
    formula = first.formula
    is_clause = prover9 and not any(token.variables for token in found)
    variable = _PROVER9_VARIABLE if prover9 else _VARIABLE
    for name in sorted(filter(variable.fullmatch, free_names(formula)), reverse=True):
        if not is_clause:
            position = next(token.position for token in found if token.text == name)
            raise FormulaError(f"no quantifier binds {name}. Add one, or rename it.", position)
        formula = Quantified("forall", name, formula)
        repairs.append(f"bound the free variable {name} with ∀")
    require_depth(depth(formula), 1)
    return Parsed(formula, tuple(dict.fromkeys([*first.repairs, *repairs])))


def _levels(found: Sequence[Token]) -> list[int]:
    """How many brackets are open after each token."""
    return list(accumulate((token.text == "(") - (token.text == ")") for token in found))


def _read(found: Sequence[Token]) -> Parsed:
    """With balanced brackets. Scope and commas may still be in doubt."""
    reader = Reader(found)
    narrow = reader.whole()
    loose = _loose(narrow, found)
    formula, repairs = narrow, reader.repairs
    if doubtful := [t for t in found if t.may_be_wide or loose.intersection(t.variables)]:
        formula = Reader(found, frozenset(token.position for token in doubtful)).whole()
        # NLTK and Prover9 take a variable that is left outside to hold of everything.
        for name in sorted(loose):
            narrow = Quantified("forall", name, narrow)
            repairs.append(f"widened the scope of {name}")
        if _loose(formula, found) or not equivalent(formula, narrow):
            raise FormulaError(
                f"the scope of {doubtful[0].variables[0]} is in doubt. Put all that the quantifier "
                "governs in one pair of brackets.",
                doubtful[0].position,
            )
    outer = [t for t, level in zip(found, _levels(found), strict=True) if not level]
    commas = [token for token in outer if token.text == ","]
    if commas and any(MEANING.get(token.text) in _LOOSER_THAN_AND for token in outer):
        raise FormulaError(
            "a comma may join two formulas or part them. Write ∧ or a semicolon.",
            commas[0].position,
        )
    return Parsed(formula, tuple(repairs))


def _loose(formula: Formula, found: Sequence[Token]) -> frozenset[str]:
    """The variables that are used outside their quantifiers' scope."""
    return free_names(formula) & {name for token in found for name in token.variables}


def _rebracketed(found: list[Token], levels: list[int]) -> Parsed:
    """What every mending by one bracket means, of those that leave no variable outside."""
    is_cut_off = found[-2].text == "("
    if abs(levels[-1]) != 1 or len(found) > _MOST_TOKENS_REPAIRED or is_cut_off:
        raise _unbalanced(found, levels)
    readings: dict[Formula, Parsed] = {}
    for mended in _mendings(found, *("()" if levels[-1] > 0 else ")(")):
        try:
            narrow = Reader(mended).whole()
        except FormulaError:
            continue
        has_dots = any(token.may_be_wide for token in mended)
        if _loose(narrow, mended) or (narrow in readings and not has_dots):
            continue
        reading = _read(mended)
        if len(readings) == _MOST_READINGS or not equivalent(next(iter(readings), narrow), narrow):
            raise _unbalanced(found, levels)
        readings.setdefault(narrow, reading)
    if not readings:
        raise _unbalanced(found, levels)
    return next(iter(readings.values()))


def _mendings(found: list[Token], spare: str, lacking: str) -> Iterator[list[Token]]:
    for at, token in enumerate(found):
        # A bracket closes only after a formula, and opens only before one or its arguments.
        before = found[at - 1]
        if lacking == ")":
            fits = (before.is_name or before.text == ")") and token.text not in ("(", ")")
        else:
            fits = before.text not in ("(", ")") and token.text not in (",", ")")
        if fits:
            yield [*found[:at], Token(lacking, token.position), *found[at:]]
        if token.text == spare and before.text != spare:
            yield [*found[:at], *found[at + 1 :]]


def _unbalanced(found: list[Token], levels: list[int]) -> FormulaError:
    if min(levels) < 0:
        return FormulaError(
            "this ) closes nothing. Mend the brackets.", found[levels.index(-1)].position
        )
    last_closed = max((at for at, level in enumerate(levels) if not level), default=-1)
    return FormulaError(
        "this ( is never closed. Mend the brackets.", found[last_closed + 1].position
    )
