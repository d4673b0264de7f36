"""Thinking-length replies, from the first prompt token to the last reply token.

The work is the same in every run: benchmark items, and the replies that SmolLM3-3B once gave them.
Each token is sampled as usual, and then the recorded one is written in its place. So the engine
meets real text of real lengths, under the default budget, and learns of an end when it comes.
"""

import gzip
import heapq
import json
import subprocess
import time
from dataclasses import asdict, dataclass, replace
from itertools import chain, repeat
from pathlib import Path
from random import Random

import numpy as np
import torch

from darapti.asking.local import Local
from darapti.asking.writing import Writer
from darapti.engine.sampling import Sampling
from darapti.engine.tree import Tree
from darapti.options import Options
from darapti.stimuli.item import Item

RECORDED = Path(__file__).parents[1] / "results/thinking/thinking/responses.jsonl.gz"
PEER_BATCHES = (1, 8, 32, 128)


class Recording(Random):
    """The whole part of each number is a recorded token, and the fraction a uniform draw."""

    def __init__(self, tokens, stop):
        super().__init__(0)
        self.tokens = chain(tokens, repeat(stop))

    def random(self):
        return next(self.tokens) + 0.999 * super().random()


@dataclass(frozen=True)
class Replaying(Sampling):
    def choose(self, logits, draws, histories):
        super().choose(logits, [draw % 1 for draw in draws], histories)
        return list(map(int, draws))


def work(subject, count, mean):
    """Prompts and replies, by triplet. The replies are cut in proportion, to this mean length."""
    with gzip.open(RECORDED) as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: (row["triplet"][1:], row["id"]))
    rows = rows[:count]
    replies = [subject.chat.tokens(row["reply"]) for row in rows]
    share = mean * len(rows) / sum(map(len, replies))
    prompts = subject.encode([Item.from_row(row) for row in rows])
    return prompts, [reply[: max(1, round(share * len(reply)))] for reply in replies]


def think(setting):
    """The peer is llama.cpp, if --llama-cpp names its build folder and --gguf the same weights."""
    if bool(setting.llama_cpp) != bool(setting.gguf):
        raise SystemExit("The peer needs both --llama-cpp and --gguf.")
    options = Options(dtype=setting.dtype, device="cpu", generate=True)
    subject = Local.open(setting.model, options).as_templated()
    prompts, replies = work(subject, setting.replies, setting.reply_tokens)
    peer = _llama_cpp(setting, prompts, replies) if setting.llama_cpp else {}
    model = subject.model(generates=True)
    recorded = {prompt.id: reply for prompt, reply in zip(prompts, replies, strict=True)}
    stop, sampling = subject.chat.tokenizer.eos_token_id, Replaying(**asdict(subject.sampling))
    writer = Writer(
        subject.checkpoint,
        subject.chat,
        lambda id: Recording(recorded[id], stop),
        sampling,
        subject.budget("thinking"),
    )
    queried = [(prompt, subject.query(prompt)) for prompt in prompts]
    list(replace(writer, budget=2)(model, queried[:1]))
    rate, passes = _matmul_rate(subject, model), []
    model.module.register_forward_hook(lambda *_: passes.append(time.perf_counter()))
    start = time.perf_counter()
    written = {reply.id: tuple(reply.tokens) for reply, _ in writer(model, queried)}
    seconds = time.perf_counter() - start
    assert written == dict(enumerate(replies))
    rate = max(rate, _matmul_rate(subject, model))
    tokens, read = sum(map(len, replies)), len(Tree.of([p.tokens for p in prompts]).tokens)
    head = model.module.get_output_embeddings().weight.numel()
    linear = sum(layer.weight.numel() for layer in _linear(model.module))
    return {
        "tokens_per_second": tokens / seconds,
        "share_of_limit": (tokens * linear + read * (linear - head)) / rate / seconds,
        "seconds": seconds,
        "count": len(replies),
        "tokens": tokens,
        "longest": max(map(len, replies)),
        "prompt_tokens": read,
        "passes": len(passes),
        "matmul_gflops": 2 * rate / 1e9,
        **peer,
        **({"ratio": peer["peer_seconds"] / seconds} if peer else {}),
    }


def _linear(module):
    return [layer for layer in module.modules() if isinstance(layer, torch.nn.Linear)]


@torch.no_grad()
def _matmul_rate(subject, model):
    """Multiplications a second: the best that any of a block's layers reaches, timed alone."""
    rates = []
    for layer in _linear(model.module.get_submodule(subject.sites.blocks[0])) * 5:
        rows = torch.randn(2048, layer.in_features, dtype=layer.weight.dtype)
        start = time.perf_counter()
        layer(rows)
        rates.append(len(rows) * layer.weight.numel() / (time.perf_counter() - start))
    return max(rates)


def _llama_cpp(setting, prompts, replies):
    """Scaled from steps of a few sizes, at the mean context of the work's tokens.

    Each size takes the better of flash attention on and off, and sizes between are interpolated.
    A slot is refilled at no cost, and each distinct prefix of the prompts is read only once.
    """
    lengths = [len(reply) for reply in replies]
    middles = [len(p.tokens) + length / 2 for p, length in zip(prompts, lengths, strict=True)]
    context = round(np.average(middles, weights=lengths))
    sizes = sorted({min(size, len(replies)) for size in PEER_BATCHES})
    samples = [_sample(setting, context, sizes, flash) for flash in ("on", "off")]
    steps = np.min([[row["t_tg"] / row["tg"] for row in rows] for rows in samples], 0)
    reading = len(Tree.of([p.tokens for p in prompts]).tokens)
    reading /= max(row["speed_pp"] for rows in samples for row in rows)
    seconds, slots = min(
        (reading + np.interp(_batches(lengths, slots), sizes, steps).sum(), slots)
        for slots in sizes
    )
    return {
        "peer": "llama.cpp (scaled)",
        "peer_seconds": seconds,
        "peer_tokens_per_second": sum(lengths) / seconds,
        "peer_slots": slots,
        "peer_context": context,
        "peer_step_seconds": dict(zip(sizes, steps.tolist(), strict=True)),
    }


def _sample(setting, context, sizes, flash):
    options = {
        "-m": setting.gguf,
        "-t": torch.get_num_threads(),
        "-fa": flash,
        "-c": max(sizes) * (context + 4),
        "-npp": context,
        "-ntg": 4,
        "-npl": ",".join(map(str, sizes)),
        "--output-format": "jsonl",
    }
    command = [setting.llama_cpp / "bin/llama-batched-bench", "-pps", *chain(*options.items())]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    if len(rows) != len(sizes):
        raise SystemExit(f"llama-batched-bench failed:\n{done.stderr[-1000:]}")
    return rows


def _batches(lengths, slots):
    """How many replies each step holds."""
    ends = [0] * slots
    for length in lengths:
        heapq.heapreplace(ends, ends[0] + length)
    return (np.arange(max(ends))[:, None] < ends).sum(1)
