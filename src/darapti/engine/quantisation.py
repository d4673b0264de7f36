"""What a quantised checkpoint needs, and how large it is, from its settings alone."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import transformers
from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING, AutoHfQuantizer

from darapti.errors import UserError

# transformers names one missing package at a time, so those of the common formats are listed.
_PACKAGES = {
    "awq": ("gptqmodel",),
    "gptq": ("optimum", "gptqmodel"),
    "bitsandbytes": ("bitsandbytes",),
    "compressed-tensors": ("compressed-tensors",),
}
# Where these have no GPU kernel, transformers expands the weights as it loads them.
_EXPANDABLE = ("fp8", "mxfp4")
# A group of weights shares a scale and a zero point.
_BITS_PER_GROUP = 20


@dataclass(frozen=True)
class Quantisation:
    name: str
    """Of the checkpoint."""
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, config: Any) -> "Quantisation | None":
        for part in (config, config.get_text_config()):
            if settings := getattr(part, "quantization_config", None):
                return cls(name, settings)
        return None

    @property
    def method(self) -> str:
        if self.settings.get("load_in_4bit") or self.settings.get("load_in_8bit"):
            return "bitsandbytes"
        return str(self.settings.get("quant_method") or "an unnamed format")

    @property
    def bits(self) -> float:
        """For each weight that is quantised."""
        if self.settings.get("load_in_4bit"):
            return 4.5
        stated = _numbers(self.settings, ("bits", "num_bits", "nbits", "w_bit"))
        named = re.search(r"(?:fp|int)(\d)", f"{self.method} {self.settings.get('weights')}")
        group = next(_numbers(self.settings, ("group_size",)), 128)
        return next(stated, int(named[1]) if named else 8) + _BITS_PER_GROUP / group

    def stays_packed(self, device: str) -> bool:
        """Whether the weights keep their size in memory."""
        if self.method == "compressed-tensors":  # It expands them at the first pass.
            return False
        if self.method not in _EXPANDABLE:
            return True
        if not (device.startswith("cuda") and find_spec("kernels")):
            return False
        return not self._quantiser(device).quantization_config.dequantize

    def packed_parameters(self, skeleton: Any) -> int:
        """Matrices inside the blocks are quantised; MXFP4 takes the experts' alone."""
        inside = r"\.experts\." if self.method == "mxfp4" else r"\.\d+\."
        return sum(
            weight.numel()
            for name, weight in skeleton.named_parameters()
            if weight.ndim > 1 and re.search(inside, name) and "vision" not in name
        )

    def loading_options(self, device: str) -> dict[str, Any]:
        if self.method not in _EXPANDABLE or self.stays_packed(device):
            return {}
        kind = AUTO_QUANTIZATION_CONFIG_MAPPING[self.method]
        return {"quantization_config": kind(dequantize=True)}

    def advice(self, device: str) -> str:
        """For a model that is too large once it is expanded."""
        if self.method in _EXPANDABLE and device.startswith("cuda") and not find_spec("kernels"):
            return f" `pip install kernels` keeps {self.method} weights packed on a recent GPU."
        return "" if self.stays_packed(device) else f" Here {self.method} weights are expanded."

    def require_runnable(self, device: str) -> None:
        intro = f"{self.name} is quantised with {self.method}"
        if self.method not in {*AUTO_QUANTIZATION_CONFIG_MAPPING, *_PACKAGES}:
            raise UserError(
                f"{intro}, which transformers cannot read. Name another copy of the model, or "
                "serve it and use --server."
            )
        needed = _PACKAGES.get(self.method, ())
        if missing := " ".join(p for p in needed if not find_spec(p.replace("-", "_"))):
            raise UserError(f"{intro}. Run `pip install {missing}`, or serve it and use --server.")
        if self.method not in _EXPANDABLE:
            self._quantiser(device)

    def _quantiser(self, device: str) -> Any:
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            quantiser = AutoHfQuantizer.from_config(deepcopy(self.settings), pre_quantized=True)
            quantiser.validate_environment(device_map={"": device}, weights_only=True)
        except (ImportError, RuntimeError, ValueError, TypeError) as error:
            cause = " ".join(str(error).split())[:200].rstrip(".")
            raise UserError(
                f"{self.name} is quantised with {self.method}: {cause}. Or serve it and use "
                "--server."
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        return quantiser


def _numbers(settings: Mapping[str, Any], keys: tuple[str, ...]) -> Iterator[float]:
    """The positive values of these keys, at any depth."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _numbers(value, keys)
        elif key in keys and isinstance(value, int | float) and value > 0:
            yield value
