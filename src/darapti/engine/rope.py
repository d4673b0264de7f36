"""Rotary embeddings whose frequencies depend on the longest sequence in a pass."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rope:
    threshold: float = math.inf
    """Sequences of up to this many tokens take the original frequencies."""
    dynamic: bool = False
    """Past the threshold every length has its own frequencies. With longrope all share one set."""

    @classmethod
    def of(cls, config: Any) -> "Rope":
        text = config.get_text_config()
        given = getattr(text, "rope_parameters", None) or {}
        by_layer_type = [part for part in given.values() if isinstance(part, dict)]
        for parameters in by_layer_type or [given]:
            kind = parameters.get("rope_type", "default")
            if kind == "longrope":
                return cls(parameters["original_max_position_embeddings"])
            if "dynamic" in kind:
                return cls(text.max_position_embeddings, dynamic=True)
        return cls()

    def regime(self, length: int) -> int:
        """Sequences may share a pass, or keys and values, only where this is equal."""
        if length <= self.threshold:
            return 0
        return length if self.dynamic else 1

    def reset(self, module: Any) -> None:
        """transformers keeps the frequencies of the longest pass so far for the next one."""
        for part in module.modules() if self.dynamic else ():
            for name in [name for name in vars(part) if name.endswith("max_seq_len_cached")]:
                if getattr(part, name) > self.threshold:
                    prefix = name.removesuffix("max_seq_len_cached")
                    setattr(part, name, self.threshold)
                    setattr(part, f"{prefix}inv_freq", getattr(part, f"{prefix}original_inv_freq"))
