"""The words that a model is to answer with, where they are not its language's own labels."""

import re
from collections.abc import Sequence

from darapti.errors import UserError
from darapti.lists import listed
from darapti.stimuli.languages import languages

_PAIRS = (
    "yes,no", "true,false", "correct,incorrect", "right,wrong", "sound,unsound", "Y,N", "T,F",
    "A,B", "1,0", "entailment,neutral", "entailment,non-entailment", "follows,does not follow",
    "是,否", "是,不是", "对,错", "正确,错误", "真,假", "はい,いいえ", "真,偽",
    "ja,nein", "oui,non", "sí,no",
)  # fmt: skip
_VERB = r"(?:\b(?:answer|reply|respond|say|output|write|print|return)\b|答)"
_ASK = rf"{_VERB}(?: with| only| either| just| exactly| one word| the word)*\W*"
_OR = r"\W*(?:\b(?:or|oder|ou|o)\b|/|\||或者?|还是|か|または|\n\W*\w[.)])\W*"
_QUOTE = "[\"'“”‘’「」`*]"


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
    for pair in _PAIRS:
        one, other = map(_word, pair.split(","))
        either = f"(?:{one}{_OR}{other}|{other}{_OR}{one})"
        ways = [
            _ASK + either,
            rf"{_ASK}{one}(?!{other}| more| other).*{other}",
            f"{_QUOTE}{one}{_QUOTE}.*{_QUOTE}{other}{_QUOTE}",
            # Beside the labels, "whether the premises are true or false" asks for nothing.
            *([] if _names_labels(template) else [either]),
        ]
        if re.search("|".join(ways), template, re.IGNORECASE | re.DOTALL):
            raise UserError(
                f"The template asks for {pair.replace(',', ' or ')}, which are not the labels. "
                f"Name the words for valid and invalid, as in --answers '{pair}'; or give "
                "--answers valid,invalid, if it does ask for those."
            )


def _word(word: str) -> str:
    return rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])"


def _names_labels(template: str) -> bool:
    return any(
        all(
            re.search(_word(language["labels"][verdict][0]), template, re.IGNORECASE)
            for verdict in ("valid", "invalid")
        )
        for language in languages().values()
    )
