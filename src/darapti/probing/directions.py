"""A saved direction, with the identity of the model that it came from."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from darapti.engine.readout import related
from darapti.errors import Unrelated


@dataclass(frozen=True)
class Direction:
    vector: Tensor
    """It points to the contrast's first class, and is as long as the classes' gap along it."""
    contrast: str
    site: str
    position: str
    found: bool
    """Whether this very vector passed every check. A probe returns some vector either way."""
    model: str
    revision: str
    basis: Tensor

    def require_related(self, basis: Tensor, name: str) -> None:
        if not related(self.basis.numpy(), basis.numpy()):
            raise Unrelated(
                f"The direction comes from {self.model}, which is unrelated to {name}: they share "
                "no basis. Probe this model, or one of its lineage."
            )

    @property
    def unit(self) -> Tensor:
        return self.vector / self.vector.norm()

    def add(self, dose: float = 1.0) -> Callable[[Tensor], Tensor]:
        """An edit that adds the vector `dose` times. A negative dose removes it."""
        return lambda activations: activations + dose * self.vector.to(activations)

    def hook(self, dose: float = 1.0) -> tuple[str, Callable[..., Tensor]]:
        """For TransformerLens's `fwd_hooks`. It adds the vector at every token."""
        return self.site, lambda activations, hook: self.add(dose)(activations)
