"""Rows from JSON, JSON Lines and Parquet, whose cells have types and may nest."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.files import read_bytes, read_text, require_size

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
        source = pyarrow.BufferReader(read_bytes(path))
        _require_unpacked_size(path, source)
        rows = [_as_json(row) for row in parquet.ParquetFile(source).read().to_pylist()]
    except UserError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError):
        raise UserError(f"{path} is not a Parquet file, or is damaged. Save it again.") from None
    return [(f"{path}, row {number}", row) for number, row in enumerate(rows, 1)]


def _require_unpacked_size(path: str | Path, source: Any) -> None:
    """A value that repeats is stored once, so the file's own figures do not bound its size."""
    from pyarrow import parquet

    facts = parquet.read_metadata(source)
    groups = list(map(facts.row_group, range(facts.num_row_groups)))
    chunks = [[group.column(i) for i in range(group.num_columns)] for group in groups]
    stored = (max(c.total_uncompressed_size, 8 * c.num_values) for group in chunks for c in group)
    require_size(path, sum(stored))
    size = 0
    for number, group in enumerate(chunks):
        coded = [chunk.path_in_schema for chunk in group if chunk.has_dictionary_page]
        file = parquet.ParquetFile(source, metadata=facts, read_dictionary=coded)
        for batch in file.iter_batches(row_groups=[number]):
            require_size(path, size := size + sum(map(_unpacked_size, batch.columns)))


def _unpacked_size(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary).take(array.indices)
        return compute.sum(lengths).as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_unpacked_size, array.flatten()))
    return _unpacked_size(array.values) if types.is_nested(array.type) else array.nbytes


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
