"""How the process holds its memory, and moves tensors to a device's."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darapti.errors import OutOfMemory

_GLIBC = platform.libc_ver()[0] == "glibc"
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def to_device(values: Tensor | NDArray[np.generic], device: torch.device) -> Tensor:
    """A copy that the host does not wait for. A plain one, or an index that lies on the host, stops
    it until the GPU has done all that is queued."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.contiguous().pin_memory()
    return tensor.to(device, non_blocking=device.type not in ("cpu", "mps"))


def take(tensor: Tensor, rows: Tensor | NDArray[np.int64]) -> Tensor:
    """`tensor[rows]`, without waiting for the device."""
    return tensor[to_device(rows, tensor.device)]


def keep_freed_memory() -> None:
    """glibc maps and unmaps every large tensor, and a pass can spend half its time faulting."""
    if _GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Each device has its own way to say that memory ran out. This makes them one."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        phrases = ("out of memory", "can't allocate memory", "not enough memory")
        if not isinstance(error, MemoryError) and not any(p in str(error) for p in phrases):
            raise
        raise OutOfMemory(
            "Memory ran out, even with the least that can be run at once. Free some, and run the "
            "same command to resume; or use --dtype bfloat16 or a smaller model."
        ) from None


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
