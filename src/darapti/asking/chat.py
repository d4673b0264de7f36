"""Turn a question into the exact text and tokens that a checkpoint gets in a mode."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import jinja2
import numpy as np

from darapti.asking.backend import space_after
from darapti.asking.dialect import continued
from darapti.asking.questions import Words
from darapti.asking.thinking import MARKERS, SWITCHES, left_open
from darapti.engine.scoring import Labels
from darapti.engine.tree import Tokens, overlap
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
# No tokenizer looks further back than this many tokens to decide how a label is split.
_CONTEXT = 4


@dataclass(frozen=True)
class Encoded:
    id: str
    """Prompts of one id sample alike."""
    language: str
    text: str
    tokens: Tokens
    positions: dict[str, int]
    """The index of the last token of each span."""
    begun: str = ""
    """The start of the reply that the text holds: a template's opener, and any prefill."""
    labels: Labels = ()
    merged: Tokens = ()
    """The text's last tokens, where they merge with a label and so belong to `labels`."""

    def tokens_at(self, position: str) -> Sequence[int]:
        """`prompt` leaves out the first token, whose residual dwarfs every other."""
        if position == "prompt":
            return range(1, len(self.tokens))
        return [self.positions[position]] if position in self.positions else []


@dataclass(frozen=True)
class Chat:
    tokenizer: Any
    mode: str
    """What the template is asked for. Whether the model then thinks is for it to show."""
    system: str | None = None
    examples: Sequence[tuple[str, str]] = ()
    template_options: Mapping[str, object] = field(default_factory=dict)
    _spelt: dict[object, tuple[int, Labels]] = field(default_factory=dict, init=False)

    @property
    def template(self) -> str:
        return "" if self.mode == "base" else self.tokenizer.get_chat_template()

    @property
    def has_switch(self) -> bool:
        """Whether the template itself can turn thinking on and off."""
        on, off = (replace(self, mode=mode).wrap("?") for mode in ("thinking", "instruct"))
        return on != off

    @cached_property
    def opener(self) -> str:
        """The opening of a thinking block, if the template leaves one open."""
        return "" if self.mode == "base" else left_open(self.wrap("?"))

    @cached_property
    def _start(self) -> str:
        """What the tokenizer would put before a plain text. It is spelt out in the prompt."""
        first = self.tokenizer("a")["input_ids"][0]
        return self.tokenizer.bos_token if first == self.tokenizer.bos_token_id else ""

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        words = [token.content for token in added if token.special or token.content in MARKERS]
        return re.compile("|".join(map(re.escape, words)) or "(?!)")

    @cached_property
    def _before_reply(self) -> str:
        """A space that the template puts before a reply, and leaves for the model to write."""
        prompt, answered = self.wrap("?"), ""
        with suppress(UserError):  # Some templates take no finished turn without its thinking.
            answered = self._templated("?", reply="Z")
        return " " if answered.startswith(f"{prompt} Z") else ""

    def wrap(self, question: str) -> str:
        if self.mode != "base":
            return self._templated(question)
        shots = [continued(asked, answer) for asked, answer in self.examples]
        return self._start + "\n\n".join([*filter(None, [self.system]), *shots, question])

    def _templated(self, question: str, reply: str | None = None) -> str:
        turns = [("system", self.system)] if self.system else []
        for asked, answer in (*self.examples, (question, reply)):
            turns += [("user", asked), *([] if answer is None else [("assistant", answer)])]
        switches = dict.fromkeys(SWITCHES, self.mode == "thinking")
        try:
            return self.tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in turns],
                tokenize=False,
                add_generation_prompt=reply is None,
                chat_template=_FIXED_CLOCK + self.template,
                **{**switches, **self.template_options},
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise UserError(f"The chat template refuses this prompt: {error}") from error

    def require_plain(self, text: str) -> None:
        require_plain(text, self._control_tokens)

    def render(self, question: Text, prefill: str = "", language: str = "en") -> Text:
        self.require_plain(question.string)
        before, found, after = self.wrap(question.string).rpartition(question.string)
        if not found:
            raise UserError("The chat template rewrites the question. Use the mode :base.")
        text = before + question + after
        if prefill[:1].strip():
            text += self.gap(text.string, "", language)
        return (text + prefill).marked("answer")

    def gap(self, text: str, prefill: str, language: str) -> str:
        """What stands between a prompt, which ends in `prefill`, and the reply's next word."""
        if prefill or self.mode == "base":
            return space_after(text, language, in_reply=bool(prefill))
        return self._before_reply

    def encode(self, texts: Sequence[Text]) -> list[tuple[Tokens, dict[str, int]]]:
        """Each text's tokens, and the last token of each of its spans."""
        strings = [text.string for text in texts]
        batch = self.tokenizer(
            strings, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        encoded = []
        for text, tokens, spans in zip(
            texts, batch["input_ids"], batch["offset_mapping"], strict=True
        ):
            # The last token that starts before the span ends. Byte tokens share their character's
            # offsets, and an end of text takes the last token even if it is only white space.
            ends = [end + (end == len(text.string)) for end in text.ends.values()]
            last = np.searchsorted([start for start, _ in spans], ends) - 1
            encoded.append((tuple(tokens), dict(zip(text.ends, last.tolist(), strict=True))))
        return encoded

    def labelled(self, prompt: Encoded, words: Words, gap: str) -> Encoded:
        """With the labels tokenised as they follow this prompt.

        Where a label merges with the prompt's last tokens, those are scored as part of it.
        """
        key = prompt.tokens[-_CONTEXT:], gap, *map(tuple, words.values())
        if key not in self._spelt:
            self._spelt[key] = self._spell(prompt, words, gap)
        merged, labels = self._spelt[key]
        if not merged:
            return replace(prompt, labels=labels)
        kept = len(prompt.tokens) - merged
        return replace(
            prompt,
            tokens=prompt.tokens[:kept],
            positions={name: min(at, kept - 1) for name, at in prompt.positions.items()},
            labels=labels,
            merged=prompt.tokens[kept:],
        )

    def _spell(self, prompt: Encoded, words: Words, gap: str) -> tuple[int, Labels]:
        wholes = [[self.tokens(prompt.text + gap + word) for word in own] for own in words.values()]
        kept = min(overlap(prompt.tokens, whole) for own in wholes for whole in own)
        labels = tuple(tuple(dict.fromkeys(whole[kept:] for whole in own)) for own in wholes)
        every = [label for own in labels for label in own]
        if len(set(every)) < len(every) or () in every:
            named = ", ".join(own[0] for own in words.values())
            raise UserError(
                f"The tokenizer cannot spell the labels {named}. Change --languages or --answers."
            )
        return len(prompt.tokens) - kept, labels

    def decode(self, tokens: Sequence[int], *, after: Tokens = ()) -> str:
        """Some tokenizers drop a first token's space, unless it is decoded `after` others."""
        whole, context = (
            self.tokenizer.decode(list(part), clean_up_tokenization_spaces=False)
            for part in ((*after, *tokens), after)
        )
        return whole[len(context) :]

    def plain_tokens(self, text: str) -> Tokens:
        """Of a text that stands alone, outside any chat."""
        return self.tokens(self._start + text)

    def tokens(self, text: str) -> Tokens:
        return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])
