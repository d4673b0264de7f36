"""Read and write tables: CSV, TSV, xlsx and JSON Lines, as people really save them."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from darapti import workbooks
from darapti.errors import UserError, require_choice
from darapti.files import json_lines, read_text, write_new

ENDINGS = (".jsonl", ".csv", ".tsv", ".xlsx")
_TITLE_ROWS = 50
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+(?: \[[-+\d., ]+\])?$)")
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "否"), False
)
Lines = Iterator[tuple[str, list[str]]]
"""Where each row is, and its cells."""


@dataclass(frozen=True)
class Record:
    """One row, under folded column names. Cells stay text: `NA` and `null` are words."""

    where: str
    cells: Mapping[str, Any]
    given: Mapping[str, Any] = field(default_factory=dict)
    """The same, under the names as the file spells them."""

    @classmethod
    def of(cls, where: str, given: Mapping[str, Any]) -> "Record":
        return cls(where, {column_name(name): cell for name, cell in given.items()}, given)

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


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    """`premises_fol` for `Premises - FOL`."""
    return "_".join(re.findall(r"[^\s_-]+", name.lower()))


def read_table(path: str | Path, *layouts: Sequence[str]) -> list[Record]:
    """The rows of a table that has every column of one of the layouts."""
    suffix = Path(path).suffix.lower()
    if "json" in suffix:
        records = list(_objects(path, layouts))
    elif suffix in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is in a format that is not read. Save it as .xlsx or CSV UTF-8.")
    elif suffix == ".xlsx":
        records = _headed(path, workbooks.sheets(path), layouts, "")
    else:
        text = read_text(path)
        readings = (_delimited(text, path, delimiter) for delimiter in ",;\t|")
        records = _headed(path, readings, layouts, " Quote cells that hold the separator.")
    if not records:
        raise UserError(f"{path} has no rows.")
    return records


def require_ending(path: Path) -> None:
    require_choice("file ending", path.suffix.lower(), ENDINGS)


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The ending names the format. Another file of that name is never replaced."""
    require_ending(path)
    match path.suffix.lower():
        case ".jsonl":
            write_new(path, json_lines(rows))
        case ".xlsx":
            write_new(path, workbooks.content(_grid(rows)))
        case ending:
            text = "\ufeff" + delimited_text(rows, "," if ending == ".csv" else "\t")
            write_new(path, text.encode(errors="backslashreplace"))


def _grid(rows: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """A list goes in one cell, an entry a line."""
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    cells = ([row.get(name) for name in header] for row in rows)
    return [
        header,
        *(["\n".join(map(str, c)) if isinstance(c, list) else c for c in line] for line in cells),
    ]


def delimited_text(rows: Sequence[Mapping[str, Any]], delimiter: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    for cells in _grid(rows):
        writer.writerow(f"'{cell}" if _FORMULA.match(str(cell)) else cell for cell in cells)
    return stream.getvalue()


def _missing(names: Iterable[str], layouts: Sequence[Sequence[str]]) -> list[str]:
    """What the nearest layout lacks."""
    present = set(map(column_name, names))
    lacks = [([name for name in layout if name not in present], layout) for layout in layouts]
    return min(lacks, key=lambda lack: len(lack[0]) / len(lack[1]))[0]


def _objects(path: str | Path, layouts: Sequence[Sequence[str]]) -> Iterator[Record]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            record = Record.of(where, json.loads(line))
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{where} is not a JSON object. Write one object a line.") from None
        if missing := _missing(record.given, layouts):
            raise UserError(f"{where} has no {', '.join(missing)}.")
        yield record


def _delimited(text: str, path: str | Path, delimiter: str) -> Lines:
    """Up to the header, a line that this separator cannot read is a title."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        where = f"{path}, line {rows.line_num + 1}"
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield f"{where}: {error}. Check its quotation marks.", _BROKEN
        else:
            yield where, [c[1:] if c[:1] == "'" and _FORMULA.match(c, 1) else c for c in cells]


_BROKEN: list[str] = []


def _headed(
    path: str | Path, readings: Iterable[Lines], layouts: Sequence[Sequence[str]], advice: str
) -> list[Record]:
    """The header is the first row, in any reading of the file, that names a layout's columns."""
    best: list[str] = []
    for lines in readings:
        for _, header in islice(lines, _TITLE_ROWS):
            if not _missing(header, layouts):
                return list(_records(path, header, lines, advice))
            best = min(best, header, key=lambda names: len(_missing(names, layouts)))
    raise UserError(
        f"{path} has no column named {', '.join(_missing(best, layouts))}. It needs a header row "
        f"with: {'; or '.join(', '.join(layout) for layout in layouts)}."
    )


def _records(path: str | Path, header: list[str], lines: Lines, advice: str) -> Iterator[Record]:
    names = list(map(column_name, header))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{path} has two columns named '{repeated[0]}'. Keep one.")
    for where, cells in lines:
        if cells is _BROKEN:
            raise UserError(where)
        if not "".join(cells).strip() or _repeats(cells, names):
            continue
        if "".join(cells[len(header) :]).strip():
            raise UserError(f"{where} has more cells than the header.{advice}")
        padded = zip(header, chain(cells, [""] * len(header)), strict=False)
        yield Record.of(where, {name.strip(): cell for name, cell in padded if name.strip()})


def _repeats(cells: list[str], names: list[str]) -> bool:
    pairs = zip(cells, names, strict=False)
    return len(cells) == len(names) and all(len(c) < 99 and column_name(c) == n for c, n in pairs)
