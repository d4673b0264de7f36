"""Give a base prompt a source prompt's coordinates in a subspace, for many swaps at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from einops import einsum
from torch import Tensor

from darapti.causal.interchange.rerun import Rerun
from darapti.engine.memory import take, to_device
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


@dataclass(frozen=True)
class Condition:
    subspaces: Subspaces
    swaps: Sequence[Swap]
    redirected: Mapping[Site, Tensor] = field(default_factory=dict)
    """Other bases to write the change along: a control that moves each activation as far."""


def margins(log_probs: Tensor) -> Tensor:
    return log_probs[:, 0] - log_probs[:, 1]


def swapped(rerun: Rerun, conditions: Sequence[Condition]) -> list[Tensor]:
    """For each condition, the log-probabilities after each of its swaps, [swap, verdict].

    The conditions that start at one layer are branches of one tree.
    """
    by_layer = defaultdict(list)
    for i, condition in enumerate(conditions):
        if condition.swaps:
            by_layer[min(site.layer for site in condition.subspaces)].append(i)
    log_probs = [torch.zeros(0, 2)] * len(conditions)
    for indices in by_layer.values():
        together = [conditions[i] for i in indices]
        parts = rerun.log_probs(*branches(rerun, together)).split([len(c.swaps) for c in together])
        for i, part in zip(indices, parts, strict=True):
            log_probs[i] = part
    return log_probs


def branches(rerun: Rerun, conditions: Sequence[Condition]) -> tuple[list[Query], list[Edit]]:
    """A mark names a condition and a source node, so that swaps which begin alike share tokens."""
    marks: dict[tuple[int, int], int] = {(-1, 0): 0}
    variants = []
    for i, condition in enumerate(conditions):
        for swap in condition.swaps:
            query = rerun.queries[swap.base]
            tokens = list(query.tokens)
            for at, origin in swap.tokens:
                node = int(rerun.nodes[swap.source][origin])
                tokens[at] += MARK * marks.setdefault((i, node), len(marks))
            variants.append(replace(query, tokens=tuple(tokens)))
    owners, nodes = torch.tensor(list(marks)).T
    edits = []
    for i, condition in enumerate(conditions):
        for site, basis in condition.subspaces.items():
            bases = None if basis is None else (basis, condition.redirected.get(site, basis))
            function = partial(_interchange, rerun.activations[site], nodes, owners == i, bases)
            edits.append(Edit(site, function))
    return variants, edits


def _interchange(
    clean: Tensor,
    nodes: Tensor,
    chosen: Tensor,
    bases: tuple[Tensor, Tensor] | None,
    own: Tensor,
    marks: Tensor,
) -> Tensor:
    (rows,) = chosen[marks].nonzero(as_tuple=True)
    base = take(own, rows).float()
    change = take(clean, nodes[marks[rows]]).to(base) - base
    if bases:
        read, written = (to_device(basis, own.device).float() for basis in bases)
        coordinates = einsum(change, read, "token feature, rank feature -> token rank")
        change = einsum(coordinates, written, "token rank, rank feature -> token feature")
    return own.index_copy(0, to_device(rows, own.device), (base + change).to(own.dtype))
