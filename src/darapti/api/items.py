"""`items`: the benchmark, or a user's items as they were read, as a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from darapti.progress import note
from darapti.rows import Row
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.own import summary
from darapti.tables import write_table

if TYPE_CHECKING:
    from pandas import DataFrame


def item_rows(out: str | Path | None, *, completion: bool, **options: Any) -> list[Row]:
    settings = ItemOptions(**options)
    rows = [
        {**item.to_row(), "prompt": settings.asking.question(item, completion=completion).string}
        for item in settings.build_items()
    ]
    if out:
        write_table(Path(out), rows)
    if settings.items:
        note(summary(settings.own_items))
    return rows


def items(
    *, out: str | Path | None = None, completion: bool = False, **options: Any
) -> "DataFrame":
    """A frame of the items, with each one's prompt and its label under both logics.

    With `completion`, the prompts are those for a base model.
    """
    import pandas as pd

    return pd.DataFrame(item_rows(out, completion=completion, **options))
