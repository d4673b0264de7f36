"""Attention over a prefix tree, plugged into a model's own forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from darapti.engine.tree import Tree


class Attention(Protocol):
    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float | None, window: int | None
    ) -> Tensor:
        """Queries, keys, values and the result are all [token, head, d_head]."""


_ACTIVE: ContextVar[Attention] = ContextVar("attention")


def _dispatch(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if options.get("softcap") is not None or options.get("s_aux") is not None:
        raise NotImplementedError("Capped attention scores and attention sinks")
    q, k, v = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    attend = _ACTIVE.get()
    mixed = attend(module.layer_idx, q, k, v, options.get("scaling"), options.get("sliding_window"))
    return mixed[None], None


AttentionInterface.register("darapti", _dispatch)


@contextmanager
def attending(module: PreTrainedModel, attention: Attention) -> Iterator[None]:
    """Within this scope the model builds no mask, and every layer calls `attention`."""
    config = module.config.get_text_config()
    before, token = config._attn_implementation, _ACTIVE.set(attention)
    config._attn_implementation = "darapti"
    try:
        yield
    finally:
        config._attn_implementation = before
        _ACTIVE.reset(token)


def additive(visible: Tensor, like: Tensor) -> Tensor:
    mask = torch.zeros(visible.shape, dtype=like.dtype, device=like.device)
    return mask.masked_fill_(~visible.to(like.device), -torch.inf)


class TreeAttention:
    """Each node attends to its ancestors, at a cost that is linear in the size of the tree.

    In depth-first order, whatever a run of nodes can see lies in the run or above its first node.
    So the nodes are cut into runs, and each run gets only those keys.
    """

    def __init__(self, tree: Tree) -> None:
        size = len(tree.tokens)
        # Keys are gathered once for each run, so deep trees take long runs.
        self.run = min(size, max(64, int(tree.depths.max()) // 4))
        starts = range(0, size, self.run)
        queries = np.minimum(np.add.outer(starts, np.arange(self.run)), size - 1)
        above = int(tree.depths[starts].max())
        keys = np.zeros((len(starts), above + self.run), np.int64)
        real = np.zeros(keys.shape, bool)
        for row, start in enumerate(starts):
            nodes = np.concatenate([tree.ancestors(start), np.arange(start, queries[row, -1] + 1)])
            keys[row, : len(nodes)], real[row, : len(nodes)] = nodes, True
        q, k = queries[:, :, None], keys[:, None, :]
        self.visible = torch.from_numpy(
            real[:, None] & (k <= q) & (q <= tree.last_descendants()[k])
        )
        self.distance = torch.from_numpy(tree.depths[q] - tree.depths[k])
        self.queries, self.keys = torch.from_numpy(queries), torch.from_numpy(keys)
        self._placed: dict[tuple[int | None, torch.device], list[Tensor]] = {}

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float | None, window: int | None
    ) -> Tensor:
        if (window, q.device) not in self._placed:
            visible = self.visible & (self.distance < window) if window else self.visible
            parts = additive(visible[:, None], v), self.queries, self.keys
            self._placed[window, q.device] = [part.to(q.device) for part in parts]
        mask, queries, keys = self._placed[window, q.device]

        def gather(tensor: Tensor, nodes: Tensor) -> Tensor:
            return tensor.index_select(0, nodes.flatten()).unflatten(0, nodes.shape).transpose(1, 2)

        mixed = F.scaled_dot_product_attention(
            gather(q, queries),
            gather(k, keys),
            gather(v, keys),
            attn_mask=mask,
            scale=scale,
            enable_gqa=True,
        )
        return mixed.transpose(1, 2).flatten(0, 1)[: len(q)]
