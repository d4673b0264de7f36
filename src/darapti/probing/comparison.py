"""The part of `compare` that reads two or more probed runs' activations."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from safetensors.numpy import load_file

from darapti.engine.readout import related
from darapti.probing import across
from darapti.probing.contrasts import Design, examples
from darapti.probing.folds import ESTIMATORS, Folds
from darapti.probing.search import Place, obstacle
from darapti.runs.activations import Activations
from darapti.runs.folder import Folder, Row

_COMPARED = ("existence", "needs-import", "stance", "validity")


@dataclass(frozen=True)
class _Probed:
    name: str
    manifest: Row
    probes: Row
    store: Activations
    rows: dict[str, Row]
    basis: Any

    @classmethod
    def open(cls, name: str, folder: Folder) -> "_Probed":
        probes = folder.read_json("probes.json")
        store = Activations(folder.path / "activations" / probes["dtype"])
        keys = frozenset(Place(s, p).key for s in probes["sites"] for p in probes["positions"])
        probed = {id for split in probes.get("splits", {}).values() for id in split}
        rows = {
            row["id"]: row
            for row in folder.rows()
            if row["triplet"] in probed and not store.lacks(row["id"], keys)
        }
        basis = load_file(folder.path / "directions.safetensors")["basis"] if rows else None
        return cls(name, folder.manifest, probes, store, rows, basis)


def compare_directions(folders: Mapping[str, Folder]) -> Row:
    runs = [_Probed.open(name, folder) for name, folder in folders.items()]
    found: Row = {"pairs": [], "transfer": [], "refused": []}
    for one, other in combinations(runs, 2):
        names = {"one": one.name, "other": other.name}
        shared = [row for id, row in one.rows.items() if id in other.rows]
        if reason := _refusal(one, other, shared):
            found["refused"].append({**names, "reason": reason})
            continue
        table, seed = examples(shared), one.manifest["seed"]
        common = [
            Place(site, position)
            for site in one.probes["sites"]
            for position in one.probes["positions"]
            if site in other.probes["sites"] and position in other.probes["positions"]
        ]
        same_text = all(row["prompt"] == other.rows[row["id"]]["prompt"] for row in shared)
        for name in _COMPARED:
            results = [run.probes["contrasts"].get(name, {}) for run in (one, other)]
            if not all("site" in result for result in results):
                continue
            design = Design.of(name, table)
            if reason := obstacle(design):
                found["refused"].append({**names, "reason": f"on the items they share, {reason}"})
                continue
            whole = [place for place in common if not place.site.endswith("hook_z")]
            curves = across.cosines(design, one.store, other.store, whole, seed)
            found["pairs"].append(
                {**names, "contrast": name, "same_text": same_text, "curves": curves}
            )
            folds = Folds(design, seed=seed)
            for source, result in zip((one, other), results, strict=True):
                place = Place(result["site"], result["position"], result["head"])
                estimator = ESTIMATORS.index(result["estimator"])
                for target in (one, other) if Place(place.site, place.position) in common else ():
                    auroc = across.probe_transfer(
                        folds, source.store, target.store, place, estimator
                    )
                    entry = {"source": source.name, "target": target.name, "auroc": auroc}
                    found["transfer"].append({"contrast": name, **entry})
    return found


def _refusal(one: _Probed, other: _Probed, shared: list[Row]) -> str | None:
    if not one.rows or not other.rows:
        return "a run's activations are not on disk"
    if not related(one.basis, other.basis):
        return "the models are unrelated, so their directions have no basis in common"
    if not shared or one.manifest["terms"] != other.manifest["terms"]:
        return "the runs share no items"
    return None
