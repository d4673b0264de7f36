"""`compare`: behaviour and directions across runs."""

from pathlib import Path

from darapti.results.base import Result
from darapti.results.comparison import Comparison
from darapti.rows import digest
from darapti.runs.command import recorded
from darapti.runs.folder import Folder
from darapti.studies.comparing import require_comparable, save_comparison


@recorded
def compare(*runs: str | Path | Result, out: str | Path | None = None) -> Comparison:
    """Set runs side by side. No model is loaded."""
    folders = [Folder(Path(run)) for run in runs]
    require_comparable(folders)
    identity = {"kind": "comparison", "runs": [digest(folder.manifest) for folder in folders]}
    with Folder.claim(out, "comparison", identity) as folder:
        save_comparison(folder, folders)
        return Comparison.finish(folder)
