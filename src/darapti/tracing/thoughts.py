"""Sentences to put into a trace, and the neutral ones that they are compared with."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from darapti.errors import UserError, require_choice
from darapti.stimuli.item import Item
from darapti.stimuli.prompts import label_space
from darapti.stimuli.text import FIELD, fill

EDITS = ("insert", "replace", "remove")
DECIDING = "deciding"
USUAL = {
    "empty": {
        "en": "I must remember that a class may be empty, with no members at all.",
        "zh": "我要记住，一个类可能是空集，没有任何成员。",
    },
    "members": {
        "en": "I must remember that every class has members, so none is empty.",
        "zh": "我要记住，每个类都有成员，不会是空集。",
    },
}
NEUTRAL = {
    "en": (
        "Okay.",
        "Let me see.",
        "I will take my time.",
        "Let me look at this again.",
        "I should read the question with some care.",
        "It is best to go through this one step at a time.",
        "I must remember to read the question slowly, with no haste at all.",
        "I will keep the wording in mind, and go through what is given in its own order.",
    ),
    "zh": (
        "好的。",
        "让我看看。",
        "我要慢慢来。",
        "让我再看一遍题目。",
        "我应该仔细地读一读这道题。",
        "最好还是一步一步地把题目看完。",
        "我要记住，读题的时候要慢一点，不能着急。",
        "我会留意题目的措辞，并按照原来的顺序把已知的内容看一遍。",
    ),
}


def neutral(thought: str, language: str, length: Callable[[str], int]) -> str:
    """One or two neutral sentences, or more if need be, nearest to the thought in length."""
    stock, space = NEUTRAL[language], label_space(language)
    wanted, start = length(thought), ""
    pairs = [space.join(pair) for pair in permutations(stock, 2)]
    while length(start + max(pairs, key=len)) < wanted:
        start += stock[-1] + space
    # A token of difference is a fair price for one sentence in place of two.
    prices = {start + text: 0.0 for text in stock} | {start + text: 1.5 for text in pairs}
    return min(prices, key=lambda text: abs(length(text) - wanted) + prices[text])


@dataclass(frozen=True)
class Thoughts:
    texts: Mapping[str, Mapping[str, str]]
    """By name and language. A removal has no text."""
    edit: str
    at: str

    @classmethod
    def of(
        cls,
        given: str | Sequence[str] | None,
        edit: str,
        at: str | int | None,
        items: Sequence[Item],
    ) -> "Thoughts":
        """`given` holds the user's sentences, the names of the usual ones, or `none`."""
        require_choice("edit", edit, EDITS)
        at = str(at if at is not None else 2 if edit == "insert" else DECIDING).strip()
        if not re.fullmatch(rf"{DECIDING}|[1-9]\d*|(?:100|\d\d?)%", at):
            raise UserError(f"--at takes a sentence's number, a share as in 50%, or {DECIDING}.")
        languages = sorted({item.language for item in items})
        if edit == "remove":
            if given:
                raise UserError("--edit remove puts no sentence in. Drop --thought.")
            return cls({"removal": dict.fromkeys(languages, "")}, edit, at)
        named = [given] if isinstance(given, str) else given
        if named is not None and list(named) in ([], ["none"]):
            return cls({}, edit, at)
        if lacking := set(languages) - NEUTRAL.keys():
            raise UserError(
                f"There are no neutral sentences in {min(lacking)}. Add --thought none."
            )
        texts = {}
        for text in map(str.strip, named or USUAL):
            if not text:
                raise UserError("A thought is empty. Give a sentence, or --thought none.")
            for field in FIELD.findall(text):
                for mentions in {frozenset(item.mentions) for item in items}:
                    require_choice("term in a thought", field, sorted(mentions))
            texts[text] = {code: USUAL.get(text, {}).get(code, text) for code in languages}
        return cls(texts, edit, at)

    def text(self, name: str, item: Item) -> str:
        terms = {role: ", ".join(words) for role, words in item.mentions.items()}
        return fill(self.texts[name][item.language], terms).string

    def place(self, sentences: int, announcement: int, deciding: int | None) -> int | None:
        """The cut before the sentence that is edited; None where the trace has no such sentence.

        An insertion comes no later than the cut before the `announcement` of the verdict.
        """
        if self.at == DECIDING:
            cut = deciding - 1 if deciding else sentences + 1
        elif self.at.endswith("%"):
            cut = min(int(self.at[:-1]) * sentences // 100, sentences - (self.edit != "insert"))
        else:
            cut = int(self.at) - 1
        if self.edit == "insert" and self.at != DECIDING:
            return min(cut, announcement)
        return cut if 0 <= cut < sentences - (self.edit == "remove") else None
