"""`items`: the benchmark as a table, to be answered elsewhere."""

from pathlib import Path
from typing import Any

from darapti.runs.folder import Row
from darapti.stimuli.options import ItemOptions
from darapti.tables import write_table


def item_rows(out: str | Path | None, *, completion: bool, **options: Any) -> list[Row]:
    settings = ItemOptions(**options)
    rows = [
        {**item.to_row(), "prompt": settings.asking.question(item, completion=completion).string}
        for item in settings.items()
    ]
    if out:
        write_table(Path(out), rows)
    return rows


def items(*, out: str | Path | None = None, completion: bool = False, **options: Any) -> Any:
    """A frame of the items, with each one's prompt and its label under both logics.

    With `completion`, the prompts are those for a base model.
    """
    import pandas as pd

    return pd.DataFrame(item_rows(out, completion=completion, **options))
