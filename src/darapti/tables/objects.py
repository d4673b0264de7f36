"""Rows from JSON, JSON Lines and Parquet, whose cells have types and may nest."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.files import LARGEST, read_bytes, read_text, require_size

Objects = list[tuple[str, dict[str, Any]]]
"""Where each row is, and its cells by name."""

# pandas writes a missing value as NaN.
_JSON = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))


def from_json(path: str | Path, is_row: Callable[[dict[str, Any]], bool]) -> Objects:
    """An object a line, or an array of them, which may be the one array in an outer object."""
    text = read_text(path)
    try:
        whole = _JSON.decode(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("[", "{\n")):
            raise UserError(f"{path} is not valid JSON: {error}.") from None
        lines = enumerate(text.split("\n"), 1)
        return [_line(f"{path}, line {number}", line) for number, line in lines if line.strip()]
    if isinstance(whole, dict):
        arrays = [v for v in whole.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
        if is_row(whole) or len(arrays) != 1:
            return [(f"{path}, line 1", whole)]
        whole = arrays[0]
    if not isinstance(whole, list) or not all(isinstance(row, dict) for row in whole):
        raise UserError(f"{path} is not an array of JSON objects. Write one object for each row.")
    return [(f"{path}, row {number}", row) for number, row in enumerate(whole, 1)]


def _line(where: str, line: str) -> tuple[str, dict[str, Any]]:
    try:
        row = _JSON.decode(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise UserError(f"{where} is not a JSON object. Write one object a line.")
    return where, row


def from_parquet(path: str | Path) -> Objects:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(read_bytes(path)))
        facts = file.metadata
        sizes = [facts.row_group(i).total_byte_size for i in range(facts.num_row_groups)]
        require_size(path, max(sum(sizes), 8 * facts.num_rows * facts.num_columns))
        # A value that repeats is stored once, so the true size shows only as rows are unpacked.
        at_once = min(4096, LARGEST // max([1, *sizes]))
        size = 0
        for batch in file.iter_batches(at_once):
            require_size(path, size := size + batch.nbytes)
        rows = [_as_json(row) for row in file.read().to_pylist()]
    except UserError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError):
        raise UserError(f"{path} is not a Parquet file, or is damaged. Save it again.") from None
    return [(f"{path}, row {number}", row) for number, row in enumerate(rows, 1)]


def _as_json(value: Any) -> Any:
    """Dates, decimals and bytes become text."""
    match value:
        case float() if math.isnan(value):
            return None
        case None | str() | int() | float():
            return value
        case dict():
            return {name: _as_json(cell) for name, cell in value.items()}
        case list() | tuple():
            return list(map(_as_json, value))
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)
