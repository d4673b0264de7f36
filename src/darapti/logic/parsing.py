"""Read first-order formulas as people write them, and say what had to be repaired."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from darapti.errors import UserError
from darapti.logic.syntax import (
    BINDING,
    DEEPEST,
    EQUALS,
    Atom,
    Binary,
    Formula,
    Not,
    Quantified,
    depth,
    free_names,
    parts,
)

LONGEST = 20_000

# The first spelling is the proper one.
SPELLINGS = {
    "forall": ("∀", "forall"),
    "exists": ("∃", "exists"),
    "not": ("¬", "~", "not"),
    "and": ("∧", "&", "^", ",", "and"),
    "or": ("∨", "|", "v", "or"),
    "xor": ("⊕", "xor"),
    "implies": ("→", "⟶", "⇒", "->", "—>", "=>", "implies"),
    "iff": ("↔", "⟷", "⇔", "<->", "<=>", "iff"),
    "differs": ("≠", "!="),
}
_MEANING = {spelling: word for word, spellings in SPELLINGS.items() for spelling in spellings}
_NAME = r"\w(?:[\w'’+#%/]|-(?!>)|\.(?!\s*$))*"
# A variable may run straight into what it binds, as in ∀xOwl(x) or ∀x.Owl(x).
_TOKEN = re.compile(rf"(?P<name>(?<=[∀∃])(?:[a-z]\d*(?=[A-Z])|\w+)|\$?{_NAME})|<[-=]>|[-—=]>|!=|\S")
_USUAL_VARIABLES = {"x", "y", "z"}


class FormulaError(UserError):
    def __init__(self, problem: str, position: int) -> None:
        super().__init__(f"at character {position}, {problem}")
        self.position = position
        """From 1."""


@dataclass(frozen=True)
class Parsed:
    formula: Formula
    repairs: tuple[str, ...] = ()


class _Token(NamedTuple):
    text: str
    position: int
    is_name: bool = False


@lru_cache(maxsize=1024)  # The rows of a story repeat its premises.
def parse(text: str) -> Parsed:
    """¬ binds tightest, with the quantifiers; then ∧; then ∨ and ⊕; then →; then ↔."""
    require_length(text)
    tokens, repairs = _tokens(text)
    reader = _Reader(tokens)
    formula = reader.whole()
    bound = {part.variable for part in parts(formula) if isinstance(part, Quantified)}
    if loose := free_names(formula) & bound:
        reader = _Reader(tokens, wide=loose)
        formula = reader.whole()
        for name in sorted(loose - free_names(formula)):
            repairs.append(f"widened the scope of {name}")
    for name in sorted(free_names(formula) & (bound | _USUAL_VARIABLES), reverse=True):
        formula = Quantified("forall", name, formula)
        repairs.append(f"bound the free variable {name} with ∀")
    require_depth(depth(formula), 1)
    return Parsed(formula, tuple(dict.fromkeys([*reader.repairs, *repairs])))


def require_length(text: str) -> None:
    if len(text) > LONGEST:
        raise FormulaError(f"the formula passes the limit of {LONGEST:,} characters.", LONGEST + 1)


def require_depth(levels: int, position: int) -> None:
    if levels > DEEPEST:
        raise FormulaError(f"the formula nests past the limit of {DEEPEST} levels.", position)


def _tokens(text: str) -> tuple[list[_Token], list[str]]:
    """With brackets balanced: what is missing is taken to be missing at the ends."""
    tokens = [_Token(m[0], m.start() + 1, bool(m.lastgroup)) for m in _TOKEN.finditer(text)]
    repairs = []
    if tokens and tokens[-1].text == ".":
        tokens.pop()
        repairs.append("dropped the full stop")
    levels = [0, *accumulate((token.text == "(") - (token.text == ")") for token in tokens)]
    opened, closed, end = -min(levels), levels[-1] - min(levels), len(text.rstrip()) + 1
    if opened:
        repairs.append(f"added {'(' * opened} at the start")
    if closed:
        repairs.append(f"added {')' * closed} at the end")
    return [
        *[_Token("(", 1)] * opened,
        *tokens,
        *[_Token(")", end)] * closed,
        _Token("", end),
    ], repairs


@dataclass
class _Reader:
    tokens: list[_Token]
    wide: frozenset[str] = frozenset()
    """Variables whose quantifiers reach as far to the right as they can."""
    repairs: list[str] = field(default_factory=list)
    at: int = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self) -> _Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def unexpected(self, wanted: str) -> FormulaError:
        found = repr(self.next.text[:40]) if self.next.text else "the end"
        return FormulaError(f"expected {wanted} but found {found}.", self.next.position)

    def accept(self, text: str) -> bool:
        found = self.next.text == text
        self.at += found
        return found

    def take_operator(self) -> None:
        text = self.take().text
        if text != (proper := SPELLINGS[_MEANING[text]][0]):
            self.repairs.append(f"read {text!r} as {proper}")

    def whole(self) -> Formula:
        formula = self.formula(0, 0)
        if self.next.text:
            raise self.unexpected("a connective")
        require_depth(depth(formula), 1)
        return formula

    def formula(self, least: int, level: int) -> Formula:
        left = self.unit(level + 1)
        word: Any
        while BINDING.get(word := _MEANING.get(self.next.text, ""), -1) >= least:
            self.take_operator()
            left = Binary(word, left, self.formula(BINDING[word] + (word != "implies"), level + 1))
        return left

    def unit(self, level: int) -> Formula:
        # Brackets count here, and a printer may put a pair round every level of a formula.
        require_depth(level // 3, self.next.position)
        word: Any = _MEANING.get(self.next.text)
        if word == "not":
            self.take_operator()
            return Not(self.unit(level + 1))
        if word in ("forall", "exists"):
            self.take_operator()
            variables = [self.name("a variable")]
            while self.accept(","):
                variables.append(self.name("a variable"))
            _ = self.accept(".") or self.accept(":")
            wide = self.wide.intersection(variables)
            body = self.formula(0, level) if wide else self.unit(level + 1)
            for variable in reversed(variables):
                body = Quantified(word, variable, body)
            return body
        if self.accept("("):
            body = self.formula(0, level)
            if not self.accept(")"):
                raise self.unexpected("a connective or ')'")
            return body
        return self.atom()

    def atom(self) -> Formula:
        name = self.name("a formula")
        stop = self.at
        while self.tokens[stop].is_name and self.tokens[stop].text not in _MEANING:
            stop += 1
        if self.tokens[stop].text == "(":
            name = self.joined(name, stop)
        if self.accept("("):
            arguments = [self.argument()]
            while self.accept(","):
                arguments.append(self.argument())
            if not self.accept(")"):
                raise self.unexpected("',' or ')'")
            return Atom(name, tuple(arguments))
        if self.accept(EQUALS):
            return Atom(EQUALS, (name, self.name("a name")))
        if _MEANING.get(self.next.text) == "differs":
            self.take_operator()
            return Not(Atom(EQUALS, (name, self.name("a name"))))
        return Atom(name, ())

    def argument(self) -> str:
        name, stop = self.name("a name"), self.at
        while self.tokens[stop].is_name:
            stop += 1
        if self.tokens[stop].text == "(":
            raise FormulaError(
                "a bracket opens inside another's arguments, and functions are not supported.",
                self.tokens[stop].position,
            )
        return self.joined(name, stop)

    def name(self, wanted: str) -> str:
        if not self.next.is_name:
            raise self.unexpected(wanted)
        return self.take().text

    def joined(self, first: str, stop: int) -> str:
        words = [first, *(self.take().text for _ in range(self.at, stop))]
        if len(words) > 1:
            self.repairs.append(f"read {' '.join(words)[:60]!r} as one name")
        return "_".join(words)
