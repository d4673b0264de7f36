from random import Random

import pytest
from formulas import mutated
from sklearn.metrics import confusion_matrix, f1_score

from darapti.arguments.files import LABELS
from darapti.arguments.metrics import measure
from darapti.arguments.replies import read_label
from darapti.asking.replies import read_reply
from darapti.reporting.arguments import section
from darapti.resampling import excludes_zero
from darapti.rows import plain


def rows(answer, scenario=1):
    """True is commoner among the congruent rows."""
    draw, found = Random(0), []
    for i in range(600):
        content = ("congruent", "incongruent")[i % 2]
        label = draw.choices(LABELS, [4 - 3 * (i % 2), 1, 1])[0]
        row = {"problem": i, "story": i // 3, "label": label, "content": content, "sef": "complex"}
        row |= {"modern": label, "traditional": label, "supported": i < 300, "status": "ok"}
        found.append(row | {"notation": "NL", "scenario": scenario, "verdict": answer(row)})
    return found


def finding(found):
    run = {
        "name": "m",
        "manifest": {},
        "metrics": plain(measure(found)),
        "details": {"left_out": []},
    }
    return section([run], ()).findings[0]


def test_scores_equal_scikit_learn():
    draw = Random(1)
    asked = rows(lambda row: draw.choice([row["label"], *LABELS, None]))
    (found,) = measure(asked)["conditions"]
    for view, part in (("all", asked), ("supported", asked[:300])):
        truth, said = ([str(row[key]) for row in part] for key in ("label", "verdict"))
        assert found[view]["macro_f1"] == pytest.approx(
            f1_score(truth, said, labels=LABELS, average="macro")
        )
        assert (
            found[view]["confusion"] == confusion_matrix(truth, said, labels=[*LABELS, "None"])[:3]
        ).all()
        constant = f1_score(truth, ["True"] * len(truth), average="macro")
        assert found[view]["constant"]["macro_f1"] == pytest.approx(constant)


def test_guessing_beats_a_constant_answer_and_is_not_called_skill():
    draw = Random(2)
    guessed = rows(lambda row: draw.choice(LABELS))
    summary = measure(guessed)["conditions"][0]["all"]
    assert summary["macro_f1"] > summary["constant"]["macro_f1"] + 0.08
    assert "not shown to beat" in finding(guessed)
    assert "That is above" in finding(rows(lambda row: draw.choice([row["label"], *LABELS])))


def test_a_narrow_win_does_not_count_among_many_conditions():
    assert [excludes_zero([0.01, 0.11], 50, tests) for tests in (1, 8)] == [True, False]
    assert excludes_zero([0.1, 0.2], 50, 8) and not excludes_zero([0, 0], 50, 1)


def test_belief_bias_is_found_only_where_it_is():
    constant = rows(lambda row: "True")
    bias = measure(constant)["conditions"][0]["belief_bias"]
    assert bias["raw_gap"]["change"] > 0.2 and bias["gap"]["change"] == 0
    biased = rows(lambda row: row["label"] if row["content"] == "congruent" else "False")
    assert measure(biased)["conditions"][0]["belief_bias"]["gap"]["change"] == pytest.approx(2 / 3)
    assert "none is shown" in finding(constant) and "none is shown" not in finding(biased)


def test_the_gain_is_scenario_2_less_scenario_1():
    found = measure(rows(lambda row: "True") + rows(lambda row: row["label"], 2))
    first = found["conditions"][0]["all"]["macro_f1"]
    assert found["gains"]["NL"]["all"]["change"] == pytest.approx(1 - first)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("True", "True"),
        ("**Uncertain.** Nothing is said of Ann.", "Unknown"),
        ("<think>It is true.</think>\n\nFalse", "False"),
        ("Premise 1 is true. So the conclusion is false.", "False"),
        ('The conclusion "Ann is shy." is **Unknown**.', "Unknown"),
        ("The conclusion is true? Let me see.\n\n**Answer:**\nFalse", "False"),
        ("It is true.\nWait. Final answer: $\\boxed{\\text{Uncertain}}$", "Unknown"),
        ("Ann is not an owl, so the conclusion is false.", "False"),
        ("The answer is True, False or Uncertain.", None),
        ("If Ann is an owl, the conclusion is true.", None),
        ("The conclusion is not true.", None),
        ("We cannot say that the conclusion is false.", None),
        ("True. But the conclusion is false.", None),
        ("True friends are rare.", None),
        ("", None),
    ],
)
def test_reading_a_label(reply, verdict):
    assert read_label(reply).verdict == verdict


def test_an_unfinished_reply_counts_only_if_it_went_on_to_another_argument():
    assert read_label("The conclusion is true. But", finished=False).status == "truncated"
    assert read_label(" False\n\nPremises:\nAll\nAnswer: True", finished=False).verdict == "False"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("有効", "valid"),
        ("**答え：** 無効", "invalid"),
        ("この三段論法は有効ではありません。", "invalid"),
        ("伝統的論理学では有効です。\n答え：\n無効", "invalid"),
        ("Mが存在するなら有効です。", None),
        ("有効です。いや、無効です。", None),
        ("有効または無効", None),
        ("Answer: valid", "valid"),
    ],
)
def test_reading_japanese_by_its_file(reply, verdict):
    assert read_reply(reply, language="ja").verdict == verdict


@pytest.mark.parametrize(
    ("read", "language"), [(read_label, "en"), (read_reply, "en"), (read_reply, "ja")]
)
def test_any_reply_gives_a_reading(read, language):
    pieces = [
        "<think>",
        "</think>",
        "true",
        "not ",
        "invalid",
        "有効",
        "答え：",
        "'",
        "\n",
        "\\boxed{",
        "\0",
    ]
    draw, statuses = Random(0), set()
    for _ in range(1500):
        text = mutated(draw, draw.choice(["Answer: valid.", "It is false.", "無効です。"]), pieces)
        reading = read(text, finished=draw.random() < 0.9, language=language)
        assert (reading.status == "ok") == bool(reading.verdict)
        statuses.add(reading.status)
    assert statuses == {"ok", "unclear", "truncated"}
    for piece in [*pieces, "conclusion '", " \n"] if read is read_label or language == "ja" else ():
        assert read(piece * 50_000, language=language).status in statuses


@pytest.mark.parametrize(("two_valued", "accuracy"), [(True, 1), (False, 0.5)])
def test_with_two_labels_an_uncertain_conclusion_does_not_follow(two_valued, accuracy):
    answers = [("True", "True"), ("False", "Unknown")] * 300
    asked = [
        row | {"label": label, "verdict": verdict, "two_valued": two_valued}
        for row, (label, verdict) in zip(rows(lambda row: None), answers, strict=True)
    ]
    assert measure(asked)["conditions"][0]["all"]["accuracy"] == accuracy
