"""How soon each checkpoint of a study learns modern logic."""

from collections.abc import Sequence

from darapti.reporting.checkpoints import Checkpoint
from darapti.reporting.sections import Data, Section, Table

MEANING = (
    "Steps to learn: a copy was fine-tuned on modern logic, and from that step on got 90% of each "
    "kind of held-out item right. It is one seed."
)


def section(runs: Sequence[Data]) -> Section | None:
    taught = [Checkpoint.of(run, None) for run in runs if run.get("learning")]
    if not taught:
        return None
    rows = [{"Checkpoint": c.label, "Steps to learn": c.steps_to_learn} for c in taught]
    steps = "; ".join(f"{c.name}, {c.steps_to_learn}" for c in taught)
    finding = f"Steps of fine-tuning to learn modern logic: {steps}."
    return Section(
        "How soon each learns modern logic", [finding], [Table("learning", MEANING, rows)]
    )
