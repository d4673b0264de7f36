"""An argument in words, in formulas or in both, perhaps with a label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from darapti.errors import UserError
from darapti.logic import dialects, english, passages
from darapti.logic.arguments import VALID
from darapti.logic.notations import NATURAL, NOTATIONS, components
from darapti.logic.parsing import Parsed, parse
from darapti.logic.propositions import LOGICS, Logic, Outcome
from darapti.logic.prover import SECONDS, prove_both
from darapti.logic.sef import sef
from darapti.logic.syntax import Formula
from darapti.logic.tokens import FormulaError
from darapti.progress import progress

MOST_FORMULAS = 1000


@dataclass(frozen=True)
class Statement:
    """A premise or a conclusion as a formula; or why it could not be read."""

    place: str
    text: str
    formula: Formula | None = None
    repairs: tuple[str, ...] = ()
    failure: str | None = None
    position: int | None = None

    @classmethod
    def read(cls, place: str, text: str, reader: Callable[[str], Parsed] = parse) -> "Statement":
        try:
            parsed = reader(text)
        except FormulaError as error:
            return cls(place, text, failure=str(error), position=error.position)
        return cls(place, text, parsed.formula, parsed.repairs)


def _places(count: int) -> list[str]:
    return [*(f"premise {i}" for i in range(1, count)), "conclusion"]


@lru_cache(maxsize=1024)  # The rows of a story repeat its premises.
def _statement(place: str, text: str, *, prover9: bool) -> Statement:
    return Statement.read(place, text, partial(parse, prover9=prover9))


def refused(found: Sequence[Statement], cause: str) -> tuple[Statement, ...]:
    """An argument whose formulas are each sound, but in doubt together, fails at its last."""
    return (*found[:-1], Statement("formulas", found[-1].text, failure=cause))


def statements(texts: Sequence[str]) -> tuple[Statement, ...]:
    """Of the premises and, last, the conclusion."""
    if len(texts) > MOST_FORMULAS:
        raise UserError(f"The argument passes the limit of {MOST_FORMULAS:,} formulas.")
    prover9 = dialects.is_prover9(texts)
    found = tuple(map(partial(_statement, prover9=prover9), _places(len(texts)), texts))
    try:
        dialects.require_one_reading(
            [s.formula for s in found if s.formula],
            prover9=prover9 and all(s.formula for s in found),
        )
    except UserError as error:
        return refused(found, str(error))
    return found


@dataclass(frozen=True)
class Problem:
    id: str
    where: str
    words: tuple[str, str] | None
    """The premises, one a line, and the conclusion, in natural language."""
    statements: tuple[Statement, ...]
    label: str | None = None
    """True, False or Unknown."""
    logic: Logic | None = None
    """What the label assumes, where that is known."""
    story: str = ""
    """Problems of one story share their premises."""
    content: str | None = None
    """Such as congruent or incongruent: whether the argument fits what people believe."""
    source: tuple[str, str] | None = None
    """The formulas as the file has them, blank lines and all."""
    two_valued: bool = False
    """Whether the label False means "does not follow", and not "its negation follows"."""

    @classmethod
    def of(cls, text: str, id: str = "1", where: str = "The argument") -> "Problem":
        """From free-standing English, or from formulas on lines of their own."""
        if passages.is_formal(text):
            return cls(id, where, None, statements(passages.formulas(text)), story=id)
        premises, conclusion = passages.part(text)
        *stated, concluded = map(_as_sentence, (*premises, conclusion))
        return cls(id, where, ("\n".join(stated), concluded), formalised(text), story=id)

    @property
    def formulas(self) -> list[Formula]:
        """The premises and then the conclusion. It raises UserError if any could not be read."""
        for statement in self.statements:
            if statement.formula is None:
                raise UserError(f"{self.where}, {statement.place}: {statement.failure}")
        return [s.formula for s in self.statements if s.formula]

    @property
    def readable(self) -> bool:
        return all(statement.formula for statement in self.statements)

    def is_borne_out(self, outcome: Outcome | None) -> bool:
        """Whether it has a label, and the outcome agrees with it."""
        if not self.label or not outcome:
            return False
        return self.label == (str(VALID[outcome]) if self.two_valued else outcome)

    def written(self, notation: str) -> tuple[str, str]:
        """The premises and the conclusion. A combination gives each in its notations in turn."""
        sides = []
        for name in components(notation):
            if name == NATURAL:
                if self.words is None:
                    _ = self.formulas
                    raise UserError(f"{self.where}: it has formulas alone. Add --notation FOL.")
                sides.append(self.words)
                continue
            formulas = self.formulas
            try:
                *premises, conclusion = map(NOTATIONS[name].write, formulas)
            except UserError as error:
                raise UserError(f"{self.where}: {error}") from None
            sides.append(("\n".join(premises), conclusion))
        stated, concluded = map("\n".join, zip(*sides, strict=True))
        return stated, concluded

    def category(self, rule: str) -> str | None:
        """Its SEF category, if it has formulas."""
        if self.readable and (rule == "defined" or not self.source):
            return sef(*self.written("FOL"), rule)
        return sef(*self.source, rule) if self.source else None

    @property
    def premises(self) -> str:
        """As one line, by which two problems are known to share them."""
        formulas = " ".join(statement.text for statement in self.statements[:-1])
        return " ".join((self.words[0] if self.words else formulas).split())


def _as_sentence(text: str) -> str:
    text = text[0].upper() + text[1:]
    return text if text.endswith(tuple("。！？")) else f"{text.rstrip('.!?')}."


def proved(
    problems: Sequence[Problem], seconds: float = SECONDS
) -> Iterator[tuple[Problem, dict[str, Outcome | None]]]:
    """Each with its outcome under each logic: None, if its formulas could not be read."""
    with progress("Proving", len(problems), "argument") as bar:
        for problem in problems:
            outcomes: dict[str, Outcome | None] = dict.fromkeys(LOGICS)
            if problem.readable:
                *premises, conclusion = problem.formulas
                outcomes |= prove_both(premises, conclusion, seconds)
            yield problem, outcomes
            bar.update()


def formalised(text: str, marked: str | None = None) -> tuple[Statement, ...]:
    """The formulas of an English argument, or else one statement that says why there are none.

    `marked` is the same text with its conclusion marked.
    """
    try:
        argument = english.read_argument(marked or text)
        assumed = tuple(f"assumed that {assumption}" for assumption in argument.assumptions)
    except UserError as error:
        return (Statement("argument", text, failure=str(error)),)
    formulas = argument.formulas
    texts = map(NOTATIONS["FOL"].write, formulas)
    *premises, conclusion = map(Statement, _places(len(formulas)), texts, formulas)
    return (*premises, replace(conclusion, repairs=assumed))
