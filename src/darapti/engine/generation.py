"""Generate many replies at once: prompts go in as a tree, and a finished row is refilled."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice

import numpy as np
import torch
import transformers
from torch import Tensor

from darapti.engine.lockstep import Lockstep
from darapti.engine.memory import memory_errors, take
from darapti.engine.model import MARK, Edit, Model
from darapti.engine.paged import PagedCache
from darapti.engine.reply import Reply
from darapti.engine.sampling import Sampling
from darapti.engine.schedule import Row, Schedule
from darapti.engine.tree import groups
from darapti.errors import OutOfMemory
from darapti.progress import note_once

__all__ = ["Generator", "Reply", "cache_bytes", "cache_tokens"]

# The rest of the spare memory is for a pass.
_CACHE_SHARE = 0.9
# How far a prompt may be longer than the shortest of a batch in lockstep.
_SPREAD = 64

Decoder = Callable[[Iterator[Reply], int, float], Iterator[Reply]]
"""From replies, how many may run at once and a length, to each as it is over or longer."""


@dataclass(frozen=True)
class Generator:
    model: Model
    sampling: Sampling
    stops: Collection[int]
    edits: Sequence[Edit] = ()
    width: int | None = None
    """The most replies in a step. By default, enough that reading the weights is a small cost."""

    @torch.no_grad()
    def __call__(self, replies: Iterable[Reply], longest: int) -> Iterator[Reply]:
        """Fill in each reply and yield it when it is over. None passes `longest` tokens in all."""
        decoder = self._paged if self.model.packs(longest) else self._in_lockstep
        # A reply that outgrows the original rotary frequencies waits, and is read again at the new.
        rope, longer = self.model.rope, []

        def within() -> Iterator[Reply]:
            for reply in replies:
                if reply.length > rope.threshold:
                    longer.append(reply)
                else:
                    yield reply

        for reply in self._retrying(decoder, within(), rope.threshold):
            if reply.over:
                yield reply
            else:
                longer.append(reply)
        if longer and rope.dynamic:
            note_once(
                f"Past {rope.threshold} tokens this model's rotary frequencies change with the "
                "length, so only replies of one length are written together, which is slower."
            )
        yield from self._retrying(self._in_lockstep if rope.dynamic else decoder, longer, math.inf)

    @property
    def _on_cpu(self) -> bool:
        return bool(self.model.module.device.type == "cpu")

    def _retrying(
        self, decoder: Decoder, replies: Iterable[Reply], limit: float
    ) -> Iterator[Reply]:
        """If memory runs out, each reply goes on from the tokens it has, with fewer beside it."""
        width, unread = self.width or (128 if self._on_cpu else 256), iter(replies)
        begun: dict[int, Reply] = {}
        while True:
            try:
                with memory_errors():
                    taken = (begun.setdefault(id(reply), reply) for reply in unread)
                    for reply in decoder(taken, width, limit):
                        yield begun.pop(id(reply))
                return
            except OutOfMemory:
                if (width := min(width, len(begun)) // 2) == 0:
                    raise
            note_once("Memory ran out, so fewer replies are written at once.")
            unread = chain(list(begun.values()), unread)
            begun.clear()

    def _paged(self, replies: Iterator[Reply], width: int, limit: float) -> Iterator[Reply]:
        schedule = Schedule(replies, width, cache_tokens(self.model))
        cache = PagedCache(schedule.capacity)
        # Up to this many tokens, a step costs little more than reading the weights does.
        free = min(width, 12 if self._on_cpu else 32)
        while True:
            if rows := schedule.admit():
                texts = [row.reply.marked for row in rows]
                passes = groups(texts, [0] * len(rows), self.model.pass_tokens, shared=True)
                for group in passes:
                    yield from self._read(schedule, cache, [rows[i] for i in group], limit)
            elif rows := schedule.step():
                self._step(cache, rows, _drafts([row.reply for row in rows], free, limit))
                yield from _ended(schedule, rows, limit)
            else:
                return

    def _read(
        self, schedule: Schedule, cache: PagedCache, rows: list[Row], limit: float
    ) -> Iterator[Reply]:
        layout = cache.prefill(rows)
        last = np.array([path[-1] for path in layout.paths])
        logits, _ = self.model.run(layout, last, edits=self.edits)
        self._extend([row.reply for row in rows], logits)
        yield from _ended(schedule, rows, limit)

    def _step(self, cache: PagedCache, rows: list[Row], drafts: list[list[int]]) -> None:
        """One pass over each row's newest token and its draft."""
        tokens, tables, positions = [], [], []
        for row, draft in zip(rows, drafts, strict=True):
            for ahead, token in enumerate([row.reply.tokens[-1], *draft]):
                tokens.append(token + row.reply.mark * MARK)
                tables.append(row.table)
                positions.append(row.reply.length - 1 + ahead)
        layout = cache.step(tokens, tables, np.array(positions))
        logits, _ = self.model.run(layout, np.arange(len(tokens)), edits=self.edits)
        self._extend([row.reply for row in rows], logits, drafts)

    def _in_lockstep(self, replies: Iterator[Reply], width: int, limit: float) -> Iterator[Reply]:
        spread = 0 if self.model.rope.dynamic and limit == math.inf else _SPREAD
        waiting: list[Reply] = []
        while waiting := [*waiting, *islice(replies, max(0, 2 * width - len(waiting)))]:
            waiting.sort(key=lambda reply: reply.length)
            shortest = waiting[0].length
            tokens = min(2 * self.model.pass_tokens, cache_tokens(self.model) // 2)
            most = max(1, min(width, tokens // shortest))
            batch = [reply for reply in waiting[:most] if reply.length <= shortest + spread]
            del waiting[: len(batch)]
            for reply in self._lockstep_batch(batch, limit):
                if reply.over or reply.length > limit:
                    yield reply
                else:
                    waiting.append(reply)

    def _lockstep_batch(self, batch: list[Reply], limit: float) -> Iterator[Reply]:
        """Yield each reply when it is over, longer than `limit`, or too much for memory."""
        lockstep, room = Lockstep(self.model, self.edits), cache_tokens(self.model)
        texts = [list(reply.marked) for reply in batch]
        active, end = list(range(len(batch))), batch[0].length
        while active:
            logits = lockstep.feed(np.array([text[lockstep.position : end] for text in texts]))
            if writing := [row for row in active if batch[row].length == end]:
                self._extend([batch[row] for row in writing], take(logits, np.array(writing)))
            end += 1
            going = [row for row in active if not batch[row].over and batch[row].length <= limit]
            going = going[: max(1, room // end)]
            yield from (batch[row] for row in sorted({*active} - {*going}))
            for row, reply in enumerate(batch):
                if len(texts[row]) < end:
                    texts[row].append(reply.tokens[-1] + reply.mark * MARK if row in going else 0)
            if going and len(going) < len(batch) and lockstep.keep(going):
                batch, texts = [batch[row] for row in going], [texts[row] for row in going]
                going = list(range(len(going)))
            active = going

    def _extend(
        self, replies: Sequence[Reply], logits: Tensor, drafts: Sequence[list[int]] = ()
    ) -> None:
        """A draft's logits count for as long as it is what was sampled, so it changes no token."""
        drafted = list(zip(replies, drafts or [[]] * len(replies), strict=True))
        prefixes = [(reply, draft[:n]) for reply, draft in drafted for n in range(len(draft) + 1)]
        penalised = prefixes if self.sampling.repetition_penalty != 1 else []
        draws = [reply.draw(len(prefix)) for reply, prefix in prefixes]
        histories = [reply.unmarked + prefix for reply, prefix in penalised]
        chosen = iter(self.sampling.choose(logits, draws, histories))
        for reply, draft in drafted:
            sampled = list(islice(chosen, len(draft) + 1))
            for token, guess in zip(sampled, [*draft, None], strict=True):
                if token in self.stops:
                    reply.finished = True
                    break
                reply.tokens.append(token)
                if token != guess:
                    break


def _ended(schedule: Schedule, rows: list[Row], limit: float) -> Iterator[Reply]:
    return (schedule.release(row) for row in rows if row.reply.over or row.reply.length > limit)


def _drafts(replies: Sequence[Reply], tokens: int, limit: float) -> list[list[int]]:
    """The likeliest guesses, to fill a step of few replies up to this many tokens."""
    drafts: list[list[int]] = [[] for _ in replies]
    guesses = [
        (chance, i, token)
        for i, reply in enumerate(replies if len(replies) < tokens else ())
        for ahead, (token, chance) in enumerate(reply.draft(), 1)
        if len(reply.tokens) + ahead < reply.budget and reply.length + ahead <= limit
    ]
    for _, i, token in nlargest(tokens - len(replies), guesses):
        drafts[i].append(token)
    return drafts


def cache_tokens(model: Model) -> int:
    """How many tokens' keys and values memory holds."""
    per_token = cache_bytes(model.module.config, model.module.dtype)
    return int(_CACHE_SHARE * model.spare_memory) // per_token


def cache_bytes(config: transformers.PreTrainedConfig, dtype: torch.dtype) -> int:
    """Of the keys and values that one token leaves behind."""
    text = config.get_text_config()
    heads = getattr(text, "num_attention_heads", 1)
    d_head = getattr(text, "head_dim", None) or text.hidden_size // heads
    kept = getattr(text, "num_key_value_heads", None) or heads
    return 2 * text.num_hidden_layers * kept * d_head * dtype.itemsize
