"""Token sequences, arranged for one pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from darapti.engine.attention import Attention, AttentionOptions, TreeAttention
from darapti.engine.tree import Indices, Tokens, Tree, padded

Cache = dict[tuple[int, int], Tensor]
"""Keys at (layer, 0) and values at (layer, 1)."""


@dataclass(frozen=True)
class Layout:
    tokens: Indices
    paths: list[Indices]
    """For each sequence, where its tokens are among the flattened `tokens`."""
    inputs: Mapping[str, Indices]
    attention: Attention | None = None
    start: tuple[int, Tensor] | None = None
    """A layer, and the residual stream that enters it. The layers below are skipped."""

    @classmethod
    def as_tree(cls, sequences: Sequence[Tokens]) -> "Layout":
        tree = Tree.of(sequences)
        inputs = {"position_ids": tree.depths[None]}
        return cls(tree.tokens[None], tree.paths, inputs, TreeAttention(tree))

    @classmethod
    def as_batch(cls, sequences: Sequence[Tokens]) -> "Layout":
        tokens, mask, paths = padded(sequences)
        return cls(tokens, paths, {"attention_mask": mask})

    def keeping(self, cache: Cache) -> "Layout":
        """This layout, leaving its keys and values in `cache` if it is a tree."""
        if (attention := self.attention) is None:
            return self

        def keep(layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions) -> Tensor:
            cache[layer, 0], cache[layer, 1] = k, v
            return attention(layer, q, k, v, options)

        return replace(self, attention=keep)
