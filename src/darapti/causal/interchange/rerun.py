"""Run many prompts once, then rerun only the layers and tokens that an edit can change."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from darapti.engine.attention import AttentionOptions, additive, attend
from darapti.engine.memory import take, to_device
from darapti.engine.model import MARK, Cache, Edit, Layout, Model
from darapti.engine.scoring import Query, score, score_together
from darapti.engine.sites import Site
from darapti.engine.tree import Indices
from darapti.errors import UserError


class Rerun:
    """One clean pass, whose keys, values and residuals are kept."""

    @torch.no_grad()
    def __init__(self, model: Model, queries: Sequence[Query], sites: Sequence[Site] = ()) -> None:
        self.model, self.queries = model, queries
        if len({model.rope.regime(query.length) for query in queries}) > 1:
            raise UserError(
                "These prompts lie on both sides of the length at which the model changes its "
                "positional encoding, so their activations cannot be swapped. Shorten the prompt."
            )
        self.activations: dict[Site, Tensor] = {}
        """[node, feature], at `sites` and after every block."""
        self._residuals = model.sites.select(["resid"])
        self._cache: Cache = {}
        self._paths: dict[bytes, Indices] = {}
        keepers = [Edit(site, partial(self._keep, site)) for site in {*self._residuals, *sites}]
        self.clean = score_together(model, queries, edits=keepers, arrange=self._remember)
        self.nodes = [self._paths[_key(query.tokens + query.stems[0])] for query in queries]
        """For each query, the node of each of its tokens."""

    def _keep(self, site: Site, activations: Tensor, marks: Tensor) -> Tensor:
        self.activations[site] = activations
        return activations.clone()  # Some blocks add to their input in place.

    def _remember(self, layout: Layout) -> Layout:
        self._paths = {_key(layout.tokens.flat[path]): path for path in layout.paths}
        return layout.keeping(self._cache)

    def marks(self, variants: Sequence[Query]) -> Tensor:
        """For each node, its mark in these variants of the queries, or -1 if no prompt has it."""
        marks = np.full(len(self.activations[self._residuals[0]]), -1)
        for nodes, variant in zip(self.nodes, variants, strict=True):
            marks[nodes[: len(variant.tokens)]] = np.array(variant.tokens) // MARK
        return torch.from_numpy(marks)

    def log_probs(self, variants: Sequence[Query], edits: Sequence[Edit]) -> Tensor:
        """Each variant is one of the queries with marks, and no edit may act before its first.

        It gives [variant, verdict]. Where gradients are on, they reach the edits.
        """
        first = min((edit.site for edit in edits), key=lambda site: (site.layer, site.order))
        entry = first.layer + (first in self._residuals)
        on_entry = [edit for edit in edits if edit.site.layer < entry]
        later = [edit for edit in edits if edit.site.layer >= entry]
        run = score_together if torch.is_grad_enabled() else score
        arrange = partial(self._restart, entry, on_entry)
        return run(self.model, variants, edits=later, arrange=arrange).log_probs

    def _restart(self, entry: int, edits: Sequence[Edit], layout: Layout) -> Layout:
        tokens = layout.tokens.ravel()
        origins = np.zeros(len(tokens), np.int64)
        live = np.zeros(len(tokens), bool)
        for path in layout.paths:
            origins[path] = self._paths[_key(tokens[path] % MARK)]
            live[path] = np.logical_or.accumulate(tokens[path] >= MARK)
        if layout.attention and self._cache and not live[0]:
            layout, origins = self._branches(layout, origins, live), origins[live]
        if not entry:
            return layout
        residuals = take(self.activations[self._residuals[entry - 1]], origins)
        for edit in edits:
            residuals = edit.function(residuals, torch.as_tensor(layout.tokens.ravel() // MARK))
        return replace(layout, start=(entry, residuals))

    def _branches(self, layout: Layout, origins: Indices, live: Indices) -> Layout:
        """The tree's live nodes alone: those at or after a mark."""
        numbers = np.cumsum(live) - 1
        last = np.zeros(live.sum(), np.int64)
        trunks: dict[int, Indices] = {}
        for path in layout.paths:
            own = numbers[path[live[path]]]
            last[own] = np.maximum(last[own], own[-1])
            trunks[own[0]] = origins[path[~live[path]]]
        depths = layout.inputs["position_ids"][:, live]
        attention = _BranchAttention(self._cache, trunks, last, depths[0])
        paths = [numbers[path] for path in layout.paths]
        return Layout(layout.tokens[:, live], paths, {"position_ids": depths}, attention)


def _key(tokens: Sequence[int] | Indices) -> bytes:
    return np.asarray(tokens, np.int64).tobytes()


class _BranchAttention:
    """A branch is a subtree in depth-first order. It sees its own nodes and its cached trunk."""

    def __init__(
        self, cache: Cache, trunks: dict[int, Indices], last: Indices, depths: Indices
    ) -> None:
        self.cache = cache
        roots = np.array(sorted(trunks))
        # Branches of about one size go together, so that few queries are padding.
        tiers = np.log2(last[roots] - roots + 1).round()
        self.tiers = [
            _Tier(roots[tiers == tier], trunks, last, depths) for tier in np.unique(tiers)
        ]
        order = np.concatenate([tier.nodes.ravel() for tier in self.tiers])
        self.back = torch.from_numpy(np.unique(order, return_index=True)[1])

    def __call__(
        self, layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions
    ) -> Tensor:
        self.back = to_device(self.back, q.device)
        mixed = []
        for tier in self.tiers:
            mask, nodes, trunks = tier.placed(options.window, v)
            keys, values = (
                torch.cat([_gather(self.cache[layer, i], trunks), _gather(fresh, nodes)], dim=2)
                for i, fresh in enumerate((k, v))
            )
            attended = attend(_gather(q, nodes), keys, values, mask, options)
            mixed.append(rearrange(attended, "branch head token d -> (branch token) head d"))
        return torch.cat(mixed).index_select(0, self.back)


def _gather(tensor: Tensor, nodes: Tensor) -> Tensor:
    chosen = tensor.index_select(0, nodes.flatten())
    return rearrange(chosen, "(branch token) head d -> branch head token d", branch=len(nodes))


class _Tier:
    def __init__(
        self, roots: Indices, trunks: dict[int, Indices], last: Indices, depths: Indices
    ) -> None:
        unclipped = roots[:, None] + np.arange((last[roots] - roots).max() + 1)
        self.nodes = np.minimum(unclipped, last[roots, None])
        steps = np.arange(depths[roots].max())
        in_trunk = steps < depths[roots, None]
        self.trunks = np.zeros(in_trunk.shape, np.int64)
        self.trunks[in_trunk] = np.concatenate([trunks[root] for root in roots])
        q, k = self.nodes[:, :, None], self.nodes[:, None, :]
        own = (unclipped[:, None, :] <= q) & (q <= last[k])
        self.visible = np.concatenate([np.repeat(in_trunk[:, None], q.shape[1], 1), own], axis=2)
        self.distances = np.concatenate([depths[q] - steps, depths[q] - depths[k]], axis=2)
        self._placed: dict[tuple[int | None, torch.device], list[Tensor]] = {}

    def placed(self, window: int | None, like: Tensor) -> list[Tensor]:
        """The mask, the nodes and the trunks, on the device of `like`."""
        if (window, like.device) not in self._placed:
            visible = self.visible & (self.distances < window) if window else self.visible
            indices = (to_device(x, like.device) for x in (self.nodes, self.trunks))
            mask = additive(torch.from_numpy(visible)[:, None], like)
            self._placed[window, like.device] = [mask, *indices]
        return self._placed[window, like.device]
