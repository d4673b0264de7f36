"""A researcher's own edits to activations, in force within a scope."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from darapti.errors import UserError
from darapti.rows import Row

if TYPE_CHECKING:  # A run on a server asks for the active edits, and needs no torch.
    from torch import Tensor

    from darapti.engine.model import Edit
    from darapti.engine.sites import Sites


@dataclass(frozen=True)
class Intervention:
    site: str
    function: Callable[[Tensor], Tensor]
    name: str
    position: str

    def bind(self, sites: Sites, bit: int) -> Edit:
        """Unless it applies everywhere, it applies where a token's mark has this bit."""
        from darapti.engine.memory import to_device
        from darapti.engine.model import Edit

        def apply(activations: Tensor, marks: Tensor) -> Tensor:
            if self.position == "all":
                return self.function(activations.float()).to(activations.dtype)
            chosen = to_device((marks >> bit & 1).nonzero()[:, 0], activations.device)
            edited = activations.clone()
            edited[chosen] = self.function(activations[chosen].float()).to(activations.dtype)
            return edited

        return Edit(sites[self.site], apply)

    def identity(self, sites: Sites, device: str) -> Row:
        """A function has no name to trust, so it is known by what it does to fixed inputs."""
        import torch

        site = sites[self.site]
        noise = torch.randn(8, *site.shape, generator=torch.Generator().manual_seed(0))
        inputs = (noise * torch.logspace(-2, 5, 8).view(8, *[1] * len(site.shape))).to(device)
        outputs = self.function(inputs.clone())
        if not isinstance(outputs, torch.Tensor) or outputs.shape != inputs.shape:
            raise UserError(f"The edit {self.name!r} must return a tensor of its input's shape.")
        alone = torch.cat([self.function(row[None].clone()) for row in inputs])
        if not ((alone - outputs).flatten(1).norm(dim=1) <= 1e-3 * _scale(inputs, outputs)).all():
            raise UserError(
                f"The edit {self.name!r} must treat each token by itself, and the same way every "
                "time: tokens of many prompts reach it together."
            )
        effect = hashlib.sha256(outputs.detach().float().cpu().numpy().tobytes()).hexdigest()[:16]
        return {"name": self.name, "site": site.name, "position": self.position, "effect": effect}


def _scale(inputs: Tensor, outputs: Tensor) -> Tensor:
    return inputs.flatten(1).norm(dim=1) + outputs.flatten(1).norm(dim=1)


_ACTIVE: ContextVar[tuple[Intervention, ...]] = ContextVar("interventions", default=())


def active() -> tuple[Intervention, ...]:
    return _ACTIVE.get()


@contextmanager
def intervene(
    site: str, function: Callable[[Tensor], Tensor], *, name: str, position: str = "all"
) -> Iterator[None]:
    """Within this scope, `evaluate` and `probe` run with `function` applied at `site`.

    The function maps float32 activations [token, ...] to new ones. `position` is `all`, `prompt`
    (all of it but the first token), `answer` (its last token) or a span such as `conclusion`.
    """
    token = _ACTIVE.set((*active(), Intervention(site, function, name, position)))
    try:
        yield
    finally:
        _ACTIVE.reset(token)
