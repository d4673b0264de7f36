"""Read arguments from FOLIO, its KR versions, NeuBAROCO, or a table of the user's own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from darapti.arguments.problem import Problem, Statement, formalised, refused, statements
from darapti.errors import UserError
from darapti.files import ending, read_text
from darapti.logic.dialects import same_outcomes
from darapti.logic.passages import is_formal
from darapti.logic.propositions import Logic
from darapti.logic.syntax import Atom, Quantified, parts, respelt
from darapti.tables import READ_ENDINGS, Record, column_name, has_header, read_table

LABELS = ("True", "False", "Unknown")
_LABEL_OF = {
    **dict.fromkeys(("true", "t", "entailment", "valid", "yes", "1", "1.0"), "True"),
    **dict.fromkeys(("false", "f", "contradiction", "no", "0", "0.0"), "False"),
    **dict.fromkeys(("invalid", "not_entailment", "non_entailment"), "False"),
    **dict.fromkeys(("unknown", "uncertain", "u", "neutral"), "Unknown"),
}
_OF_TWO = {"valid", "invalid", "not_entailment", "non_entailment"}
_OF_THREE = {"contradiction", "unknown", "uncertain", "u", "neutral"}


@dataclass(frozen=True)
class _Layout:
    words: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    label: str = "label"
    logic: Logic | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        """FOLIO v0.0's training rows have no formula for the conclusion."""
        return (*self.words, *self.formulas[:1]) if self.words else self.formulas


_FOLIO_FORMULAS = ("premises_fol", "conclusion_fol")
_LAYOUTS = (
    _Layout(("premises", "conclusion"), _FOLIO_FORMULAS, logic="modern"),
    _Layout(
        ("premises_nl", "conclusions_nl"),
        ("premises_fol", "conclusions_fol"),
        "truth_values",
        "modern",
    ),
    _Layout(("premises_en", "hypothesis_en"), label="gold", logic="traditional"),
    _Layout(("premises", "conclusion")),
    _Layout(formulas=_FOLIO_FORMULAS),
    _Layout(("argument",)),
)
_COLUMNS = [layout.needs for layout in _LAYOUTS]


def names_file(source: str | Path) -> bool:
    """Whether this is a file's name, and not itself an argument."""
    with suppress(OSError, ValueError):  # An argument can be too long to be a name.
        if isinstance(source, Path) or Path(source).is_file():
            return True
    return str(source).lower().endswith((*READ_ENDINGS, ".xls"))


def is_table(path: str | Path) -> bool:
    """A text file is one if it has a header, or if its first lines end in a tab and one word."""
    if ending(path) not in ("", ".txt", ".fol", ".in", ".p9", ".clif", ".cgif"):
        return True
    first = (line.strip() for _, line in islice(text_lines(path), 2))
    return any(re.search(r"\t[\w-]+$", line) for line in first) or has_header(path, *_COLUMNS)


def text_lines(path: str | Path) -> Iterator[tuple[int, str]]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return ((number, line) for number, line in lines if line.strip())


def read_problems(
    source: str | Path, language: str = "en", columns: str | Mapping[str, str] | None = None
) -> list[Problem]:
    """From a table, a text file of one argument a line, or the text of one argument."""
    if not names_file(source):
        return [Problem.of(str(source))]
    return problems_of(read_records(source, columns), language)


def read_records(path: str | Path, columns: str | Mapping[str, str] | None = None) -> list[Record]:
    if columns or is_table(path):
        return read_table(path, *_COLUMNS, columns=columns)
    if "end_of_list." in (text := read_text(path)):  # Prover9's input is one argument.
        return [Record.of(str(path), {"argument": text})]
    records = [Record.of(f"{path}, line {n}", {"argument": line}) for n, line in text_lines(path)]
    if not records:
        raise UserError(f"{path} has no rows.")
    return records


def problems_of(records: Sequence[Record], language: str = "en") -> list[Problem]:
    """One for each record. A row whose formulas cannot be read keeps its words and the cause."""
    problems = []
    two_valued = _is_two_valued(records)
    stories: dict[str, str] = {}
    ids: Counter[str] = Counter()
    for number, record in enumerate(records, 1):
        with record.blamed():
            problem = _problem(record, language)
        id = record.text("example_id", "") or record.text("id", str(number))
        ids[id] += 1
        story = stories.setdefault(problem.premises, record.text("story_id", f"of {number}"))
        id = f"{id}#{ids[id]}" if ids[id] > 1 else id
        problems.append(replace(problem, id=id, story=story, two_valued=two_valued))
    return problems


def _layout(record: Record) -> _Layout:
    return next(layout for layout in _LAYOUTS if set(layout.needs) <= set(record.cells))


def _label(record: Record) -> str:
    column = _layout(record).label
    text = record.text(column, "")
    if (text and column_name(text) not in _LABEL_OF) or text.startswith("-"):
        raise record.error(
            f"'{column}' is {text[:40]!r}. Write valid or invalid; or True, False or Unknown."
        )
    return column_name(text)


def _is_two_valued(records: Sequence[Record]) -> bool:
    """FOLIO's and NeuBAROCO's labels have three values, even in a part that shows only two."""
    labels = set(map(_label, records)) - {""}
    two, three = labels & _OF_TWO, labels & _OF_THREE
    if two and three:
        raise records[0].error(
            f"the labels mix {min(two)!r} with {min(three)!r}. Write valid or invalid throughout; "
            "or True, False or Unknown."
        )
    return bool(two or (labels and not three and not _layout(records[0]).logic))


def _problem(record: Record, language: str) -> Problem:
    layout = _layout(record)
    for column in layout.words or layout.formulas:
        if not record.sentences(column):
            raise UserError(f"'{column}' is blank. Fill it in or remove the row.")
    texts = [record.lines(column) for column in layout.words]
    problem = Problem(
        id="",
        where=record.where,
        words=(_tidy(texts[0]), " ".join(texts[1].split())) if len(texts) == 2 else None,
        statements=(),
        label=_LABEL_OF.get(_label(record)),
        logic=layout.logic,
        content=(record.text("content_type", "") or record.text("content", "")).lower() or None,
    )
    if layout.formulas:
        problem = _with_formulas(problem, *(record.lines(column) for column in layout.formulas))
    elif len(texts) == 2 and is_formal(texts[0]):
        problem = _with_formulas(replace(problem, words=None), *texts)
    elif len(texts) == 2:
        problem = replace(problem, statements=formalised("\n".join(texts), "\n∴ ".join(texts)))
    else:
        problem = _with_argument(problem, texts[0])
    if language != "en":
        columns = [column.replace("_en", f"_{language}") for column in layout.words]
        if columns == list(layout.words) or not set(columns) <= set(record.cells):
            raise UserError(f"it has no columns in {language!r}. Drop --languages.")
        problem = replace(problem, words=(record.text(columns[0]), record.text(columns[1])))
    return problem


def _tidy(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def _with_argument(problem: Problem, text: str) -> Problem:
    try:
        read = Problem.of(text)
    except UserError as error:
        return replace(problem, statements=(Statement("argument", text, failure=str(error)),))
    return replace(problem, words=read.words, statements=read.statements)


def _with_formulas(problem: Problem, premises: str, conclusion: str) -> Problem:
    lines = re.split(r"[;\n]", premises) if not problem.logic else premises.split("\n")
    found = statements([*filter(str.strip, lines), conclusion])
    if not conclusion.strip():
        found = (
            *found[:-1],
            Statement("conclusion", "", failure="the file has no formula for it."),
        )
    if not premises.strip():
        found = (Statement("premises", "", failure="the file has no formulas for them."), *found)
    if problem.logic:
        found = _one_case(found)
    return replace(problem, statements=found, source=(premises, conclusion))


def _one_case(found: Sequence[Statement]) -> tuple[Statement, ...]:
    """In FOLIO, names that differ only in letter case are mostly one name, carelessly typed."""
    words = set(re.findall(r"\w+", " ".join(statement.text for statement in found)))
    if len(set(map(str.casefold, words))) == len(words):
        return tuple(found)
    merged = tuple(_first_spellings(found))
    guesses = [new.repairs[-1] for old, new in zip(found, merged, strict=True) if old != new]
    readings = ([s.formula for s in each if s.formula] for each in (found, merged))
    if guesses and all(s.formula for s in found) and not same_outcomes(*readings):
        failure = f"the outcome would change if we {guesses[0]}. Spell each name one way."
        return refused(found, failure)
    return merged


def _first_spellings(found: Sequence[Statement]) -> Iterator[Statement]:
    first: dict[tuple[str, bool], str] = {}
    for statement in found:
        if statement.formula is None:
            yield statement
            continue
        bound = {p.variable for p in parts(statement.formula) if isinstance(p, Quantified)}
        changed: dict[str, str] = {}

        def usual(name: str, is_predicate: bool, changed: dict[str, str] = changed) -> str:
            if (spelling := first.setdefault((name.casefold(), is_predicate), name)) != name:
                changed[name] = spelling
            return spelling

        def spell(atom: Atom, bound: set[str] = bound) -> Atom:
            names = (n if n in bound or len(n) == 1 else usual(n, False) for n in atom.arguments)
            return Atom(usual(atom.predicate, True), tuple(names))

        formula = respelt(statement.formula, spell)
        repairs = (f"read {name!r} as {spelling!r}" for name, spelling in changed.items())
        yield replace(statement, formula=formula, repairs=(*statement.repairs, *repairs))
