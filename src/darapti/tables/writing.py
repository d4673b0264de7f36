"""Write rows as JSON Lines, CSV, TSV or xlsx."""

import json
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from darapti.errors import require_choice
from darapti.files import json_lines, write_new
from darapti.tables import delimited, workbooks

ENDINGS = (".jsonl", ".csv", ".tsv", ".xlsx")


def require_ending(path: Path) -> None:
    require_choice("file ending", path.suffix.lower(), ENDINGS)


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """The ending names the format. Another file of that name is never replaced."""
    require_ending(path)
    match path.suffix.lower():
        case ".jsonl":
            write_new(path, json_lines(rows))
        case ".xlsx":
            write_new(path, workbooks.content(_grid(rows)), same=workbooks.same)
        case ending:
            text = "\ufeff" + delimited_text(rows, "," if ending == ".csv" else "\t")
            write_new(path, text.encode(errors="backslashreplace"))


def delimited_text(rows: Sequence[Mapping[str, object]], delimiter: str = ",") -> str:
    return delimited.text(_grid(rows), delimiter)


def _grid(rows: Sequence[Mapping[str, object]]) -> list[Sequence[object]]:
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    return [header, *([_cell(row.get(name)) for name in header] for row in rows)]


def _cell(value: object) -> object:
    """A list goes in one cell, an entry a line. What nests deeper is written as JSON."""
    if isinstance(value, list | tuple) and not any(isinstance(v, list | dict) for v in value):
        return "\n".join(map(str, value))
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value
