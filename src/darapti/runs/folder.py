"""A folder that belongs to one run, and can be resumed."""

import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from darapti.errors import UserError
from darapti.files import append, json_lines, write_whole
from darapti.rows import Row, digest, plain
from darapti.runs import command
from darapti.stimuli.syllogisms import upgraded

FORMAT = 2
UNFINISHED = "unfinished.json"
COMMANDS = "command.txt"
_PACKAGES = ("darapti", "torch", "transformers", "transformer-lens", "nnsight", "scikit-learn")
_DRAWN = ("metrics.json", "report.html", "figures", "tables", "paper", COMMANDS)
_ANALYSIS = ("probes.json", "directions.safetensors", "comparison.json")


def failed(row: Row) -> bool:
    """Whether it is of a request that is to be made again. One that was `refused` is not."""
    return row.get("status") == "error" and not row.get("refused")


def slug(name: str, most: int = 80) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:most]


def remove_drawings(path: Path) -> None:
    """Of the kinds that a report writes. A PDF that a user saved in `figures/` stays."""
    kinds = ["report.html", "figures/*.png", "tables/*.md", "tables/*.csv", "tables/*.tex"]
    kinds += ["paper/figures/*.pdf", "paper/methods.tex", "paper/paper.tex"]
    for file in [file for kind in kinds for file in path.glob(kind)]:
        file.unlink()


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    @contextmanager
    def claim(
        cls,
        out: str | Path | None,
        name: str,
        identity: Row,
        facts: Row | None = None,
        inputs: Mapping[str, Path] | None = None,
    ) -> Iterator["Folder"]:
        """Start a run, or reopen the one that has this identity, and lock it.

        `facts` go in the manifest too, but may differ from one invocation to the next. The files
        of `inputs` are copied into a new run, by the name of their option, and so are any terms and
        template that the command names.
        """
        identity = plain(identity)
        folder = cls(Path(out or f"runs/{slug(name)}-{digest(identity)[:6]}"))
        folder._require_own(identity)
        folder.path.mkdir(parents=True, exist_ok=True)
        with folder.locked():
            folder._require_own(identity)
            if is_new := not folder.has("manifest.json"):
                packages = {package: version(package) for package in _PACKAGES}
                manifest = {"format": FORMAT, "name": name, **identity, **(facts or {})}
                folder.begin()
                manifest |= {"identity": sorted(identity), "packages": packages}
                folder.write_json("manifest.json", manifest)
            for option, file in {**command.files("terms", "template"), **(inputs or {})}.items():
                if not folder.input(option):
                    copy = folder.path / "inputs" / (option + "".join(file.suffixes[-2:]))
                    write_whole(copy, file.read_bytes())
            folder._tidy()
            earlier, line = folder.commands, command.line()
            if line and f"\n{line}\n" not in f"\n{earlier}":
                write_whole(folder.path / COMMANDS, f"{earlier}{line}\n".encode(errors="replace"))
            try:
                yield folder
            except UserError:
                if is_new:
                    folder._release()
                elif folder.commands != earlier and not folder.has(UNFINISHED):
                    write_whole(folder.path / COMMANDS, earlier)  # It added nothing.
                raise
            folder.finish()

    @property
    def commands(self) -> str:
        """Those that made the run what it is, a line for each."""
        return (self.path / COMMANDS).read_text(encoding="utf-8") if self.has(COMMANDS) else ""

    def _release(self) -> None:
        """A run that was refused before it saved anything leaves the folder to the next command."""
        own = {"manifest.json", UNFINISHED, COMMANDS, "inputs"}
        if {path.name for path in self.path.glob("[!.]*")} <= own:
            shutil.rmtree(self.path / "inputs", ignore_errors=True)
            (self.path / COMMANDS).unlink(missing_ok=True)
            (self.path / "manifest.json").unlink()
            self.finish()

    def begin(self, planned: int | None = None) -> None:
        """Mark the run as unfinished until it has `planned` rows, and drop what they outdate."""
        self.write_json(UNFINISHED, {"planned": planned})
        (self.path / "metrics.json").unlink(missing_ok=True)
        remove_drawings(self.path)

    def finish(self) -> None:
        (self.path / UNFINISHED).unlink(missing_ok=True)

    def input(self, option: str) -> Path | None:
        """The run's copy of the file that an option named."""
        files = self.home.glob("inputs/*")
        return next((file for file in files if file.name.partition(".")[0] == option), None)

    @property
    def home(self) -> Path:
        """Where the rows and activations are: here, or for an earlier analysis, in its run."""
        return self.path.resolve().parents[1] if self.has("analysis.json") else self.path

    def keep_analysis(self) -> Path | None:
        """Set aside the analysis that the folder shows, if any, as a folder that opens as a run."""
        if not any(map(self.has, _ANALYSIS)):
            return None
        numbers = (path.name for path in self.path.glob("analyses/*"))
        number = 1 + max((int(name) for name in numbers if name.isdecimal()), default=0)
        # It appears whole or not at all, and only then is the original removed.
        partial = Folder(self.path / "analyses" / ".partial")
        shutil.rmtree(partial.path, ignore_errors=True)
        partial.write_json("analysis.json", {"number": number})
        for path in (self.path / name for name in ("manifest.json", *_ANALYSIS, *_DRAWN)):
            if path.exists():
                (shutil.copytree if path.is_dir() else shutil.copy)(path, partial.path / path.name)
        kept = partial.path.rename(partial.path.with_name(str(number)))
        self.begin()
        for name in _ANALYSIS:
            (self.path / name).unlink(missing_ok=True)
        return kept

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
        if self.has("analysis.json"):
            raise UserError(f"{self.path} is an earlier analysis. Use --out {self.home}.")
        if self.has("manifest.json"):
            for key in (*identity, *self.manifest.get("identity", ())):
                if (held := self.manifest.get(key)) != (wanted := identity.get(key)):
                    raise UserError(
                        f"{self.path} holds a different run: its {key} is {held!r:.90}, not "
                        f"{wanted!r:.90}. Choose another --out."
                    )
        elif self.path.is_file() or {p.name for p in self.path.glob("[!.]*")} - {UNFINISHED}:
            raise UserError(f"{self.path} is not empty and holds no run. Choose another --out.")

    def _tidy(self) -> None:
        """Drop what a rerun must do again: a torn last line, and failed requests."""
        file = self.path / "responses.jsonl"
        rows = self.rows()
        kept = [row for row in rows if not failed(row)]
        content = self._content()
        if len(kept) < len(rows):
            self.begin(len(rows))
        if len(kept) < len(rows) or (content and not (file.exists() and content.endswith(b"\n"))):
            write_whole(file, json_lines(kept))

    @cached_property
    def manifest(self) -> Row:
        if not self.has("manifest.json"):
            raise UserError(f"{self.path} is not a run folder: it has no manifest.json.")
        # Without its manifest a folder holds no run, so deleting that alone is no remedy.
        broken = UserError(
            f"{self.path / 'manifest.json'} is damaged. Restore it, or start the run again with "
            "another --out."
        )
        try:
            manifest = self.read_json("manifest.json")
        except UserError:
            raise broken from None
        if manifest.get("format", FORMAT) not in range(1, FORMAT + 1):
            raise UserError(
                f"{self.path} has run format {manifest['format']}, and this darapti reads "
                f"formats up to {FORMAT}. Upgrade darapti, or name another folder."
            )
        if not {"format", "kind", "name"} <= manifest.keys():
            raise broken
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
        if (file := self.home / "responses.jsonl").is_file():
            return file.read_bytes()
        archive = self.home / "responses.jsonl.gz"
        try:
            return gzip.decompress(archive.read_bytes()) if archive.exists() else b""
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise damaged(str(archive)) from None

    def rows(self) -> list[Row]:
        """Every whole line. Whatever follows the last line break was cut off in writing."""
        rows: dict[str, Row] = {}
        file = self.home / "responses.jsonl"
        for number, line in enumerate(self._content().split(b"\n")[:-1], 1):
            if line.strip():
                row = _object(line, where := f"{file}, line {number},")
                if not isinstance(row.get("id"), str) or rows.setdefault(row["id"], row) is not row:
                    raise damaged(where, " (its id is missing or is used twice)")
        return list(map(upgraded, rows.values()))

    def append(self, rows: Iterable[Row]) -> None:
        append(self.path / "responses.jsonl", json_lines(rows))


def _object(content: bytes, where: str) -> Row:
    try:
        return {**json.loads(content)}
    except (ValueError, TypeError, RecursionError):
        raise damaged(where) from None


def damaged(where: str, how: str = "") -> UserError:
    return UserError(f"{where} is damaged{how}. Restore it, or delete it and run again.")
