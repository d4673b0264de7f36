"""Which replies are under way, and which pages hold their keys and values."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush

from darapti.engine.reply import LONGEST_DRAFT, Reply
from darapti.engine.tree import Tokens

PAGE = 128
"""Tokens on a page."""
# Until replies finish, they are expected to be as long as thinking is on the benchmark.
_EXPECTED_TOKENS, _EXPECTED_WEIGHT = 700, 32
# Replies differ in length, so they are never all at their longest together.
_RESERVED_SHARE = 0.7


def pages_for(tokens: float) -> int:
    return int(-(-tokens // PAGE))


class Pages:
    """Hands out page numbers. Sequences that begin with the same full pages share them."""

    def __init__(self) -> None:
        self._size = 0
        self._free: list[int] = []
        """A heap, so that the pages in use stay among the first."""
        self._holders: Counter[int] = Counter()
        self._by_content: dict[tuple[int, Tokens], int] = {}
        """From the page before and a page's tokens."""
        self._contents: dict[int, tuple[int, Tokens]] = {}

    @property
    def used(self) -> int:
        return self._size - len(self._free)

    def open(self, tokens: Tokens) -> tuple[list[int], int]:
        """A sequence's pages, and how many of its tokens are on pages that another has opened."""
        table: list[int] = []
        shared = 0
        for start in range(0, len(tokens) - PAGE + 1, PAGE):
            content = table[-1] if table else -1, tokens[start : start + PAGE]
            if content in self._by_content:
                table.append(self._by_content[content])
                self._holders[table[-1]] += 1
                shared += PAGE
            else:
                self.extend(table, start + PAGE)
                self._by_content[content], self._contents[table[-1]] = table[-1], content
        self.extend(table, len(tokens))
        return table, shared

    def extend(self, table: list[int], length: int) -> None:
        while len(table) * PAGE < length:
            if not self._free:
                self._free.append(self._size)
                self._size += 1
            table.append(heappop(self._free))
            self._holders[table[-1]] = 1

    def close(self, table: list[int]) -> None:
        for page in table:
            self._holders[page] -= 1
            if not self._holders[page]:
                heappush(self._free, page)
                if page in self._contents:
                    del self._by_content[self._contents.pop(page)]


@dataclass(eq=False)
class Row:
    reply: Reply
    table: list[int]
    shared: int
    """Its first tokens, whose keys and values another row writes."""

    def lacks(self, length: float) -> int:
        return max(0, pages_for(length) - len(self.table))


class Schedule:
    """Replies start while there is room for what they are likely to write. If they outgrow it,
    the latest gives up its pages and waits, and its text is read again when its turn comes."""

    def __init__(self, unread: Iterator[Reply], width: int, tokens: int) -> None:
        """At most `width` replies take a step together, and memory holds `tokens`."""
        self.width, self.capacity = width, tokens // PAGE
        self.pages = Pages()
        self.rows: list[Row] = []
        self._unread = unread
        self._waiting: deque[Reply] = deque()
        self._written, self._finished = _EXPECTED_TOKENS * _EXPECTED_WEIGHT, _EXPECTED_WEIGHT

    def admit(self) -> list[Row]:
        """New rows, whose text must be read. They come many at once, to share that pass."""
        if len(self.rows) >= self.width:
            return []
        before, reserved = len(self.rows), sum(map(self._reserved, self.rows))
        if before and self.pages.used + reserved > 0.9 * self.capacity:
            return []
        while len(self.rows) < self.width + self.width // 2:
            reply = self._waiting.popleft() if self._waiting else next(self._unread, None)
            if reply is None:
                break
            self.rows.append(Row(reply, *self.pages.open(reply.marked)))
            reserved += self._reserved(self.rows[-1])
            if self.pages.used + reserved > self.capacity and len(self.rows) > 1:
                self._evict()
                break
        return self.rows[before:]

    def step(self) -> list[Row]:
        """The rows that go on now, each with pages for its newest token and a draft."""
        while len(self.rows) > 1 and self.capacity < self.pages.used + sum(
            row.lacks(row.reply.length + LONGEST_DRAFT) for row in self.rows[: self.width]
        ):
            self._evict()
        for row in self.rows[: self.width]:
            self.pages.extend(row.table, row.reply.length + LONGEST_DRAFT)
        return self.rows[: self.width]

    def release(self, row: Row) -> Reply:
        self.rows.remove(row)
        self.pages.close(row.table)
        self._written += len(row.reply.tokens)
        self._finished += 1
        return row.reply

    def _evict(self) -> None:
        row = self.rows.pop()
        self.pages.close(row.table)
        self._waiting.appendleft(row.reply)

    def _reserved(self, row: Row) -> int:
        likely = min(row.reply.budget, _RESERVED_SHARE * self._written / self._finished)
        return row.lacks(len(row.reply.prompt) + likely)
