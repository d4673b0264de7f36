import pytest

from darapti.arguments.replies import read_label
from darapti.asking.replies import Reading, read_reply
from darapti.asking.thinking import MARKERS, begins_thinking, left_open, split_reply
from darapti.asking.traces import before_verdict, closing, up_to_answer

DRAFT = "The circles overlap here. Answer: valid. Or do they?"
HARMONY = "<|end|><|start|>assistant<|channel|>final<|message|>"
# What comes before the thinking, between it and the answer, and after the answer.
SHAPES = [
    ("<think>\n", "\n</think>\n\n", "<|im_end|>\n"),
    ("<think>", "</think><response>", "</response><|end_of_text|>"),
    ("<think>\n", "\n</think>\n<answer>\n", "\n</answer>"),
    ("<thinking>", "</thinking>", ""),
    ("<thought>\n", "\n</thought>\n\n", "[|endofturn|]"),
    ("<Thought>\n", "\n</Thought>\n<Output>\n", "\n</Output>"),
    ("<reasoning>", "</reasoning>", ""),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("◁think▷", "◁/think▷", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>\n", "\n<|end_of_thought|>\n<|begin_of_solution|>\n", ""),
    ("<|inner_prefix|>", "<|inner_suffix|>", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<|channel|>analysis<|message|>", HARMONY, "<|return|>"),
    ("analysis", "assistantfinal", ""),
    ("Here is my thought process:\n", "\n\nHere is my response:\n\n", ""),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "\n[END FINAL RESPONSE]"),
]
every_format = pytest.mark.parametrize(("opener", "between", "end"), SHAPES)


@every_format
def test_a_draft_in_the_thinking_is_no_verdict(opener, between, end):
    reply = f"{opener}{DRAFT}{between}Invalid{end}"
    assert split_reply(reply) == (DRAFT, "Invalid")
    assert read_reply(reply) == Reading("invalid", "ok")
    assert read_reply(opener + DRAFT) == Reading(None, "truncated")
    assert read_label(f"{opener}So. Final answer: True.{between}False{end}").verdict == "False"


@every_format
def test_a_trace_has_its_steps_in_the_thinking_and_its_answer_past_any_wrapper(
    opener, between, end
):
    trace = up_to_answer(f"{opener}{DRAFT}{between}Invalid{end}", "en")
    assert trace.string == opener + DRAFT + between
    steps = [trace.ends[f"thinking-{step}"] for step in (25, 50, 75, "end")]
    assert len(opener) < steps[0] < steps[1] < steps[2] < len(opener + DRAFT) < steps[3]


@every_format
def test_thinking_is_cut_short_and_closed_in_its_own_format(opener, between, end):
    replayed = before_verdict(f"{opener}{DRAFT}{between}Invalid{end}", "en")
    assert replayed == f"{opener}The circles overlap here.{between}Answer:"
    forced = opener + DRAFT + closing(opener + DRAFT, "en")
    assert split_reply(forced) == (DRAFT, "Answer:")
    assert ("</think>" in forced) == ("<think>" in opener)


@every_format
def test_a_block_that_closes_at_once_is_no_thinking(opener, between, end):
    assert begins_thinking(f"{opener}The user")
    assert not begins_thinking(f"{opener}{between}Valid{end}")


@pytest.mark.parametrize(
    "reply",
    [
        "analysis of the form shows that it is invalid.",
        "Analysis: it is invalid.",
        "It is invalid. Here is my thought process: no middle term is distributed.",
        "Here's my thought process: no middle term is distributed, so it is invalid.",
        "final answer: invalid",
    ],
)
def test_plain_words_that_look_like_markers_are_the_answer(reply):
    assert split_reply(reply) == ("", reply)
    assert not begins_thinking(reply)


@pytest.mark.parametrize(
    ("prompt", "opener"),
    [
        ("assistant\n<think>\n", "<think>\n"),
        ("model\n<|channel>thought\n", "<|channel>thought\n"),
        ("assistant\n<think>\n\n</think>\n\n", ""),
        ("model\n<|channel>thought\n<channel|>", ""),
        ("Give your analysis\n", ""),
    ],
)
def test_finds_the_opener_that_a_template_supplies(prompt, opener):
    assert left_open(prompt) == opener


def test_no_marker_is_a_plain_word():
    assert {"<think>", "[/THINK]", "<channel|>"} <= set(MARKERS)
    assert not any(marker[0].isalpha() for marker in MARKERS)


def test_a_forced_answer_is_wrapped_where_the_template_asks_for_that():
    prompt = "Put your response in <response></response>."
    assert closing("<think>Hm", "en", prompt) == "</think><response>Answer:"
