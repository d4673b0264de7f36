"""Keys and values in pages, and attention from each reply's newest tokens to its own pages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.engine.attention import AttentionOptions, additive, attend
from darapti.engine.layout import Layout
from darapti.engine.memory import to_device
from darapti.engine.schedule import PAGE, Row
from darapti.engine.tree import Indices, padded

# Rows of up to this many pages are gathered together. Each further tier is twice as long.
_FIRST_TIER = 4
# On a CPU, scores are in bits, since `exp2` can be several times as fast as `exp`.
_BITS = math.log2(math.e)


class PagedCache:
    def __init__(self, capacity: int) -> None:
        """It grows with the pages that are used, and ahead of them up to `capacity`."""
        self._capacity, self._needed = capacity, 0
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}
        """Keys and values, each [page, head, position, d_head]."""

    def prefill(self, rows: Sequence[Row]) -> Layout:
        """The rows' text as a tree, which leaves its keys and values on their pages."""
        layout = Layout.as_tree([row.reply.marked for row in rows])
        self._needed = max(max(row.table) for row in rows) + 1
        nodes, slots = [], []
        for row, path in zip(rows, layout.paths, strict=True):
            nodes.append(path[row.shared :])
            slots.append(np.add.outer(np.multiply(row.table, PAGE), range(PAGE)).ravel())
            slots[-1] = slots[-1][row.shared : len(path)]
        placed = _placing(np.concatenate(nodes), *np.divmod(np.concatenate(slots), PAGE))

        def keep(layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) -> Tensor:
            kept, pages, offsets = placed(k.device)
            self._write(layer, k[kept], v[kept], pages, offsets)
            assert layout.attention
            return layout.attention(layer, q, k, v, options)

        return replace(layout, attention=keep)

    def step(self, tokens: list[int], tables: Sequence[list[int]], positions: Indices) -> Layout:
        """Each token goes to its position in its table of pages, and attends up to there."""
        table = padded([tuple(pages) for pages in tables])[0]
        self._needed = int(table.max()) + 1
        placed = _placing(table[np.arange(len(table)), positions // PAGE], positions % PAGE)
        plans: dict[object, _InPlace | _Gathered] = {}

        def read(layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) -> Tensor:
            keys, values = self._write(layer, k, v, *placed(k.device))
            if (kind := (options.window, q.shape, k.shape, k.device)) not in plans:
                first = np.maximum(0, positions + 1 - (options.window or np.inf)).astype(np.int64)
                plan = _InPlace if _reads_in_place(k) else _Gathered
                plans[kind] = plan(table, first, positions, q, k)
            return plans[kind](q, keys, values, options)

        return Layout(np.array([tokens]), [], {"position_ids": positions[None]}, read)

    def _write(
        self, layer: int, k: Tensor, v: Tensor, pages: Tensor, offsets: Tensor
    ) -> tuple[Tensor, Tensor]:
        before, needed = self._layers.get(layer), self._needed
        if before is None or len(before[0]) < needed:
            size = max(needed, min(needed * 3 // 2, self._capacity))
            keys, values = (new.new_zeros(size, new.shape[1], PAGE, new.shape[2]) for new in (k, v))
            if _reads_in_place(k):
                keys = keys.view(size, k.shape[1], -1, PAGE).mT
            if before:
                keys[: len(before[0])], values[: len(before[0])] = before
            self._layers[layer] = keys, values
        keys, values = self._layers[layer]
        keys[pages, :, offsets], values[pages, :, offsets] = k, v
        return keys, values


def _placing(*arrays: Indices) -> Callable[[torch.device], list[Tensor]]:
    """Each device gets its copy once, however many layers ask."""
    return cache(lambda device: [to_device(array, device) for array in arrays])


def _reads_in_place(k: Tensor) -> bool:
    return k.is_cpu


class _InPlace:
    """For a CPU, where the fused kernel is slow with so few queries for each key.

    `embedding_bag` sums weighted rows of a table, wherever they lie. A page of keys is stored with
    a row for each dimension, so the query weights those rows into the page's scores. The pattern
    then weights the rows of the values. A `part` is one page for one head of one token.
    """

    def __init__(self, table: Indices, first: Indices, last: Indices, q: Tensor, k: Tensor) -> None:
        heads, (_, key_heads, d_head) = q.shape[1], k.shape
        columns = np.arange(table.shape[1])
        seen = (first[:, None] // PAGE <= columns) & (columns <= last[:, None] // PAGE)
        token, head, column = np.broadcast_to(
            seen[:, None], (len(q), heads, len(columns))
        ).nonzero()
        blocks = table[token, column] * key_heads + head // (heads // key_heads)
        self.key_rows, self.value_rows = (
            torch.from_numpy(blocks * size).int()[:, None] + torch.arange(size, dtype=torch.int32)
            for size in (d_head, PAGE)
        )
        self.queries = torch.from_numpy(token * heads + head)
        self.starts = PAGE * torch.searchsorted(self.queries, torch.arange(len(q) * heads)).int()
        # Only a token's first and last pages hold anything that it cannot see.
        low, high = first[token] - column * PAGE, last[token] - column * PAGE
        (edges,) = ((low > 0) | (high < PAGE - 1)).nonzero()
        visible = (low[edges, None] <= range(PAGE)) & (high[edges, None] >= range(PAGE))
        self.edges = torch.from_numpy(edges)
        self.mask = additive(torch.from_numpy(visible), torch.empty(0, dtype=torch.float32))
        self.value_rows[self.edges] *= torch.from_numpy(visible)  # Row 0 is soon in the cache.

    def __call__(
        self, q: Tensor, keys: Tensor, values: Tensor, options: AttentionOptions
    ) -> Tensor:
        weighted = partial(F.embedding_bag, mode="sum")
        queries = q.flatten(0, 1).index_select(0, self.queries)
        scores = weighted(self.key_rows, keys.mT.view(-1, PAGE), per_sample_weights=queries)
        scores = scores.float().mul_(_BITS * (options.scale or q.shape[-1] ** -0.5))
        if cap := options.softcap:
            scores.div_(_BITS * cap).tanh_().mul_(_BITS * cap)
        scores.index_add_(0, self.edges, self.mask)
        sinks = torch.full(q.shape[1:2], -torch.inf) if options.sinks is None else options.sinks
        sinks = _BITS * sinks.float().repeat(len(q))
        top = sinks.scatter_reduce(0, self.queries, scores.amax(-1), "amax")
        pattern = scores.sub_(top.index_select(0, self.queries)[:, None]).exp2_()
        total = (sinks - top).exp2_().scatter_add_(0, self.queries, pattern.sum(-1))
        mixed = weighted(
            self.value_rows.view(-1),
            values.flatten(0, 2),
            self.starts,
            per_sample_weights=pattern.to(values.dtype).view(-1),
        )
        return (mixed / total[:, None]).to(values.dtype).unflatten(0, q.shape[:2])


class _Gathered:
    """For a GPU: tokens with about as many pages have them gathered for one fused kernel."""

    def __init__(self, table: Indices, first: Indices, last: Indices, q: Tensor, k: Tensor) -> None:
        counts = last // PAGE - first // PAGE + 1
        tiers = np.ceil(np.log2(np.maximum(counts, _FIRST_TIER)))
        self.tiers = []
        for tier in np.unique(tiers):
            (tokens,) = (tiers == tier).nonzero()
            low, high = first[tokens, None], last[tokens, None]
            columns = low // PAGE + np.arange(counts[tokens].max())
            pages = table[tokens[:, None], np.minimum(columns, high // PAGE)]
            blocks = pages[:, None] * k.shape[1] + np.arange(k.shape[1])[:, None]
            positions = columns[:, :1] * PAGE + np.arange(columns.shape[1] * PAGE)
            visible = ((low <= positions) & (positions <= high))[:, None, None]
            placed = [to_device(array, k.device) for array in (tokens, blocks.ravel(), visible)]
            self.tiers.append((*placed[:2], additive(placed[2], k)))
        self.back = to_device(tiers.argsort(kind="stable").argsort(), k.device)

    def __call__(
        self, q: Tensor, keys: Tensor, values: Tensor, options: AttentionOptions
    ) -> Tensor:
        mixed = []
        for tokens, blocks, mask in self.tiers:
            shape = len(tokens), keys.shape[1], mask.shape[-1], -1
            k, v = (x.flatten(0, 1).index_select(0, blocks).view(shape) for x in (keys, values))
            mixed.append(attend(q[tokens, :, None], k, v, mask, options)[:, :, 0])
        return mixed[0] if len(mixed) == 1 else torch.cat(mixed)[self.back]
