"""Choose each reply's next token from its own random stream, whatever batch it is in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_SHORTLIST = 256
# What transformers samples with where a checkpoint leaves top-k unset.
_DEFAULT_TOP_K = 50


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    """Zero is greedy."""
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0

    @classmethod
    def advised(
        cls, config: Any, *, thinking: bool, given: Mapping[str, float] | None = None
    ) -> "Sampling":
        """As transformers reads a checkpoint's generation config, with `given` settings in place
        of its own. Greedy thinking loops, so it is never advised."""
        temperature, top_p = config.temperature or 1.0, config.top_p or 1.0
        if not config.do_sample:
            temperature, top_p = (0.6, 0.95) if thinking else (0.0, top_p)
        settings: dict[str, Any] = {"temperature": temperature, **(given or {})}
        if config.do_sample or settings["temperature"]:
            top_k = _DEFAULT_TOP_K if config.top_k is None else config.top_k
            settings = {"top_p": top_p, "top_k": top_k} | settings
        return cls(**settings, repetition_penalty=config.repetition_penalty or 1.0)

    def choose(
        self, logits: Tensor, draws: Sequence[float], histories: Sequence[Sequence[int]]
    ) -> list[int]:
        """`logits` is [reply, vocabulary]; each reply brings a uniform draw and its tokens."""
        if self.repetition_penalty != 1:
            logits = logits.clone()
            for row, history in zip(logits, histories, strict=True):
                seen = row[list(history)]
                row[list(history)] = seen * self.repetition_penalty ** -seen.sign()
        if self.temperature == 0:
            return logits.argmax(-1).tolist()
        probs = (logits / self.temperature).softmax(-1)
        tokens = torch.arange(probs.shape[1], device=probs.device).expand_as(probs)
        if self.top_k:
            probs, tokens = probs.topk(min(self.top_k, probs.shape[1]))
            probs /= probs.sum(-1, keepdim=True)
        elif self.top_p < 1:
            # Sorting a whole vocabulary is slow, and the nucleus nearly always fits a shortlist.
            best = probs.topk(min(_SHORTLIST, probs.shape[1]))
            enough = best.values.sum(-1).min() >= self.top_p
            probs, tokens = best if enough else probs.sort(descending=True)
        if self.top_p < 1:
            probs = probs.masked_fill(probs.cumsum(-1) - probs >= self.top_p, 0)
        total = probs.cumsum(-1)
        chosen = torch.searchsorted(total, total.new_tensor(draws)[:, None] * total[:, -1:])
        return tokens.gather(1, chosen)[:, 0].tolist()
