"""Copy runs into results/, less activations, weights and any text of outside data.

python results/keep.py runs/folio results/folio
"""

import gzip
import shutil
from pathlib import Path

import cyclopts

from darapti.files import json_lines
from darapti.runs.folder import Folder

KEPT = ("manifest", "metrics", "probes", "comparison", "arguments", "training", "candidates")


def main(source: Path, target: Path) -> None:
    for run in (Folder(file.parent) for file in source.rglob("manifest.json")):
        home = target / run.path.relative_to(source)
        (home / "figures").mkdir(parents=True, exist_ok=True)
        names = [*(f"{name}.json" for name in KEPT), "directions.safetensors", "terms.csv"]
        for file in (*(run.path / name for name in names), *run.path.glob("figures/*.png")):
            if file.exists():
                shutil.copyfile(file, home / file.relative_to(run.path))
        dropped = ("prompt", "reply") if run.manifest["kind"] == "arguments" else ()
        rows = [{key: row[key] for key in row if key not in dropped} for row in run.rows()]
        if rows:
            (home / "responses.jsonl.gz").write_bytes(gzip.compress(json_lines(rows), mtime=0))


if __name__ == "__main__":
    cyclopts.run(main)
