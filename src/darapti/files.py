"""Bytes to and from the disk."""

import gzip
import io
import json
import operator
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from darapti.errors import UserError

LARGEST = 1 << 30


def require_size(path: str | Path, size: int) -> None:
    if size > LARGEST:
        raise UserError(f"{path} is larger than the limit of 1 GiB, packed or unpacked. Split it.")


def ending(path: str | Path) -> str:
    """`.csv` for `a.CSV` and for `a.csv.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_bytes(path: str | Path) -> bytes:
    """A file that ends in .gz is unpacked."""
    file = Path(path)
    try:
        require_size(path, file.stat().st_size)
        if file.suffix.lower() != ".gz":
            return file.read_bytes()
        with gzip.open(file) as stream:
            # Measured before it is kept, since a small file can unpack to any size.
            while stream.read(1 << 20):
                require_size(path, stream.tell())
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is not a gzip file, or is cut short. Save it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: str | Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (CSV UTF-8).") from None


def json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return "".join(lines).encode(errors="backslashreplace")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the path that this gives. The file is as it was or complete, whatever fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        append(partial, b"")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_new(
    path: Path, content: bytes, same: Callable[[bytes, bytes], bool] = operator.eq
) -> None:
    if path.is_dir() or (path.exists() and not same(path.read_bytes(), content)):
        raise UserError(
            f"{path} exists and holds something else. Remove it or choose another name."
        )
    write_whole(path, content)


def append(path: Path, content: bytes) -> None:
    """When this returns, the file outlasts a power failure."""
    with path.open("ab") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
