"""What comparison.json holds: runs side by side. No model is loaded."""

import os
from collections.abc import Callable, Sequence
from itertools import combinations

from darapti.arguments import metrics as problem_metrics
from darapti.behaviour.metrics import measure
from darapti.behaviour.shifts import shifts
from darapti.errors import UserError
from darapti.progress import note
from darapti.results.labelling import Labelling
from darapti.results.opening import load
from darapti.rows import Row, plain
from darapti.runs.folder import Folder
from darapti.runs.resuming import Unfinished

# What may tell apart two runs of one name, in the order that it is tried.
_SETTINGS = (
    "revision",
    "notation",
    "prompt",
    "wording",
    "languages",
    "dtype",
    "seed",
    "system",
    "prefill",
)
_CAUSAL = ("patching", "steering", "interchange", "transplant")


def require_comparable(folders: Sequence[Folder]) -> None:
    if len({folder.path.resolve() for folder in folders}) < max(2, len(folders)):
        raise UserError("Name at least two runs to compare, each once.")
    for folder in folders:
        if (kind := folder.manifest["kind"]) not in ("benchmark", "arguments", *_CAUSAL):
            raise UserError(f"{folder.path} holds a {kind}. Name the runs of single models.")
        if Unfinished.of(folder, folder.rows()):
            raise UserError(f"{folder.path} is unfinished. Run its command again to resume it.")


def save_comparison(
    home: Folder, folders: Sequence[Folder], learnt: Sequence[Row | None] = (), **more: object
) -> None:
    """An earlier comparison that says something else is set aside, with its report."""
    data = _comparison(folders, home)
    for run, learning in zip(data["runs"], learnt, strict=False):
        run["learning"] = learning
    data = plain(data | more)
    if home.has("comparison.json") and home.read_json("comparison.json") != data:
        note(f"The earlier comparison is kept in {home.keep_analysis()}.")
    home.write_json("comparison.json", data)


def _comparison(folders: Sequence[Folder], home: Folder) -> Row:
    def link(folder: Folder) -> Row:
        path = os.path.relpath(folder.path.resolve(), home.path.resolve())
        return {"path": path, "manifest": folder.manifest}

    causal = [
        {**link(folder), "metrics": load(folder.path).metrics}
        for folder in folders
        if folder.manifest["kind"] in _CAUSAL
    ]
    labelled = _arguments([f for f in folders if f.manifest["kind"] == "arguments"], link)
    folders = [folder for folder in folders if folder.manifest["kind"] == "benchmark"]
    names = _names(folders)
    rows = [folder.rows() for folder in folders]
    runs = [
        {
            "name": name,
            **link(folder),
            "rows": len(own),
            "metrics": measure(own) if own else None,
            "probes": folder.read_json("probes.json") if folder.has("probes.json") else None,
        }
        for name, folder, own in zip(names, folders, rows, strict=True)
    ]
    moved = shifts({name: own for name, own in zip(names, rows, strict=True) if own})
    probed = [(run["name"], f) for run, f in zip(runs, folders, strict=True) if run["probes"]]
    directions: Row = {}
    if len(probed) > 1:
        from darapti.probing.comparison import compare_directions

        directions = dict(compare_directions(dict(probed)))
    return {"runs": runs, "shifts": moved, "directions": directions, "causal": causal, **labelled}


def _arguments(folders: Sequence[Folder], link: Callable[[Folder], Row]) -> Row:
    """Runs on one set of arguments are also compared pair by pair, a condition at a time."""
    names, results = _names(folders), [Labelling(folder.path) for folder in folders]
    runs = [
        {**result.summary, "name": name, **link(folder)}
        for name, result, folder in zip(names, results, folders, strict=True)
    ]
    rows = [folder.rows() for folder in folders]
    changes = [
        {"from": names[a], "to": names[b], **change}
        for a, b in combinations(range(len(runs)), 2)
        if results[a].asked == results[b].asked
        for change in problem_metrics.between(rows[a], rows[b])
    ]
    return {"arguments": runs, "argument_changes": changes} if runs else {}


def _names(folders: Sequence[Folder]) -> list[str]:
    manifests = [folder.manifest | _dtype_read(folder) for folder in folders]
    names = []
    for own in manifests:
        alike = [manifest for manifest in manifests if manifest["name"] == own["name"]]
        details = [
            f"{key} {_shown(value)}"
            for key in _SETTINGS
            if (value := own.get(key)) is not None
            and any(other.get(key) != value for other in alike)
            and _shown(value)
        ]
        names.append(own["name"] + (f" ({', '.join(details)})" if details else ""))
    return [
        name if names.count(name) == 1 else f"{name} [{i + 1}: {folders[i].path.resolve().name}]"
        for i, name in enumerate(names)
    ]


def _dtype_read(folder: Folder) -> Row:
    """A manifest has the dtype of the answers. A run with none has that of its activations."""
    only_read = folder.has("probes.json") and not folder.rows()
    return {"dtype": folder.read_json("probes.json")["dtype"]} if only_read else {}


def _shown(setting: object) -> str:
    if isinstance(setting, dict):
        setting = list(filter(None, setting.values()))
    return ",".join(setting)[:24] if isinstance(setting, list) else str(setting)[:12]
