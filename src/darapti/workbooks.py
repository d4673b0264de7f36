"""Cells to and from an xlsx file."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from darapti.errors import UserError
from darapti.files import require_size

_LONGEST_CELL = 32_767


def sheets(path: str | Path) -> Iterator[Iterator[tuple[str, list[str]]]]:
    """Each visible sheet's rows, with where they are."""
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            require_size(path, sum(part.file_size for part in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles and the like.
            closing(load_workbook(path, read_only=True, data_only=True)) as values,
            closing(load_workbook(path, read_only=True)) as formulas,
        ):
            found = [
                list(_rows(path, sheet, formulas[sheet.title]))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            ]
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        raise UserError(f"{path} is not an xlsx workbook. Save it again, or as CSV.") from None
    return map(iter, found)


def _rows(path: str | Path, values: Any, formulas: Any) -> Iterator[tuple[str, list[str]]]:
    """A formula that was never computed reads as its own text."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Many programs state them wrongly.
    for number, (row, typed) in enumerate(zip(values.values, formulas.values, strict=True), 1):
        cells = (b if a is None else a for a, b in zip(row, typed, strict=True))
        yield (
            f"{path}, sheet {values.title}, row {number}",
            ["" if cell is None else str(cell) for cell in cells],
        )


def content(grid: Sequence[Sequence[Any]]) -> bytes:
    """Text is stored as text, even if it looks like a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    for y, row in enumerate(grid, 1):
        for x, value in enumerate(row, 1):
            if value is None or isinstance(value, int | float):
                book.active.cell(y, x, value)
            elif len(text := str(value)) > _LONGEST_CELL or ILLEGAL_CHARACTERS_RE.search(text):
                raise UserError(f"No xlsx cell can hold row {y}, column {x}. Write .jsonl instead.")
            else:
                book.active.cell(y, x, text).data_type = "s"
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()
