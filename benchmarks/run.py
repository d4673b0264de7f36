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
from commands import commands, harness
from interchange import interchange
from notations import finetune, translate
from passes import cache, capture, generate, precision, replay, score, unshared
from probing import memory, probe
from setting import Setting
from think import think
from tracing import trace

BENCHMARKS = {
    job.__name__: job
    for jobs in (
        (score, cache, precision, unshared, capture, replay, generate, think),
        (probe, memory, patch, attribute, steer, interchange, trace),
        (translate, finetune, commands, harness, calibration),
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
    model: str | None = None,
    dtype: Literal["float32", "bfloat16"] | None = None,
    language: str = "en",
    prompt: str = "prior-check",
    forms: str = "controls",
    triplets: int = 2,
    layers: int = 36,
    terms: Path | None = None,
    data: Path | None = None,
    replies: int = 128,
    reply_tokens: int = 600,
    llama_cpp: Path | None = None,
    gguf: Path | None = None,
    json: bool = False,
) -> None:
    """`ratio` is the peer's time over ours, and `max_error` the largest gap between answers.

    The model is SmolLM2-135M-Instruct in float32, and for `think` SmolLM3-3B in bfloat16.
    """
    if name == "think":
        model, dtype = model or "HuggingFaceTB/SmolLM3-3B:thinking", dtype or "bfloat16"
    model, dtype = model or "HuggingFaceTB/SmolLM2-135M-Instruct", dtype or "float32"
    thinking = replies, reply_tokens, llama_cpp, gguf
    setting = Setting(
        model, dtype, language, prompt, forms, triplets, layers, terms, data, *thinking
    )
    found = BENCHMARKS[name](setting)
    found |= {"cpu": cpu_name(), "threads": torch.get_num_threads()}
    print(json_module.dumps(found, indent=None if json else 2))


if __name__ == "__main__":
    cyclopts.run(main)
