"""What a run keeps for probes: its activations, the rows that they belong to, and directions."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from darapti.errors import UserError
from darapti.files import write_whole
from darapti.probing.records import Probes
from darapti.resampling import Floats
from darapti.rows import Row
from darapti.runs.activations import Activations
from darapti.runs.folder import Folder

PROBES = "probes.json"
DIRECTIONS = "directions.safetensors"
_UNANSWERED = "unanswered.json"


class SavedExamples(TypedDict):
    """A contrast's items, and all that its saved directions were fitted or chosen on."""

    labels: dict[str, bool]
    trained: list[str]
    groups: list[str]
    terms: list[str]
    schemas: list[str]


def read_probes(folder: Folder) -> Probes:
    probes = folder.read_json(PROBES)
    if not isinstance(probes.get("contrasts"), dict):
        raise UserError(f"{folder.path / PROBES} is damaged. Delete it and run `probe` again.")
    return cast(Probes, probes)


def activations_of(folder: Folder) -> Activations:
    kept = [path for path in folder.home.glob("activations/*") if "random" not in path.name]
    named = folder.home / "activations" / folder.manifest.get("dtype", "")
    return Activations(named if named in kept or not kept else kept[0])


def rows_read(folder: Folder) -> list[Row]:
    """The run's rows, and those of the items that were read with no answer."""
    rows = folder.rows()
    answered = {row["id"] for row in rows}
    return rows + [row for id, row in _unanswered(folder).items() if id not in answered]


def _unanswered(folder: Folder) -> dict[str, Row]:
    home = Folder(folder.home / "activations")
    return home.read_json(_UNANSWERED) if home.has(_UNANSWERED) else {}


def keep_unanswered(folder: Folder, rows: Sequence[Row]) -> None:
    held = _unanswered(folder)
    if new := {row["id"]: row for row in rows if row["id"] not in held}:
        content = json.dumps(held | new, ensure_ascii=False)
        write_whole(folder.home / "activations" / _UNANSWERED, content)


def write_directions(
    folder: Folder,
    vectors: Mapping[str, Floats],
    origin: Mapping[str, str],
    examples: Mapping[str, SavedExamples],
) -> None:
    tensors = {name: np.ascontiguousarray(vector) for name, vector in vectors.items()}
    write_whole(
        folder.path / DIRECTIONS, save(tensors, {**origin, "examples": json.dumps(examples)})
    )


@contextmanager
def opened_directions(folder: Folder) -> Iterator[Any]:
    file: Path = folder.path / DIRECTIONS
    try:
        with safe_open(file, "np") as tensors:
            yield tensors
    except (SafetensorError, FileNotFoundError):
        state = "damaged" if file.exists() else "missing"
        raise UserError(
            f"{file} is {state}. Run its `probe` command again, which writes it anew from the "
            "saved activations."
        ) from None
