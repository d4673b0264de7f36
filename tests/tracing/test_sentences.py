import csv
from pathlib import Path

import pytest

from darapti.asking.thinking import FORMATS
from darapti.runs.folder import Folder
from darapti.tracing.marking import KINDS, by_phrases, stated
from darapti.tracing.sentences import LONGEST, Reasoning
from darapti.tracing.thoughts import NEUTRAL, neutral

RESULTS = Path(__file__).parents[2] / "results"


@pytest.mark.parametrize(
    "sentences",
    [
        ["The premises are:\n\n", "1. No owls fly.\n", "2. All owls sing.\n", "So what?"],
        ['It says "some."', " Dr. Who, e.g. Tom, has 2.5 owls!", " Hm... maybe not."],
        ["a. All A are B.", " So A is B.", " No.", " C is not.\n", "---\nDone"],
        ["所有猫都是动物。", "结论是“有些猫是动物。”", "对吗？\n", "所以有效。"],
    ],
)
def test_sentences(sentences):
    reasoning = Reasoning.of(f"<think>\n{''.join(sentences)}\n</think>\nvalid", "en", thinks=True)
    assert reasoning.sentences == [sentence.strip() for sentence in sentences]
    assert reasoning.reply[: reasoning.cuts[1]] == "<think>\n" + sentences[0]
    assert reasoning.closed(0, "So") == "<think>\n</think>\nSo" and not reasoning.unbroken


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.opener)
def test_thinking_is_closed_in_its_own_format_even_if_it_was_cut_off(format):
    begun = f"{format.opener}One owl. Two owls"
    for reply in (begun, f"{begun}{format.closer}valid"):
        reasoning = Reasoning.of(reply, "en", thinks=True)
        assert reasoning.sentences == ["One owl.", "Two owls"]
        assert reasoning.closed(1, "") == f"{format.opener}One owl.{format.closer}"


def test_a_chain_of_thought_ends_at_its_first_answer():
    reply = "One owl.\nTwo owls.\n\n**Final Answer**: valid\n\nNext one. Answer: invalid"
    reasoning = Reasoning.of(reply, "en", thinks=False)
    assert reasoning.sentences == ["One owl.", "Two owls."]
    assert reasoning.closed(1, "Answer:") == "One owl.\n\nAnswer:"
    assert Reasoning.of("先看前提。答案：有效", "zh", thinks=False).sentences == ["先看前提。"]
    assert not Reasoning.of(reply, "en", thinks=True).sentences  # It skipped its thinking.


def test_a_prefill_is_never_cut():
    reasoning = Reasoning.of("<think>Given. Own.</think>", "en", thinks=True, given="<think>Given.")
    assert reasoning.sentences == ["Own."] and reasoning.closed(0, "") == "<think>Given.</think>"


@pytest.mark.parametrize("text", ["and so on " * 300, "然后" * 900, "a, b " * 500])
def test_a_trace_with_no_breaks_is_cut_all_the_same(text):
    reasoning = Reasoning.of(f"<think>{text}", "en", thinks=True)
    assert reasoning.unbroken and max(map(len, reasoning.sentences)) <= LONGEST
    assert "".join(reasoning.sentences).replace(" ", "") == text.replace(" ", "")


def test_real_traces_lose_no_word():
    for row in Folder(RESULTS / "thinking/thinking").rows()[::4]:
        sentences = Reasoning.of(row["reply"], "en", thinks=True).sentences
        thinking = row["reply"].removeprefix("<think>").partition("</think>")[0]
        assert "".join("".join(sentences).split()) == "".join(thinking.split())
        assert 10 < len(sentences) < 150


@pytest.mark.parametrize(
    ("sentence", "kinds", "verdict"),
    [
        ("But there may be no unicorns.", ["existence"], None),
        ("There are owls that fly.", [], None),
        ('"Some" is weaker than "all".', ["weaker"], None),
        ("So the conclusion does not follow.", ["verdict"], "invalid"),
        ("I must check whether the conclusion follows.", [], None),
        ("Is it valid?", [], None),
        ("M may be empty, so the syllogism is invalid.", ["existence", "verdict"], "invalid"),
        ("但是这个类可能是空集。", ["existence"], None),
        ("这里不存在矛盾。", [], None),
        ("“有些”比“所有”更弱。", ["weaker"], None),
        ("所以这个三段论是有效的。", ["verdict"], "valid"),
        ("我要判断结论是否成立。", [], None),
    ],
)
def test_phrases(sentence, kinds, verdict):
    assert (by_phrases(sentence, "zh"), stated(sentence, "zh")) == (kinds, verdict)


def test_the_phrases_on_sentences_that_they_were_not_built_on():
    """The figures of docs/trace.md: those labelled, those marked, and those that are both."""
    with (RESULTS / "trace/sentences.csv").open(encoding="utf-8", newline="") as stream:
        rows = [(row, by_phrases(row["sentence"], "en")) for row in csv.DictReader(stream)]
    counts = {}
    for kind in KINDS:
        pairs = [(row[kind] == "1", kind in marks) for row, marks in rows]
        counts[kind] = (*map(sum, zip(*pairs, strict=True)), sum(map(all, pairs)))
    assert counts == {"existence": (25, 25, 22), "weaker": (37, 24, 24), "verdict": (37, 34, 32)}


@pytest.mark.parametrize("language", NEUTRAL)
def test_a_neutral_sentence_says_nothing_and_is_as_long(language):
    assert not any(by_phrases(sentence, language) for sentence in NEUTRAL[language])
    for size in (5, 18, 60, 300):
        assert abs(len(neutral("x" * size, language, len)) - size) <= 2 + size / 20
