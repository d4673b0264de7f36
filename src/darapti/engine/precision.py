"""How float32 matrices are multiplied."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

TF32_EPSILON = 2.0**-10


@contextmanager
def _multiplying(backend: Any, precision: str) -> Iterator[None]:
    before, backend.matmul.fp32_precision = backend.matmul.fp32_precision, precision
    try:
        yield
    finally:
        backend.matmul.fp32_precision = before


def tensor_cores(allowed: bool) -> Any:
    """A scope in which CUDA may round a product's float32 factors to TF32, or may not."""
    return _multiplying(torch.backends.cuda, "tf32" if allowed else "ieee")


def keep_positions_exact(module: torch.nn.Module) -> None:
    """Some releases of transformers take rotary angles by a matrix product, and TF32 has no odd
    numbers past 2,048."""
    for part in module.modules():
        if type(part).__name__.endswith("RotaryEmbedding"):
            part.forward = tensor_cores(False)(part.forward)


def onednn_products() -> Any:
    """A scope in which the CPU's batched products go to oneDNN, and not to a slower BLAS.

    torch sends them there only with leave to round to bfloat16. On most processors oneDNN makes no
    use of that leave, and on the others this scope does nothing.
    """
    return _multiplying(torch.backends.mkldnn, "bf16" if onednn_is_exact() else "ieee")


@cache
def onednn_is_exact() -> bool:
    # With AMX, whether oneDNN rounds can depend on the shape, so one trial would prove nothing.
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)  # Older torch lacks it.
    amx = capabilities().get("amx_tile")
    if amx or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    given = (1 + torch.arange(2.0**15, device="cpu") / 2**20).view(2, 128, 128)
    with _multiplying(torch.backends.mkldnn, "bf16"), torch.autocast("cpu", enabled=False):
        return (given @ torch.eye(128, device="cpu").repeat(2, 1, 1)).equal(given)
