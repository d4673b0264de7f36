import re
from pathlib import Path

import tiny

import darapti


def test_a_study_finds_steers_and_says_what_it_skips(untaught, modern, terms, cli):
    printed = cli(
        "study", untaught, modern, "--terms", terms, "--forms", tiny.TAUGHT, "--out", "study"
    )
    for phrase in (
        "untaught:instruct shows no grasp of the task",
        "No direction was found in untaught:instruct",
        "It follows modern logic",
        "Found in modern:instruct",
        "only modern:instruct has an `existence` direction",
        "Patching modern:instruct used",
        "In modern:instruct, its own `existence` direction",
        "untaught:instruct was not patched or steered",
    ):
        assert phrase in printed
    assert "Try a stronger" not in printed
    page = Path("study/report.html").read_text()
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page) and page.count("<img") >= 10
    Path("study").rename("moved")
    assert darapti.load("moved").finding == printed.split("\n\n")[:-1]


def test_a_study_with_nothing_to_find_names_a_better_model(hybrid, terms):
    modes = [f"{hybrid}:{mode}" for mode in ("base", "instruct", "thinking")]
    options = {"forms": "AAA-1,AAI-2", "max_tokens": 3, "force_answer": True}
    study = darapti.study(*modes, terms=terms, triplets=2, **options)
    assert [bool(run["manifest"]["generation"]) for run in study.metrics["runs"]] == [
        False,
        True,
        True,
    ]
    assert "SmolLM3-3B:thinking" in study.finding[-1] and "cannot tell" in str(study)


def test_every_name_is_checked_before_any_model_runs(hybrid, untaught, refusal):
    assert "cannot run as :thinking" in refusal("study", hybrid, f"{untaught}:thinking")
    assert not Path("runs").exists()
