"""Give a base prompt a source prompt's coordinates in a subspace, for many swaps at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from einops import einsum
from torch import Tensor

from darapti.causal.interchange.rerun import Rerun
from darapti.engine.model import MARK, Edit
from darapti.engine.scoring import Query
from darapti.engine.sites import Site

Subspaces = Mapping[Site, Tensor | None]
"""For each site an orthonormal basis [rank, feature], or None for the whole activation."""


@dataclass(frozen=True)
class Swap:
    base: int
    source: int
    """Both are indices of queries."""
    tokens: tuple[tuple[int, int], ...]
    """Each position in the base, with the position in the source that it takes from."""


Condition = tuple[Subspaces, Sequence[Swap]]


def swapped_margins(rerun: Rerun, conditions: Sequence[Condition]) -> list[Tensor]:
    """For each condition, the margin after each of its swaps.

    The conditions that start at one layer are branches of one tree.
    """
    by_layer = defaultdict(list)
    for i, (subspaces, swaps) in enumerate(conditions):
        if swaps:
            by_layer[min(site.layer for site in subspaces)].append(i)
    margins = [torch.zeros(0)] * len(conditions)
    for indices in by_layer.values():
        together = [conditions[i] for i in indices]
        parts = rerun.margins(*branches(rerun, together)).split([len(s) for _, s in together])
        for i, part in zip(indices, parts, strict=True):
            margins[i] = part
    return margins


def branches(rerun: Rerun, conditions: Sequence[Condition]) -> tuple[list[Query], list[Edit]]:
    """A mark names a condition and a source node, so that swaps which begin alike share tokens."""
    marks: dict[tuple[int, int], int] = {(-1, 0): 0}
    variants = []
    for i, (_, swaps) in enumerate(conditions):
        for swap in swaps:
            query = rerun.queries[swap.base]
            tokens = list(query.tokens)
            for at, origin in swap.tokens:
                node = int(rerun.nodes[swap.source][origin])
                tokens[at] += MARK * marks.setdefault((i, node), len(marks))
            variants.append(replace(query, tokens=tuple(tokens)))
    owners, nodes = torch.tensor(list(marks)).T
    edits = [
        Edit(site, partial(_interchange, rerun.activations[site], nodes, owners == i, basis))
        for i, (subspaces, _) in enumerate(conditions)
        for site, basis in subspaces.items()
    ]
    return variants, edits


def _interchange(
    clean: Tensor, nodes: Tensor, chosen: Tensor, basis: Tensor | None, own: Tensor, marks: Tensor
) -> Tensor:
    (rows,) = chosen[marks].nonzero(as_tuple=True)
    base = own[rows].float()
    change = clean[nodes[marks[rows]]].to(base) - base
    if basis is not None:
        basis = basis.to(base)
        coordinates = einsum(change, basis, "token feature, rank feature -> token rank")
        change = einsum(coordinates, basis, "token rank, rank feature -> token feature")
    return own.index_copy(0, rows.to(own.device), (base + change).to(own.dtype))
