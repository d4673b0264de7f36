"""Attention over a prefix tree, plugged into a model's own forward pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from darapti.engine.memory import to_device
from darapti.engine.precision import onednn_is_exact, onednn_products
from darapti.engine.tree import Indices, Tree

# How many scores are held at once, where no fused kernel is used.
_CPU_SCORES, _GPU_SCORES = 1 << 19, 1 << 27
_FEW_QUERIES = 16


@dataclass(frozen=True)
class AttentionOptions:
    """How one layer turns its queries and keys into a pattern."""

    scale: float | None = None
    window: int | None = None
    """A token sees those less than this far behind it. The mask must say so."""
    softcap: float | None = None
    sinks: Tensor | None = None
    """[head]: the score of one more key, whose value is zero."""


class Attention(Protocol):
    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions
    ) -> Tensor:
        """Queries, keys, values and the result are all [token, head, d_head]."""


_ACTIVE: ContextVar[Attention] = ContextVar("attention")


def _dispatch(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    q, k, v = (
        rearrange(tensor, "1 head token d_head -> token head d_head")
        for tensor in (query, key, value)
    )
    given = AttentionOptions(*map(options.get, ("scaling", "sliding_window", "softcap", "s_aux")))
    return _ACTIVE.get()(module.layer_idx, q, k, v, given)[None], None


AttentionInterface.register("darapti", _dispatch)


@contextmanager
def attending(module: PreTrainedModel, attention: Attention) -> Iterator[None]:
    """Within this scope the model builds no mask, and every layer calls `attention`."""
    config = module.config.get_text_config()
    before, token = config._attn_implementation, _ACTIVE.set(attention)
    config._attn_implementation = "darapti"
    # cuDNN's kernel makes a plan for each new shape, and ours change with every pass.
    cudnn = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        config._attn_implementation = before
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        _ACTIVE.reset(token)


def additive(visible: Tensor, like: Tensor) -> Tensor:
    mask = torch.zeros(visible.shape, dtype=like.dtype, device=like.device)
    return mask.masked_fill_(~to_device(visible, like.device), -torch.inf)


def attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, options: AttentionOptions
) -> Tensor:
    """Attention by the fastest kernel that gives the layer's own result.

    Queries and the result are [batch, head, query, d_head]. Keys and values are [batch, key_head,
    key, d_head]. The mask is additive, [batch, 1, query, key], and holds any window.
    """
    heads, queries = q.shape[1:3]
    group, scores = heads // k.shape[1], heads * queries * k.shape[2]
    # The heads that share a key head go in as its several queries. With a mask, CUDA's fused
    # kernel takes no other form of grouped heads.
    q = q.reshape(len(q), k.shape[1], -1, q.shape[-1])
    # On a CPU the fused kernel is slow to train in half precision, and slower than oneDNN.
    faster = v.is_cpu and (
        torch.is_autocast_enabled("cpu")
        or (queries >= _FEW_QUERIES and scores <= 8 * _CPU_SCORES and onednn_is_exact())
    )
    if faster or options.softcap or options.sinks is not None:
        size = max(1, (_CPU_SCORES if v.is_cpu else _GPU_SCORES) // scores)
        masks = repeat(None) if mask is None else mask.expand(len(q), -1, -1, -1).split(size)
        parts = zip(q.split(size), k.split(size), v.split(size), masks, strict=False)
        with onednn_products():
            mixed = torch.cat([_by_products(*part, group, options) for part in parts])
    else:
        if mask is not None and min(queries, group) > 1:
            mask = mask.repeat(1, 1, group, 1)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, scale=options.scale)
    return mixed.reshape(len(q), heads, queries, -1)


def _by_products(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, group: int, options: AttentionOptions
) -> Tensor:
    """In float32, as a fused kernel holds its scores."""
    scaled = q.float() * (options.scale or q.shape[-1] ** -0.5)
    scores = (scaled @ k.float().contiguous().mT).unflatten(2, (group, -1))
    if cap := options.softcap:
        scores = (scores / cap).tanh() * cap
    if mask is not None:
        scores = scores + mask[:, None] if scores.requires_grad else scores.add_(mask[:, None])
    if options.sinks is not None:
        sinks = options.sinks.view(-1, group, 1, 1).expand(*scores.shape[:-1], 1)
        scores = torch.cat([scores, sinks], dim=-1)
    pattern = scores.softmax(-1)[..., : k.shape[2]].flatten(2, 3)
    return (pattern @ v.float()).to(v.dtype)


class TreeAttention:
    """Each node attends to its ancestors, at a cost that is linear in the size of the tree.

    In depth-first order, whatever a run of nodes can see lies in the run or above its first node.
    So the nodes are cut into runs, and each run gets only those keys.
    """

    def __init__(self, tree: Tree) -> None:
        size = len(tree.tokens)
        # Keys are gathered once for each run, so deep trees take long runs.
        run = min(size, max(48, int(tree.depths.max()) // 8))
        starts = np.arange(0, size, run)
        # Runs of about one depth go together, so that few keys are padding.
        tiers = tree.depths[starts] // (2 * run)
        last = tree.last_descendants()
        self.tiers = [_Runs(tree, last, starts[tiers == tier], run) for tier in np.unique(tiers)]
        self._back: dict[tuple[int, torch.device], Tensor] = {}

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions
    ) -> Tensor:
        if (key := (q.shape[1], q.device)) not in self._back:
            order = np.concatenate([_rows(tier.queries, q.shape[1]) for tier in self.tiers])
            self._back[key] = to_device(np.unique(order, return_index=True)[1], q.device)
        mixed = [tier.attend(q, k, v, options).flatten(0, 2) for tier in self.tiers]
        whole = torch.cat(mixed) if len(mixed) > 1 else mixed[0]
        return whole.index_select(0, self._back[key]).view(*q.shape[:2], -1)


def _rows(nodes: Indices, heads: int) -> Indices:
    """Where each [run, head, node] lies among the rows [(token head), d_head]."""
    return (nodes[:, None] * heads + np.arange(heads)[:, None]).ravel()


class _Runs:
    def __init__(self, tree: Tree, last: Indices, starts: Indices, run: int) -> None:
        self.queries = np.minimum(np.add.outer(starts, np.arange(run)), len(tree.tokens) - 1)
        self.keys = np.zeros((len(starts), tree.depths[starts].max() + run), np.int64)
        real = np.zeros(self.keys.shape, bool)
        for row, start in enumerate(starts):
            nodes = np.concatenate([tree.ancestors(start), np.unique(self.queries[row])])
            self.keys[row, : len(nodes)], real[row, : len(nodes)] = nodes, True
        q, k = self.queries[:, :, None], self.keys[:, None, :]
        self.visible = real[:, None] & (k <= q) & (q <= last[k])
        self.depths = tree.depths[q], tree.depths[k]
        self._placed: dict[tuple[object, ...], list[Tensor]] = {}

    def attend(self, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) -> Tensor:
        """From [token, head, d_head] to [run, head, node, d_head]."""
        window, heads = options.window, (q.shape[1], k.shape[1])
        if (key := (window, q.device, heads)) not in self._placed:
            near = self.depths[0] - window < self.depths[1] if window else True
            mask = additive(torch.from_numpy(self.visible & near)[:, None], v)
            rows = map(_rows, (self.queries, self.keys), heads)
            self._placed[key] = [mask, *(to_device(each, q.device) for each in rows)]
        mask, queries, keys = self._placed[key]

        def gather(tensor: Tensor, rows: Tensor) -> Tensor:
            chosen = tensor.flatten(0, 1).index_select(0, rows)
            return chosen.view(len(mask), tensor.shape[1], -1, tensor.shape[2])

        return attend(gather(q, queries), gather(k, keys), gather(v, keys), mask, options)
