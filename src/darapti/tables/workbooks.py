"""Cells to and from an xlsx file."""

import io
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from darapti.errors import UserError
from darapti.files import read_bytes, require_size
from darapti.tables.delimited import Lines

_LONGEST_CELL = 32_767
# A workbook spells as _x000D_ and the like the characters that XML cannot hold.
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def sheets(path: str | Path) -> Iterator[Lines]:
    """Each visible sheet's rows, with where they are."""
    from openpyxl import load_workbook

    packed = read_bytes(path)
    try:
        with ZipFile(io.BytesIO(packed)) as archive:
            require_size(path, sum(part.file_size for part in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles and the like.
            closing(load_workbook(io.BytesIO(packed), read_only=True, data_only=True)) as values,
            closing(load_workbook(io.BytesIO(packed), read_only=True)) as formulas,
        ):
            found = [
                list(_rows(path, sheet, formulas[sheet.title]))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            ]
    except UserError:
        raise
    except (BadZipFile, KeyError, OSError, ValueError, SyntaxError, zlib.error):
        raise UserError(f"{path} is not an xlsx workbook. Save it again, or as CSV.") from None
    return map(iter, found)


def _rows(path: str | Path, values: Any, formulas: Any) -> Lines:
    """A formula that was never computed reads as its own text."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Many programs state them wrongly.
    for number, (row, typed) in enumerate(zip(values.values, formulas.values, strict=True), 1):
        cells = (b if a is None else a for a, b in zip(row, typed, strict=True))
        yield f"{path}, sheet {values.title}, row {number}", list(map(_text, cells))


def _text(cell: object) -> str:
    text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), "" if cell is None else str(cell))
    return re.sub("\r\n?", "\n", text)


def content(grid: Sequence[Sequence[object]]) -> bytes:
    """Text is stored as text, even if it looks like a formula."""
    from openpyxl import Workbook

    book = Workbook()
    sheet = book.active
    for y, row in enumerate(grid, 1):
        for x, value in enumerate(row, 1):
            if value is None or isinstance(value, int | float):
                sheet.cell(y, x, value)
                continue
            text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
            if len(text) > _LONGEST_CELL:
                raise UserError(f"No xlsx cell can hold row {y}, column {x}. Write .jsonl instead.")
            sheet.cell(y, x, text).data_type = "s"
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def same(first: bytes, second: bytes) -> bool:
    """Whether two workbooks differ in nothing but when they were saved."""

    def parts(packed: bytes) -> dict[str, int]:
        with ZipFile(io.BytesIO(packed)) as archive:
            return {p.filename: p.CRC for p in archive.infolist() if "docProps" not in p.filename}

    try:
        return parts(first) == parts(second)
    except BadZipFile:
        return False
