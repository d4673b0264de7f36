"""Read and write tables: CSV, TSV and JSON Lines, as people really save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from darapti.errors import UserError, require_choice

LARGEST = 1 << 30
_TITLE_ROWS = 50
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+(?: \[[-+\d., ]+\])?$)")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "否"), False
)


@dataclass(frozen=True)
class Record:
    """One row, under lower-case column names. Cells stay text: `NA` and `null` are words."""

    where: str
    cells: Mapping[str, Any]

    def error(self, problem: object) -> UserError:
        return UserError(f"{self.where}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Within this scope, an error says which row it is about."""
        try:
            yield
        except UserError as error:
            if str(error).startswith(self.where):
                raise
            raise self.error(error) from None

    def text(self, column: str, default: str | None = None) -> str:
        """The cell with its white space folded. Without a default it must not be blank."""
        value = self.cells.get(column)
        if text := "" if value is None else " ".join(str(value).split()):
            return text
        if default is None:
            raise self.error(f"'{column}' is blank. Fill it in or remove the row.")
        return default

    def flag(self, column: str) -> bool:
        text = self.text(column)
        if text.lower() not in _FLAGS:
            raise self.error(f"'{column}' is {text!r}. Write true or false.")
        return _FLAGS[text.lower()]


def read_text(path: str | Path) -> str:
    try:
        if Path(path).stat().st_size > LARGEST:
            raise UserError(f"{path} is larger than the limit of 1 GiB. Split it.")
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (CSV UTF-8).") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def read_table(path: str | Path, required: Sequence[str]) -> list[Record]:
    text = read_text(path)
    reader = _json_lines if "json" in Path(path).suffix.lower() else _delimited
    records = list(reader(text, str(path), required))
    if not records:
        raise UserError(f"{path} has no rows.")
    return records


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The ending names the format. Another file of that name is never replaced."""
    require_choice("file ending", path.suffix.lower(), (".jsonl", ".csv", ".tsv"))
    if path.suffix.lower() == ".jsonl":
        text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    else:
        text = "\ufeff" + delimited_text(rows, "," if path.suffix.lower() == ".csv" else "\t")
    if path.exists() and path.read_bytes() != text.encode():
        raise UserError(
            f"{path} exists and holds something else. Remove it or choose another name."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def delimited_text(rows: Sequence[Mapping[str, Any]], delimiter: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    for cells in (list(rows[0]), *(list(row.values()) for row in rows)):
        writer.writerow(f"'{cell}" if _FORMULA.match(str(cell)) else cell for cell in cells)
    return stream.getvalue()


def column_name(name: str) -> str:
    return "_".join(name.lower().split())


def _json_lines(text: str, path: str, required: Sequence[str]) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            cells = {column_name(key): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{where} is not a JSON object. Write one object a line.") from None
        if missing := [column for column in required if column not in cells]:
            raise UserError(f"{where} has no {', '.join(missing)}.")
        yield Record(where, cells)


def _delimited(text: str, path: str, required: Sequence[str]) -> Iterator[Record]:
    csv.field_size_limit(LARGEST)
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines, path, required)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise UserError(f"{path} has two columns named '{repeated[0]}'. Keep one.")
    rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in rows:
            where = f"{path}, line {start + 1 + rows.line_num}"
            if not "".join(cells).strip() or [column_name(cell) for cell in cells] == header:
                continue
            if "".join(cells[len(header) :]).strip():
                raise UserError(
                    f"{where} has more cells than the header. Quote cells that hold {delimiter!r}."
                )
            yield Record(where, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        line = start + 1 + rows.line_num
        raise UserError(f"{path}, line {line}: {error}. Check its quotation marks.") from None


def _find_header(
    lines: list[str], path: str, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header is the first line that names every required column, under some separator."""
    missing = list(required)
    for number, line in enumerate(lines[:_TITLE_ROWS]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            missing = min(missing, [name for name in required if name not in header], key=len)
            if not missing:
                return number, delimiter, header
    raise UserError(
        f"{path} has no column named {', '.join(missing)}. It needs a header row with: "
        f"{', '.join(required)}."
    )
