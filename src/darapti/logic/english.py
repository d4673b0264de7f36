"""Read a categorical argument written in English."""

import re

from darapti.errors import UserError
from darapti.logic.propositions import Proposition

LONGEST = 10_000

_OPENER = r"(?:all|no|some|there are)\b"
_MARKER = r"(?:(?:therefore|so|hence|thus)\b|conclusion ?:|∴)"
# A comma or "and" ends a sentence only where another begins: terms may contain both.
_BOUNDARY = re.compile(
    rf"[;\n]|[.!?](?= |$)|(?:,? and|,) (?={_OPENER}|{_MARKER})| (?={_MARKER},? {_OPENER})",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL = re.compile(r"(?:(?:major |minor )?premises? ?\d? ?:|\(?\d+\)|\d+$|[-*•]|and\b) ?", re.I)
_CONCLUDES = re.compile(rf"(?:{_MARKER},? ?)+", re.IGNORECASE)
_COPULA = re.compile(r"(?<! that)(?<! which)(?<! who) (are not|aren['’]t|are) ", re.IGNORECASE)
_KINDS = {("all", False): "A", ("no", False): "E", ("some", False): "I", ("some", True): "O"}
_NOT_A_TERM = re.compile(r"(?:no|not|all|some|never|only)\b|$")


def read_argument(text: str) -> tuple[list[Proposition], Proposition]:
    """The premises and the conclusion: the marked sentence, or else the last one."""
    if len(text) > LONGEST:
        raise UserError(f"The argument has {len(text):,} characters; the limit is {LONGEST:,}.")
    propositions: list[Proposition] = []
    marked: set[int] = set()
    for piece in _BOUNDARY.split(re.sub(r"[^\S\n]+", " ", text)):
        sentence = piece.strip()
        if label := _LABEL.match(sentence):
            sentence = sentence[label.end() :]
        if marker := _CONCLUDES.match(sentence):
            marked.add(len(propositions))
            sentence = sentence[marker.end() :]
        if sentence:
            propositions.append(_read_sentence(sentence))
    if len(propositions) < 2 or len(propositions) in marked:
        raise UserError("An argument needs at least one premise and a conclusion.")
    if len(marked) > 1:
        raise UserError("More than one sentence is marked as the conclusion. Keep one.")
    conclusion = propositions.pop(marked.pop() if marked else -1)
    return propositions, conclusion


def _read_sentence(sentence: str) -> Proposition:
    proposition = None
    quantifier, _, rest = sentence.partition(" ")
    parts = _COPULA.split(rest)
    if exists := re.fullmatch(r"there are (?:some )?(.+)", sentence, re.IGNORECASE):
        proposition = Proposition("X", exists[1])
    elif len(parts) == 3 and (kind := _KINDS.get((quantifier.lower(), parts[1].lower() != "are"))):
        proposition = Proposition(kind, parts[0], parts[2])
    if proposition is None or any(
        _NOT_A_TERM.match(term.lower())
        for term in (proposition.subject, proposition.predicate or proposition.subject)
    ):
        raise UserError(
            f"Cannot read {sentence[:80]!r}. Write each sentence as 'All X are Y', 'No X are Y', "
            "'Some X are Y', 'Some X are not Y' or 'There are X'."
        )
    return proposition
