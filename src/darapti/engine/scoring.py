"""Whole-label log-probabilities and activations for many prompts at once."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from darapti.engine.memory import memory_errors, take, to_device
from darapti.engine.model import MARK, Edit, Layout, Model
from darapti.engine.sites import Site
from darapti.engine.tree import groups
from darapti.errors import OutOfMemory, UserError

Labels = tuple[tuple[tuple[int, ...], ...], ...]
"""For each verdict, as "valid" and then "invalid", the tokens of each string that says it."""


@dataclass(frozen=True)
class Query:
    tokens: tuple[int, ...]
    labels: Labels = ()
    positions: tuple[int | None, ...] = ()
    """Where activations are read. None, for a role that the prompt lacks, reads as NaN."""

    @property
    def stems(self) -> list[tuple[int, ...]]:
        """What must follow the prompt for every label to be read. A last token is never fed."""
        return _stems(self.labels)

    @property
    def length(self) -> int:
        """Of the longest sequence that is fed."""
        return len(self.tokens) + max(map(len, self.stems))

    def until_last_read(self) -> "Query":
        """Without its labels, and the tokens that only they depend on."""
        last = max((at for at in self.positions if at is not None), default=0)
        return Query(self.tokens[: last + 1], (), self.positions)

    def marked(self, positions: Sequence[int], mark: int) -> "Query":
        tokens = list(self.tokens)
        for position in positions:
            tokens[position] += mark * MARK
        return Query(tuple(tokens), self.labels, self.positions)


@cache
def _stems(labels: Labels) -> list[tuple[int, ...]]:
    stems = {label[:-1] for strings in labels for label in strings}
    longest = [s for s in stems if not any(s != t and s == t[: len(s)] for t in stems)]
    return sorted(longest) or [()]


@dataclass(frozen=True)
class Scores:
    log_probs: Tensor
    """[query, verdict]: a verdict's probability is the sum over its strings."""
    activations: dict[Site, Tensor]
    """[query, position, ...]"""

    @property
    def margins(self) -> Tensor:
        return self.log_probs[:, 0] - self.log_probs[:, 1]


@memory_errors()
def score_together(
    model: Model,
    queries: Sequence[Query],
    *,
    sites: Sequence[Site] = (),
    edits: Sequence[Edit] = (),
    arrange: Callable[[Layout], Layout] = lambda layout: layout,
) -> Scores:
    """Score queries in a single, differentiable pass. `arrange` may cut the pass short."""
    if len(apart := _regimes(model, queries)) > 1:
        together = partial(score_together, model, sites=sites, edits=edits, arrange=arrange)
        parts = [together([queries[i] for i in group]) for group in apart]
        return _joined(parts, [i for group in apart for i in group])
    stems = [query.stems for query in queries]
    sequences = [q.tokens + stem for q, own in zip(queries, stems, strict=True) for stem in own]
    layout = arrange(model.lay_out(sequences))
    paths = iter(layout.paths)
    nodes: list[int] = []
    targets: list[int] = []
    slots: list[int] = []
    read_at: list[int] = []
    verdicts = max(2, *(len(query.labels) for query in queries))
    shape = (len(queries), verdicts, max((len(s) for q in queries for s in q.labels), default=1))
    present = np.zeros(shape, bool)
    for q, (query, own) in enumerate(zip(queries, stems, strict=True)):
        branches = {stem: next(paths) for stem in own}
        read_at += [-1 if at is None else branches[own[0]][at] for at in query.positions]
        for verdict, strings in enumerate(query.labels):
            for s, label in enumerate(strings):
                path = next(p for t, p in branches.items() if t[: len(label) - 1] == label[:-1])
                nodes += path[len(query.tokens) - 1 :][: len(label)].tolist()
                targets += label
                slots += [(q * verdicts + verdict) * shape[2] + s] * len(label)
                present[q, verdict, s] = True

    distinct, rows = np.unique(np.array(nodes, np.int64), return_inverse=True)
    logits, found = model.run(
        layout,
        distinct if nodes or sites else np.zeros(1, np.int64),
        reads=dict.fromkeys(sites, np.array(read_at, np.int64)),
        edits=edits,
    )
    row, target, slot = (
        to_device(np.array(indices, np.int64), logits.device) for indices in (rows, targets, slots)
    )
    by_token = logits[row, target] - logits.logsumexp(-1)[row]
    if not by_token.isfinite().all():
        raise UserError("The model's logits are not finite. Try --dtype float32 or other weights.")
    by_string = logits.new_zeros(present.size).index_add(0, slot, by_token).view(shape)
    absent = to_device(~present, logits.device)
    lacking = np.flatnonzero(np.array(read_at) < 0)
    for tensor in found.values() if len(lacking) else ():
        tensor.index_fill_(0, to_device(lacking, tensor.device), torch.nan)
    return Scores(
        by_string.masked_fill(absent, -torch.inf).logsumexp(-1),
        {
            site: rearrange(
                tensor, "(query position) ... -> query position ...", query=len(queries)
            )
            for site, tensor in found.items()
        },
    )


@torch.no_grad()
def score(
    model: Model,
    queries: Sequence[Query],
    *,
    sites: Sequence[Site] = (),
    edits: Sequence[Edit] = (),
    arrange: Callable[[Layout], Layout] = lambda layout: layout,
) -> Scores:
    """Score any number of queries, in passes of a size that suits the device."""
    order: list[int] = []
    parts = []
    waiting = deque(passes(model, queries))
    while waiting:
        group = waiting.popleft()
        chosen = [queries[i] for i in group]
        try:
            parts.append(score_together(model, chosen, sites=sites, edits=edits, arrange=arrange))
            order += group
        except OutOfMemory:
            if len(group) == 1:
                raise
            model.pass_tokens = max(64, model.pass_tokens // 2)
            waiting.extendleft([group[len(group) // 2 :], group[: len(group) // 2]])
    scores = _joined(parts, order)
    return Scores(
        scores.log_probs.cpu(), {s: scores.activations.pop(s).cpu() for s in dict.fromkeys(sites)}
    )


def _joined(parts: Sequence[Scores], order: Sequence[int]) -> Scores:
    """`order` says which query each row of the parts belongs to. The parts are emptied."""
    back, sites = np.argsort(order), list(parts[0].activations)
    return Scores(
        take(torch.cat([part.log_probs for part in parts]), back),
        {s: take(torch.cat([part.activations.pop(s) for part in parts]), back) for s in sites},
    )


def _regimes(model: Model, queries: Sequence[Query]) -> list[list[int]]:
    """The queries that may share a pass without changing each other's rotary frequencies."""
    regimes = defaultdict(list)
    for i, query in enumerate(queries):
        regimes[model.rope.regime(query.length)].append(i)
    return list(regimes.values())


def passes(model: Model, queries: Sequence[Query]) -> Iterator[list[int]]:
    shared = model.packs(max(len(query.tokens) for query in queries))
    extras = [
        sum(map(len, query.stems)) + (0 if shared else len(query.tokens) * (len(query.stems) - 1))
        for query in queries
    ]
    return groups([query.tokens for query in queries], extras, model.pass_tokens, shared=shared)
