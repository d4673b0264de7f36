"""Which rows may support a finding. No model is needed."""

from collections.abc import Sequence
from statistics import fmean

from darapti.asking.answering import ENOUGH
from darapti.asking.thinking import split_reply
from darapti.rows import Row

TRACE = "trace/"
"""How the id of a replayed trace's row begins."""


def on_labels(*probabilities: float | None) -> bool:
    """Whether the model would say one of the labels. Replies and format 1 rows record none."""
    return all(held is None or held >= ENOUGH for held in probabilities)


def mean_label_probability(rows: Sequence[Row]) -> float | None:
    """It also stands in for the rows that a resumed run has from format 1."""
    held = [row["label_probability"] for row in rows if row.get("label_probability") is not None]
    return fmean(held) if held else None


def without_thinking(rows: Sequence[Row], mode: str | None) -> set[str]:
    """The ids of the prompts whose replayed trace holds no thinking."""
    return {
        row["id"].removeprefix(TRACE)
        for row in rows
        if mode == "thinking" and row.get("stage") == "trace"
        if not row.get("thought", split_reply(row["reply"])[0])
    }
