"""A saved direction, with the identity of the model that it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from darapti.engine.readout import related
from darapti.errors import Unrelated, UserError, require_choice
from darapti.probing.folds import ESTIMATORS
from darapti.probing.search import Place
from darapti.runs.folder import Folder


@dataclass(frozen=True)
class Direction:
    vector: Tensor
    """It points to the contrast's first class. A mean difference is as long as the gap."""
    contrast: str
    site: str
    position: str
    found: bool
    """Whether the contrast counted as found. A probe returns some vector either way."""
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


def load_direction(
    run: str | PathLike[str],
    contrast: str = "existence",
    *,
    estimator: str = "mean-difference",
    site: str | None = None,
    position: str | None = None,
    head: int | None = None,
) -> Direction:
    """From a probed run, by default at the place that the run chose."""
    folder = Folder(Path(run))
    if not folder.has("probes.json"):
        raise UserError(f"{folder.path} holds no directions. Run `probe` first.")
    probes = folder.read_json("probes.json")
    require_choice("contrast", contrast, probes["contrasts"])
    require_choice("estimator", estimator, ESTIMATORS)
    result = probes["contrasts"][contrast]
    if "site" not in result:
        raise UserError(f"{folder.path} has no {contrast} direction: {result['reason']}.")
    head = head if site else result["head"]
    place = Place(site or result["site"], position or result["position"], head)
    with safe_open(folder.path / "directions.safetensors", "pt") as file:
        if (name := place.direction_key(contrast, estimator)) not in file.keys():  # noqa: SIM118
            raise UserError(f"{folder.path} has no direction at {place.key}. Probe that site.")
        vector, basis, origin = file.get_tensor(name), file.get_tensor("basis"), file.metadata()
    if head is not None:
        heads = 1 + max(curve["head"] or 0 for curve in result["curves"])
        vector = torch.eye(heads)[head, :, None] * vector
    return Direction(
        vector, contrast, place.site, place.position, result["found"], **origin, basis=basis
    )
