"""Terms that mean nothing, for a control that is free of content."""

from collections.abc import Iterator
from itertools import count, product
from random import Random

# No vowel, so that none is a word; and none that a formula uses for a variable or for "or".
_LETTERS = "BCDFGHJKLMNPQRSTW"
_ONSETS = ("bl", "dr", "fl", "gl", "kr", "pl", "shr", "sn", "thr", "vl", "zw")


def letters() -> Iterator[str]:
    """Single letters, then pairs, and so on. Neighbours never share an initial."""
    for length in count(1):
        for rest in product(_LETTERS, repeat=length - 1):
            yield from (first + "".join(rest) for first in _LETTERS)


def nonsense(seed: int) -> Iterator[str]:
    """Plurals that English could have had, such as "blorvaks". There are over 100,000."""
    endings = list(
        product("aeiou", ("mv", "nz", "rv", "lk", "zg", "sk", "rz"), "aeiou", "bdfgkmnptv")
    )
    onsets = [onset + vowel for vowel in ("", "az", "om", "ul", "ek", "ib") for onset in _ONSETS]
    Random(seed).shuffle(endings)
    for shift, (i, ending) in product(range(len(onsets)), enumerate(endings)):
        yield onsets[(i + shift) % len(onsets)] + "".join(ending) + "s"
