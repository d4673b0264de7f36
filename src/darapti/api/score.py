"""`score`: metrics for replies that were produced elsewhere, or that are to be read again."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from darapti.asking.replies import read_reply
from darapti.errors import UserError, require_choice
from darapti.files import json_lines, write_whole
from darapti.logic.propositions import LOGICS, TERMS
from darapti.results.evaluation import Evaluation
from darapti.runs.folder import Folder, Row, digest
from darapti.stimuli.languages import language_code
from darapti.stimuli.syllogisms import pattern_name, select_patterns
from darapti.tables import Record, read_table

_COLUMNS = ("form", "language", "empty", "reply")


def score(file: str | Path, *, out: str | Path | None = None) -> Evaluation:
    """Read each reply in a table, or in a run folder. Without `out`, nothing is kept on disk."""
    path = Path(file)
    facts = {}
    if path.is_dir():
        source = Folder(path)
        facts = {key: source.manifest.get(key) for key in ("prompt", "parameters", "generation")}
        name = source.manifest["name"]
        records = [Record(f"{path}, {row['id']}", row) for row in source.rows()]
        if not records or any({"reply", "form"} - set(record.cells) for record in records):
            raise UserError(f"{path} holds no replies to read. Use `report` to redraw it.")
    else:
        name, records = path.stem, read_table(path, _COLUMNS)
    content = digest([record.cells for record in records])
    counts: Counter[object] = Counter()
    rows = [_read(record, counts, content[:6]) for record in records]
    if all(row["reading"] for row in rows):
        raise UserError(f"Every row of {path} states a reading. Add rows without one.")
    scratch = None if out else TemporaryDirectory(prefix="darapti-")
    identity = {"kind": "benchmark", "replies": content}
    with Folder.claim(scratch.name if scratch else out, name, identity, facts) as folder:
        write_whole(folder.path / "responses.jsonl", json_lines(rows))
        folder.finish()
        result = Evaluation(folder.path, scratch)
        return result if scratch else result.redraw()


def _read(record: Record, counts: Counter[object], source: str) -> Row:
    form, language, empty = record.text("form"), record.text("language"), record.flag("empty")
    reading = record.text("reading", "").lower() or None
    with record.blamed():
        language = language_code(language)
        patterns = select_patterns([pattern_name(form, record.text("existence", "").lower())])
        if reading:
            require_choice("reading", reading, LOGICS)
        if len(patterns) > 1:
            raise UserError(f"{form!r} is not one form.")
    form, existence = str(patterns[0][0]), patterns[0][1]
    pattern = pattern_name(form, existence) + (f"@{reading}" if reading else "")
    counts[language, empty, pattern] += 1
    # Without ids, the nth replies to the forms of a cell count as one triplet.
    unnamed = f"{source}-{'e' if empty else 'r'}{counts[language, empty, pattern]}"
    triplet = record.text("triplet", unnamed)
    id = f"{triplet}/{language}/{pattern}"
    sample, counts[id] = counts[id], counts[id] + 1
    row: Row = {
        "id": f"{id}#{sample}" if sample else id,
        "triplet": triplet,
        "language": language,
        "empty": empty,
        **{term: record.text(term) for term in TERMS if record.text(term, "")},
        "form": form,
        "existence": existence,
        "reading": reading,
        "sample": sample,
        "prompt": str(record.cells.get("prompt") or ""),
        "reply": str(record.cells.get("reply") or ""),
    }
    if record.text("status", "") == "error":
        return row | {"verdict": None, "status": "error"}
    if record.text("forced", "") and record.flag("forced"):
        return row | {**asdict(read_reply(record.text("verdict", ""))), "forced": True}
    finished = record.text("finish_reason", "") != "length"
    finished &= not record.text("finished", "") or record.flag("finished")
    read = read_reply(row["reply"], finished=finished, language=language)
    return row | {"finished": finished, **asdict(read)}
