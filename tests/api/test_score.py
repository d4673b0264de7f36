import re
from pathlib import Path

import pandas as pd
import pytest

import darapti


def replies(name, logic, **options):
    """Items written out, answered by a perfect follower of one logic, and saved again."""
    darapti.items(out=f"{name}.csv", triplets=4, **options)
    table = pd.read_csv(f"{name}.csv")
    table.assign(reply=table[logic].map({True: "Valid.", False: "无效"})).to_csv(
        f"{name}.csv", sep=";"
    )
    return f"{name}.csv"


def test_items_and_score_are_two_halves(cli):
    metrics = cli("score", replies("modern", "modern"), "--json")
    assert metrics["overall"]["logic"] == "modern"
    assert (metrics["cells"]["zh-"]["acc_t"], metrics["cells"]["zh-"]["acc_m"]) == (62.5, 100)
    change, (low, high) = metrics["differences"]["zh - en"]["acc_m"].values()
    assert low < change == 0 < high  # Answers that all agree still leave some doubt.
    assert [file.name for file in Path().iterdir()] == ["modern.csv"]


def test_compare_shows_a_paired_shift_and_exports_its_tables(cli):
    for logic in ("traditional", "modern"):
        cli("score", replies(logic, logic, languages="en"), "--out", logic)
    printed = cli("compare", "traditional", "modern", "--out", "both")
    assert "modern is less ready than traditional to accept" in printed
    said = " ".join(darapti.load("both").finding)
    assert re.search(r"the stance changes by \+\d+ .* the second is less ready to accept", said)
    assert "They give the same verdict on" in said
    assert "| traditional | modern | yes | -37.5" in Path("both/tables/shifts.md").read_text()
    assert r"Acc\_t" in Path("both/tables/shifts.tex").read_text()
    assert pd.read_csv("both/tables/stances.csv").Model.tolist() == ["traditional", "modern"]
    assert {"acceptance", "published", "forms", "forms-2", "import-effects"} <= set(
        darapti.load("both").figures
    )


def test_text_stays_text_on_the_page():
    hostile = "</script><script>alert(1)</script>"
    name = "<img src=x> $a^$.jsonl"
    rows = [{"form": "AAI-3", "language": "zh", "empty": 1, "reply": r} for r in (hostile, "Valid")]
    pd.DataFrame(rows).to_json(name, orient="records", lines=True)
    run = darapti.score(name, out="run")
    page = Path("run/report.html").read_text()
    assert hostile not in page and "<img src=x>" not in page and "alert(1)" in page
    darapti.score(replies("other", "modern"), out="other")
    assert (
        "$a^$" in darapti.compare(run, "other").figures["acceptance"].legends[0].texts[0].get_text()
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [("AAX-1,en,no,Valid", "line 2: Unknown form"), ("paper,en,no,Valid", "not one form")],
)
def test_a_bad_row_is_named(refusal, row, cause):
    Path("replies.csv").write_text(f"form,language,empty,reply\n{row}\n")
    assert cause in refusal("score", "replies.csv")
