"""Add, remove or erase a direction, beside random directions of the same length."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from einops import rearrange, reduce
from torch import Tensor

from darapti.causal.doses import ERASED, TEST_DOSE, condition_name
from darapti.engine.memory import take, to_device
from darapti.engine.model import Edit, Model
from darapti.engine.scoring import Query
from darapti.engine.sites import Site
from darapti.resampling import Floats
from darapti.runs.activations import Array

_RANDOM_CURVES = 5
ORDINARY_TEXT = (
    "The ferry left the harbour at dawn, and most of the passengers went below to find coffee.",
    "To make the dough, mix the flour with warm water and leave it covered for about an hour.",
    "Prices rose more slowly in March than the bank had expected, so it kept its rate unchanged.",
    "She opened the letter, read it twice, and put it back in the drawer without saying a word.",
    "When a function is called, its arguments are evaluated first and then bound to local names.",
    "The river floods nearly every spring, which is why the old houses stand on higher ground.",
)


@dataclass(frozen=True)
class Conditions:
    """Every way that a token is steered. Condition n applies at tokens with the mark n."""

    site: Site
    names: list[str]
    shifts: Tensor
    eraser: Callable[[Tensor], Tensor] | None

    @classmethod
    def of(
        cls,
        site: Site,
        vector: Tensor,
        doses: Sequence[float],
        *,
        random: int,
        seed: int,
        eraser: Callable[[Tensor], Tensor] | None,
    ) -> "Conditions":
        """Every random direction gets the test dose; the first few get the whole curve."""
        noise = torch.randn(random, *vector.shape, generator=torch.Generator().manual_seed(seed))
        noise *= vector.ne(0).any(-1, keepdim=True)  # A head's rivals stay in that head.
        shifts = {condition_name(None, 0): torch.zeros_like(vector)}
        shifts |= {condition_name(None, dose): dose * vector for dose in doses}
        for i, other in enumerate(noise):
            for dose in doses if i < _RANDOM_CURVES else (-TEST_DOSE, TEST_DOSE):
                shifts[condition_name(i, dose)] = dose * other * vector.norm() / other.norm()
        if eraser:
            shifts[ERASED] = torch.zeros_like(vector)
        return cls(site, list(shifts), torch.stack(list(shifts.values())), eraser)

    @property
    def edit(self) -> Edit:
        return Edit(self.site, self._apply)

    def _apply(self, activations: Tensor, marks: Tensor) -> Tensor:
        shifts = to_device(self.shifts, activations.device).to(activations.dtype)
        steered = activations + take(shifts, marks)
        if self.eraser and (chosen := marks == len(self.names) - 1).any():
            features = rearrange(activations[chosen], "token ... -> token (...)")
            erased = self.eraser(features.float().cpu())
            steered[chosen] = erased.to(activations).view_as(activations[chosen])
        return steered

    def variants(self, query: Query, positions: Sequence[int]) -> list[Query]:
        return [query.marked(positions, mark) for mark in range(len(self.names))]

    @torch.no_grad()
    def divergence(
        self, model: Model, texts: Sequence[tuple[int, ...]], name: str, *, everywhere: bool
    ) -> float:
        """Mean KL from the unedited next-token distribution on ordinary text, in nats.

        The edit is made as it is on an item: at the token that is read, or at all up to it.
        """
        mark = self.names.index(name)
        divergences = []
        for text in texts:
            plain = [text[: end + 1] for end in range(1, len(text))]
            edited = [
                Query(tokens).marked(range(1, len(tokens)) if everywhere else [-1], mark).tokens
                for tokens in plain
            ]
            layout = model.lay_out(plain + edited)
            last = np.array([path[-1] for path in layout.paths])
            log_probs = model.run(layout, last, edits=[self.edit])[0].log_softmax(-1)
            before, after = rearrange(log_probs, "(edited at) word -> edited at word", edited=2)
            divergences.append(reduce(before.exp() * (before - after), "at word -> at", "sum"))
        return float(torch.cat(divergences).mean())


def leace(activations: Array, labels: Floats) -> Callable[[Tensor], Tensor]:
    """The least change after which no linear probe reads the labels (Belrose et al., 2023)."""
    with warnings.catch_warnings(action="ignore"):  # It uses a part of torch that is deprecated.
        from concept_erasure import LeaceEraser
    return LeaceEraser.fit(torch.tensor(activations), torch.tensor(labels, dtype=torch.float32))
