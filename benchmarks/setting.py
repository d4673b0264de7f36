"""What both sides of a benchmark are given.

A peer is timed before our model loads, since loading changes how the process allocates memory.
"""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
import transformers

from darapti.asking.local import Local
from darapti.engine.tree import Tree
from darapti.options import Options


@dataclass(frozen=True)
class Setting:
    model: str
    dtype: str
    language: str
    prompt: str
    forms: str
    triplets: int
    layers: int
    terms: Path | None = None
    data: Path | None = None
    replies: int = 128
    reply_tokens: int = 600
    llama_cpp: Path | None = None
    gguf: Path | None = None

    @cached_property
    def options(self):
        return Options(
            dtype=self.dtype,
            device="cpu",
            prefill="",
            languages=self.language,
            prompt=self.prompt,
            forms=self.forms,
            triplets=self.triplets,
            terms=self.terms,
        )

    @cached_property
    def subject(self):
        return Local.open(self.model, self.options)

    @cached_property
    def labels(self):
        return self.subject.encode(self.options.build_items()[:1])[0].labels

    def plain_model(self):
        """A copy of its own for the peer, as transformers loads it."""
        auto = transformers.AutoModelForCausalLM
        return self.subject.checkpoint.load(auto, dtype=getattr(torch, self.dtype)).eval()

    @property
    def folio(self):
        if not self.data:
            raise SystemExit("This benchmark needs --data, a FOLIO file.")
        return self.data

    def limit(self, sequences):
        """The seconds that the linear layers need for each distinct prefix, at the best rate that
        any of them reaches when it is timed alone."""
        module = self.subject.model().module
        block = module.get_submodule(self.subject.sites.blocks[0])
        layers = [layer for layer in block.modules() if isinstance(layer, torch.nn.Linear)]
        rates = []
        for layer in layers * 10:
            rows = torch.randn(2048, layer.in_features, dtype=module.dtype)
            rates.append(len(rows) * layer.weight.numel() / timed(layer, rows)[1])
        weights = sum(layer.weight.numel() for layer in layers) * len(self.subject.sites.blocks)
        return len(Tree.of(sequences).tokens) * weights / max(rates)

    def bridge(self):
        from transformer_lens.model_bridge.sources import build_bridge_from_module

        model = self.plain_model()
        return build_bridge_from_module(model, type(model).__name__, hf_config=model.config)


@torch.no_grad()
def timed(job, inputs, warm=4):
    """The result and the seconds, after a few of the inputs have warmed the job up."""
    if warm:
        job(inputs[:warm])
    start = time.perf_counter()
    return job(inputs), time.perf_counter() - start


def compared(peer, ours, theirs, count, error, **more):
    return {
        "peer": peer,
        "ratio": theirs / ours,
        "max_error": float(error),
        "count": count,
        "seconds": ours,
        "peer_seconds": theirs,
        **more,
    }
