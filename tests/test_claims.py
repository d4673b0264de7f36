"""The table of the papers' claims, on made-up answers and on the committed runs."""

import runpy
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest

from darapti.logic.forms import forms_in

ROOT = Path(__file__).parent.parent
claims = SimpleNamespace(**runpy.run_path(ROOT / "experiments/claims.py"))
TRADITIONAL = {"valid": 0.95, "contested": 0.9, "control": 0.1}
MODERN = TRADITIONAL | {"contested": 0.1}
YES, NO = (dict.fromkeys(TRADITIONAL, rate) for rate in (0.9, 0.1))


def answers(rates, seed=0):
    """`rates` has the chance of "valid" for each group, or for a single form."""
    random = Random(seed)
    return [
        {"triplet": f"t{triplet}", "form": str(form), "existence": None}
        | {"language": "en", "status": "ok"}
        | {"verdict": ("invalid", "valid")[random.random() < rates.get(str(form), rates[group])]}
        for triplet in range(12)
        for group in TRADITIONAL
        for form in forms_in(group)
    ]


@pytest.mark.parametrize(
    ("name", "before", "after", "verdict"),
    [
        ("stance", TRADITIONAL, MODERN, "**agree**"),
        ("stance", MODERN, TRADITIONAL, "**disagree**"),
        ("stance", MODERN, MODERN, "cannot tell"),
        ("stance", YES, MODERN, "cannot tell: needs competence"),
        ("cons", YES, MODERN, "cannot tell: needs competence"),
        ("acc_m", YES, MODERN, "**agree**"),
        ("acc_m", NO, YES, "cannot tell: no competence"),
    ],
)
def test_a_claim_that_a_figure_rises(name, before, after, verdict):
    change = claims.on_benchmark(name, answers(before, 0), answers(after, 1))
    assert claims.Claim("", "", change, claims.HIGHER).row(10)[-1] == verdict


def test_a_sample_of_forms_is_weighted_as_the_paper_weighs_all():
    rows = [r for r in answers(dict.fromkeys(YES, 1)) if r["form"] in ("AAA-1", "AAI-1", "AAI-3")]
    assert claims.on_benchmark("acc_m", rows, rows).before == 62.5


def test_uneven_forms_are_told_from_even_ones():
    even = TRADITIONAL | {"contested": 0.7}
    nulls = [claims.uneven_forms(answers(even, seed), shuffles=199)[-1] for seed in range(200)]
    assert nulls.count("**agree**") <= 16
    assert claims.uneven_forms(answers(even | {"AAI-4": 0, "AEO-4": 0}))[-1] == "**agree**"


def test_the_findings_page_holds_what_the_runs_give(capsys):
    claims.main(ROOT / "results")
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    for table in capsys.readouterr().out.split("\n\n"):
        assert table.strip() in page
