"""Batches for a model that no tree suits, such as one with recurrent layers.

They run on the model's own cache. Padding could reach a recurrent state, so there is none: every
row is at one position, and a longer prompt is fed its own tokens while a shorter one writes.
"""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import numpy as np
from torch import Tensor
from transformers.generation.utils import ALL_CACHE_NAMES

from darapti.engine.memory import to_device
from darapti.engine.model import Edit, Layout, Model
from darapti.engine.tree import Indices
from darapti.progress import note_once


class Lockstep:
    def __init__(self, model: Model, edits: Sequence[Edit]) -> None:
        self._model, self._edits = model, edits
        self._takes_positions = "position_ids" in signature(model.module.forward).parameters
        self._cache: dict[str, Any] = {}
        self.position = 0
        """How many tokens of each row the cache holds."""

    def feed(self, tokens: Indices) -> Tensor:
        """Tokens [row, position] from `position` on, to the logits after each row's last."""
        module, (rows, count) = self._model.module, tokens.shape
        positions = np.tile(self.position + np.arange(count), (rows, 1))
        layout = Layout(tokens, [], {"position_ids": positions} if self._takes_positions else {})

        def give(_: Any, args: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
            return args, options | self._cache | {"use_cache": True}

        def take(_: Any, __: Any, output: Any) -> None:
            self._cache = {name: output[name] for name in ALL_CACHE_NAMES if name in output}

        with (
            module.register_forward_pre_hook(give, with_kwargs=True),
            module.register_forward_hook(take),
        ):
            last = np.arange(1, rows + 1) * count - 1
            logits, _ = self._model.run(layout, last, edits=self._edits)
        if self._cache:
            self.position += count
        else:
            name = type(module).__name__
            note_once(f"{name} gives no cache, so each token reads the text again, which is slow.")
        return logits

    def keep(self, rows: list[int]) -> bool:
        """Drop the other rows, if the cache can."""
        if not all(hasattr(cache, "reorder_cache") for cache in self._cache.values()):
            return False
        for cache in self._cache.values():
            cache.reorder_cache(to_device(np.array(rows), self._model.module.device))
        return True
