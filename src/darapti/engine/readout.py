"""What the embedding and the output head say about a model's residual stream."""

import numpy as np
import torch
from einops import einsum, reduce
from numpy.typing import NDArray
from torch import Tensor

from darapti.engine.linear import OneDNNLinear
from darapti.engine.model import Model
from darapti.engine.scoring import Labels


def basis(model: Model) -> Tensor:
    """A few embedding rows. Training keeps them alike, so they show a common lineage."""
    table = model.module.get_input_embeddings().weight.detach()
    rows = table[torch.linspace(0, min(len(table), 2000) - 1, 16).long()].float().cpu()
    return rows - rows.mean(0)


def related(one: NDArray[np.floating], other: NDArray[np.floating]) -> bool:
    """Whether two bases belong to one lineage. Independent models correlate near zero."""
    return one.shape == other.shape and np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.5


@torch.no_grad()
def lens_margins(model: Model, residuals: Tensor, labels: Labels) -> Tensor:
    """The margin between the labels' first tokens, if the model stopped at these residuals."""
    firsts = [sorted({label[0] for label in strings}) for strings in labels]
    width = getattr(model.module.get_output_embeddings(), "in_features", residuals.shape[-1])
    if set(firsts[0]) & set(firsts[1]) or width != residuals.shape[-1]:
        return torch.full(residuals.shape[:-1], torch.nan)
    logits = _head(model, _final_norm(model, residuals), firsts[0] + firsts[1])
    valid, invalid = model.sites.transform_logits(logits).tensor_split([len(firsts[0])], -1)
    return (valid.logsumexp(-1) - invalid.logsumexp(-1)).cpu()


@torch.no_grad()
def answer_direction(model: Model, labels: Labels) -> Tensor:
    """The residual direction that the head reads as "valid" rather than "invalid"."""
    axes = torch.eye(model.module.get_input_embeddings().weight.shape[1])
    firsts = [[label[0] for label in strings] for strings in labels]
    rows = [_head(model, axes, tokens) - _head(model, 0 * axes[:1], tokens) for tokens in firsts]
    valid, invalid = (reduce(row, "d_model label -> d_model", "mean").cpu() for row in rows)
    # Alternating signs have mean 0 and scale 1, so any norm multiplies them by its gain alone.
    signs = (-1.0) ** torch.arange(len(valid))
    gain = (_final_norm(model, signs) - _final_norm(model, -signs)).cpu() / (2 * signs)
    return model.sites.logit_scale * gain * (valid - invalid)


def _head(model: Model, normed: Tensor, tokens: list[int]) -> Tensor:
    """What the output head gives for these tokens: [..., token]."""
    head = model.module.get_output_embeddings()
    if type(head) not in (torch.nn.Linear, OneDNNLinear):  # It is quantised, or has an adapter.
        return head(normed.to(model.module.device, model.module.dtype))[..., tokens].float()
    rows = head.weight[tokens].float()
    logits = einsum(normed.to(rows.device), rows, "... d_model, token d_model -> ... token")
    return logits if head.bias is None else logits + head.bias[tokens]


def _final_norm(model: Model, residuals: Tensor) -> Tensor:
    module, path = model.module, model.sites.final_norm
    residuals = residuals.to(module.device, module.dtype)
    return (module.get_submodule(path)(residuals) if path else residuals).float()
