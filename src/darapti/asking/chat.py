"""Turn a question into the exact text and tokens that a checkpoint gets in a mode."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import jinja2
import numpy as np

from darapti.engine.checkpoint import Checkpoint
from darapti.errors import UserError
from darapti.stimuli.prompts import require_plain
from darapti.stimuli.text import Text

# Some templates print today's date, which would change the results from day to day. Only data can
# be passed to a template, so this macro, put before it, takes the place of the clock.
_FIXED_CLOCK = (
    "{%- macro strftime_now(format) -%}{{ format"
    + "".join(f" | replace('%{c}', '{date(2026, 1, 1):%{c}}')" for c in "aAbBdeFHImMpSyY")
    + " }}{%- endmacro +%}"
)
_BASE_NAME = re.compile(r"[-_](base|pt)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Encoded:
    text: str
    tokens: tuple[int, ...]
    positions: dict[str, int]
    """The index of the last token of each role."""

    def tokens_at(self, position: str) -> Sequence[int]:
        """`prompt` leaves out the first token, whose residual dwarfs every other."""
        if position == "prompt":
            return range(1, len(self.tokens))
        return [self.positions[position]] if position in self.positions else []


def continuation(prompt: str, reply: str) -> str:
    """A saved reply always opens its think block. This is it less what the template supplied."""
    return reply.removeprefix("<think>\n") if opens_thinking(prompt) else reply


def opens_thinking(prompt: str) -> bool:
    return prompt.rstrip().endswith("<think>")


@dataclass(frozen=True)
class Chat:
    tokenizer: Any
    mode: str
    system: str | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, mode: str | None, system: str | None = None) -> "Chat":
        """Refuse a mode that the template would ignore."""
        tokenizer = checkpoint.tokenizer
        modes = ["base"]
        if tokenizer.chat_template and mode != "base":
            on, off = (cls(tokenizer, m, system).wrap("?") for m in ("thinking", "instruct"))
            if not opens_thinking(off):
                modes.append("instruct")
            if on != off or opens_thinking(on):
                modes.append("thinking")
        if mode is None:
            # Some base checkpoints ship their family's chat template.
            is_base = len(modes) == 1 or _BASE_NAME.search(checkpoint.short_name)
            mode = "base" if is_base else modes[1]
        if mode not in modes:
            cause = (
                "its chat template ignores that mode" if modes[1:] else "it has no chat template"
            )
            cause += " under this system prompt" * bool(system and modes[1:])
            choices = " or ".join(f":{choice}" for choice in reversed(modes))
            raise UserError(f"{checkpoint.name} cannot run as :{mode}: {cause}. Use {choices}.")
        return cls(tokenizer, mode, system)

    @cached_property
    def _start(self) -> str:
        """What the tokenizer would put before a plain text. It is spelt out in the prompt."""
        first = self.tokenizer("a")["input_ids"][0]
        return self.tokenizer.bos_token if first == self.tokenizer.bos_token_id else ""

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        words = [t.content for t in added if t.special or "think>" in t.content]
        return re.compile("|".join(map(re.escape, words)) or "(?!)")

    def wrap(self, question: str) -> str:
        if self.mode == "base":
            return self._start + (f"{self.system}\n\n" if self.system else "") + question
        system = [{"role": "system", "content": self.system}] if self.system else []
        try:
            return self.tokenizer.apply_chat_template(
                [*system, {"role": "user", "content": question}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=self.mode == "thinking",
                chat_template=_FIXED_CLOCK + self.tokenizer.get_chat_template(),
            )
        except jinja2.TemplateError as error:
            raise UserError(f"The chat template refuses this prompt: {error}") from error

    def require_plain(self, text: str) -> None:
        require_plain(text, self._control_tokens)

    def render(self, question: Text) -> Text:
        self.require_plain(question.string)
        before, found, after = self.wrap(question.string).rpartition(question.string)
        if not found:
            raise UserError("The chat template rewrites the question. Use the mode :base.")
        return (before + question + after).marked("answer")

    def encode(self, texts: Sequence[Text]) -> list[Encoded]:
        strings = [text.string for text in texts]
        batch = self.tokenizer(
            strings, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        encoded = []
        for text, tokens, spans in zip(
            texts, batch["input_ids"], batch["offset_mapping"], strict=True
        ):
            # The last token that starts before the role ends. Byte tokens share their character's
            # span, and an end of text takes the last token even if it is only white space.
            ends = [end + (end == len(text.string)) for end in text.ends.values()]
            last = np.searchsorted([start for start, _ in spans], ends) - 1
            positions = dict(zip(text.ends, last.tolist(), strict=True))
            encoded.append(Encoded(text.string, tuple(tokens), positions))
        return encoded

    def plain_tokens(self, text: str) -> tuple[int, ...]:
        """Of a text that stands alone, outside any chat."""
        return self.tokens(self._start + text)

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
