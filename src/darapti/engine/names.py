"""How users name checkpoints: `name[@revision][:mode]`, or a preset for a whole family."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from darapti.errors import require_choice

MODES = ("base", "instruct", "thinking")


def _hybrid(name: str) -> tuple[str, ...]:
    return (f"{name}:instruct", f"{name}:thinking")


PRESETS: dict[str, tuple[str, ...]] = {
    **{
        f"smollm2-{size.lower()}": (
            f"HuggingFaceTB/SmolLM2-{size}:base",
            f"HuggingFaceTB/SmolLM2-{size}-Instruct:instruct",
        )
        for size in ("135M", "360M", "1.7B")
    },
    "smollm3-3b": ("HuggingFaceTB/SmolLM3-3B-Base:base", *_hybrid("HuggingFaceTB/SmolLM3-3B")),
    **{
        f"qwen3-{size.lower()}": (f"Qwen/Qwen3-{size}-Base:base", *_hybrid(f"Qwen/Qwen3-{size}"))
        for size in ("0.6B", "1.7B", "4B", "8B", "14B", "30B-A3B")
    },
    **{f"qwen3-{size.lower()}": _hybrid(f"Qwen/Qwen3-{size}") for size in ("32B", "235B-A22B")},
    **{
        f"gemma3-{size}": (f"google/gemma-3-{size}-pt:base", f"google/gemma-3-{size}-it:instruct")
        for size in ("1b", "4b", "12b", "27b")
    },
    **{
        f"llama3-{size.lower()}": (
            f"meta-llama/Meta-Llama-3-{size}:base",
            f"meta-llama/Meta-Llama-3-{size}-Instruct:instruct",
        )
        for size in ("8B", "70B")
    },
}


@dataclass(frozen=True)
class ModelName:
    name: str
    revision: str | None = None
    mode: str | None = None

    @classmethod
    def parse(cls, text: str | Path, *, served: bool = False) -> "ModelName":
        """A server's names may hold `:` and `@` themselves, as in `qwen3:8b`."""
        name, mode = str(text), None
        if not Path(name).is_dir() and (match := re.fullmatch(r"(.+):([^:/\\]*)", name)):
            if not served:
                require_choice("mode", match[2].lower(), MODES)
            if match[2].lower() in MODES:
                name, mode = match[1], match[2].lower()
        if served or Path(name).is_dir():
            return cls(name, None, mode)
        name, _, revision = name.partition("@")
        return cls(name, revision or None, mode)


def expand_presets(models: Iterable[str | Path]) -> list[str]:
    """A folder wins over a preset of the same name."""
    return [
        name
        for model in map(str, models)
        for name in ((model,) if Path(model).is_dir() else PRESETS.get(model.lower(), (model,)))
    ]
