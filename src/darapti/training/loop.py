"""Optimiser steps that can be resumed."""

import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from darapti.engine.linear import onednn_works
from darapti.engine.memory import memory_errors
from darapti.errors import OutOfMemory, UserError
from darapti.files import append, replacing
from darapti.progress import progress
from darapti.rows import Row
from darapti.runs.folder import Folder

STATE = "training.safetensors"
SAVE_EVERY_SECONDS = 120
# A large state is saved more seldom, so that saving takes no more than this share of the time.
SAVING_SHARE = 0.03
Losses = Callable[[int, int], Iterable[torch.Tensor]]
"""From a step, and how many examples to run at once, to the parts that sum to its loss."""


def half_precision(module: Any) -> torch.autocast:
    """Passes in bfloat16 over float32 weights, where that is faster or other weights are in it."""
    device = module.device.type
    fast = device == "cuda" or (device == "cpu" and onednn_works(torch.bfloat16))
    weights = list(module.parameters())
    # In a tiny model, half precision costs more than it saves.
    large = sum(weight.numel() for weight in weights) > 1e7
    mixed = any(weight.dtype == torch.bfloat16 for weight in weights)
    return torch.autocast(device, torch.bfloat16, enabled=mixed or (fast and large))


def trainable(weights: list[torch.Tensor]) -> list[torch.Tensor]:
    """They are held in float32, as most steps are smaller than bfloat16's rounding."""
    for weight in weights:
        weight.data = weight.data.float()
        weight.requires_grad_(True)
    return weights


def save_model(module: Any, tokenizer: Any, path: Path) -> None:
    try:
        module.save_pretrained(path)
    except SafetensorError as error:
        raise OSError(error) from None
    tokenizer.save_pretrained(path)
    for file in filter(Path.is_file, path.iterdir()):
        append(file, b"")


class Training:
    """It starts from the state that the folder holds, if any."""

    def __init__(
        self,
        folder: Folder,
        optimiser: torch.optim.Optimizer,
        batch: int,
        *,
        clip: float | None = None,
    ) -> None:
        self.folder, self.optimiser, self.clip = folder, optimiser, clip
        self.at_once = batch
        self.weights: list[torch.Tensor] = optimiser.param_groups[0]["params"]
        self.losses: list[float] = []
        self._due = time.monotonic() + SAVE_EVERY_SECONDS
        if folder.has(STATE):
            self._restore()

    def run(self, losses: Losses, until: Callable[[], int], name: str = "Training") -> None:
        """`until` gives the number of steps, which may grow as they are taken."""
        start = len(self.losses)
        with progress(name, until() - start, "step") as bar:
            while (step := len(self.losses)) < until():
                bar.total = until() - start
                if not math.isfinite(loss := self._gradients(losses, step)):
                    raise UserError(
                        f"The loss is not finite at step {step}. Lower --learning-rate."
                    )
                if self.clip:
                    torch.nn.utils.clip_grad_norm_(self.weights, self.clip)
                with memory_errors():
                    self.optimiser.step()
                self.optimiser.zero_grad()
                self.losses.append(loss)
                bar.set_postfix(loss=f"{np.mean(self.losses[-10:]):.3f}", refresh=False)
                bar.update()
                if time.monotonic() >= self._due:
                    self._save()

    def _gradients(self, losses: Losses, step: int) -> float:
        """If memory runs out, the same batch goes through in smaller parts."""
        while True:
            try:
                total = 0.0
                with memory_errors():
                    for loss in losses(step, self.at_once):
                        loss.backward()
                        total += loss.item()
                return total
            except OutOfMemory:
                if self.at_once == 1:
                    raise
                self.at_once //= 2
                self.optimiser.zero_grad()

    def finish(self, facts: Row) -> None:
        """training.json says that the model in the folder is whole."""
        self.folder.write_json("training.json", {"losses": self.losses, **facts})
        (self.folder.path / STATE).unlink(missing_ok=True)

    def _save(self) -> None:
        start = time.monotonic()
        state = {"losses": torch.tensor(self.losses)}
        for i, weight in enumerate(self.weights):
            moments = {"weight": weight.detach(), **self.optimiser.state[weight]}
            state |= {f"{i}.{name}": tensor for name, tensor in moments.items()}
        with replacing(self.folder.path / STATE) as partial:
            try:
                save_file(state, partial)
            except SafetensorError as error:
                raise OSError(error) from None
        self._due = start + max(SAVE_EVERY_SECONDS, (time.monotonic() - start) / SAVING_SHARE)

    def _restore(self) -> None:
        file = self.folder.path / STATE
        try:
            state = load_file(file)
        except SafetensorError:
            raise UserError(f"{file} is damaged. Delete it to train from the start.") from None
        self.losses = state.pop("losses").tolist()
        for key, tensor in state.items():
            index, name = key.split(".")
            weight = self.weights[int(index)]
            if name == "weight":
                weight.detach().copy_(tensor)
            else:
                self.optimiser.state[weight][name] = tensor.to(weight.device, copy=True)
