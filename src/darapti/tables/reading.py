"""Find a table's header, and give its rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.files import ending, read_text
from darapti.tables import delimited, objects, workbooks
from darapti.tables.delimited import Lines
from darapti.tables.records import Record, column_name, column_names

READ_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".jsonl", ".ndjson", ".json", ".parquet", ".gz")
_NOT_READ = (".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".zst", ".arrow", ".feather")
_TITLE_ROWS = 50
_NAMED = 30


def read_table(
    path: str | Path, *layouts: Sequence[str], columns: str | Mapping[str, str] | None = None
) -> list[Record]:
    """The rows of a table that has every column of one of the layouts.

    `columns` gives the file's names for ours, as in `argument=syllogism,label=validity`. With
    `premises=major+minor`, several columns become one list.
    """
    wanted = _Wanted(path, layouts, column_names(columns))
    kind = ending(path)
    if kind in _NOT_READ:
        raise UserError(f"{path} is in a format that is not read. Save it as .xlsx or CSV UTF-8.")
    if "json" in kind:
        records = _named(objects.from_json(path, wanted.fits), wanted)
    elif kind in (".parquet", ".pq"):
        records = _named(objects.from_parquet(path), wanted)
    elif kind == ".xlsx":
        records = _headed(workbooks.sheets(path), wanted, "")
    else:
        records = _headed(_readings(path), wanted, " Quote cells that hold the separator.")
    if not records:
        raise UserError(f"{path} has no rows.")
    return records


def has_header(path: str | Path, *layouts: Sequence[str]) -> bool:
    """Whether a text file is a table of one of the layouts."""
    wanted = _Wanted(path, layouts, {})
    first = (cells for lines in _readings(path) for _, cells in islice(lines, _TITLE_ROWS))
    return any(map(wanted.fits, filter(None, first)))


def _readings(path: str | Path) -> Iterator[Lines]:
    text = read_text(path)
    delimiters = "\t,;|" if ending(path) in (".tsv", ".txt") else ",;\t|"
    return (delimited.lines(text, path, delimiter) for delimiter in delimiters)


@dataclass(frozen=True)
class _Wanted:
    path: str | Path
    layouts: Sequence[Sequence[str]]
    renamed: Mapping[str, str]

    def _sources(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each renamed column, those of the file that it is made of."""
        present = set(map(column_name, names))
        return {
            ours: [theirs] if column_name(theirs) in present else theirs.split("+")
            for ours, theirs in self.renamed.items()
        }

    def unknown(self, names: Iterable[str]) -> list[str]:
        present = set(map(column_name, names))
        sources = chain.from_iterable(self._sources(present).values())
        return [name for name in sources if column_name(name) not in present]

    def missing(self, names: Iterable[str]) -> list[str]:
        """What the nearest layout lacks."""
        present = {*map(column_name, names), *self.renamed}
        lacks = [([n for n in layout if n not in present], layout) for layout in self.layouts]
        return min(lacks, key=lambda lack: len(lack[0]) / max(1, len(lack[1])))[0] if lacks else []

    def fits(self, names: Iterable[str]) -> bool:
        return not self.unknown(names) and not self.missing(names)

    def refusal(self, names: Sequence[str]) -> UserError:
        unknown = self.unknown(names)
        message = f"{self.path} has no column named {', '.join(unknown or self.missing(names))}."
        if shown := [" ".join(name.split())[:40] for name in names if name.strip()]:
            message += f" It has: {', '.join(shown[:_NAMED])}."
        if not unknown:
            layouts = "; or ".join(dict.fromkeys(map(", ".join, self.layouts)))
            message += f" It needs a header row with: {layouts}."
        return UserError(message)

    def record(self, where: str, given: Mapping[str, Any]) -> Record:
        record = Record.of(where, given)
        if not self.renamed:
            return record
        sources = self._sources(given)
        replaced = {*sources, *map(column_name, chain.from_iterable(sources.values()))}
        cells = {name: cell for name, cell in given.items() if column_name(name) not in replaced}
        for ours, theirs in sources.items():
            parts = [record.cells.get(column_name(name)) for name in theirs]
            cells[ours] = parts if len(parts) > 1 else parts[0]
        return Record.of(where, cells)


def _named(rows: objects.Objects, wanted: _Wanted) -> list[Record]:
    names = list(dict.fromkeys(chain.from_iterable(given for _, given in rows)))
    if rows and not wanted.fits(names):
        raise wanted.refusal(names)
    for where, given in rows:
        if len(given) < len(names) and (missing := wanted.missing(given)):
            raise UserError(f"{where} has no {', '.join(missing)}.")
    return [wanted.record(where, given) for where, given in rows]


def _headed(readings: Iterable[Lines], wanted: _Wanted, advice: str) -> list[Record]:
    """The header is the first row, in any reading of the file, that names a layout's columns."""
    seen: list[list[str]] = [[]]
    for lines in readings:
        for _, header in islice(lines, _TITLE_ROWS):
            if header and wanted.fits(header):
                return list(_records(header, lines, wanted, advice))
            seen.append(header or [])

    def distance(names: list[str]) -> tuple[int, bool]:
        lacking = len(wanted.unknown(names)) + len(wanted.missing(names))
        return lacking, sum(bool(name.strip()) for name in names) < 2

    raise wanted.refusal(min(seen[1:] or seen, key=distance))


def _records(header: list[str], lines: Lines, wanted: _Wanted, advice: str) -> Iterator[Record]:
    names = list(map(column_name, header))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UserError(f"{wanted.path} has two columns named '{repeated[0]}'. Keep one.")
    for where, cells in lines:
        if cells is None:
            raise UserError(where)
        if not "".join(cells).strip() or _repeats(cells, names):
            continue
        if "".join(cells[len(header) :]).strip():
            raise UserError(f"{where} has more cells than the header.{advice}")
        padded = zip(header, chain(cells, [""] * len(header)), strict=False)
        yield wanted.record(where, {name.strip(): cell for name, cell in padded if name.strip()})


def _repeats(cells: list[str], names: list[str]) -> bool:
    pairs = zip(cells, names, strict=False)
    return len(cells) == len(names) and all(len(c) < 99 and column_name(c) == n for c, n in pairs)
