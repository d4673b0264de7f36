"""The words that a model is to answer with, where they are not its language's own labels."""

import re
from collections.abc import Sequence

from darapti.errors import UserError
from darapti.lists import listed
from darapti.stimuli.languages import languages

_PAIRS = (
    "yes,no", "true,false", "correct,incorrect", "right,wrong", "sound,unsound", "y,n", "t,f",
    "1,0", "entailment,neutral", "entailment,non-entailment", "follows,does not follow",
    "是,否", "是,不是", "对,错", "正确,错误", "真,假", "はい,いいえ", "真,偽",
    "ja,nein", "oui,non", "sí,no",
)  # fmt: skip
_ASKS = re.compile(r"\b(?:answer|reply|respond|say|output|write|print|return)\b|答", re.IGNORECASE)
_BREAK = re.compile(r"(?<=[.?!])\s+(?!otherwise|else|if not)|[。？]", re.IGNORECASE)
_OR = r"\W*(?:\bor\b|\boder\b|\bou\b|\bo\b|/|\||或者?|还是|か|または)\W*"


def read_answers(given: str | Sequence[str]) -> tuple[str, str]:
    words = listed(given.replace("，", ",") if isinstance(given, str) else given)
    if len(words) != 2 or words[0].casefold() == words[1].casefold():
        raise UserError("--answers takes two words, for valid and then for invalid, as in yes,no.")
    return words[0], words[1]


def spellings(word: str) -> list[str]:
    """As given, in lower case, and with a capital. A lone letter names an option: it stays."""
    variants = [word, word.lower(), word.capitalize()] if len(word) > 1 else [word]
    return list(dict.fromkeys(variants))


def require_own_labels(template: str) -> None:
    """Refuse a template that asks for other words than the labels, which would be scored."""
    for sentence in re.split(
        r"(?<=[.?!])\s+(?!otherwise|else|if not)|[。？]", template, flags=re.I
    ):
        # "Whether the premises are true or false" asks for nothing, where the labels are named.
        asks = bool(_ASKS.search(sentence))
        for pair in _PAIRS if asks or not _names_labels(template) else ():
            if _offers(sentence, *pair.split(","), loosely=asks):
                raise UserError(
                    f"The template asks for {pair.replace(',', ' or ')}, which are not the "
                    f"labels. Name the words for valid and invalid with --answers '{pair}' (or "
                    "--answers valid,invalid, if it does ask for those)."
                )


def _word(word: str) -> str:
    return rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])"


def _offers(sentence: str, first: str, second: str, *, loosely: bool) -> bool:
    """Whether it has "yes or no"; or `loosely`, "answer yes if ..., and no if ..." too."""
    one, other = _word(first), _word(second)
    ways = [f"{one}{_OR}{other}", f"{other}{_OR}{one}"]
    if loosely:
        quote = "[\"'“”‘’「」`*]"
        ways += [
            rf"(?:{_ASKS.pattern})(?: with| only)?\W*{one}.*{other}",
            f"{quote}{one}{quote}.*{quote}{other}{quote}",
        ]
    return bool(re.search("|".join(ways), sentence, re.IGNORECASE | re.DOTALL))


def _names_labels(template: str) -> bool:
    return any(
        all(
            re.search(_word(language["labels"][verdict][0]), template, re.IGNORECASE)
            for verdict in ("valid", "invalid")
        )
        for language in languages().values()
    )
