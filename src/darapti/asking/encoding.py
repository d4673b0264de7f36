"""From questions to prompts, with their labels, that fit a model's context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from darapti.asking.backend import space_after
from darapti.asking.chat import Chat, Encoded
from darapti.asking.questions import Askable, Words
from darapti.engine.scoring import Query
from darapti.errors import UserError
from darapti.stimuli.text import Text


@dataclass(frozen=True)
class Encoder:
    chat: Chat
    words: Mapping[str, Words]
    """By language."""
    context: int

    def encode(self, asked: Sequence[tuple[Askable, Text, str]]) -> list[Encoded]:
        """Each question comes with its text and its prefill."""
        chat = self.chat
        texts = [chat.render(text, prefill, question.language) for question, text, prefill in asked]
        prompts = []
        for (question, _, prefill), text, encoded in zip(
            asked, texts, chat.encode(texts), strict=True
        ):
            language = question.language
            prompt = Encoded(question.id, language, text.string, *encoded, chat.opener + prefill)
            prompts.append(self._labelled(prompt, chat.gap(text.string, prefill, language)))
        return prompts

    def continued(self, prompt: Encoded, reply: Text) -> Encoded:
        supplied = len(prompt.begun) if reply.string.startswith(prompt.begun) else 0
        text = prompt.text[: len(prompt.text) - supplied] + reply.marked("answer")
        ((tokens, positions),) = self.chat.encode([text])
        positions = prompt.positions | {"before-thinking": len(prompt.tokens) - 1} | positions
        whole = Encoded(prompt.id, prompt.language, text.string, tokens, positions)
        return self._labelled(whole, space_after(text.string, prompt.language))

    def _labelled(self, prompt: Encoded, gap: str) -> Encoded:
        if words := self.words.get(prompt.language):
            prompt = self.chat.labelled(prompt, words, gap)
        stem = max(map(len, Query((), prompt.labels).stems))
        if (length := len(prompt.tokens) + stem) > self.context:
            raise UserError(
                f"The prompt for {prompt.id} takes {length:,} tokens, past the model's context of "
                f"{self.context:,}. Shorten the argument, the prompt or --max-tokens."
            )
        return prompt
