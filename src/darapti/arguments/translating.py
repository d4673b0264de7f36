"""Write the formulas of a file in other notations."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from darapti.arguments import remarks
from darapti.arguments.files import problems_of, read_records, text_lines
from darapti.arguments.problem import Statement
from darapti.arguments.remarks import Remark
from darapti.errors import UserError
from darapti.logic.notations import NATURAL, NOTATIONS, components, losses
from darapti.logic.syntax import Formula
from darapti.tables import column_name


@dataclass
class Translation:
    notations: list[str]
    rows: list[dict[str, Any]] = field(default_factory=list)
    """One for each row or formula of the file. What could not be translated is blank."""
    formulas: int = 0
    failed: int = 0
    """Formulas that could not be read, or could not be written in one of the notations."""
    failures: list[Remark] = field(default_factory=list)
    repairs: list[Remark] = field(default_factory=list)
    text: str | None = None
    """For a text file in one notation: its lines, each where it was."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "formulas": self.formulas,
            "failed": self.failed,
            "rows": len(self.rows),
            "loses": {name: losses(name) for name in self.notations},
            "failures": list(map(asdict, self.failures)),
            "repairs": list(map(asdict, self.repairs)),
        }

    def __str__(self) -> str:
        lines = [f"Translated {self.formulas - self.failed:,} of {self.formulas:,} formulas."]
        lines += [f"{name} loses {lost}." for name in self.notations if (lost := losses(name))]
        lines += remarks.listing("Failed", self.failures)
        return "\n".join(lines + remarks.listing("Repaired", self.repairs))

    def _add(self, where: str, statements: Sequence[Statement]) -> dict[str, list[str]]:
        """Each statement in each simple notation, or blank."""
        parts = (part for name in self.notations for part in components(name))
        simple = tuple(name for name in dict.fromkeys(parts) if name != NATURAL)
        written: dict[str, list[str]] = {name: [] for name in simple}
        for statement in statements:
            texts, causes = _written(statement.formula, simple)
            for name, text in zip(simple, texts, strict=True):
                written[name].append(text)
            failures = remarks.failures(where, [statement])
            failures += [Remark(where, statement.place, cause) for cause in causes]
            # A formula that the file lacks is listed, but is none of its formulas.
            self.formulas += bool(statement.text)
            self.failed += bool(statement.text and failures)
            self.failures += failures
        self.repairs += remarks.repairs(where, statements)
        return written


@lru_cache(maxsize=1024)  # The rows of a story repeat its premises.
def _written(formula: Formula | None, notations: Sequence[str]) -> tuple[list[str], list[str]]:
    """Its text in each notation, and why any is blank."""
    texts, causes = [], []
    for name in notations:
        try:
            texts.append(NOTATIONS[name].write(formula) if formula else "")
        except UserError as error:
            texts.append("")
            causes.append(str(error))
    return texts, causes


def _joined(between: str, texts: Sequence[str]) -> str:
    """Blank, if any part is."""
    return between.join(texts) if all(texts) else ""


def translate_lines(file: str | Path, notations: list[str], source: str) -> Translation:
    found = Translation(notations)
    if any(NATURAL in components(name) for name in found.notations):
        raise UserError("A file of formulas has no natural language. Name other notations.")
    reader, lines = NOTATIONS[source].read, {}
    assert reader
    for number, line in text_lines(file):
        written = found._add(f"{file}, line {number}", [Statement.read("", line, reader)])
        parts = {name: [written[n][0] for n in components(name)] for name in found.notations}
        cells = {name: _joined(" ", texts) for name, texts in parts.items()}
        found.rows.append({"line": number, "formula": line, **cells})
        lines[number] = cells[found.notations[0]]
    if len(found.notations) == 1:
        found.text = "".join(lines.get(n + 1, "") + "\n" for n in range(max(lines, default=0)))
    return found


def translate_table(file: str | Path, notations: list[str], rule: str) -> Translation:
    found = Translation(notations)
    records = read_records(file)
    for record, problem in zip(records, problems_of(records), strict=True):
        sides = {
            name: (_joined("\n", premises), conclusion)
            for name, (*premises, conclusion) in found._add(
                problem.where, problem.statements
            ).items()
        }
        sides[NATURAL] = problem.words or ("", "")
        cells: dict[str, Any] = {}
        for name in found.notations:
            for i, side in enumerate(("premises", "conclusion")):
                texts = [sides[part][i] for part in components(name)]
                cells[f"{side}-{name}"] = _joined("\n", texts)
        cells["sef"] = problem.category(rule)
        # A column that the file has keeps its name, and its text where there is none to give.
        spelt = {column_name(name): name for name in record.given}
        row = dict(record.given)
        for name, cell in cells.items():
            own = spelt.get(column_name(name), name)
            row[own] = cell or row.get(own, cell)
        found.rows.append(row)
    return found
