"""Choose a device and a dtype that the model fits."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from darapti.engine.checkpoint import Checkpoint
from darapti.errors import UserError, require_choice

DTYPES = ("float32", "bfloat16", "float16")
# The rest of the memory is for activations, keys and values.
_WEIGHT_SHARE = 0.8


@dataclass(frozen=True)
class Hardware:
    device: str
    dtype: str

    @classmethod
    def choose(
        cls, checkpoint: Checkpoint, device: str, dtype: str, *, generates: bool = False
    ) -> "Hardware":
        """By default float32 where it fits, as half precision can move a margin by its spread.

        Generation from a billion parameters up takes bfloat16: there each token reads every
        weight, and sampling is the larger noise.
        """
        require_choice("dtype", dtype, ("auto", *DTYPES))
        exact = cls(_find_device(device), "float32")
        if dtype == "auto":
            slow = generates and checkpoint.parameters >= 1e9
            dtype = "float32" if exact.fits(checkpoint) and not slow else "bfloat16"
        return cls(exact.device, dtype)

    @property
    def torch_dtype(self) -> torch.dtype:
        return getattr(torch, self.dtype)

    @property
    def memory(self) -> int:
        if self.device.startswith("cuda"):
            return torch.cuda.get_device_properties(self.device).total_memory
        if self.device.startswith("mps"):
            return torch.mps.recommended_max_memory()
        total = psutil.virtual_memory().total
        with suppress(OSError, ValueError):  # A container's limit, where there is one.
            total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
        return total

    def weight_bytes(self, checkpoint: Checkpoint) -> int:
        return checkpoint.parameters * self.torch_dtype.itemsize

    def fits(self, checkpoint: Checkpoint) -> bool:
        return self.weight_bytes(checkpoint) <= _WEIGHT_SHARE * self.memory

    def require_fit(self, checkpoint: Checkpoint) -> None:
        if not self.fits(checkpoint):
            halve = "--dtype bfloat16, " if self.dtype == "float32" else ""
            raise UserError(
                f"{checkpoint.name} is too large: its weights take "
                f"{self.weight_bytes(checkpoint) / 1e9:.1f} GB in {self.dtype}, and {self.device} "
                f"has {self.memory / 1e9:.1f} GB of memory. Use {halve}a smaller model or --server."
            )


def _find_device(name: str) -> str:
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    present = [*(["cuda"] if gpus else []), *gpus]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name != "auto" and name not in present:
        raise UserError(f"This machine has no device {name!r}. Choose from: {', '.join(present)}.")
    return present[0] if name == "auto" else name
