"""Put one run's activations into another: exactly, or to first order."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import torch
from einops import einsum
from torch import Tensor

from darapti.causal.alignment import Links
from darapti.engine.memory import memory_errors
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
    taken = source[origins[marks]].to(base)
    if unit is not None:
        unit = unit.to(base)
        distance = einsum(taken - base, unit, "token feature, feature -> token")
        taken = base + einsum(distance, unit, "token, feature -> token feature")
    return torch.where(chosen[marks].to(base.device), taken, base)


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
    device = model.module.device
    perturbations = {
        site: torch.zeros(len(query.tokens) + 1, *site.shape, device=device, requires_grad=True)
        for site in source
    }
    for position in {position for cell in cells for patch in cell for _, position in patch.links}:
        query = query.marked([position], position + 1)

    base = {site: torch.zeros(zeros.shape) for site, zeros in perturbations.items()}

    def perturb(site: Site, activations: Tensor, marks: Tensor) -> Tensor:
        base[site][marks] = activations.detach().float().cpu()
        return activations + perturbations[site][marks].to(activations)

    edits = [Edit(site, partial(perturb, site)) for site in perturbations]
    arrange = partial((last or LastPass()).skip, query)
    margin = score_together(model, [query], edits=edits, arrange=arrange).margins[0]
    with memory_errors():
        computed = torch.autograd.grad(margin, list(perturbations.values()))
    gradients = {site: each[1:].cpu() for site, each in zip(perturbations, computed, strict=True)}

    def change(patch: Patch) -> float:
        origins, positions = map(list, zip(*patch.links, strict=True))
        site = patch.site
        difference = source[site][origins].float() - base[site][1:][positions]
        terms = gradients[site][positions] * difference
        return float((terms if patch.head is None else terms[:, patch.head]).sum())

    return [sum(map(change, cell)) for cell in cells]
