"""Put one run's activations into another: exactly, or to first order."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from darapti.causal.pairs import Links
from darapti.engine.memory import memory_errors
from darapti.engine.model import Edit, Model
from darapti.engine.restart import LastPass
from darapti.engine.scoring import Query, score_together
from darapti.engine.sites import Site

Margins = Callable[[Sequence[Query], Sequence[Edit], int], list[float]]
"""From marked copies of a prompt, edits, and the lowest layer edited, to a margin for each copy."""


@dataclass(frozen=True)
class Patch:
    site: Site
    links: Links
    head: int | None = None


def exact(
    margins: Margins,
    query: Query,
    cells: Sequence[Sequence[Patch]],
    given: Mapping[Site, Tensor],
    *,
    along: Mapping[Site, Tensor] | None = None,
) -> list[float]:
    """The margin with each cell's patches in place. `along` narrows them to a unit direction.

    The cells that start at one layer are branches of one tree.
    """
    by_layer = defaultdict(list)
    for i, cell in enumerate(cells):
        by_layer[min(patch.site.layer for patch in cell)].append(i)
    found = [0.0] * len(cells)
    for layer, indices in by_layer.items():
        variants, edits = _branches(query, [cells[i] for i in indices], given, along or {})
        for i, margin in zip(indices, margins(variants, edits, layer), strict=True):
            found[i] = margin
    return found


def _branches(
    query: Query,
    cells: Sequence[Sequence[Patch]],
    given: Mapping[Site, Tensor],
    along: Mapping[Site, Tensor],
) -> tuple[list[Query], list[Edit]]:
    """Each patched token of each cell gets a mark of its own, which says what it is to take."""
    marks: dict[tuple[int, int], int] = {}
    entries = defaultdict(list)
    variants = [query] * len(cells)
    for i, cell in enumerate(cells):
        for patch in cell:
            for giver, taker in patch.links:
                if (i, taker) not in marks:
                    marks[i, taker] = len(marks) + 1
                    variants[i] = variants[i].marked([taker], marks[i, taker])
                entries[patch.site].append((marks[i, taker], giver, patch.head))
    edits = []
    for site, own in entries.items():
        origins = torch.zeros(len(marks) + 1, dtype=torch.long)
        chosen = torch.zeros(len(marks) + 1, *site.shape[:-1], 1, dtype=torch.bool)
        for mark, giver, head in own:
            origins[mark] = giver
            chosen[mark if head is None else (mark, head)] = True
        edits.append(Edit(site, partial(_take, given[site], origins, chosen, along.get(site))))
    return variants, edits


def _take(
    given: Tensor, origins: Tensor, chosen: Tensor, unit: Tensor | None, own: Tensor, marks: Tensor
) -> Tensor:
    taken = given[origins[marks]].to(own)
    if unit is not None:
        unit = unit.to(own)
        taken = own + ((taken - own) * unit).sum(-1, keepdim=True) * unit
    return torch.where(chosen[marks].to(own.device), taken, own)


@torch.enable_grad()
def attributed(
    model: Model,
    query: Query,
    cells: Sequence[Sequence[Patch]],
    given: Mapping[Site, Tensor],
    last: LastPass | None = None,
) -> list[float]:
    """Each cell's change of the margin to first order, from one forward and one backward pass.

    Both start at the first patched token, or sooner if the prompt parts from the `last` one.
    """
    device = model.module.device
    nudges = {
        site: torch.zeros(len(query.tokens) + 1, *site.shape, device=device, requires_grad=True)
        for site in given
    }
    for position in {taker for cell in cells for patch in cell for _, taker in patch.links}:
        query = query.marked([position], position + 1)

    own = {site: torch.zeros(nudge.shape) for site, nudge in nudges.items()}

    def nudge(site: Site, activations: Tensor, marks: Tensor) -> Tensor:
        own[site][marks] = activations.detach().float().cpu()
        return activations + nudges[site][marks].to(activations)

    edits = [Edit(site, partial(nudge, site)) for site in nudges]
    arrange = partial((last or LastPass()).skip, query)
    margin = score_together(model, [query], edits=edits, arrange=arrange).margins[0]
    with memory_errors():
        gradients = torch.autograd.grad(margin, list(nudges.values()))
    slopes = {site: gradient[1:].cpu() for site, gradient in zip(nudges, gradients, strict=True)}

    def change(patch: Patch) -> float:
        givers, takers = map(list, zip(*patch.links, strict=True))
        site = patch.site
        terms = slopes[site][takers] * (given[site][givers].float() - own[site][1:][takers])
        return float((terms if patch.head is None else terms[:, patch.head]).sum())

    return [sum(map(change, cell)) for cell in cells]
