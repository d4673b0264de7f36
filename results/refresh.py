"""Measure the kept runs again from their rows, and redraw the figures that they keep.

python results/refresh.py
"""

from pathlib import Path

import cyclopts

import darapti
from darapti.reporting import page
from darapti.reporting.sections import Chart
from darapti.runs.folder import Folder


def main(results: Path = Path(__file__).parent, *, figures: bool = True) -> None:
    for folder in (Folder(file.parent) for file in sorted(results.rglob("manifest.json"))):
        if (kind := folder.manifest["kind"]) == "terms":
            continue
        run = darapti.load(folder.path)
        folder.write_json(
            "comparison.json" if kind == "comparison" else "metrics.json", run.metrics
        )
        charts = {
            name: part for _, name, part in page.named(run.sections) if isinstance(part, Chart)
        }
        for file in folder.path.glob("figures/*.png") if figures else ():
            if file.stem in charts:
                file.write_bytes(page.png(charts[file.stem]))
            else:
                file.unlink()


if __name__ == "__main__":
    cyclopts.run(main)
