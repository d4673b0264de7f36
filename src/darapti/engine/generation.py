"""Generate many replies at once: prompts go in as a tree, and a finished row is refilled."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from einops import rearrange
from torch import Tensor

from darapti.engine.attention import AttentionOptions, additive, attend
from darapti.engine.memory import memory_errors
from darapti.engine.model import MARK, Cache, Edit, Layout, Model
from darapti.engine.sampling import Sampling
from darapti.engine.tree import Indices
from darapti.errors import OutOfMemory, UserError

_GROWTH = 128
# On a CPU, attending to this many numbers of padding costs about as much as one more call.
_CALL_COST = 1 << 16


@dataclass
class Reply:
    id: int
    prompt: tuple[int, ...]
    budget: int
    random: Random
    tokens: list[int] = field(default_factory=list)
    """Without the token that ended the reply."""
    finished: bool = False
    """The model ended the reply itself, within the budget."""
    _draws: list[float] = field(default_factory=list)

    @property
    def draw(self) -> float:
        """The random number for the next token. A step that is tried again gets the same."""
        if len(self._draws) == len(self.tokens):
            self._draws.append(self.random.random())
        return self._draws[-1]

    @property
    def over(self) -> bool:
        return self.finished or len(self.tokens) >= self.budget

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.tokens)


class _Rows:
    """Keys and values of the replies under way: for each layer, [row, head, position, d_head]."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.replies: list[Reply] = []
        self.stores: Cache = {}

    def store(self, key: tuple[int, int], like: Tensor, length: int) -> Tensor:
        if key not in self.stores:
            self.stores[key] = like.new_zeros(self.size, like.shape[1], 0, like.shape[2])
        if (short := length - self.stores[key].shape[2]) > 0:
            self.stores[key] = F.pad(self.stores[key], (0, 0, 0, short + _GROWTH))
        return self.stores[key]

    def admit(self, reply: Reply, path: Indices, tree: Cache) -> None:
        nodes = torch.as_tensor(path)
        for key, tensor in tree.items():
            store = self.store(key, tensor, len(path))
            store[len(self.replies), :, : len(path)] = rearrange(
                tensor[nodes], "position head d_head -> head position d_head"
            )
        self.replies.append(reply)

    def release(self, row: int) -> Reply:
        """The last row moves into the gap, so that the rows in use stay a slice."""
        reply, last = self.replies[row], self.replies[-1]
        if reply is not last:
            for store in self.stores.values():
                store[row, :, : last.length] = store[len(self.replies) - 1, :, : last.length]
        self.replies[row] = last
        self.replies.pop()
        return reply

    def step(self) -> Layout:
        """Each row's newest token, attending to the keys and values of that row."""
        lengths = [reply.length for reply in self.replies]
        at, length = torch.tensor(lengths) - 1, max(lengths)
        rows, padding = torch.arange(len(at)), length - sum(lengths) / len(lengths)
        distance = (at[:, None] - torch.arange(length))[:, None, None]
        masks: dict[tuple[int | None, torch.device], Tensor] = {}

        def attention(
            layer: int, q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions
        ) -> Tensor:
            keys, values = (self.store((layer, i), new, length) for i, new in enumerate((k, v)))
            keys[rows, :, at], values[rows, :, at] = k, v
            q, window = q[:, :, None], options.window
            if v.is_cpu and padding * v[0].numel() > _CALL_COST:
                return _row_by_row(q, keys, values, lengths, options).flatten(1, 2)
            if (window, v.device) not in masks:
                visible = (distance >= 0) & (distance < (window or length))
                masks[window, v.device] = additive(visible, v)
            return attend(
                q,
                keys[: len(at), :, :length],
                values[: len(at), :, :length],
                masks[window, v.device],
                options,
            ).flatten(1, 2)

        tokens = np.array([[reply.tokens[-1] for reply in self.replies]])
        return Layout(tokens, [], {"position_ids": at[None].numpy()}, attention)


def _row_by_row(
    q: Tensor,
    keys: Tensor,
    values: Tensor,
    lengths: Sequence[int],
    options: AttentionOptions,
) -> Tensor:
    mixed, window = [], options.window
    for row, length in enumerate(lengths):
        seen = slice(row, row + 1), slice(None), slice(max(0, length - (window or length)), length)
        query = q[row : row + 1]
        mixed.append(attend(query, keys[seen], values[seen], None, options))
    return torch.cat(mixed)


@dataclass(frozen=True)
class Generator:
    model: Model
    sampling: Sampling
    stops: Collection[int]
    edits: Sequence[Edit] = ()

    @torch.no_grad()
    def __call__(self, replies: Iterable[Reply], longest: int) -> Iterator[Reply]:
        """Fill in each reply and yield it when it is over. None passes `longest` tokens in all."""
        if not self.model.packs(longest):
            yield from map(self._plain, replies)
            return
        # A reply that outgrows the original rotary frequencies waits, and is read again at the new.
        rope, longer = self.model.rope, []
        for reply in self._batched(replies, longest, rope.threshold):
            if reply.over:
                yield reply
            else:
                longer.append(reply)
        yield from map(self._plain, longer) if rope.dynamic else self._batched(longer, longest)

    def _batched(
        self, replies: Iterable[Reply], longest: int, limit: float = math.inf
    ) -> Iterator[Reply]:
        """Yield each reply when it is over, or longer than `limit`."""
        size, unread = self._row_count(int(min(longest, limit))), iter(replies)
        begun: dict[int, Reply] = {}
        while True:
            try:
                with memory_errors():
                    for reply in self._refilling(_Rows(size), unread, begun, limit):
                        yield begun.pop(reply.id)
                return
            except OutOfMemory:
                if (size := min(size, len(begun)) // 2) == 0:
                    raise
            # Each reply goes on from the tokens that it has, with fewer beside it.
            yield from (reply for reply in begun.values() if reply.over)
            unread, begun = chain([r for r in begun.values() if not r.over], unread), {}

    def _refilling(
        self, rows: _Rows, unread: Iterator[Reply], begun: dict[int, Reply], limit: float
    ) -> Iterator[Reply]:
        ready: deque[tuple[Reply, Indices]] = deque()
        tree: Cache = {}
        while True:
            while len(rows.replies) < rows.size:
                if not ready:
                    if not (group := list(islice(unread, rows.size))):
                        break
                    begun |= {reply.id: reply for reply in group}
                    yield from [reply for reply in group if reply.length > limit]
                    if not (group := [reply for reply in group if reply.length <= limit]):
                        continue
                    ready.extend(zip(group, self._prefill(group, tree), strict=True))
                reply, path = ready.popleft()
                if reply.over or reply.length > limit:
                    yield reply
                else:
                    rows.admit(reply, path, tree)
            if not rows.replies:
                return
            logits, _ = self.model.run(rows.step(), np.arange(len(rows.replies)), edits=self.edits)
            self._extend(rows.replies, logits)
            for row in reversed(range(len(rows.replies))):
                if rows.replies[row].over or rows.replies[row].length > limit:
                    yield rows.release(row)

    def _row_count(self, longest: int) -> int:
        module = self.model.module
        per_row = (longest + _GROWTH) * cache_bytes(module.config, module.dtype)
        most = 64 if module.device.type == "cpu" else 256
        return max(1, min(most, int(0.7 * self.model.spare_memory) // per_row))

    def _prefill(self, group: list[Reply], tree: Cache) -> list[Indices]:
        """Give each reply its next token, and keep the tree's keys and values in `tree`."""
        layout = Layout.as_tree([(*reply.prompt, *reply.tokens) for reply in group])
        last = np.array([path[-1] for path in layout.paths])
        logits, _ = self.model.run(layout.keeping(tree), last, edits=self.edits)
        self._extend(group, logits)
        return layout.paths

    def _extend(self, replies: Sequence[Reply], logits: Tensor) -> None:
        if not logits.amax(-1).isfinite().all():
            raise UserError("The model's logits are not finite. Try --dtype float32.")
        penalised = replies if self.sampling.repetition_penalty != 1 else ()
        histories = [[token % MARK for token in (*r.prompt, *r.tokens)] for r in penalised]
        chosen = self.sampling.choose(logits, [reply.draw for reply in replies], histories)
        for reply, token in zip(replies, chosen, strict=True):
            if token in self.stops:
                reply.finished = True
            else:
                reply.tokens.append(token)

    def _plain(self, reply: Reply) -> Reply:
        """For a model that no tree suits: its own cache, one reply at a time."""
        if self.edits:
            raise UserError("This architecture cannot generate under an edit. Score it instead.")

        def force(tokens: Tensor, logits: Tensor) -> Tensor:
            self._extend([reply], logits)
            forced = torch.full_like(logits, -torch.inf)
            forced[0, min(self.stops) if reply.finished else reply.tokens[-1]] = 0
            return forced

        module = self.model.module
        prompt = torch.tensor([[*reply.prompt, *reply.tokens]], device=module.device)
        self.model.rope.reset(module)
        module.generation_config = transformers.GenerationConfig(
            do_sample=False,
            max_new_tokens=reply.budget - len(reply.tokens),
            eos_token_id=list(self.stops) or None,
        )
        module.generate(prompt, attention_mask=torch.ones_like(prompt), logits_processor=[force])
        return reply


def cache_bytes(config: transformers.PreTrainedConfig, dtype: torch.dtype) -> int:
    """Of the keys and values that one token leaves behind."""
    text = config.get_text_config()
    heads = getattr(text, "num_attention_heads", 1)
    d_head = getattr(text, "head_dim", None) or text.hidden_size // heads
    kept = getattr(text, "num_key_value_heads", None) or heads
    return 2 * text.num_hidden_layers * kept * d_head * dtype.itemsize
