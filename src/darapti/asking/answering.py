"""Find out, from what a model does, whether it thinks and how it gives its verdict."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Protocol

from darapti.asking.questions import Askable, Task
from darapti.asking.thinking import begins_thinking
from darapti.errors import UserError
from darapti.rows import Row

ENOUGH = 0.5
"""The probability that the labels must hold for the likelier one to be the model's own answer."""
_OPENING_TOKENS = 12
_OTHER_WORDS = re.compile(r"\W*(yes|no|true|false)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Answering:
    """How a model is asked in one language."""

    way: Literal["scored", "prefilled", "generated", "unanswered"]
    prefill: str = ""
    label_probability: float | None = None
    """In percent, on the questions that were tried. None where the way was not ours to choose:
    then every row is scored, and otherwise only those whose labels hold enough."""

    @classmethod
    def fixed(cls, prefill: str, *, generates: bool) -> "Answering":
        return cls("generated" if generates else "prefilled" if prefill else "scored", prefill)

    def trusts(self, scored: Row) -> bool:
        return self.label_probability is None or scored["label_probability"] >= ENOUGH


class Trying(Protocol):
    """A model without edits, on a few questions."""

    def label_probabilities(self, questions: Sequence[Askable], prefill: str) -> list[float]: ...

    def greedy_replies(self, questions: Sequence[Askable], budget: int | None) -> list[Row]: ...


def thinks(model: Trying, task: Task) -> bool:
    """Whether it opens a block of thinking by itself. Some do so for only some questions."""
    trials = task.trials[:4]
    if task.words and min(model.label_probabilities(trials, "")) >= ENOUGH:
        return False
    replies = model.greedy_replies(trials, _OPENING_TOKENS)
    return 2 * sum(begins_thinking(row["reply"]) for row in replies) >= len(replies)


def choose(model: Trying, task: Task) -> Mapping[str, Answering]:
    return {language: _choose(model, task, language) for language in task.words}


def _choose(model: Trying, task: Task, language: str) -> Answering:
    """The labels at once; else after a lead-in; else a reply, if replies give verdicts."""
    trials = [question for question in task.trials if question.language == language]
    if not trials:
        return Answering.fixed("", generates=False)
    held: dict[str, float] = {}
    for prefill in dict.fromkeys(["", task.lead_ins.get(language) or ""]):
        probabilities = model.label_probabilities(trials, prefill)
        held[prefill] = fmean(probabilities)
        if min(probabilities) >= ENOUGH:
            break
    best = max(held, key=held.__getitem__)
    if held[best] >= ENOUGH:
        return Answering("prefilled" if best else "scored", best, 100 * held[best])
    replies = model.greedy_replies(trials, None)
    if any(row["verdict"] for row in replies):
        return Answering("generated", "", 100 * held[""])
    if all(_OTHER_WORDS.fullmatch(row["reply"]) for row in replies):
        raise UserError(
            f"The model answers {replies[0]['reply'].strip()!r}, which is not one of the labels. "
            "Give its words for valid and invalid, as in --answers yes,no."
        )
    return Answering("unanswered", "", 100 * held[""])
