"""What both sides of a benchmark are given."""

import time
from dataclasses import dataclass
from functools import cached_property

import torch
import transformers

from darapti.engine.subject import Subject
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

    @cached_property
    def options(self):
        return Options(
            dtype=self.dtype,
            device="cpu",
            languages=self.language,
            prompt=self.prompt,
            forms=self.forms,
            triplets=self.triplets,
        )

    @cached_property
    def subject(self):
        return Subject.find(self.model, self.options)

    def plain_model(self):
        """A copy of its own for the peer, as transformers loads it."""
        auto = transformers.AutoModelForCausalLM
        return self.subject.checkpoint.load(auto, dtype=getattr(torch, self.dtype)).eval()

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
