"""What `--forms default` asks of each triplet."""

FORMS = ("controls", "same-mood", "AI-1", "AI-1+minor", "AI-1+major", "EE-2", "AA-2", "AO-1+minor")
"""Beside the crossed items. Of the one-premise forms, two are valid, two contested, two invalid."""
STUDY_TRIPLETS = 8
"""Enough to name the logic of a model that errs on a tenth of its answers, in nine runs of ten.

`benchmarks/run.py calibration` measures that.
"""
_SETS, _FULL_TRIPLETS = 3, 18


def turns(index: int) -> range:
    """The crossed sets of the triplet at this index, as places in the rotation of the schemas."""
    if index < _FULL_TRIPLETS:
        return range(_SETS * index, _SETS * (index + 1))
    first = (_SETS - 1) * _FULL_TRIPLETS + index
    return range(first, first + 1)


def asks(turn: int, link: str, asserted: int, subject: int, predicate: int) -> bool:
    """Whether a cell of a set is asked: all of the real link, and half of each foil."""
    return link == "real" or subject == 0
