"""A folder that belongs to one run, and can be resumed."""

import gzip
import hashlib
import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from darapti.errors import UserError
from darapti.files import append, json_lines, write_whole

FORMAT = 1
Row = dict[str, Any]
_PACKAGES = ("darapti", "torch", "transformers", "transformer-lens", "nnsight", "scikit-learn")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:80]


def plain(value: Any) -> Any:
    """As strict JSON holds it: arrays become lists, and what is undefined becomes null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    @contextmanager
    def claim(
        cls, out: str | Path | None, name: str, identity: Row, facts: Row | None = None
    ) -> Iterator["Folder"]:
        """Start a run, or reopen the one that has this identity, and lock it.

        `facts` go in the manifest too, but may differ from one invocation to the next.
        """
        identity = plain(identity)
        folder = cls(Path(out or f"runs/{slug(name)}-{digest(identity)[:6]}"))
        folder._require_own(identity)
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.locked():
            folder._require_own(identity)
            if not folder.has("manifest.json"):
                packages = {package: version(package) for package in _PACKAGES}
                manifest = {"format": FORMAT, "name": name, **identity, **(facts or {})}
                folder.write_json("manifest.json", manifest | {"packages": packages})
            folder._tidy()
            yield folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"Another process is using {self.path}. Wait for it.") from None
        try:
            yield
        finally:
            lock.release()

    def _require_own(self, identity: Row) -> None:
        if self.has("manifest.json"):
            for key, wanted in identity.items():
                if (held := self.manifest.get(key)) != wanted:
                    raise UserError(
                        f"{self.path} holds a different run: its {key} is {held!r:.90}, not "
                        f"{wanted!r:.90}. Choose another --out."
                    )
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise UserError(f"{self.path} is not empty and holds no run. Choose another --out.")

    def _tidy(self) -> None:
        """Drop what a rerun must do again: a torn last line, and failed requests."""
        file = self.path / "responses.jsonl"
        rows = self.rows()
        kept = [row for row in rows if row.get("status") != "error"]
        content = self._content()
        if len(kept) < len(rows) or (content and not (file.exists() and content.endswith(b"\n"))):
            write_whole(file, json_lines(kept))

    @cached_property
    def manifest(self) -> Row:
        if not self.has("manifest.json"):
            raise UserError(f"{self.path} is not a run folder: it has no manifest.json.")
        manifest = self.read_json("manifest.json")
        if manifest.get("format", FORMAT) != FORMAT:
            raise UserError(
                f"{self.path} has run format {manifest['format']}, and this darapti reads "
                f"format {FORMAT}. Upgrade darapti, or name another folder."
            )
        if not {"format", "kind", "name"} <= manifest.keys():
            raise damaged(str(self.path / "manifest.json"))
        return manifest

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def read_json(self, name: str) -> Row:
        if not self.has(name):
            raise UserError(f"{self.path} has no {name} yet. Run its command again to finish it.")
        return _object((self.path / name).read_bytes(), str(self.path / name))

    def write_json(self, name: str, value: Row) -> None:
        write_whole(self.path / name, json.dumps(plain(value), ensure_ascii=False, indent=1) + "\n")

    def _content(self) -> bytes:
        if self.has("responses.jsonl"):
            return (self.path / "responses.jsonl").read_bytes()
        archive = self.path / "responses.jsonl.gz"
        try:
            return gzip.decompress(archive.read_bytes()) if archive.exists() else b""
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise damaged(str(archive)) from None

    def rows(self) -> list[Row]:
        """Every whole line. Whatever follows the last line break was cut off in writing."""
        rows: dict[str, Row] = {}
        file = self.path / "responses.jsonl"
        for number, line in enumerate(self._content().split(b"\n")[:-1], 1):
            if line.strip():
                row = _object(line, where := f"{file}, line {number},")
                if not isinstance(row.get("id"), str) or rows.setdefault(row["id"], row) is not row:
                    raise damaged(where, " (its id is missing or is used twice)")
        return list(rows.values())

    def append(self, rows: Iterable[Row]) -> None:
        append(self.path / "responses.jsonl", json_lines(rows))


def _object(content: bytes, where: str) -> Row:
    try:
        return {**json.loads(content)}
    except (ValueError, TypeError, RecursionError):
        raise damaged(where) from None


def damaged(where: str, how: str = "") -> UserError:
    return UserError(f"{where} is damaged{how}. Restore it, or delete it and run again.")
