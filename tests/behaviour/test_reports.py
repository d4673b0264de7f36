"""What `score` and `compare` say, from the items to the page."""

import json
from pathlib import Path

import pandas as pd
import pytest
from responders import answered, counts_some, modern, no_negative_premise, traditional

import darapti
from darapti.behaviour.metrics import measure
from darapti.reporting.behaviour import section
from darapti.rows import plain


def shown(rows, **manifest):
    found = section("M", plain(measure(rows)), rows, manifest)
    return " ".join(found.findings), {part.name for part in found.parts}


def scored(name, rows, **options):
    lines = (json.dumps(row | {"reply": row["verdict"]}) for row in rows)
    Path(f"{name}.jsonl").write_text("\n".join(lines))
    return darapti.score(f"{name}.jsonl", **options)


@pytest.mark.parametrize(
    ("accepts", "said"),
    [
        (modern, "M follows modern logic: it does not assume existential import"),
        (traditional, "M follows traditional logic: it assumes existential import"),
        (counts_some, "M rejects most forms that need existential import, but existence is not"),
        (no_negative_premise, "a learned rule, “valid iff no premise is negative”"),
    ],
)
def test_the_finding_names_the_logic_or_the_rule(accepts, said):
    text, parts = shown(answered(accepts, errors=0.1))
    assert said in text and {"import-effect", "rules"} <= parts
    assert ("M follows" in text) == (accepts in (modern, traditional))


def test_a_model_that_differs_by_language_gets_an_account_for_each():
    text, _ = shown(answered(lambda r: r["language"] == "zh" or modern(r), 2, languages="en,zh"))
    assert (
        "in en with real subjects (100%) and in en with empty subjects (100%) by modern logic; "
        "in zh with real subjects (100%)"
    ) in text
    assert "predicted better" not in shown(answered(modern, 2, languages="en,zh"))[0]


def test_competence_in_one_part_alone_is_named_with_a_caution():
    def accepts(row):
        return modern(row) == (row["language"] == "en" and not row["empty"])

    text, _ = shown(answered(accepts, 4, languages="en,zh"))
    assert "It looks competent only in en with real subjects. Among 4 such parts" in text
    assert "looks competent" not in shown(answered(modern, 2, languages="en,zh"))[0]


def test_a_model_that_differs_by_length_gets_an_account_for_each():
    def accepts(row):
        return modern(row) if row["family"] == "crossed" else no_negative_premise(row)

    text, _ = shown(answered(accepts, 4))
    assert "existence pairs (100%) by a learned rule, “valid iff no premise is negative”" in text


def test_a_run_without_crossed_items_says_so():
    text, parts = shown(answered(modern, 4, "controls"))
    assert "lacks the crossed items" in text and "import-effect" not in parts


def test_unsaid_labels_and_unread_replies_give_no_finding_and_no_figure():
    rows = answered(lambda row: 1.0 if modern(row) else -1.0, 2)
    text, parts = shown([row | {"label_probability": 0.01} for row in rows])
    assert "held only 1.0%" in text and "--prefill" in text and not parts
    text, parts = shown(answered(lambda row: None, 2))
    assert "gave no answers" in text and not parts


def test_the_finding_says_how_the_model_was_asked_and_when_it_did_not_think():
    rows = answered(modern, 2, "bare")
    way = {"way": "prefilled", "prefill": "It is", "label_probability": 91.0}
    assert "after the prefill “It is”, and held 91%" in shown(rows, answering={"en": way})[0]
    assert "thinking" not in shown([row | {"thought": True} for row in rows])[0]
    assert "in 47 of 94 replies" in shown([row | {"thought": row["empty"]} for row in rows])[0]
    assert "none of this is about thinking" in shown([row | {"thought": False} for row in rows])[0]


def test_a_users_rule_reaches_the_report():
    def long_conclusions(row):
        return len(row["conclusion"]) > 60

    run = scored("replies", answered(long_conclusions, 4), out="run").with_rules(long_conclusions)
    run.redraw()
    assert "your rule long_conclusions" in Path("run/report.html").read_text()
    assert (
        json.loads(Path("run/metrics.json").read_text())["overall"]["rules"][0]["agreement"] == 100
    )


def test_compare_gives_the_shift_and_the_agreement():
    runs = [scored(logic.__name__, answered(logic, 4)) for logic in (traditional, modern)]
    compared = darapti.compare(*runs, out="compared")
    assert "the second is less ready to accept" in " ".join(compared.finding)
    assert compared.tables["agreement"]["Items"].tolist() == [4 * 193]


def own_run(labelled):
    lines = []
    for i, (kind, pet) in enumerate(
        (k, p) for k in ("owls", "cats", "dogs") for p in ("pets", "toys")
    ):
        for premise, conclusion, label, easy in (
            (f"No {kind} are {pet}.", f"No {pet} are {kind}.", "valid", True),
            (f"All {kind} are {pet}.", f"All {pet} are {kind}.", "invalid", True),
            (f"All {kind} are {pet}.", f"Some {kind} are {pet}.", "valid", False),
            (f"Whenever it rains, {kind} hide.", f"{pet} must be wet, then", "invalid", False),
        ):
            line = {"premises": premise, "conclusion": conclusion, "group": i, "easy": easy}
            line |= {"reply": "Invalid." if premise.startswith("No") else "Valid."}
            lines.append(line | ({"label": label} if labelled else {}))
    pd.DataFrame(lines).to_csv("mine.csv", index=False)
    return darapti.score("mine.csv", out="mine")


def test_own_items_are_scored_by_their_label_by_each_logic_and_by_each_column():
    run = own_run(labelled=True)
    own = run.metrics["own"]
    accuracy = {name: (round(s["percent"]), s["items"]) for name, s in own["accuracy"].items()}
    assert accuracy == {"label": (25, 24), "traditional": (33, 18), "modern": (0, 18)}
    assert own["columns"]["easy"]["accepted"]["difference"]["percent"] == -50
    assert len(own["disagreements"]) == len(run.tables["disagreements"]) == 6
    best = run.metrics["overall"]["rules"][0]
    assert (best["agreement"], best["verdicts"], run.metrics["overall"]["logic"]) == (100, 18, None)
    assert "agrees with the file's labels on 25%" in run.finding[0]


def test_own_items_need_no_labels():
    run = own_run(labelled=False)
    assert list(run.metrics["own"]["accuracy"]) == ["traditional", "modern"]
    assert "calls 75%" in run.finding[0] and "disagreements" not in run.tables
