"""Choose devices and a dtype that the model fits."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import torch

from darapti.engine.checkpoint import Checkpoint
from darapti.engine.quantisation import Quantisation
from darapti.errors import UserError, require_choice

DTYPES = ("float32", "bfloat16", "float16")
# The rest of the memory is for activations, keys and values.
_WEIGHT_SHARE = 0.8
# Quantised checkpoints are made to fill a card of a common size.
_PACKED_SHARE = 0.85
_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Machine:
    device: str
    memories: tuple[int, ...]
    """The bytes of each device that may be used: several only for `cuda`."""
    tf32: bool = False
    """Whether it has tensor cores for float32."""

    @classmethod
    def find(cls, name: str) -> "Machine":
        gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
        present = [*(["cuda"] if gpus else []), *gpus]
        present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
        if name != "auto" and name not in present:
            raise UserError(
                f"This machine has no device {name!r}. Choose from: {', '.join(present)}."
            )
        device = present[0] if name == "auto" else name
        # The same capability on AMD's cards says nothing of TF32.
        nvidia = device.startswith("cuda") and not torch.version.hip
        tf32 = nvidia and torch.cuda.get_device_capability(device) >= (8, 0)
        return cls(device, tuple(map(_memory, gpus if device == "cuda" else [device])), tf32)


def _memory(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.get_device_properties(device).total_memory
    if device == "mps":
        return torch.mps.recommended_max_memory()
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # A container's limit, where there is one.
        total = min(total, int((_CGROUP / "memory.max").read_text()))
    return total


def free_memory(device: str) -> int:
    """What this process could take now. Caches count, as they are given up on demand."""
    if device.startswith("cuda"):
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device == "mps":
        return _memory(device) - torch.mps.current_allocated_memory()
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError, KeyError):
        limit, used = (int((_CGROUP / f"memory.{name}").read_text()) for name in ("max", "current"))
        kinds = dict(map(str.split, (_CGROUP / "memory.stat").read_text().splitlines()))
        free = min(free, limit - used + int(kinds["active_file"]) + int(kinds["inactive_file"]))
    return free


@dataclass(frozen=True)
class Hardware:
    device: str
    dtype: str
    memories: tuple[int, ...]
    """Of the devices that the model lies across."""
    tf32: bool = False

    @classmethod
    def choose(
        cls, checkpoint: Checkpoint, machine: Machine, dtype: str, *, generates: bool = False
    ) -> "Hardware":
        """By default float32 where it fits one device, as half precision can move a margin by its
        spread. Only a model too large for one GPU lies across them all.

        Generation from a billion parameters up takes bfloat16: there each token reads every
        weight, and sampling is the larger noise.

        The choice goes by all of the memory, not by what is free, so that a resumed run makes the
        same. Float32 that was not asked for by name is multiplied in TF32 where a GPU can.
        """
        require_choice("dtype", dtype, ("auto", *DTYPES))
        one = cls(machine.device, "float32", machine.memories[:1], machine.tf32 and dtype == "auto")
        if dtype == "auto" and one.packed(checkpoint):
            # The kernels of a quantised format are written for the dtype that it was saved in.
            half = getattr(checkpoint.config, "dtype", None) == torch.float16
            dtype = "float16" if half and one.device != "cpu" else "bfloat16"
        elif dtype == "auto":
            slow = generates and checkpoint.parameters >= 1e9
            dtype = "float32" if one.fits(checkpoint) and not slow else "bfloat16"
        one = replace(one, dtype=dtype)
        return one if one.fits(checkpoint) else replace(one, memories=machine.memories)

    @property
    def torch_dtype(self) -> torch.dtype:
        return getattr(torch, self.dtype)

    @property
    def precision(self) -> str:
        """What the factors of a matrix product are rounded to."""
        return "tf32" if self.tf32 and self.dtype == "float32" else self.dtype

    def free(self, checkpoint: Checkpoint) -> "Hardware":
        """With only the memory that is free now. A GPU that others have filled is refused."""
        devices = [f"cuda:{i}" for i in self.shares] if self.shares else [self.device]
        now = replace(self, memories=tuple(map(min, self.memories, map(free_memory, devices))))
        weights = self.weight_bytes(checkpoint)
        if self.device.startswith("cuda") and weights > 0.9 * now.memory:
            raise UserError(
                f"{checkpoint.name} takes {weights / 1e9:.1f} GB, and only {now.memory / 1e9:.1f} "
                f"of the {self.memory / 1e9:.1f} GB on {self.device} are free. Free some, or name "
                "another GPU, as in --device cuda:1."
            )
        return now

    @property
    def memory(self) -> int:
        return sum(self.memories)

    @property
    def shares(self) -> dict[int | str, int | str] | None:
        """For a model that is spread out, the most that each GPU may hold of it."""
        shares = {i: int(0.9 * memory) for i, memory in enumerate(self.memories)}
        return {**shares} if len(shares) > 1 else None  # type: ignore[dict-item]

    def packed(self, checkpoint: Checkpoint) -> Quantisation | None:
        """The checkpoint's quantisation, if its weights stay quantised on this device."""
        quantisation = checkpoint.quantisation
        return quantisation if quantisation and quantisation.stays_packed(self.device) else None

    def weight_bytes(self, checkpoint: Checkpoint) -> int:
        size = self.torch_dtype.itemsize
        if not (quantisation := self.packed(checkpoint)):
            return checkpoint.parameters * size
        packed = quantisation.packed_parameters(checkpoint.skeleton)
        return round(packed * quantisation.bits / 8) + (checkpoint.parameters - packed) * size

    def fits(self, checkpoint: Checkpoint) -> bool:
        share = _PACKED_SHARE if self.packed(checkpoint) else _WEIGHT_SHARE
        return self.weight_bytes(checkpoint) <= share * self.memory

    def require_fit(self, checkpoint: Checkpoint) -> None:
        """Refuse what cannot run here, before any weights are fetched."""
        quantisation = checkpoint.quantisation
        if not self.fits(checkpoint):
            halve = "--dtype bfloat16, " if self.dtype == "float32" else ""
            held = packed.method if (packed := self.packed(checkpoint)) else self.dtype
            raise UserError(
                f"{checkpoint.name} is too large: its weights take "
                f"{self.weight_bytes(checkpoint) / 1e9:.1f} GB in {held}, and {self.device} has "
                f"{self.memory / 1e9:.1f} GB of memory. Use {halve}a smaller model or --server."
                f"{quantisation.advice(self.device) if quantisation else ''}"
            )
        if quantisation:
            quantisation.require_runnable(self.device)
