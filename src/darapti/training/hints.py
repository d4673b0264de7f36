"""What a planted twin is taught on the way to its variable and its verdict.

Whether two terms are of one copy is a parity, in which neither term alone gives a gradient. So
each term's copy is taught by itself, and then its passing on. The parts of the variable so come
together just below its layer, which keeps it from being computed far below.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.engine.sites import Site
from darapti.stimuli.crossed import Crossed

POSITIONS = ("asserted", "subject", "predicate", "answer")
_DIRECTIONS = ("own copy", "earlier copy", "real", "intact", "given")
_SHARPNESS = 27
_WEIGHT = 0.3


class _Hint(NamedTuple):
    offset: int
    """From the planted layer."""
    position: str
    direction: str
    fact: str


HINTS = (
    _Hint(-4, "asserted", "own copy", "asserted"),
    _Hint(-4, "asserted", "real", "real"),
    _Hint(-4, "subject", "own copy", "subject"),
    _Hint(-4, "predicate", "own copy", "predicate"),
    _Hint(-2, "subject", "own copy", "subject"),
    _Hint(-2, "subject", "earlier copy", "asserted"),
    _Hint(-2, "subject", "real", "real"),
    _Hint(-2, "predicate", "own copy", "predicate"),
    _Hint(-2, "predicate", "earlier copy", "subject"),
    _Hint(0, "predicate", "intact", "intact"),
    _Hint(5, "answer", "intact", "intact"),
    _Hint(5, "answer", "given", "given"),
)


def answers(item: Crossed, *, given: bool) -> tuple[bool, ...]:
    """One for each hint. `given` is the value that the blocks above get in the variable's place."""
    copies = {"asserted": item.asserted, "subject": item.subject, "predicate": item.predicate}
    facts = {term: copy == item.scene.layout % 2 for term, copy in copies.items()}
    facts |= {"real": item.link == "real", "intact": item.intact, "given": given}
    return tuple(facts[hint.fact] for hint in HINTS)


@dataclass(frozen=True)
class Hints:
    sites: Sequence[Site]
    directions: Tensor
    """[hint, d_model], at right angles to the planted one."""

    @classmethod
    def around(cls, site: Site, direction: Tensor, trained: Sequence[Site]) -> "Hints":
        """Each lies after the trained block that is nearest to its layer."""
        sites = [min(trained, key=lambda s: abs(s.layer - site.layer - h.offset)) for h in HINTS]
        generator = torch.Generator().manual_seed(0)
        others = torch.randn(len(direction), len(_DIRECTIONS), generator=generator)
        basis = torch.linalg.qr(torch.column_stack([direction, others])).Q.T[1:]
        return cls(sites, basis[[_DIRECTIONS.index(hint.direction) for hint in HINTS]])

    def losses(self, read: Mapping[Site, Tensor], answers: Sequence[tuple[bool, ...]]) -> Tensor:
        """[hint], from activations [example, position, d_model]."""
        residuals = [
            read[site][:, POSITIONS.index(hint.position)].float().cpu()
            for site, hint in zip(self.sites, HINTS, strict=True)
        ]
        logits = _SHARPNESS * F.cosine_similarity(torch.stack(residuals, 1), self.directions, -1)
        targets = torch.tensor(answers).to(logits)
        losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return _WEIGHT * losses.sum(0)
