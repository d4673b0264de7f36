"""Copy runs into results/, less activations, weights and any text of outside data.

python results/keep.py runs/folio results/folio
"""

import gzip
import shutil
from pathlib import Path

import cyclopts
from safetensors import safe_open
from safetensors.numpy import save_file

from darapti.files import json_lines
from darapti.runs.folder import Folder

KEPT = ("manifest", "metrics", "probes", "comparison", "arguments", "training", "candidates")
# A comparison draws these again for each of its runs.
REPEATED = ("forms", "layers", "positions", "lens")


def keep_directions(run: Folder, home: Path) -> None:
    """A contrast that was found keeps every site, and any other only the site that it chose."""
    results = run.read_json("probes.json")["contrasts"]

    def wanted(contrast: str, estimator: str, site: str, *position_and_head: str) -> bool:
        return results[contrast]["found"] or site == results[contrast].get("site")

    with safe_open(run.path / "directions.safetensors", "np") as file:
        names = [name for name in file.keys() if name == "basis" or wanted(*name.split("|"))]  # noqa: SIM118
        tensors = {name: file.get_tensor(name) for name in names}
        save_file(tensors, home / "directions.safetensors", file.metadata())


def main(source: Path, target: Path) -> None:
    for run in (Folder(file.parent) for file in source.rglob("manifest.json")):
        home = target / run.path.relative_to(source)
        (home / "figures").mkdir(parents=True, exist_ok=True)
        repeated = REPEATED if run.manifest["kind"] == "comparison" else ()
        figures = [f for f in run.path.glob("figures/*.png") if not f.name.startswith(repeated)]
        texts = [run.path / "terms.csv", *run.path.glob("inputs/template.*")]
        for file in (*(run.path / f"{n}.json" for n in KEPT), *texts, *figures):
            if file.exists():
                copy = home / file.relative_to(run.path)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
        if run.has("directions.safetensors"):
            keep_directions(run, home)
        dropped = ("prompt", "reply") if run.manifest["kind"] == "arguments" else ()
        rows = [{key: row[key] for key in row if key not in dropped} for row in run.rows()]
        if rows:
            (home / "responses.jsonl.gz").write_bytes(gzip.compress(json_lines(rows), mtime=0))


if __name__ == "__main__":
    cyclopts.run(main)
