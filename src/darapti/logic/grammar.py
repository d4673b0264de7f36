"""Build a formula from tokens, by one convention on scope and precedence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from darapti.logic.syntax import BINDING, EQUALS, Atom, Binary, Formula, Not, Quantified, depth
from darapti.logic.tokens import MEANING, SPELLINGS, FormulaError, Token, require_depth

_BINDING = BINDING | {"if": BINDING["implies"]}
_NOT_A_PREDICATE = re.compile(r"(?i:not|and|x?or|implies|iff)|all|some|forall|exists?")
_NOT_A_PROPOSITION = re.compile(r"\$[TF]|(?i:true|false)|\w(?:[-+./]\w)+|[A-Z](?:v[A-Z])+")


@dataclass
class Reader:
    """¬ binds tightest, with the quantifiers; then ∧; then ∨ and ⊕; then →; then ↔."""

    tokens: Sequence[Token]
    """The last is empty."""
    wide: frozenset[int] = frozenset()
    """The positions of the quantifiers that reach as far to the right as they can."""
    repairs: list[str] = field(default_factory=list)
    at: int = 0
    bound: list[str] = field(default_factory=list)

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def take(self) -> Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def unexpected(self, wanted: str) -> FormulaError:
        found = repr(self.next.text[:40]) if self.next.text else "the end"
        return FormulaError(f"expected {wanted} but found {found}.", self.next.position)

    def accept(self, text: str) -> bool:
        found = self.next.text == text
        self.at += found
        return found

    def take_operator(self) -> Token:
        token = self.take()
        if token.text != (proper := SPELLINGS[MEANING[token.text]][0]):
            self.repairs.append(f"read {token.text!r} as {proper}")
        return token

    def whole(self) -> Formula:
        formula = self.formula(0, 0)
        if self.next.text:
            raise self.unexpected("a connective")
        require_depth(depth(formula), 1)
        return formula

    def formula(self, least: int, level: int, after: Token | None = None) -> Formula:
        """`after` is the arrow that it follows, if it does."""
        left = self.unit(level + 1)
        word: Any
        while _BINDING.get(word := MEANING.get(self.next.text, ""), -1) >= least:
            operator = self.take_operator()
            if word not in ("implies", "if"):
                left = Binary(word, left, self.formula(_BINDING[word] + 1, level + 1))
                continue
            if after and any(t.text.isascii() or t.text == "←" for t in (after, operator)):
                raise FormulaError(
                    "NLTK groups a chain of arrows to the left, and textbooks to the right. "
                    "Add brackets.",
                    operator.position,
                )
            right = self.formula(_BINDING[word], level + 1, after=operator)
            left = Binary("implies", *((left, right) if word == "implies" else (right, left)))
        return left

    def unit(self, level: int) -> Formula:
        # Brackets count here, and a printer may put a pair round every level of a formula.
        require_depth(level // 3, self.next.position)
        if self.next.variables:
            return self.quantified(level)
        if MEANING.get(self.next.text) == "not":
            sign = self.take_operator()
            following = [MEANING.get(token.text) for token in self.tokens[self.at : self.at + 2]]
            if sign.text == "-" and self.next.is_name and following[1] in ("equals", "differs"):
                raise FormulaError("this - negates a name. Write -(a = b).", sign.position)
            return Not(self.unit(level + 1))
        if self.accept("("):
            body = self.formula(0, level)
            if not self.accept(")"):
                raise self.unexpected("a connective or ')'")
            return body
        return self.atom()

    def quantified(self, level: int) -> Formula:
        token = self.take_operator()
        quantifier: Any = MEANING[token.text]
        self.bound += token.variables
        body = self.formula(0, level) if token.position in self.wide else self.unit(level + 1)
        for _ in token.variables:
            body = Quantified(quantifier, self.bound.pop(), body)
        return body

    def atom(self) -> Formula:
        position = self.next.position
        if self.next.text in ("∀", "∃"):
            self.take()
            raise self.unexpected("a variable")
        name = self.name("a formula")
        if (word := MEANING.get(self.next.text)) in ("equals", "differs"):
            self.take_operator()
            identity = Atom(EQUALS, (name, self.name("a name")))
            return identity if word == "equals" else Not(identity)
        if _NOT_A_PREDICATE.fullmatch(name) or name in self.bound:
            raise FormulaError(f"{name[:40]!r} cannot be a predicate.", position)
        if not self.accept("("):
            self.require_proposition(name, position)
            return Atom(name, ())
        arguments = [self.name("a name")]
        while self.accept(","):
            arguments.append(self.name("a name"))
        if self.next.text == "(":
            raise FormulaError(
                "a bracket opens inside another's arguments, and functions are not supported.",
                self.next.position,
            )
        if not self.accept(")"):
            raise self.unexpected("',' or ')'")
        return Atom(name, tuple(arguments))

    def require_proposition(self, name: str, position: int) -> None:
        if _NOT_A_PROPOSITION.fullmatch(name):
            raise FormulaError(f"{name[:40]!r} may be more than a name. Spell it out.", position)
        for variable in self.bound:
            if name.endswith(variable) or (len(name) < 4 and variable in name[1:]):
                raise FormulaError(
                    f"{name[:40]!r} may be a predicate of {variable}. Put arguments in brackets.",
                    position,
                )

    def name(self, wanted: str) -> str:
        if not self.next.is_name:
            raise self.unexpected(wanted)
        name = self.next.text
        # As in x+1 or x', but not in x-ray.
        is_sum = not name.isalnum() and not re.search(r"\w\w\w", name)
        if is_sum and name not in self.bound and set(self.bound) & set(re.split("[-+./']", name)):
            raise FormulaError(
                f"{name[:40]!r} is a function of a variable, and functions are not supported.",
                self.next.position,
            )
        return self.take().text
