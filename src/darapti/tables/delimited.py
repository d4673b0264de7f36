"""Cells to and from CSV and TSV."""

import _csv
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

Lines = Iterator[tuple[str, list[str] | None]]
"""Where each row is, and its cells; or else what is wrong with it, and None."""

_NUMBER = r"[\d.]+(?:[eE][-+]?\d+)?"
_FORMULA = re.compile(rf"'*(?:[=@\t\r]|[+-](?!{_NUMBER}(?: \[(?:[-+]?{_NUMBER}(?:, )?){{2}}\])?$))")


def lines(text: str, path: str | Path, delimiter: str) -> Lines:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    rows = _reader(text, delimiter, quoted=delimiter != "\t" or not _has_bare_quotes(text))
    while True:
        where = f"{path}, line {rows.line_num + 1}"
        try:
            cells = next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            yield f"{where}: {error}. Check its quotation marks.", None
        else:
            yield where, [c[1:] if c[:1] == "'" and _FORMULA.match(c) else c for c in cells]


def _reader(text: str, delimiter: str, *, quoted: bool) -> "_csv.Reader":
    return csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )


def _has_bare_quotes(text: str) -> bool:
    """Whether each line is a whole row, but would not be if quotation marks enclosed cells.

    Spreadsheets quote the cells of a TSV file, and most other programs do not.
    """
    rows = list(filter(str.strip, dropwhile(lambda line: "\t" not in line, text.split("\n"))))
    if '"' not in text or len({row.count("\t") for row in rows}) != 1:
        return False
    try:
        return sum(1 for _ in _reader("\n".join(rows), "\t", quoted=True)) < len(rows)
    except csv.Error:
        return True


def text(grid: Iterable[Sequence[object]], delimiter: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    for cells in grid:
        writer.writerow(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells)
    return stream.getvalue()
