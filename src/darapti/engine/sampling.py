"""Choose each reply's next token from its own random stream, whatever batch it is in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from darapti.engine.memory import to_device
from darapti.errors import UserError

_SHORTLIST = 256
_BLOCK = 64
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
            width = max(map(len, histories))
            filled = np.array([np.pad(own, (0, width - len(own)), "edge") for own in histories])
            history = to_device(filled, logits.device)
            seen = logits.gather(1, history)
            logits = logits.scatter(1, history, seen * self.repetition_penalty ** -seen.sign())
        if self.temperature == 0:
            best, tokens = logits.max(-1)
        else:
            best = logits.amax(-1)
            tokens = self._sample(logits, to_device(np.array(draws, np.float32), logits.device))
        # The only copy that a step waits for.
        chosen: list[int] = tokens.where(best.isfinite(), -1).tolist()
        if -1 in chosen:
            raise UserError("The model's logits are not finite. Try --dtype float32.")
        return chosen

    def _sample(self, logits: Tensor, draws: Tensor) -> Tensor:
        if self.top_k:
            logits, tokens = _top(logits, self.top_k)
        else:
            tokens = torch.arange(logits.shape[1], device=logits.device).expand_as(logits)
        probs = (logits / self.temperature).softmax(-1)
        if self.top_p < 1 and not self.top_k:
            # A CPU sorts a whole vocabulary slowly, and the nucleus nearly always fits a shortlist.
            best = _top(probs, _SHORTLIST)
            enough = probs.is_cpu and best[0].sum(-1).min() >= self.top_p
            probs, tokens = best if enough else probs.sort(descending=True)
        if self.top_p < 1:
            probs = probs.masked_fill(probs.cumsum(-1) - probs >= self.top_p, 0)
        total = probs.cumsum(-1)
        chosen = torch.searchsorted(total, draws[:, None] * total[:, -1:])
        return tokens.gather(1, chosen.clamp(max=tokens.shape[1] - 1))[:, 0]


def _top(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `topk`, but faster: the best scores lie in the blocks whose own best are highest."""
    rows, size = scores.shape
    if size % _BLOCK or size < 4 * count * _BLOCK:
        return scores.topk(min(count, size))
    blocks = scores.view(rows, -1, _BLOCK).amax(-1).topk(count).indices
    near = (_BLOCK * blocks[..., None] + torch.arange(_BLOCK, device=scores.device)).flatten(1)
    best, places = scores.gather(1, near).topk(count)
    return best, near.gather(1, places)
