"""Bytes to and from the disk."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from darapti.errors import UserError

LARGEST = 1 << 30


def require_size(path: str | Path, size: int) -> None:
    if size > LARGEST:
        raise UserError(f"{path} is larger than the limit of 1 GiB. Split it.")


def read_text(path: str | Path) -> str:
    try:
        require_size(path, Path(path).stat().st_size)
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (CSV UTF-8).") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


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


def write_new(path: Path, content: bytes) -> None:
    if path.is_dir() or (path.exists() and path.read_bytes() != content):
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
