"""Open a run folder of any kind."""

from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.reporting.paper import COLUMN
from darapti.results.base import Result
from darapti.results.causal import Patching, Steering
from darapti.results.comparison import Comparison
from darapti.results.evaluation import Evaluation
from darapti.results.interchange import Interchange, Transplant
from darapti.results.labelling import Labelling
from darapti.results.probing import Probing
from darapti.results.tracing import Tracing
from darapti.runs.folder import Folder


def load(run: str | Path) -> Result:
    """Open a run folder."""
    folder = Folder(Path(run))
    kinds: dict[str, Any] = {
        "benchmark": Probing if folder.has("probes.json") else Evaluation,
        "arguments": Labelling,
        "comparison": Comparison,
        "patching": Patching,
        "steering": Steering,
        "interchange": Interchange,
        "transplant": Transplant,
        "trace": Tracing,
    }
    if (kind := folder.manifest["kind"]) not in kinds:
        raise UserError(f"{run} holds a run of {kind}, which has no report. Give it to `evaluate`.")
    return kinds[kind](folder.path)


def report(run: str | Path, *, paper: bool = False, width: float | None = None) -> Result:
    """Redraw a run's metrics, tables, figures and page from its saved files, with no model.

    With `paper`, or a `width` in inches, also write its figures as PDF and its methods as LaTeX.
    """
    if width is not None and not 3 <= width <= 10:
        raise UserError(f"--width is in inches, from 3 to 10, not {width:g}.")
    result = load(run)
    with Folder(result.path).locked():
        return result.redraw(width or (COLUMN if paper else None))
