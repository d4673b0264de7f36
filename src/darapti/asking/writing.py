"""From prompts to the text of their replies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from darapti.asking.chat import Chat, Encoded
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.generation import Generator, Reply
from darapti.engine.model import Edit, Model
from darapti.engine.sampling import Sampling
from darapti.engine.scoring import Query

Queried = Sequence[tuple[Encoded, Query]]
"""Prompts, each with its tokens as they are marked for edits."""


@dataclass(frozen=True)
class Writer:
    checkpoint: Checkpoint
    chat: Chat
    stream: Callable[[str], Random]
    sampling: Sampling
    budget: int
    reserved: int = 0
    """Tokens of the context that a reply must leave free."""

    def __call__(
        self, model: Model, queried: Queried, edits: Sequence[Edit] = ()
    ) -> Iterator[tuple[Reply, str]]:
        """Each reply and its text as it finishes. A reply's `id` is the index of its prompt."""
        if not queried:
            return
        room = self.checkpoint.context - self.reserved
        starts = [query.tokens + prompt.merged for prompt, query in queried]
        replies = (
            Reply(i, start, max(1, min(self.budget, room - len(start))), self.stream(prompt.id))
            for i, (start, (prompt, _)) in enumerate(zip(starts, queried, strict=True))
        )
        longest = min(room, max(map(len, starts)) + self.budget)
        for reply in Generator(model, self.sampling, self.stops, edits)(replies, longest):
            prompt = queried[reply.id][0]
            context = (prompt.tokens + prompt.merged)[-4:] if prompt.begun else ()
            yield reply, prompt.begun + self.chat.decode(reply.tokens, after=context)

    @property
    def stops(self) -> set[int]:
        ends = self.checkpoint.generation_config.eos_token_id
        stops = {*(ends if isinstance(ends, list) else [ends]), self.chat.tokenizer.eos_token_id}
        return stops - {None}
