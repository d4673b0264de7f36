"""The one loop that adds what a run lacks, and how to tell that a run was cut short."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from darapti.progress import progress
from darapti.rows import Row
from darapti.runs.folder import UNFINISHED, Folder, failed

T = TypeVar("T")


def complete(
    folder: Folder,
    wanted: Mapping[str, T],
    work: Callable[[list[T]], Iterable[Sequence[Row]]],
    label: str,
    *,
    unit: str = "item",
    again: Collection[str] = (),
) -> None:
    """Give `work` what is `wanted`, by the id of its row, and append the rows as they come.

    Rows that the folder holds are not worked on, unless their ids are among `again`; those keep
    the row that they have. A whole run stays whole, with its report, until a row is added.
    """
    held = {row["id"] for row in folder.rows()}
    if not (todo := [task for id, task in wanted.items() if id not in held or id in again]):
        return
    planned = len(held | wanted.keys())
    if folder.has(UNFINISHED):
        folder.begin(planned)
    with progress(label, len(todo), unit) as bar:
        for rows in work(todo):
            if new := [row for row in rows if row["id"] not in held]:
                if not folder.has(UNFINISHED):
                    folder.begin(planned)
                folder.append(new)
            bar.update(len(rows))


@dataclass(frozen=True)
class Unfinished:
    rows: int
    """That hold a result."""
    planned: int | None
    """By the end of the step that was under way. Later steps may add more."""
    failed: int
    error: str | None

    @classmethod
    def of(cls, folder: Folder, rows: Sequence[Row], *, ended: bool = False) -> "Unfinished | None":
        """`ended` says that the run's command has just done all that it had to."""
        # Replies that were made elsewhere cannot be asked for again.
        retried = "replies" not in folder.manifest and not folder.has("analysis.json")
        errors = [row.get("error") for row in rows if retried and failed(row)]
        done, error = len(rows) - len(errors), errors[-1] if errors else None
        if folder.has(UNFINISHED):
            return cls(done, folder.read_json(UNFINISHED).get("planned"), len(errors), error)
        if errors:
            return cls(done, len(rows), len(errors), error)
        return (
            cls(done, None, 0, None) if not ended and _cut_short_in_format_1(folder, rows) else None
        )

    def __str__(self) -> str:
        of = f" of {self.planned:,}" if self.planned and self.planned > self.rows else ""
        errors = f", and {self.failed:,} more failed ({self.error})" if self.failed else ""
        return (
            f"This run is unfinished, so it has no finding: it holds {self.rows:,}{of} rows"
            f"{errors}. Run the same command to resume it."
        )


def _cut_short_in_format_1(folder: Folder, rows: Sequence[Row]) -> bool:
    """That format has no mark, so this goes by the rows of a run that never wrote its metrics."""
    manifest = folder.manifest
    if manifest["format"] > 1:
        return False
    if folder.has("metrics.json"):  # Its own, or those that `report` wrote of it.
        return b'"unfinished": {' in (folder.path / "metrics.json").read_bytes()
    if manifest["kind"] == "patching":
        return not any(row["stage"].startswith("together") for row in rows)
    if manifest["kind"] in ("benchmark", "steering") and "forms" in manifest:
        items = sum("form" in row and not row["reading"] for row in rows)
        return items == 0 or items % len(manifest["forms"]) > 0
    return False
