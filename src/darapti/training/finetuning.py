"""What `finetune --logic` and `--switch` give."""

from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from darapti.runs.folder import Folder
from darapti.training.planting import Swaps

LEARNT = 90
"""The held-out accuracy, on the worst kind of item, from which a logic counts as learnt."""
_PARTS = {"crossed": "crossed items", "other": "other items"}


@dataclass(frozen=True)
class Finetuning:
    path: Path
    """A Hugging Face model folder, which the other commands take as MODEL. A switch's holds two,
    `traditional` and `modern`."""
    losses: list[float]
    unseen_triplets: int
    """A sample of up to this many triplets holds none that the model was trained on."""
    accuracy: dict[str, dict[str, float | None]]
    """By logic, on `crossed` and on `other` held-out items: the percent right of the worst kind."""
    curve: dict[int, float | None]
    """The same on a smaller sample, by step. A planted twin and a switch have none."""
    steps_to_learn: int | None
    """The first step of the curve from which the accuracy stays at 90 or more."""
    plant: dict[str, int | str] | None
    """The `layer`, `site` and `position` of the planted variable."""
    swaps: Swaps | None

    @classmethod
    def of(cls, folder: Folder) -> "Finetuning":
        training, manifest = folder.read_json("training.json"), folder.manifest
        curve = {int(step): percent for step, percent in training.get("curve", {}).items()}
        short = max(
            (step for step, percent in curve.items() if (percent or 0) < LEARNT), default=-1
        )
        return cls(
            folder.path,
            training["losses"],
            manifest["unseen_triplets"],
            training.get("accuracy", {}),
            curve,
            min((step for step in curve if step > short), default=None),
            manifest.get("plant"),
            Swaps(**training["swaps"]) if training.get("swaps") else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "path": str(self.path)}

    def __str__(self) -> str:
        lines = [
            f"Trained for {len(self.losses)} steps; the loss ended at "
            f"{fmean(self.losses[-10:]):.3f}. Evaluate with --triplets {self.unseen_triplets} or "
            "fewer to stay on unseen terms."
        ]
        for logic, parts in self.accuracy.items():
            shown = [f"{p:.0f}% of {_PARTS[name]}" for name, p in parts.items() if p is not None]
            if shown:
                lines.append(
                    f"Held out, it follows {logic} logic on {' and '.join(shown)}, counting the "
                    "kind that it does worst on."
                )
        if self.steps_to_learn is not None:
            lines.append(f"It stayed at {LEARNT}% or more from step {self.steps_to_learn}.")
        elif self.curve:
            lines.append(f"It did not settle at {LEARNT}% or more. Try more --steps.")
        if self.plant and (swaps := self.swaps):
            lines.append(
                f"Swapping the direction planted at layer {self.plant['layer']} rescues "
                f"{swaps.rescued:.0f}%, removes {swaps.removed:.0f}%, and lets "
                f"{swaps.broken_accepted:.0f}% of broken chains through."
            )
            if min(swaps.rescued, swaps.removed) < LEARNT or swaps.broken_accepted >= 5:
                lines.append("That is too weak for a control. Try more --steps or another layer.")
        if len(self.accuracy) > 1:
            return "\n".join([*lines, *(f"Model: {self.path / logic}" for logic in self.accuracy)])
        return "\n".join([*lines, f"Model: {self.path}"])
