"""Time darapti beside a peer, in one process, on the same inputs, dtype and threads.

python benchmarks/run.py score --json
"""

import json as json_module
import platform
import re
from pathlib import Path
from typing import Literal

import cyclopts
import torch
from calibration import calibration
from causal import attribute, patch, steer
from commands import commands
from interchange import interchange
from notations import finetune, translate
from passes import cache, capture, generate, replay, score, unshared
from probing import memory, probe
from setting import Setting

BENCHMARKS = {
    job.__name__: job
    for jobs in (
        (score, cache, unshared, capture, replay, generate),
        (probe, memory, patch, attribute, steer, interchange),
        (translate, finetune, commands, calibration),
    )
    for job in jobs
}


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def main(
    name: Literal[tuple(BENCHMARKS)],
    *,
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct",
    dtype: Literal["float32", "bfloat16"] = "float32",
    language: str = "en",
    prompt: str = "prior-check",
    forms: str = "controls",
    triplets: int = 2,
    layers: int = 36,
    terms: Path | None = None,
    data: Path | None = None,
    json: bool = False,
) -> None:
    """`ratio` is the peer's time over ours, and `max_error` the largest gap between answers."""
    setting = Setting(model, dtype, language, prompt, forms, triplets, layers, terms, data)
    found = BENCHMARKS[name](setting)
    found |= {"cpu": cpu_name(), "threads": torch.get_num_threads()}
    print(json_module.dumps(found, indent=None if json else 2))


if __name__ == "__main__":
    cyclopts.run(main)
