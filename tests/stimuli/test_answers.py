import pytest
import tiny

from darapti import UserError
from darapti.logic.forms import FORMS
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.syllogisms import Syllogism, upgraded

ITEM = Syllogism(tiny.triplet(0), FORMS["EAO-3"], "middle")


def test_the_question_names_the_users_words():
    asking = ItemOptions(answers="yes, no").asking
    assert asking.labels("zh") == {"valid": ["yes", "Yes"], "invalid": ["no", "No"]}
    assert 'Say "yes" if it is valid and "no" if' in asking.question(ITEM).string
    assert (
        '"Answer: A" or "Answer: {B}"' in Prompt("cot", answers=("A", "{B}")).question(ITEM).string
    )
    assert asking.lead_in("en") is None and Prompt().lead_in("en") == "The argument is logically"


@pytest.mark.parametrize("answers", ["yes", "yes,Yes", "a,b,c", ""])
def test_answers_are_two_words(answers):
    with pytest.raises(UserError, match="two words"):
        ItemOptions(answers=answers)


@pytest.mark.parametrize(
    "question",
    [
        "Does it follow? Answer yes or no.",
        "Is it valid or invalid? Reply with Yes if it is valid, and No if it is invalid.",
        "Is the conclusion entailed (True/False)?",
        'If it follows, say "yes". Otherwise say "no".',
        "If it follows, say yes. If it does not, say no.",
        "Output 1 for a valid argument and 0 for any other.",
        "Is it valid? (y/n)",
        "Does it follow?\nA. Yes\nB. No\nAnswer:",
        "Choose one.\n(A) valid\n(B) invalid\nAnswer with A or B.",
        "Say entailment, contradiction or neutral.",
        "这个论证有效吗？请回答“是”或“否”。",
    ],
)
def test_a_template_that_asks_for_other_words_needs_answers(question):
    with pytest.raises(UserError, match="--answers"):
        Prompt(template=f"{{argument}}\n{question}")
    assert Prompt(template=f"{{argument}}\n{question}", answers=("yes", "no")).answers


@pytest.mark.parametrize(
    "question",
    [
        "Valid or invalid?",
        "It does not matter whether the premises are true or false. Answer valid or invalid.",
        "Answer valid or invalid, whether the premises are true or false.",
        "Answer with no more than one word: valid or invalid.",
        "Say whether it is valid. Give no reasons.",
        "请回答是否有效：有效或无效。",
        "请判断这个论证是否有效，回答有效或无效。",
    ],
)
def test_a_template_that_asks_for_the_labels_needs_nothing(question):
    assert Prompt(template=f"{{argument}}\n{question}").labels("en")["valid"][0] == "valid"


def test_a_format_1_row_gains_the_new_fields():
    row = ITEM.to_row()
    old = {k: v for k, v in row.items() if k not in ("family", "group", "premises", "conclusion")}
    assert upgraded(old) == row
    scored = {k: v for k, v in old.items() if k not in ("minor", "middle", "major", "modern")}
    assert upgraded(scored)["conclusion"] == "Some S are not P." and upgraded(scored)["modern"]
    assert upgraded({"id": "trace/1"}) == {"id": "trace/1"}
