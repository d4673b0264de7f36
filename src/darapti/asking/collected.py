"""Replies that were collected elsewhere: the answer in each row of a table, or of a run."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from darapti.asking.replies import Answers, read_reply
from darapti.asking.responses import ENDING_FIELDS, Sent, error_fields, failure, read_response
from darapti.asking.thinking import with_thinking
from darapti.errors import UserError
from darapti.rows import Row
from darapti.tables import Record, column_name

BATCH_COLUMNS = ("response", "result")
"""Where OpenAI's and Anthropic's batch results keep a reply."""
_ENDING_COLUMNS = tuple(map(column_name, ENDING_FIELDS))
COLUMNS = {
    "reply", *BATCH_COLUMNS, *_ENDING_COLUMNS, "custom_id", "finished", "truncated", "status",
    "status_code", "error", "refused", "forced", "verdict", "thought", "tokens",
}  # fmt: skip
"""Those that are about the reply, and not about the item."""
_BLANK = ("", "nan", "none", "null", "false", "0")
# A model may answer in JSON too, so text is taken for a response only if it has such a field.
_SERIALISED = re.compile(
    r"""\s*[\[{].*?["'](?:choices|candidates|role|status_code|error|type|object)["']\s*:""",
    re.DOTALL,
)
_ERROR_TEXT = re.compile(r"\s*(?:Error code: \d{3}|(?:[\w.]*Error|\[?ERROR\]?):|\[ERROR\])")

_read = lru_cache(maxsize=4096)(read_reply)


def reply_fields(record: Record, language: str, answers: Answers | None) -> Row:
    with record.blamed():
        sent = _sent(record)
    prompt = record.cells.get("prompt")
    row: Row = {"prompt": prompt if isinstance(prompt, str) else ""}
    if sent.error:
        return row | error_fields(sent.error, refused=sent.ending == "refused")
    finished, reply = sent.ending == "finished", sent.text
    if sent.thinking.strip():
        reply = with_thinking(sent.thinking, reply if reply.strip() or finished else None)
    row |= {"reply": reply, "finished": finished}
    if _says(record, "thought") is not None:
        row["thought"] = record.flag("thought")
    if _says(record, "forced"):
        reading, row["forced"] = _read(record.text("verdict", "")), True
    else:
        reading = _read(reply, finished=finished, language=language, answers=answers)
    return row | {"verdict": reading.verdict, "status": reading.status}


def _says(record: Record, column: str) -> bool | None:
    return record.flag(column) if column in record.cells and record.text(column, "") else None


def _sent(record: Record) -> Sent:
    cells = record.cells
    status, code = record.text("status", "").lower(), record.text("status_code", "200")
    if (error := cells.get("error")) and str(error).lower() not in _BLANK:
        return failure(_parsed(error))
    if status in ("error", "errored", "failed") or not code.startswith("2"):
        return failure(f"The row is marked {status or code}")
    reply = _parsed(
        next((cells[name] for name in ("reply", *BATCH_COLUMNS) if name in cells), None)
    )
    if isinstance(reply, str) and _ERROR_TEXT.match(reply):
        return failure(reply[:300])
    try:
        sent = read_response(str(reply) if isinstance(reply, int | float) else reply)
    except (TypeError, AttributeError):
        raise UserError("The reply is not laid out as any known response. Give its text.") from None
    for column in _ENDING_COLUMNS:
        if column in cells:
            sent = sent.ended_by(record.text(column, ""))
            break
    cut = _says(record, "finished") is False or _says(record, "truncated")
    if not sent.error and (cut or status in ("truncated", "incomplete")):
        return replace(sent, ending="cut-off")
    return failure("It has no reply") if reply is None and sent.ending == "finished" else sent


def _parsed(cell: Any) -> Any:
    """A response that was saved as text, in JSON or as Python prints it, is read as a response."""
    if isinstance(cell, str) and _SERIALISED.match(cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(cell.strip()), Mapping | list):
                    read_response(value)
                    return value
    return cell
