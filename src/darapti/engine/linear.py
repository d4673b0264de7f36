"""Linear layers through oneDNN, which on some CPUs is over twice as fast as torch's default."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn


def _multiply(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


class _ThroughFrozen(torch.autograd.Function):
    """Gradients pass through the layer to its input, and its weights take none."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, layer: "OneDNNLinear") -> Tensor:
        ctx.weight = layer.weight
        return layer.forward(input)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradient.contiguous(), ctx.weight.T), None


class OneDNNLinear(nn.Linear):
    prepack = False
    _packed: tuple[int, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        if torch.is_grad_enabled():
            trained = any(weight.requires_grad for weight in self.parameters())
            return super().forward(input) if trained else _ThroughFrozen.apply(input, self)
        weight: Tensor = self.weight
        # A fused optimiser changes a weight and not its version, so one in training is not packed.
        if self.prepack and not weight.requires_grad:
            if self._packed is None or self._packed[0] != weight._version:
                self._packed = weight._version, torch.ops.mkldnn._reorder_linear_weight(weight, 64)
            weight = self._packed[1]
        return _multiply(input, weight, self.bias)


@cache
def onednn_works(dtype: torch.dtype) -> bool:
    """The operators are private to torch: a build may lack them, and a release may change them."""
    layer = OneDNNLinear(1, 1, device="meta")
    layer.weight = nn.Parameter(torch.eye(16, dtype=dtype), requires_grad=False)
    layer.bias, layer.prepack = nn.Parameter(torch.ones(16, dtype=dtype)), True
    given = torch.arange(32, dtype=dtype).view(2, 16)
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            native = dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
            return torch.backends.mkldnn.is_available() and native and layer(given).equal(given + 1)
    except (AttributeError, RuntimeError, TypeError):
        return False


def use_onednn(module: nn.Module, *, prepack: bool) -> None:
    """`prepack` keeps a second copy of each weight, laid out for the CPU's kernels."""
    dtypes = [dtype for dtype in (torch.float32, torch.bfloat16) if onednn_works(dtype)]
    for layer in module.modules():
        # A quantiser may keep the class, and give the layer scales or another forward pass.
        plain = type(layer) is nn.Linear and "forward" not in vars(layer)
        plain = plain and layer._parameters.keys() == {"weight", "bias"}
        if plain and layer.weight.is_cpu and layer.weight.dtype in dtypes:
            layer.__class__ = OneDNNLinear
            layer.__dict__["prepack"] = prepack
