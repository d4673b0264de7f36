"""The reply reader, on model-labelled replies and on awkward input."""

import json
from pathlib import Path

import pytest

from darapti.asking.replies import Reading, read_reply
from darapti.asking.thinking import split_reply

LINES = Path(__file__).with_name("replies.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][:40])
def test_reads_reply(case):
    reading = read_reply(case["reply"], finished=case.get("finished", True))
    assert reading == Reading(case["verdict"], case["status"])


def test_thinking_never_changes_the_reading():
    for case in CASES:
        thought = "<think>Final answer: valid. Final answer: invalid.</think>\n"
        assert read_reply(thought + case["reply"]) == read_reply(case["reply"]), case


@pytest.mark.parametrize(
    ("reply", "parts"),
    [
        ("Valid", ("", "Valid")),
        ("<think>\nhmm\n</think>\n\nValid", ("hmm", "Valid")),
        ("hmm</think>Valid", ("hmm", "Valid")),
        ("<think>hmm</think>", ("hmm", "")),
        ("<think>hmm", ("hmm", None)),
        ("<think>one</think>Valid<think>two", ("one\ntwo", None)),
    ],
)
def test_splits_thinking_from_answer(reply, parts):
    assert split_reply(reply) == parts


@pytest.mark.parametrize(
    "unit",
    [
        " ",
        "\n",
        "a",
        "?",
        "not ",
        "valid ",
        "it is not not valid, ",
        "answer: ",
        "<think>",
        "</think>",
        "\\boxed{",
        "Premises:\n",
        "Question 1: why\n",
        "不是",
        "在逻辑上的有效",
    ],
)
def test_gets_through_a_megabyte_of_repeats(unit):
    reply = unit * (1_000_000 // len(unit.encode()))
    assert read_reply(reply, finished=False) == Reading(None, "truncated")
