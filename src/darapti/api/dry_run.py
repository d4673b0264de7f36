"""`--dry-run`: what a run would cost."""

from pathlib import Path
from typing import Any

from darapti.asking.backend import open_backend
from darapti.asking.costs import Costs, cost
from darapti.engine.names import expand_presets
from darapti.options import Options


def dry_run(*models: str | Path, **options: Any) -> Costs:
    """Items, tokens and memory for `evaluate`. No weights are fetched."""
    settings = Options(**options)
    names = list(map(str, models)) if settings.server else expand_presets(models)
    return Costs([cost(open_backend(name, settings), settings.build_items()) for name in names])
