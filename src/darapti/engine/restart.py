"""Run a prompt once, then rerun only what an edit or another prompt can change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.engine.attention import AttentionOptions
from darapti.engine.memory import take
from darapti.engine.model import MARK, Cache, Edit, Layout, Model
from darapti.engine.rope import Rope
from darapti.engine.scoring import Query, Scores, score
from darapti.engine.sites import Site
from darapti.engine.tree import Tokens, overlap


@dataclass
class LastPass:
    """What one set of weights computed for the prompt that it last ran. The next begins alike."""

    tokens: Tokens = ()
    cache: Cache = field(default_factory=dict)
    activations: dict[Site, Tensor] = field(default_factory=dict)
    rope: Rope = field(default_factory=Rope)
    length: int = 0

    def skip(self, query: Query, layout: Layout) -> Layout:
        """The layout of one query, less the tokens that need not be run again."""
        if self.rope.regime(query.length) != self.rope.regime(self.length):
            return layout
        return _after(overlap(self.tokens, query.tokens[:-1]), self.cache, layout)


class CleanPass:
    @torch.no_grad()
    def __init__(
        self, model: Model, query: Query, sites: Sequence[Site] = (), last: LastPass | None = None
    ) -> None:
        """It starts where the prompt parts from the `last` one, and then takes that one's place."""
        self.model, self.query, last = model, query, last or LastPass()
        self._cache: Cache = {}
        layout = model.lay_out([query.tokens + stem for stem in query.stems])
        entries = model.sites.select(["resid_pre"])
        # Sites that were read before are read again, so that a later pass can start from this one.
        wanted, rest = {*entries, *sites, *last.activations}, layout.keeping(self._cache)
        if wanted <= last.activations.keys():
            rest = last.skip(query, rest)
        reads = dict.fromkeys(wanted, np.arange(rest.tokens.size))
        _, found = model.run(rest, np.zeros(1, np.int64), reads=reads)
        if trunk := layout.tokens.size - rest.tokens.size:
            found = {s: torch.cat([last.activations[s][:trunk], found[s]]) for s in wanted}
        last.tokens, last.cache, last.activations = query.tokens, self._cache, found
        last.rope, last.length = model.rope, query.length
        self._paths = layout.paths
        self._residuals = [found[site] for site in entries]
        prompt = layout.paths[0][: len(query.tokens)]
        self.activations = {site: take(found[site], prompt).cpu() for site in sites}
        """[position, ...]"""

    @property
    def margin(self) -> float:
        return self.margins([self.query], (), len(self._residuals) - 1)[0]

    def margins(self, variants: Sequence[Query], edits: Sequence[Edit], layer: int) -> list[float]:
        return self.scores(variants, edits, layer).margins.tolist()

    def scores(self, variants: Sequence[Query], edits: Sequence[Edit], layer: int) -> Scores:
        """Each variant is the prompt with marks. No edit may act below `layer` or off a mark."""
        arrange = partial(self._restart, layer)
        return score(self.model, variants, edits=edits, arrange=arrange)

    def _restart(self, layer: int, layout: Layout) -> Layout:
        origins = np.zeros(layout.tokens.size, np.int64)
        for path, clean in zip(layout.paths, cycle(self._paths)):
            origins[path] = clean
        if layout.attention:
            # The trunk, up to the first mark, is the same as in the clean pass.
            marked = layout.inputs["position_ids"][layout.tokens >= MARK]
            trunk = int(marked.min(initial=len(self.query.tokens) - 1))
            layout = _after(trunk, self._cache, layout)
        origins = origins[-layout.tokens.size :]
        return replace(layout, start=(layer, take(self._residuals[layer], origins)))


def _after(trunk: int, cache: Cache, layout: Layout) -> Layout:
    """A tree without its first `trunk` tokens, whose keys and values are in `cache`."""
    if (attention := layout.attention) is None or not (cache and trunk):
        return layout

    def attend(layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) -> Tensor:
        k, v = (torch.cat([cache[layer, i][:trunk], x]) for i, x in enumerate((k, v)))
        return attention(layer, F.pad(q, (0, 0, 0, 0, trunk, 0)), k, v, options)[trunk:]

    inputs = {"position_ids": layout.inputs["position_ids"][:, trunk:]}
    return Layout(layout.tokens[:, trunk:], [path - trunk for path in layout.paths], inputs, attend)
