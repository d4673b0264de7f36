"""Distributed alignment search (Geiger et al., arXiv 2303.02536): learn the subspace to swap.

It stays linear and of low rank, since more expressive alignments succeed on random networks.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Condition, Swap, margins, swapped
from darapti.engine.sites import Site

MAX_RANK = 8
_PATIENCE = 6


class Subspace(nn.Module):
    """Calling it gives an orthonormal basis, [rank, feature]."""

    def __init__(self, start: Tensor, rank: int, generator: torch.Generator) -> None:
        """It begins as the span of the direction `start` and of random ones."""
        super().__init__()
        vectors = torch.cat([start[None], torch.randn(rank - 1, len(start), generator=generator)])
        self.vectors = nn.Parameter(F.normalize(vectors, dim=1))

    def forward(self) -> Tensor:
        return torch.linalg.qr(self.vectors.T).Q.T


@dataclass(frozen=True)
class Batch:
    rerun: Rerun
    swaps: Sequence[Sequence[Swap]]
    """For each learner, the same pairs at that learner's tokens."""
    valid: Tensor
    """For each pair, whether the verdict should be "valid" after the swap."""


@torch.enable_grad()
def fit(
    learners: Sequence[Mapping[Site, nn.Module]],
    batches: Iterable[Batch],
    learning_rate: float,
    *,
    low_enough: float = 0.0,
) -> Tensor:
    """One step for each batch, until every loss stays `low_enough`. It gives them, [step, learner].

    The learners share their passes and no parameter, so each steps as it would have alone.
    """
    modules = nn.ModuleList(module for learner in learners for module in learner.values())
    optimiser = torch.optim.Adam(modules.parameters(), learning_rate)
    history = []
    for batch in batches:
        bases = [{site: module() for site, module in learner.items()} for learner in learners]
        after = map(margins, swapped(batch.rerun, list(map(Condition, bases, batch.swaps))))
        losses = torch.stack(
            [F.binary_cross_entropy_with_logits(own, batch.valid.to(own)) for own in after]
        )
        optimiser.zero_grad()
        with batch.rerun.model.computing():
            losses.sum().backward()
        optimiser.step()
        history.append(losses.detach().cpu())
        if (
            len(history) >= _PATIENCE
            and torch.stack(history[-_PATIENCE:]).mean(0).max() < low_enough
        ):
            break
    return torch.stack(history) if history else torch.zeros(0, len(learners))
