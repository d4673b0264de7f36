"""What the embedding and the output head say about a model's residual stream."""

import numpy as np
import torch
from torch import Tensor

from darapti.engine.model import Model
from darapti.engine.scoring import Labels
from darapti.resampling import Floats


def basis(model: Model) -> Tensor:
    """A few embedding rows. Training keeps them alike, so they show a common lineage."""
    table = model.module.get_input_embeddings().weight.detach()
    rows = table[torch.linspace(0, min(len(table), 2000) - 1, 16).long()].float().cpu()
    return rows - rows.mean(0)


def related(one: Floats, other: Floats) -> bool:
    """Whether two bases belong to one lineage. Independent models correlate near zero."""
    return one.shape == other.shape and np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.5


@torch.no_grad()
def lens_margins(model: Model, residuals: Tensor, labels: Labels) -> Tensor:
    """The margin between the labels' first tokens, if the model stopped at these residuals."""
    head = model.module.get_output_embeddings().weight
    firsts = [sorted({label[0] for label in strings}) for strings in labels]
    if set(firsts[0]) & set(firsts[1]) or head.shape[1] != residuals.shape[-1]:
        return torch.full(residuals.shape[:-1], torch.nan)
    normed = _final_norm(model, residuals).to(head.device)
    valid, invalid = ((normed @ head[tokens].float().T).logsumexp(-1) for tokens in firsts)
    return (valid - invalid).cpu()


@torch.no_grad()
def answer_direction(model: Model, labels: Labels) -> Tensor:
    """The residual direction that the head reads as "valid" rather than "invalid"."""
    head = model.module.get_output_embeddings().weight
    valid, invalid = (head[[label[0] for label in strings]].float().mean(0) for strings in labels)
    # Alternating signs have mean 0 and scale 1, so any norm multiplies them by its gain alone.
    signs = (-1.0) ** torch.arange(len(valid), device=valid.device)
    gain = (_final_norm(model, signs) - _final_norm(model, -signs)).to(signs) / (2 * signs)
    return (gain * (valid - invalid)).cpu()


def _final_norm(model: Model, residuals: Tensor) -> Tensor:
    module, path = model.module, model.sites.final_norm
    residuals = residuals.to(module.device, module.dtype)
    return (module.get_submodule(path)(residuals) if path else residuals).float()
