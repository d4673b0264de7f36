"""Runs in which a back end answers items."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from darapti.asking.backend import Answered, Backend
from darapti.errors import UserError
from darapti.progress import note
from darapti.rows import Row
from darapti.runs.folder import UNFINISHED, Folder
from darapti.runs.resuming import complete
from darapti.runs.settings import held_run
from darapti.stimuli.item import Item


@contextmanager
def claim(
    backend: Backend,
    out: str | Path | None,
    identity: Row,
    facts: Row | None = None,
    *,
    title: str = "",
) -> Iterator[Folder]:
    """The folder of a run of `backend`, with `identity` added to its own. It unloads at the end."""
    try:
        if manifest := held_run(out):
            backend.resume(manifest)
        identity = backend.identity | identity
        if manifest.get("format") == 1 and not backend.scores_as_format_1():
            raise UserError(
                f"{out} scored labels that were tokenised apart from the prompt, which is wrong "
                "for this model. Choose another --out."
            )
        given = backend.options.inherited
        if "template_option" in given:  # A server's identity has them without their secrets.
            given["template_option"] = identity["template_options"]
        facts = backend.facts | {"given": given} | (facts or {})
        name = f"{title} {backend.name}".strip()
        with Folder.claim(out, name, identity, facts, backend.options.files) as folder:
            yield folder
    finally:
        backend.unload()


def items_identity(backend: Backend, kind: str = "benchmark") -> Row:
    return {"kind": kind, **backend.options.identity(completion=backend.completes)}


def answer(folder: Folder, backend: Backend, items: Sequence[Item]) -> None:
    """Add a row for each item that lacks one."""
    wanted = {item.id: item for item in items}
    complete(folder, wanted, lambda todo: as_rows(backend.ask(todo), todo), backend.name)


def as_rows(answers: Iterable[Answered], items: Sequence[Item]) -> Iterator[list[Row]]:
    by_id = {item.id: item for item in items}
    return ([by_id[id].to_row() | fields for id, fields in answered] for answered in answers)


def note_further_rows(folder: Folder, items: Sequence[Item]) -> None:
    """Those of a larger run that was cut short are refused: short replies finish first."""
    if not (extra := len({row["id"] for row in folder.rows()} - {item.id for item in items})):
        return
    beyond = f"{folder.path} holds {extra:,} rows beyond those asked for"
    planned = folder.read_json(UNFINISHED).get("planned") if folder.has(UNFINISHED) else None
    if planned and planned > len(items) + extra:
        raise UserError(
            f"{beyond}, of a larger run that is unfinished. Ask for as many as that did, or choose "
            "another --out."
        )
    note(f"{beyond}; its metrics cover them.")


def require_some_answer(folder: Folder) -> None:
    rows = folder.rows()
    if rows and all(row["status"] == "error" for row in rows):
        raise UserError(
            f"Every request to {folder.manifest['server']} failed ({rows[-1]['error']}). Check "
            "the server, then run the same command to retry."
        )
