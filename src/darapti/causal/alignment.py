"""Which tokens of two prompts correspond."""

from darapti.asking.chat import Encoded
from darapti.causal.records import COMMON_SUFFIX

ALIGNMENTS = ("role", "token", "all")
# The middle term's last mention may be in either premise, and `answer` ends a replayed prompt.
_NOT_ROLES = ("middle-term", "before-thinking")

Links = tuple[tuple[int, int], ...]
"""Positions that correspond: one in the source, and one in the base."""


def align(source: Encoded, base: Encoded, by: str) -> dict[str, Links]:
    """The columns of a sweep. `token` and `all` need prompts of one length, or give nothing."""
    length = len(base.tokens)
    shift = len(source.tokens) - length
    if by != "role":
        links = () if shift else tuple((at, at) for at in range(length))
        if by == "all":
            return {"all": links} if links else {}
        return {str(at - length): ((at, at),) for at, _ in links}
    columns: dict[str, Links] = {
        span: ((source.positions[span], at),)
        for span, at in sorted(base.positions.items(), key=lambda entry: entry[1])
        if span in source.positions and span not in _NOT_ROLES
    }
    start = length
    while start > max(0, -shift) and source.tokens[start - 1 + shift] == base.tokens[start - 1]:
        start -= 1
    if start < length:
        columns[COMMON_SUFFIX] = tuple((at + shift, at) for at in range(start, length))
    return columns
