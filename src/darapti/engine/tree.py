"""Two ways to lay token sequences out for one forward pass: as a prefix tree, or padded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Tree:
    """Every distinct prefix once, as nodes in depth-first order."""

    tokens: Indices
    depths: Indices
    paths: list[Indices]
    """For each sequence, the node of each of its tokens."""
    owners: Indices
    """For each node, a sequence that passes through it."""

    @classmethod
    def of(cls, sequences: Sequence[Tokens]) -> "Tree":
        tokens: list[int] = []
        depths: list[int] = []
        owners: list[int] = []
        path = np.empty(0, np.int64)
        paths = [path] * len(sequences)
        for i, shared in _sorted_overlaps(sequences):
            fresh = sequences[i][shared:]
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(fresh))])
            paths[i] = path
            tokens += fresh
            depths += range(shared, len(path))
            owners += [i] * len(fresh)
        return cls(np.array(tokens), np.array(depths), paths, np.array(owners))

    def ancestors(self, node: int) -> Indices:
        return self.paths[self.owners[node]][: self.depths[node]]

    def last_descendants(self) -> Indices:
        """In depth-first order, a node's descendants run from it to this node."""
        last = np.zeros(len(self.tokens), np.int64)
        for path in self.paths:
            last[path] = np.maximum(last[path], path[-1])
        return last


def padded(sequences: Sequence[Tokens]) -> tuple[Indices, Indices, list[Indices]]:
    """Right-padded tokens and their mask, with each sequence's indices in the flattened batch."""
    lengths = np.array([len(sequence) for sequence in sequences])
    mask = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = np.concatenate(sequences)
    paths = [row * mask.shape[1] + np.arange(length) for row, length in enumerate(lengths)]
    return tokens, mask.astype(np.int64), paths


def groups(
    sequences: Sequence[Tokens], extras: Sequence[int], budget: int, *, shared: bool
) -> Iterator[list[int]]:
    """Split sequences into passes of about `budget` tokens, with neighbours in the tree together.

    `extras` counts the tokens that each sequence brings beyond its own.
    """
    overlaps = list(_sorted_overlaps(sequences))
    costs = [len(sequences[i]) - common * shared + extras[i] for i, common in overlaps]
    # Equal passes: a small last one would pay for the common prefix and bring little.
    target = sum(costs) / -(-sum(costs) // budget) if costs else 0
    group: list[int] = []
    size = 0
    for (i, _), cost in zip(overlaps, costs, strict=True):
        if group and (size >= target or size + cost > 2 * budget):
            yield group
            group, size = [], 0
        group.append(i)
        size += cost
    if group:
        yield group


def overlap(one: Tokens, other: Tokens) -> int:
    """How many tokens both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _sorted_overlaps(sequences: Sequence[Tokens]) -> Iterator[tuple[int, int]]:
    """Each sequence in lexical order, with how many tokens it shares with the one before."""
    previous: Tokens = ()
    for i in sorted(range(len(sequences)), key=lambda i: sequences[i]):
        yield i, overlap(previous, sequences[i])
        previous = sequences[i]
