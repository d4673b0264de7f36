"""What a back end is asked, and what counts as an answer."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from darapti.asking.replies import read_reply
from darapti.rows import Row
from darapti.stimuli.item import Item
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.text import Text

_TRIED = 8
_TRIED_AMONG = 96


@dataclass(frozen=True)
class Question:
    """A text that is asked as it stands, where an item is put in the options' wording."""

    id: str
    text: Text
    language: str = "en"
    cue: str = ""
    """What a base model gets after the text."""


Askable = Item | Question
Words = Mapping[str, Sequence[str]]
"""For each verdict, the strings that say it."""


class Reading(Protocol):
    @property
    def verdict(self) -> str | None: ...
    @property
    def status(self) -> str: ...


@dataclass(frozen=True)
class Task:
    read: Callable[..., Reading]
    """From a reply, whether it `finished` and its `language`, to a verdict and a status."""
    words: Mapping[str, Words] = field(default_factory=dict)
    """By language. A task with none has no labels to score."""
    lead_ins: Mapping[str, str | None] = field(default_factory=dict)
    """By language: the start of a reply that a label must follow."""
    trials: Sequence[Askable] = ()
    """A few questions, on which to see how a model answers."""
    reply_tokens: int | None = None
    """The usual budget of a reply without thinking, if it is not the options' own."""

    @classmethod
    def of_items(cls, options: ItemOptions) -> "Task":
        asking, codes = options.asking, options.language_codes
        return cls(
            partial(read_reply, answers=asking.answers),
            {code: asking.labels(code) for code in codes},
            {code: asking.lead_in(code) for code in codes},
            spread(item for item in options.build_items() if not item.sample),
        )


def spread(questions: Iterable[Askable]) -> list[Askable]:
    """A few of each language's first questions, so that a longer run tries the same ones."""
    firsts: dict[str, list[Askable]] = {}
    for question in questions:
        if len(own := firsts.setdefault(question.language, [])) < _TRIED_AMONG:
            own.append(question)
    return [question for own in firsts.values() for question in own[:: -(-len(own) // _TRIED)]]


def scored_fields(log_probs: Sequence[float], verdicts: Iterable[str]) -> Row:
    """A tie, which half precision makes common, is no verdict."""
    named = dict(zip(verdicts, log_probs, strict=True))
    best, *tied = (verdict for verdict in named if named[verdict] == max(log_probs))
    return {
        "verdict": None if tied else best,
        "status": "unclear" if tied else "ok",
        **({"margin": log_probs[0] - log_probs[1]} if len(named) == 2 else {"log_probs": named}),
        "label_probability": sum(map(math.exp, log_probs)),
    }


def concluded(row: Row) -> bool:
    """Whether the model came to a verdict by itself."""
    return row["status"] == "ok" and not row.get("forced")
