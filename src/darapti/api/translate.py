"""`translate`: formulas from one notation into others."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from darapti.arguments import remarks
from darapti.arguments.files import is_table, problems_of, read_records, text_lines
from darapti.arguments.problem import Statement
from darapti.arguments.remarks import Remark
from darapti.errors import UserError, require_choice
from darapti.files import write_new
from darapti.lists import listed
from darapti.logic.notations import NATURAL, NOTATIONS, components, losses, notation_name
from darapti.logic.sef import RULES
from darapti.tables import ENDINGS, column_name, require_ending, write_table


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
        simple = dict.fromkeys(n for name in self.notations for n in components(name))
        written: dict[str, list[str]] = {name: [] for name in simple if name != NATURAL}
        for statement in statements:
            failures = remarks.failures(where, [statement])
            for name, texts in written.items():
                try:
                    texts.append(
                        NOTATIONS[name].write(statement.formula) if statement.formula else ""
                    )
                except UserError as error:
                    texts.append("")
                    failures.append(Remark(where, statement.place, str(error)))
            # A formula that the file lacks is listed, but is none of its formulas.
            self.formulas += bool(statement.text)
            self.failed += bool(statement.text and failures)
            self.failures += failures
        self.repairs += remarks.repairs(where, statements)
        return written


def translate(
    file: str | Path,
    *,
    to: str | Sequence[str],
    out: str | Path | None = None,
    source: str = "FOL",
    sef: str = RULES[0],
) -> Translation:
    """From a table of arguments, or from a text file of one formula a line in `source`.

    `to` is one or more notations, or `all`. A table keeps its rows and columns, and gains
    `premises-X` and `conclusion-X` for each notation, and `sef`.
    """
    names = listed(to, "notations")
    everything = [name.lower() for name in names] == ["all"]
    found = Translation(list(NOTATIONS if everything else dict.fromkeys(map(notation_name, names))))
    source = notation_name(source)
    require_choice("notation to read", source, [n.name for n in NOTATIONS.values() if n.read])
    require_choice("SEF rule", sef, RULES)
    as_table = is_table(file) or len(found.notations) > 1
    if out and as_table:
        require_ending(Path(out))
    if not is_table(file):
        _translate_lines(file, source, found)
    elif source != "FOL":
        raise UserError("A table's formulas are read as FOL. --from applies to a text file.")
    else:
        _translate_table(file, sef, found)
    if found.failed == found.formulas:
        cause = found.failures[0] if found.failures else f"{file} has no formulas."
        raise UserError(f"Nothing could be translated. {cause}")
    if out and Path(out).suffix.lower() in ENDINGS:
        write_table(Path(out), found.rows)
    elif out:
        write_new(Path(out), (found.text or "").encode())
    return found


def _translate_lines(file: str | Path, source: str, found: Translation) -> None:
    if any(NATURAL in components(name) for name in found.notations):
        raise UserError("A file of formulas has no natural language. Name other notations.")
    reader, lines = NOTATIONS[source].read, {}
    assert reader
    for number, line in text_lines(file):
        written = found._add(f"{file}, line {number}", [Statement.read("", line, reader)])
        parts = {name: [written[n][0] for n in components(name)] for name in found.notations}
        cells = {name: " ".join(texts) * all(texts) for name, texts in parts.items()}
        found.rows.append({"line": number, "formula": line, **cells})
        lines[number] = cells[found.notations[0]]
    if len(found.notations) == 1:
        found.text = "".join(lines.get(n + 1, "") + "\n" for n in range(max(lines, default=0)))


def _translate_table(file: str | Path, rule: str, found: Translation) -> None:
    records = read_records(file)
    for record, problem in zip(records, problems_of(records), strict=True):
        sides = {
            name: ("\n".join(premises) * all(premises), conclusion)
            for name, (*premises, conclusion) in found._add(
                problem.where, problem.statements
            ).items()
        }
        sides[NATURAL] = problem.words or ("", "")
        cells: dict[str, Any] = {}
        for name in found.notations:
            for i, side in enumerate(("premises", "conclusion")):
                texts = [sides[part][i] for part in components(name)]
                cells[f"{side}-{name}"] = "\n".join(texts) * all(texts)
        cells["sef"] = problem.category(rule)
        # A column that the file has keeps its name, and its text where there is none to give.
        spelt = {column_name(name): name for name in record.given}
        row = dict(record.given)
        for name, cell in cells.items():
            own = spelt.get(column_name(name), name)
            row[own] = cell or row.get(own, cell)
        found.rows.append(row)
