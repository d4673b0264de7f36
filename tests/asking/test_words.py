import pytest

from darapti.asking.replies import Reading, read_reply

YES_NO = ("yes", "no")


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Yes", "valid"),
        ("**No.**", "invalid"),
        ("No, the middle term is undistributed.", "invalid"),
        ("No it does not.", "invalid"),
        ("Yes — it is Barbara.", "valid"),
        ("Yes. No cats are dogs, so none of these are.", "valid"),
        ("No unicorns exist, so the answer is yes.", "valid"),
        ('You asked for "yes" or "no". My answer is "no".', "invalid"),
        ("Is the middle term distributed? Yes.\nAnswer: no", "invalid"),
        ("Does the conclusion follow? Yes.", "valid"),
        ("<think>Answer: yes</think>\\boxed{\\text{No}}", "invalid"),
        ("The syllogism is invalid.", "invalid"),
        ("No unicorns exist, so it is hard to say.", None),
        ("No given term is distributed.", None),
        ("No-one can tell.", None),
        ("Conclusion: No cats are dogs.", None),
        ("Is the middle term distributed? No. That may matter.", None),
        ("Yes or no?", None),
        ("Answer: yes/no", None),
        ("Yes and no.", None),
        ("Yes, if unicorns exist.", None),
        ("Yes, but only in traditional logic.", None),
        ("Yes, cats are pets, but the conclusion does not follow.", None),
        ("Yes. No.", None),
        ("Yes, the syllogism is invalid.", None),
        ("If the answer is yes, owls exist.", None),
    ],
)
def test_yes_and_no_count_only_as_answers(reply, verdict):
    assert read_reply(reply, answers=YES_NO) == Reading(verdict, "ok" if verdict else "unclear")


@pytest.mark.parametrize(
    ("answers", "reply", "verdict"),
    [
        (("no", "yes"), "Yes, the syllogism is invalid.", "invalid"),
        (("A", "B"), "(B) The middle term is undistributed.", "invalid"),
        (("A", "B"), "A syllogism has three terms.", None),
        (("1", "0"), "Answer: 0", "invalid"),
        (("follows", "does not follow"), "The conclusion does not follow.", "invalid"),
        (("sound", "unsound"), "The argument is logically unsound.", "invalid"),
        (("True", "False"), "It is not true.", None),
        (("是", "否"), "是的，结论成立。", "valid"),
        (("是", "不是"), "答案：不是。", "invalid"),
        (("是", "否"), "是否成立很难说。", None),
        (("はい", "いいえ"), "いいえ、導かれません。", "invalid"),
        (("valid", "not valid"), "Not valid.", "invalid"),
    ],
)
def test_any_pair_of_words(answers, reply, verdict):
    assert read_reply(reply, answers=answers).verdict == verdict


def test_a_cut_off_reply_counts_only_if_it_went_on_to_another_question():
    assert read_reply("Yes. But", finished=False, answers=YES_NO).status == "truncated"
    assert read_reply(" no\n\nPremises:\nAll", finished=False, answers=YES_NO).verdict == "invalid"


@pytest.mark.parametrize("unit", [" ", "\n", "yes, ", "answer: no ", "if, so ", "conclusion '"])
def test_gets_through_long_repeats(unit):
    assert read_reply(unit * (100_000 // len(unit)) + "?", answers=YES_NO).status == "unclear"
