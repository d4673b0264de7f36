"""Linear layers through oneDNN, which on some CPUs is over twice as fast as torch's default."""

import torch
from torch import Tensor, nn


class OneDNNLinear(nn.Linear):
    prepack = False
    _packed: tuple[int, Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        weight: Tensor = self.weight
        # A fused optimiser changes a weight and not its version, so one in training is not packed.
        if self.prepack and not weight.requires_grad:
            if self._packed is None or self._packed[0] != weight._version:
                self._packed = weight._version, torch.ops.mkldnn._reorder_linear_weight(weight, 64)
            weight = self._packed[1]
        return torch.ops.mkldnn._linear_pointwise(input, weight, self.bias, "none", [], "")


def use_onednn(module: nn.Module, *, prepack: bool) -> None:
    """`prepack` keeps a second copy of each weight, laid out for the CPU's kernels."""
    if not torch.backends.mkldnn.is_available():
        return
    dtypes = [torch.float32, *[torch.bfloat16] * torch.ops.mkldnn._is_mkldnn_bf16_supported()]
    for layer in module.modules():
        if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype in dtypes:
            layer.__class__ = OneDNNLinear
            layer.__dict__["prepack"] = prepack
