"""Read True, False or Uncertain in a reply. Wording that is not known reads as `unclear`."""

from dataclasses import dataclass

from darapti.asking.replies import Status
from darapti.asking.thinking import split_reply
from darapti.asking.words import WordReader

_READER = WordReader(
    {"true": "True", "false": "False", "uncertain": "Unknown", "unknown": "Unknown"}
)


@dataclass(frozen=True)
class Reading:
    verdict: str | None
    status: Status


def read_label(reply: str, *, finished: bool = True, language: str = "en") -> Reading:
    """`finished=False` says that the token budget ran out. The labels are always English."""
    _, answer = split_reply(reply)
    if answer and (verdict := _READER.before_next_question(answer)):
        return Reading(verdict, "ok")
    if answer is None or not finished:
        return Reading(None, "truncated")
    verdict = _READER.decide(answer)
    return Reading(verdict, "ok" if verdict else "unclear")
