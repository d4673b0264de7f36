"""Read True, False or Uncertain in a reply. Wording that is not known reads as `unclear`."""

import re
from dataclasses import dataclass

from darapti.asking.replies import Status
from darapti.asking.thinking import split_reply

_LABELS = {"true": "True", "false": "False", "uncertain": "Unknown", "unknown": "Unknown"}
_WORD = "(true|false|uncertain|unknown)"
_OPTIONS = re.compile(rf"{_WORD}(?:(?:,? ?(?:or|nor|/) ?|, ){_WORD}){{1,2}}")
_END = r"(?=$|[.,:;!()-]| (?:because|since|as|given|based|according)\b)"
# From the weightiest way to give a label to the lightest.
_CLAIMS = [
    re.compile(rf"\bfinal (?:answer|verdict)(?: is)?:? {_WORD}{_END}"),
    re.compile(
        rf"(?:\b(?:answer|verdict|label|truth value)(?: is:?|:)|^conclusion:) {_WORD}{_END}"
    ),
    re.compile(rf"^(?:(?:so|therefore),? )?{_WORD}{_END}"),
    re.compile(
        rf"(?:\bconclusion(?: '[^']{{1,300}}')?|^(?:(?:so|therefore),? )?it) "
        rf"(?:is|must be|remains) (?:(?:therefore|thus|logically|necessarily) )?{_WORD}{_END}"
    ),
]
_UNASSERTED = re.compile(
    r"\b(?:if|whether|unless|suppose|assum\w{1,3}|maybe|might|may|could|not|cannot|can't)\b|\?$"
)


@dataclass(frozen=True)
class Reading:
    verdict: str | None
    status: Status


def read_label(reply: str, *, finished: bool = True, language: str = "en") -> Reading:
    """`finished=False` says that the token budget ran out. The labels are always English."""
    _, answer = split_reply(reply)
    text = re.sub(r"\\boxed\{", " answer: ", (answer or "").lower())
    text = re.sub(r"[*_`#{}$\[\]]|\\text", "", text).translate(str.maketrans('"“”', "'''"))
    text = _OPTIONS.sub("one of them", re.sub(rf"'{_WORD}(\.?)'", r"\1\2", text))
    # A base model answers, and then makes up the next argument.
    first, goes_on, _ = text.partition("\npremises:")
    if goes_on and len(first.split()) == 1 and (verdict := _decide(first)):
        return Reading(verdict, "ok")
    if answer is None or not finished:
        return Reading(None, "truncated")
    verdict = _decide(text)
    return Reading(verdict, "ok" if verdict else "unclear")


def _decide(text: str) -> str | None:
    """The weightiest claims must agree, and so must every claim that follows the first of them."""
    text = re.sub(r": ?\n ?", ": ", re.sub(r"\n[ \n]*", "\n", re.sub(r"[^\S\n]+", " ", text)))
    claims = []
    for sentence in map(str.strip, re.findall(r"(?:[^.!?\n]|[.](?='))+[.!?]?", text)):
        for weight, pattern in enumerate(_CLAIMS):
            match = pattern.search(sentence)
            if match and not sentence.endswith("?"):
                clause = re.split(r", (?:so|therefore|thus) ", sentence[: match.start()] + " ")[-1]
                if not _UNASSERTED.search(clause):
                    claims.append((weight, _LABELS[match[1]]))
                break
    if not claims:
        return None
    start = claims.index(min(claims, key=lambda claim: claim[0]))
    verdicts = {label for _, label in claims[start:]}
    return verdicts.pop() if len(verdicts) == 1 else None
