"""Put one run's activations into another: exactly, or to first order."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from einops import einsum
from torch import Tensor

from darapti.causal.alignment import Links
from darapti.engine.memory import take, to_device
from darapti.engine.model import Edit, Model
from darapti.engine.restart import LastPass
from darapti.engine.scoring import Query, score_together
from darapti.engine.sites import Site

T = TypeVar("T")


@dataclass(frozen=True)
class Patch:
    site: Site
    links: Links
    head: int | None = None


def exact(
    margins: Callable[[Sequence[Query], Sequence[Edit], int], list[T]],
    query: Query,
    cells: Sequence[Sequence[Patch]],
    source: Mapping[Site, Tensor],
    *,
    along: Mapping[Site, Tensor] | None = None,
) -> list[T]:
    """The margin with each cell's patches in place. `along` narrows them to a unit direction.

    `margins` takes marked copies of the query, edits, and the lowest layer edited. The cells that
    start at one layer are branches of one tree.
    """
    by_layer = defaultdict(list)
    for i, cell in enumerate(cells):
        by_layer[min(patch.site.layer for patch in cell)].append(i)
    patched: dict[int, T] = {}
    for layer, indices in by_layer.items():
        variants, edits = _branches(query, [cells[i] for i in indices], source, along or {})
        patched.update(zip(indices, margins(variants, edits, layer), strict=True))
    return [patched[i] for i in range(len(cells))]


def _branches(
    query: Query,
    cells: Sequence[Sequence[Patch]],
    source: Mapping[Site, Tensor],
    along: Mapping[Site, Tensor],
) -> tuple[list[Query], list[Edit]]:
    """Each patched token of each cell gets a mark of its own, which says what it is to take."""
    marks: dict[tuple[int, int], int] = {}
    entries = defaultdict(list)
    variants = [query] * len(cells)
    for i, cell in enumerate(cells):
        for patch in cell:
            for origin, position in patch.links:
                if (i, position) not in marks:
                    marks[i, position] = len(marks) + 1
                    variants[i] = variants[i].marked([position], marks[i, position])
                entries[patch.site].append((marks[i, position], origin, patch.head))
    edits = []
    for site, wanted in entries.items():
        origins = torch.zeros(len(marks) + 1, dtype=torch.long)
        chosen = torch.zeros(len(marks) + 1, *site.shape[:-1], 1, dtype=torch.bool)
        for mark, origin, head in wanted:
            origins[mark] = origin
            chosen[mark if head is None else (mark, head)] = True
        edits.append(Edit(site, partial(_take, source[site], origins, chosen, along.get(site))))
    return variants, edits


def _take(
    source: Tensor,
    origins: Tensor,
    chosen: Tensor,
    unit: Tensor | None,
    base: Tensor,
    marks: Tensor,
) -> Tensor:
    taken = take(to_device(source, base.device), origins[marks]).to(base.dtype)
    if unit is not None:
        unit = to_device(unit, base.device).to(base.dtype)
        distance = einsum(taken - base, unit, "token feature, feature -> token")
        taken = base + einsum(distance, unit, "token, feature -> token feature")
    return torch.where(to_device(chosen[marks], base.device), taken, base)


@torch.enable_grad()
def attributed(
    model: Model,
    query: Query,
    cells: Sequence[Sequence[Patch]],
    source: Mapping[Site, Tensor],
    last: LastPass | None = None,
) -> list[float]:
    """Each cell's change of the margin to first order, from one forward and one backward pass.

    Both start at the first patched token, or sooner if the prompt parts from the `last` one.
    """
    for position in {position for cell in cells for patch in cell for _, position in patch.links}:
        query = query.marked([position], position + 1)
    seen: dict[Site, tuple[Tensor, Tensor, Tensor]] = {}

    def perturb(site: Site, activations: Tensor, marks: Tensor) -> Tensor:
        zeros = torch.zeros_like(activations, requires_grad=True)
        seen[site] = activations.detach(), zeros, marks
        return activations + zeros

    edits = [Edit(site, partial(perturb, site)) for site in source]
    arrange = partial((last or LastPass()).skip, query)
    margin = score_together(model, [query], edits=edits, arrange=arrange).margins[0]
    with model.computing():
        gradients = torch.autograd.grad(margin, [zeros for _, zeros, _ in seen.values()])
    links: dict[Site, list[tuple[int, int, int, int]]] = defaultdict(list)
    for i, cell in enumerate(cells):
        for patch in cell:
            head = -1 if patch.head is None else patch.head
            links[patch.site] += [(i, origin, at + 1, head) for origin, at in patch.links]
    changes = torch.zeros(len(cells), device=margin.device)
    for (site, (base, _, marks)), gradient in zip(seen.items(), gradients, strict=True):
        if not links[site]:
            continue
        # A position is at several tokens where a plain batch has a row for each label.
        table = np.array(links[site])
        link, tokens = np.nonzero(table[:, 2:3] == marks.numpy())
        owners, origins, _, heads = table[link].T
        given = take(to_device(source[site], base.device), origins).float()
        terms = (take(gradient, tokens) * (given - take(base, tokens))).sum(-1).view(len(link), -1)
        chosen = (heads[:, None] < 0) | (heads[:, None] == np.arange(terms.shape[1]))
        terms = (terms * to_device(chosen, base.device)).sum(1).to(changes.device)
        changes.index_add_(0, to_device(owners, changes.device), terms)
    return changes.tolist()
