"""Read which of a few given words a reply answers with: yes or no; True, False or Uncertain.

Such words have other uses, so one counts only where it ends its clause and is put as an answer.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import Generic, Literal, TypeVar

Said = TypeVar("Said", bound=str)

# "No given term is distributed" begins with no answer.
_END = (
    r"(?:的|です)?(?= ?$| ?[.,:;!()—–]| -|-(?![a-z])| (?:because|since|it (?:is|does))\b"
    r"|(?<!no) (?:as|given|based|according)\b)"
)
_SO = "(?:(?:so|therefore|thus|hence|所以|因此),? ?)?"
_ADVERBS = "(?:(?:therefore|thus|logically|necessarily|indeed) ){0,2}"
_UNASSERTED = re.compile(
    r"\b(?:if|whether|unless|suppose|assum\w{1,3}|maybe|might|may|could|not|cannot|can't)\b"
    "|如果|假如|是否|可能|もし"
)
_CONDITIONAL = re.compile(
    r"[, (]*(?:but |though )?(?:only|if|unless|provided|assuming|wait|如果|但?只)"
)
_ASKS_THE_QUESTION = re.compile("valid|follow|conclusion|answer|有效|结论|有効|結論")
_NEXT_QUESTION = re.compile(r"\n\s*(?:premises|前提|question ?\d*|q):")


class WordReader(Generic[Said]):
    def __init__(self, verdicts: Mapping[str, Said]) -> None:
        """From each word to the verdict that it gives."""
        self._verdicts = {_plain(word).strip(" ."): said for word, said in verdicts.items()}
        word = "({})".format("|".join(map(re.escape, sorted(self._verdicts, key=len)[::-1])))
        self._quoted = re.compile(rf"'{word}(\.?)'")
        between = "(?:,? ?(?:or|nor|/|还是|或) ?|, )"
        self._all_options = re.compile(
            rf"(?<![a-z]){word}(?:{between}{word}){{1,2}}(?![a-z]| [a-z])"
        )
        # From the weightiest way to give an answer to the lightest.
        frames = [
            r"(?:\bfinal (?:answer|verdict)(?: is)?:? |最终答案[是为:]{1,2} ?)",
            r"(?:(?:\b(?:answer|verdict|label|truth value|choice|option)(?: is:?|:)|^conclusion:) ?"
            r"|(?:答案|回答|答え)[是为は:]{1,2} ?)",
            f"^{_SO}",
            rf"(?:(?:\b(?:conclusion(?: '[^']{{1,300}}')?|argument|syllogism|inference)|^{_SO}it) "
            rf"(?:(?:is|must be|remains) )?{_ADVERBS}|(?:论证|三段论|推理|结论)(?:在逻辑上)?是?)",
        ]
        self._claims = [re.compile(rf"{frame}\(?{word}{_END}") for frame in frames]

    def before_next_question(self, answer: str) -> Said | None:
        """The verdict of a base model that answers, and then makes up the next question."""
        first, *rest = _NEXT_QUESTION.split(_plain(answer), maxsplit=1)
        return self._verdicts.get(first.strip(" .\n")) if rest else None

    def decide(self, answer: str) -> Said | None:
        """The weightiest claims must agree, and so must every claim after the first of them."""
        text = self._all_options.sub("one of them", self._quoted.sub(r"\1\2", _plain(answer)))
        text = re.sub(r": ?\n ?", ": ", re.sub(r"\n[ \n]*", "\n", re.sub(r"[^\S\n]+", " ", text)))
        claims: list[tuple[int, Said]] = []
        aside = False  # "Is the middle term distributed? No."
        for sentence in map(str.strip, re.findall(r"(?:[^.!?\n]|[.](?='))+[.!?]?", text)):
            if sentence.endswith("?"):
                aside = not _ASKS_THE_QUESTION.search(sentence)
                continue
            if claim := self._claim(sentence, aside=aside):
                claims.append(claim)
            aside = False
        if not claims:
            return None
        start = claims.index(min(claims, key=lambda claim: claim[0]))
        verdicts = {verdict for _, verdict in claims[start:]}
        return verdicts.pop() if len(verdicts) == 1 else None

    def _claim(self, sentence: str, *, aside: bool) -> tuple[int, Said] | None:
        for rank, pattern in enumerate(self._claims):
            if match := pattern.search(sentence):
                before = sentence[: match.start()] + " "
                clause = re.split(r", (?:so|therefore|thus) ", before)[-1]
                unasserted = _UNASSERTED.search(clause) or _CONDITIONAL.match(sentence, match.end())
                if unasserted or (aside and not match.start(1)):
                    return None
                return rank, self._verdicts[match[1]]
        return None


@cache
def reader_of(valid: str, invalid: str) -> WordReader[Literal["valid", "invalid"]]:
    return WordReader({valid: "valid", invalid: "invalid"})


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"\\boxed\{|<answer>", " answer: ", text).replace("</answer>", "\n")
    text = re.sub(r"[*_`#{}$\[\]]|\\text", "", text)
    return text.translate(str.maketrans('"“”’「」。、', "''''''.,"))
