"""Run a prompt once, then rerun only what an edit can change: later layers and later tokens."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.engine.model import MARK, Cache, Edit, Layout, Model
from darapti.engine.scoring import Query, score
from darapti.engine.sites import Site


class CleanPass:
    @torch.no_grad()
    def __init__(self, model: Model, query: Query, sites: Sequence[Site] = ()) -> None:
        self.model, self.query = model, query
        self._cache: Cache = {}
        layout = model.lay_out([query.tokens + stem for stem in query.stems])
        entries = model.sites.select(["resid_pre"])
        prompt = layout.paths[0][: len(query.tokens)]
        reads = dict.fromkeys([*entries, *sites], np.arange(layout.tokens.size))
        _, found = model.run(layout.keeping(self._cache), prompt[-1:], reads=reads)
        self._paths = layout.paths
        self._residuals = [found[site] for site in entries]
        self.activations = {site: found[site][torch.as_tensor(prompt)].cpu() for site in sites}
        """[position, ...]"""

    @property
    def margin(self) -> float:
        return self.margins([self.query], (), len(self._residuals) - 1)[0]

    def margins(self, variants: Sequence[Query], edits: Sequence[Edit], layer: int) -> list[float]:
        """Each variant is the prompt with marks. No edit may act below `layer` or off a mark."""
        arrange = partial(self._restart, layer)
        return score(self.model, variants, edits=edits, arrange=arrange).margins.tolist()

    def _restart(self, layer: int, layout: Layout) -> Layout:
        origins = np.zeros(layout.tokens.size, np.int64)
        for path, clean in zip(layout.paths, cycle(self._paths)):
            origins[path] = clean
        residuals = self._residuals[layer][torch.as_tensor(origins)]
        if (attention := layout.attention) is None or not self._cache:
            return replace(layout, start=(layer, residuals))
        depths = layout.inputs["position_ids"]
        # The trunk, up to the first mark, is the same as in the clean pass.
        trunk = int(depths[layout.tokens >= MARK].min(initial=len(self.query.tokens) - 1))

        def attend(
            layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float | None, window: int | None
        ) -> Tensor:
            k, v = (torch.cat([self._cache[layer, i][:trunk], x]) for i, x in enumerate((k, v)))
            return attention(layer, F.pad(q, (0, 0, 0, 0, trunk, 0)), k, v, scale, window)[trunk:]

        return Layout(
            layout.tokens[:, trunk:],
            [path - trunk for path in layout.paths],
            {"position_ids": depths[:, trunk:]},
            attend,
            (layer, residuals[trunk:]),
        )
