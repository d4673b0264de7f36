"""`score`: metrics for replies that were produced elsewhere, or that are to be read again."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from darapti.errors import UserError
from darapti.files import json_lines, write_whole
from darapti.results.evaluation import Evaluation
from darapti.runs.command import recorded
from darapti.runs.folder import Folder
from darapti.runs.scoring import Columns, Replies
from darapti.stimuli.answers import read_answers


@recorded
def score(
    file: str | Path,
    *,
    out: str | Path | None = None,
    answers: str | Sequence[str] | None = None,
    items: str | Path | None = None,
    columns: Columns = None,
) -> Evaluation:
    """Read each reply in a table, or in a run folder. Without `out`, nothing is kept on disk.

    `answers` are the words for valid and invalid. `items` is a table that says which item each
    `id` or `custom_id` is. `columns` gives the file's names for ours, as in `reply=output`.
    """
    path, words = Path(file), None if answers is None else read_answers(answers)
    if not path.is_dir():
        replies = Replies.of_table(path, words, Path(items) if items else None, columns)
    elif items or columns:
        raise UserError("--items and --columns are for a table of replies, not a run. Drop them.")
    else:
        replies = Replies.of_run(path, words)
    if all(row["reading"] for row in replies.rows):
        raise UserError(f"Every row of {path} states a reading. Add rows without one.")
    scratch = None if out else TemporaryDirectory(prefix="darapti-")
    place = scratch.name if scratch else out
    with Folder.claim(place, replies.name, replies.identity, replies.facts) as folder:
        write_whole(folder.path / "responses.jsonl", json_lines(replies.rows))
        folder.finish()
        result = Evaluation(folder.path, scratch)
        return result if scratch else result.redraw()
