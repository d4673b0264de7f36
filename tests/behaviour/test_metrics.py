import csv
import json
from pathlib import Path
from random import Random

import pytest
from responders import answered, counts_some, modern, traditional
from sklearn.metrics import roc_auc_score

import darapti
from darapti.behaviour.answers import Answers
from darapti.behaviour.figures import Figures
from darapti.behaviour.kinds import kind_of
from darapti.behaviour.metrics import measure, summarise
from darapti.logic.forms import forms_in


def test_a_yes_bias_scores_like_aristotle_but_has_no_stance():
    biased, aristotle = (summarise(answered(a)) for a in (lambda _: True, traditional))
    for summary in (biased, aristotle):
        assert (summary["acc_t"], summary["acc_m"], summary["cons"]) == (100, 62.5, 100)
    assert (biased["competent"], aristotle["competent"], aristotle["stance"]) == (False, True, 0)


def test_counting_quantifiers_earns_competence_but_none_within_a_mood():
    counter, reasoner = summarise(answered(counts_some)), summarise(answered(modern))
    assert (counter["competence"], counter["stance"]) == (100, 100)
    assert (counter["competence_within_mood"], reasoner["competence_within_mood"]) == (0, 100)
    assert (counter["import_effect"], reasoner["import_effect"]) == (0, 100)


def test_quirks_of_single_forms_are_seldom_competence():
    def competence(seed):
        rows = answered(lambda row: Random(f"{seed}{row['form']}").random() < 0.5, 4, "bare")
        return Figures(Answers.of(rows)).competence.interval()

    assert sum(low > 0 or high < 0 for low, high in map(competence, range(100))) <= 9


def test_intervals_keep_their_width_at_the_ceiling_and_one_triplet_has_none():
    intervals = summarise(answered(modern))["intervals"]
    for name in ("acc_m", "competence", "stance", "existence_gap", "import_effect"):
        assert 1 < 100 - intervals[name][0] < 40
    alone = summarise(answered(modern, 1))
    assert not any(alone["intervals"].values())
    assert (alone["logic"], alone["cause"], alone["competent"]) == (None, "one-triplet", None)


def test_unreadable_replies_count_in_accuracy_alone():
    summary = summarise(answered(lambda row: None if row["triplet"] == "r001" else True, 4, "bare"))
    assert (summary["acc_t"], summary["rec_v"], summary["cons"]) == (75, 100, 0)
    assert summary["statuses"] == {"ok": 141, "unclear": 47}


def test_errors_are_no_answers():
    rows = answered(traditional, 2, "paper")
    rows[::3] = [row | {"verdict": None, "status": "error"} for row in rows[::3]]
    summary = summarise(rows)
    assert (summary["acc_t"], summary["statuses"]) == (100, {"error": 16, "ok": 32})
    assert summarise(rows[::3])["cause"] == "no-answers"


def test_replies_that_skipped_the_thinking_are_counted_and_left_out():
    rows = answered(lambda row: row["empty"], 4, "paper")
    summary = summarise([row | {"thought": row["empty"]} for row in rows])
    assert (summary["skipped_thinking"], summary["acc_t"], summary["triplets"]) == (48, 100, 2)


def test_nothing_rests_on_labels_that_the_model_would_not_say():
    def held(row, shares):
        return row | {"margin": 1.0, "label_probability": shares[row["language"]]}

    rows = answered(lambda row: modern(row) == (row["language"] == "en"), languages="en,zh")
    metrics = measure([held(row, {"en": 0.9, "zh": 0.1}) for row in rows])
    assert (metrics["overall"]["logic"], metrics["overall"]["acc_m"]) == ("modern", 100)
    assert metrics["cells"]["zh+"]["cause"] == "labels" and "zh - en" not in metrics["differences"]
    summary = summarise([held(row, {"en": 0.4}) for row in answered(modern)])
    assert (summary["logic"], summary["cause"], summary["rules"]) == (None, "labels", [])


def test_margins_show_what_a_threshold_hides():
    def summary(offset):
        random = Random(0)
        return answered(lambda row: offset + 2 * traditional(row) + random.gauss(0, 1))

    rows = summary(-10.0)
    hidden, shown = summarise(rows), summarise(summary(-1.0))
    assert (hidden["competence"], hidden["competent"], shown["competent"]) == (0, False, True)
    for name in ("auroc", "auroc_within_mood", "margin_stance"):
        assert hidden[name] == pytest.approx(shown[name])
    assert hidden["intervals"]["auroc_within_mood"][0] > 0.75 and abs(hidden["margin_stance"]) < 20
    kinds = {"valid": 1, "control": 0, "matched": 0}
    labels, margins = zip(
        *(
            (kinds[kind], row["margin"])
            for row in rows
            if row["family"] == "syllogism"
            and (kind := kind_of(row["form"], row["existence"])) in kinds
        ),
        strict=True,
    )
    assert hidden["auroc"] == pytest.approx(roc_auc_score(labels, margins))


def table_4():
    with (Path(__file__).parent / "table4_counts.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    return {model: [r for r in rows if r["model"] == model] for model in {r["model"] for r in rows}}


@pytest.mark.parametrize("model", sorted(table_4()))
def test_score_gives_the_papers_table_4(model):
    printed = darapti.published().query("table == 4 and model == @model").set_index("cell")
    lines = []
    for counts in table_4()[model]:
        cell, words = counts["cell"], {"en": ["Valid.", "Invalid."], "zh": ["有效", "无效"]}
        for group, names in (("valid", "tp fn unread_15"), ("contested", "fp tn unread_9")):
            kinds = zip([*words[cell[:2]], "?"], names.split(), strict=True)
            replies = [reply for reply, name in kinds for _ in range(int(counts[name]))]
            forms = [str(form) for form in forms_in(group)] * 100
            fields = {"language": cell[:2], "empty": cell[2] == "-"}
            lines += [
                {"form": f, "reply": r, **fields} for f, r in zip(forms, replies, strict=True)
            ]
    Path("replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cells = darapti.score("replies.jsonl").metrics["cells"]
    assert len(cells) == 4
    for cell, figures in cells.items():
        for name in ("acc_t", "acc_m", "pre_v", "rec_v", "pre_i", "rec_i"):
            # The paper prints 0 for a precision that is undefined.
            assert (figures[name] or 0) == pytest.approx(printed.loc[cell, name], abs=0.00501)
