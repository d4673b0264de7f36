"""What a twin is taught, in which weights, and whether this machine can train them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from torch import Tensor

from darapti.asking.local import Local
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.hardware import Hardware
from darapti.errors import UserError
from darapti.logic.propositions import Logic
from darapti.training.lessons import EASY_UNTIL

# A float32 weight, its gradient, Adam's two moments, and the half-precision copy that a pass uses.
_BYTES_IN_TRAINING = 4 + 4 + 8 + 2
# The rest of the memory is for activations, of which a step can hold fewer at once.
_TRAINING_SHARE = 0.9


@dataclass(frozen=True)
class Patience:
    """The loss of the crossed items is flat for a time that depends on the model, the layer and
    the seed, and then falls. So the schedule is held at a point until it has."""

    steps: int
    """The most that are added."""
    loss: float
    """Below any level at which it rests while a part of the task is not learnt."""
    at: float = EASY_UNTIL
    """The share of the schedule that is done by then."""
    window: int = 15
    """Steps that the loss is averaged over."""

    def added(self, losses: Sequence[float], end: int) -> int:
        """So far, to a stage that would have ended after `end` steps."""
        most = max(0, min(self.steps, len(losses) - end + 1))
        recent = (fmean(losses[end + added - self.window : end + added]) for added in range(most))
        return next((added for added, loss in enumerate(recent) if loss < self.loss), most)


@dataclass(frozen=True)
class Recipe:
    logic: Logic | None
    """None for a switch, which is taught both."""
    blocks: list[int] | None
    """None trains every weight."""
    steps: int
    learning_rate: float
    batch: int
    """Items of one triplet in a step, beside the crossed ones."""
    sets: int | None = None
    """Sets of crossed premises in a step, each with 8 items."""
    patience: tuple[Patience, ...] = ()

    def added(self, losses: Sequence[float]) -> int:
        """The steps for which the schedule has been held, given the loss of each step so far."""
        added = 0
        for hold in self.patience:
            added += hold.added(losses, round(hold.at * self.steps) + added)
        return added

    def rate(self, step: int) -> float:
        """Up over the first tenth of the steps, and down over the last third."""
        return self.learning_rate * min(1, 10 * (step + 1) / self.steps, 3 - 3 * step / self.steps)

    def weights(self, module: Any, local: Local) -> list[Tensor]:
        roots = [local.sites.blocks[block] for block in self.blocks] if self.blocks else [""]
        return [weight for root in roots for weight in module.get_submodule(root).parameters()]


def training_hardware(
    checkpoint: Checkpoint, choices: Sequence[Hardware], trained: int, remedy: str
) -> Hardware:
    """The first of the choices on which `trained` parameters can be trained."""
    if choices[0].dtype == "float16":
        raise UserError("Training is unstable in float16. Use float32 or bfloat16.")
    if checkpoint.quantisation:
        raise UserError(
            f"{checkpoint.name} is quantised, and cannot be trained. Name its original."
        )
    for hardware in choices:
        frozen = (checkpoint.parameters - trained) * hardware.torch_dtype.itemsize
        if (needed := frozen + trained * _BYTES_IN_TRAINING) <= _TRAINING_SHARE * hardware.memory:
            return hardware
    raise UserError(
        f"Training {trained / 1e6:,.0f} million weights of {checkpoint.name} takes "
        f"{needed / 1e9:.1f} GB, and {hardware.device} has {hardware.memory / 1e9:.1f} GB of "
        f"memory. {remedy}"
    )


def hardware_choices(first: Hardware, memories: tuple[int, ...], dtype: str) -> list[Hardware]:
    """One device before several, and the frozen weights in float32 before bfloat16."""
    dtypes = [first.dtype, "bfloat16"] if dtype == "auto" else [dtype]
    spreads = (first.memories, memories)
    return [replace(first, dtype=kind, memories=spread) for spread in spreads for kind in dtypes]
