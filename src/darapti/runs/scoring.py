"""The rows of a run whose replies were written before: in a table, or in another run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from darapti.asking.collected import BATCH_COLUMNS, COLUMNS, reply_fields
from darapti.asking.replies import Answers
from darapti.errors import UserError
from darapti.rows import Row, digest
from darapti.runs.folder import UNFINISHED, Folder
from darapti.stimuli.recovering import recover
from darapti.tables import Record, read_table

Columns = str | Mapping[str, str] | None
_LAYOUTS = (("reply",), *(("custom_id", column) for column in BATCH_COLUMNS))


@dataclass(frozen=True)
class Replies:
    name: str
    rows: list[Row]
    content: str
    """A digest of what was read."""
    answers: Answers | None
    facts: Row = field(default_factory=dict)

    @classmethod
    def of_table(
        cls, path: Path, answers: Answers | None, items: Path | None, columns: Columns
    ) -> "Replies":
        records = read_table(path, *_LAYOUTS, columns=columns)
        records = _joined(records, items) if items else list(map(_with_custom_id, records))
        content = digest([record.cells for record in records])
        described = [
            Record(r.where, {name: cell for name, cell in r.cells.items() if name not in COLUMNS})
            for r in records
        ]
        rows = [
            item | reply_fields(record, item["language"], answers)
            for record, item in zip(records, recover(described, content[:6]), strict=True)
        ]
        return cls(
            path.name.removesuffix(".gz").rpartition(".")[0] or path.name, rows, content, answers
        )

    @classmethod
    def of_run(cls, path: Path, answers: Answers | None) -> "Replies":
        """Read by the run's own answer words, unless others are given."""
        source = Folder(path)
        manifest, rows = source.manifest, source.rows()
        if manifest["kind"] != "benchmark" or not any("reply" in row for row in rows):
            raise UserError(f"{path} holds no replies to read. Use `report` to redraw it.")
        if source.has(UNFINISHED):
            raise UserError(f"{path} is unfinished. Run its command again to resume it.")
        if not answers and (words := manifest.get("answers")):
            answers = words[0], words[1]
        content = digest(rows)
        for row in rows:
            if "reply" in row and row["status"] != "error":
                given = {key: row.get(key) for key in ("reply", "finished", "forced", "verdict")}
                record = Record(f"{path}, {row['id']}", given | {"prompt": row.get("prompt")})
                row |= reply_fields(record, row["language"], answers)
        facts = {key: manifest.get(key) for key in ("prompt", "parameters", "generation")}
        return cls(manifest["name"], rows, content, answers, facts)

    @property
    def identity(self) -> Row:
        answers = {"answers": self.answers} if self.answers else {}
        return {"kind": "benchmark", "replies": self.content, **answers}


def _key(record: Record) -> str:
    return record.text("custom_id", "") or record.text("id", "")


def _with_custom_id(record: Record) -> Record:
    """A batch result's `id` is the service's, and the user's is its `custom_id`."""
    if "custom_id" not in record.cells or "family" in record.cells:
        return record
    return replace(record, cells={**record.cells, "id": _key(record)})


def _joined(records: Sequence[Record], items: Path) -> list[Record]:
    """Each reply with the columns of its item, found by `id` or `custom_id`."""
    known: dict[str, Record] = {}
    for item in read_table(items, ("id",), ("custom_id",)):
        for key in {item.text("id", ""), item.text("custom_id", "")} - {""}:
            if known.setdefault(key, item) is not item:
                raise item.error(f"the id {key!r} is used twice. Give each item its own.")
    if unknown := [record for record in records if _key(record) not in known]:
        raise unknown[0].error(
            f"{items} has no item with the id {_key(unknown[0])!r}, and {len(unknown):,} of "
            f"{len(records):,} replies match none. Give the table that was answered."
        )
    joined = []
    for record in records:
        asked = {k: v for k, v in known[_key(record)].cells.items() if k not in COLUMNS}
        kept = {k: v for k, v in record.cells.items() if k in COLUMNS or k == "prompt"}
        joined.append(Record(record.where, {"id": _key(record), **asked, **kept}))
    return joined
