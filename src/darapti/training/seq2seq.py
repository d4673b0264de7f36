"""An encoder-decoder that reads an argument and writes its label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from darapti.arguments.prompts import WORDS
from darapti.engine.memory import memory_errors
from darapti.errors import OutOfMemory, UserError

_IGNORED = -100


@dataclass(frozen=True)
class Input:
    tokens: list[int]
    cut: bool
    unknown: Counter[str]
    """The text that became the tokenizer's unknown token."""


def encode(tokenizer: Any, texts: Sequence[str], limit: int) -> list[Input]:
    """A control token that a text spells stays text."""
    options = {"split_special_tokens": True, "verbose": False}
    whole = tokenizer(texts, return_offsets_mapping=True, **options)
    kept = tokenizer(texts, truncation=True, max_length=limit, **options)["input_ids"]
    return [
        Input(
            tokens,
            len(tokens) < len(every),
            Counter(
                text[slice(*span)].strip()
                for token, span in zip(every, spans, strict=True)
                if token == tokenizer.unk_token_id
            ),
        )
        for text, tokens, every, spans in zip(
            texts, kept, whole["input_ids"], whole["offset_mapping"], strict=True
        )
    ]


class Classifier:
    def __init__(self, module: Any, tokenizer: Any) -> None:
        self.module = module
        words = tokenizer(text_target=list(WORDS.values()))["input_ids"]
        self.targets = self._padded(words, _IGNORED)
        """[label, token]"""

    def _padded(self, rows: Sequence[Sequence[int]], value: int) -> Tensor:
        return pad_sequence(list(map(torch.tensor, rows)), True, value).to(self.module.device)

    def _encoded(self, inputs: Sequence[Input]) -> tuple[Tensor, Tensor]:
        """The encoder's states and their mask. On a CPU no time goes on encoding padding."""
        encoder = self.module.get_encoder()
        tokens = self._padded([given.tokens for given in inputs], -1)
        mask = tokens >= 0
        if not tokens.is_cpu:
            return encoder(tokens * mask, attention_mask=mask).last_hidden_state, mask
        # One look-up serves them all, as each would make a gradient the size of the vocabulary.
        embedded = encoder.get_input_embeddings()(tokens[mask]).split(mask.sum(1).tolist())
        states = [encoder(inputs_embeds=one[None]).last_hidden_state[0] for one in embedded]
        return pad_sequence(states, batch_first=True), mask

    def _decoded(self, states: Tensor, mask: Tensor, targets: Tensor) -> Any:
        return self.module(
            encoder_outputs=(states,), attention_mask=mask, labels=targets, use_cache=False
        )

    def _targets(self, labels: Sequence[str]) -> Tensor:
        return self.targets[[list(WORDS).index(label) for label in labels]]

    def tokens(self, labels: Sequence[str]) -> int:
        return int((self._targets(labels) != _IGNORED).sum())

    def loss(self, inputs: Sequence[Input], labels: Sequence[str]) -> Tensor:
        """The mean over the labels' tokens."""
        return self._decoded(*self._encoded(inputs), self._targets(labels)).loss

    def log_probs(self, inputs: Sequence[Input]) -> Tensor:
        """[input, label]"""
        try:
            return self._log_probs(inputs)
        except OutOfMemory:
            if not (half := len(inputs) // 2):
                raise
        return torch.cat([self.log_probs(inputs[:half]), self.log_probs(inputs[half:])])

    @torch.no_grad()
    @memory_errors()
    def _log_probs(self, inputs: Sequence[Input]) -> Tensor:
        states, mask = self._encoded(inputs)
        found = []
        for target in self.targets:
            target = target[target != _IGNORED].repeat(len(inputs), 1)
            logits = self._decoded(states, mask, target).logits.float()
            found.append(logits.log_softmax(-1).gather(2, target[..., None]).sum((1, 2)))
        if not (log_probs := torch.stack(found, 1)).isfinite().all():
            raise UserError("The model's logits are not finite. Try other weights.")
        return log_probs.cpu()
