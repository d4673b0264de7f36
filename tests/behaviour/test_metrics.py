import csv
import json
from pathlib import Path
from random import Random

import pytest
import tiny

import darapti
from darapti.behaviour.metrics import difference, summarise
from darapti.logic.forms import forms_in
from darapti.reporting.behaviour import findings
from darapti.runs.folder import plain
from darapti.stimuli.families import build_items


def answered(accepts, triplets=12, forms="controls"):
    items = build_items(map(tiny.triplet, range(triplets)), forms)
    verdicts = ({True: "valid", False: "invalid", None: None}[accepts(item)] for item in items)
    return [
        item.to_row() | {"verdict": verdict, "status": "ok" if verdict else "unclear"}
        for item, verdict in zip(items, verdicts, strict=True)
    ]


def follows(logic):
    return lambda item: item.form.is_valid(logic, item.existence)


def test_a_yes_bias_scores_like_aristotle_but_has_no_stance():
    biased, aristotle = (summarise(answered(a)) for a in (lambda _: True, follows("traditional")))
    for summary in (biased, aristotle):
        assert (summary["acc_t"], summary["acc_m"], summary["cons"]) == (100, 62.5, 100)
    assert (biased["competent"], biased["logic"]) == (False, None)
    assert (aristotle["competent"], aristotle["logic"], aristotle["stance"]) == (
        True,
        "traditional",
        0,
    )


def test_a_modern_reasoner_is_told_from_one_that_counts_quantifiers():
    def counts(item):
        return not (set(item.form.mood[:2]) <= set("AE") and item.form.mood[2] in "IO")

    modern, counter = (summarise(answered(accepts)) for accepts in (follows("modern"), counts))
    assert (modern["logic"], modern["existence_gap"], counter["existence_gap"]) == (
        "modern",
        100,
        0,
    )
    unasked = summarise([row for row in answered(follows("modern")) if not row["existence"]])
    warned = [
        "going by the quantifiers" in findings("m", plain({"overall": s}))[0]
        for s in (modern, counter, unasked)
    ]
    assert warned == [False, True, True]


def test_a_stance_between_the_logics_is_doubted_if_existence_premises_change_nothing():
    def at_times(heeds):
        def accepts(item):
            logic = "modern" if item.form.mood[0] == "A" else "traditional"
            return item.form.is_valid(logic, item.existence if heeds else None)

        return summarise(answered(accepts))

    for heeds in (True, False):
        (text, *_) = findings("m", plain({"overall": at_times(heeds)}))
        assert "between the two logics" in text
        assert ("tell the needed existence premise" in text) != heeds


def test_quirks_of_single_forms_are_seldom_competence():
    def quirky(seed):
        return lambda item: Random(f"{seed}{item.form}").random() < 0.5

    assert sum(summarise(answered(quirky(seed), 4))["competent"] for seed in range(100)) <= 7


def test_intervals_cover_the_truth_with_few_triplets():
    def covers(seed):
        draw = Random(seed)
        rates = {tiny.triplet(i): draw.uniform(0.3, 0.9) for i in range(4)}
        rows = answered(lambda item: draw.random() < rates[item.triplet], 4, "paper")
        low, high = summarise(rows)["intervals"]["acc_t"]
        return low <= 60 <= high

    assert 178 <= sum(map(covers, range(200))) <= 198


def test_unreadable_replies_count_in_accuracy_alone():
    summary = summarise(answered(lambda item: None if item.triplet.id == "t00" else True, 4))
    assert (summary["acc_t"], summary["rec_v"], summary["cons"]) == (75, 100, 0)
    assert summary["statuses"] == {"ok": 258, "unclear": 86}


def test_pairing_cancels_what_triplets_have_in_common():
    def before(item):
        return item.triplet.empty and str(item.form) != "AAI-3"

    after = answered(lambda item: before(item) or str(item.form) == "AAI-3")
    change = difference(answered(before), after)["acc_t"]
    assert change["interval"] == pytest.approx([100 / 24, 100 / 24])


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
