import re
from pathlib import Path

import pandas as pd
import pytest
import tiny

import darapti


def test_a_study_finds_the_planted_direction_used_and_none_in_its_parent(
    unplanted, planted, nouns, cli
):
    items = ("--terms", nouns, "--forms", tiny.PLANTED_FORMS, "--triplets", 8)
    chosen = ("--contrasts", "subject-exists", "--learning-steps", 2)
    printed = cli("study", unplanted, planted, *items, *chosen, "--out", "study")
    tables = darapti.load("study").tables
    table = tables["existence"].to_dict("records")
    assert tables["learning"]["Steps to learn"].tolist() == ["over 2", "0"]
    (cost,) = cli("study", unplanted, *items, *chosen, "--dry-run", "--json")["models"]
    (copy,) = Path("study").glob("taught-2-1-*/model.safetensors")
    assert cost["training_steps"] == 2
    assert cost["copy_bytes"] == pytest.approx(copy.stat().st_size, rel=0.02)
    parent, twin = (" ".join(map(str, row.values())) for row in table)
    assert "control" in twin and f"used, at layer {tiny.PLANTED_LAYER}" in twin
    assert "control" not in parent and "used, at" not in parent and "represented" not in parent
    finding = darapti.load("study").finding
    assert "was not patched" in " ".join(finding) and "Try a stronger" not in printed
    assert "in the planted control it is found and used." in printed.splitlines()[0]
    page = Path("study/report.html").read_text()
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    Path("study").rename("moved")
    moved = darapti.load("moved")
    assert moved.finding == finding and printed.startswith(str(moved.overview))


def test_a_model_that_can_do_the_syllogisms_is_patched_and_steered(modern, terms):
    study = darapti.study(modern, terms=terms, forms=tiny.TAUGHT, contrasts="existence")
    kinds = [run["manifest"]["kind"] for run in study.metrics["causal"]]
    assert study.metrics["runs"][0]["probes"]["contrasts"]["existence"]["found"]
    assert kinds == ["steering", "patching"] and not study.metrics["skipped"]


def test_a_study_of_a_users_own_items(hybrid, cli, refusal):
    rows = [
        {"argument": f"All {g} {kind} fly. So some [[who: {g} {kind}]] fly.", "group": g}
        | {"label": kind == "owls", "mine": (g + (kind == "owls")) % 2 == 0}
        for g in range(16)
        for kind in ("owls", "elves")
    ]
    pd.DataFrame(rows).to_csv("mine.csv", index=False)
    command = ("study", hybrid, "--items", "mine.csv", "--prefill=", "--contrasts")
    assert "'yours'" in refusal(*command, "yours") and not Path("runs").exists()
    study = cli(*command, "mine", "--json")
    assert (
        study["runs"][0]["rows"] == 32
        and "curves" in study["runs"][0]["probes"]["contrasts"]["mine"]
    )
    assert {run["manifest"]["kind"] for run in study["causal"]} >= {"patching", "steering"}


def test_a_smaller_study_of_the_same_folder_keeps_the_larger(hybrid, terms):
    options = {"terms": terms, "forms": "bare", "contrasts": "validity", "prefill": "", "out": "s"}
    first = darapti.study(hybrid, triplets=8, **options).finding
    assert darapti.study(hybrid, triplets=2, **options).finding != first
    assert darapti.load("s/analyses/1").finding == first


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
    assert "must be" in refusal("study", hybrid, "--learning-steps", 0)
    assert "float16" in refusal("study", hybrid, "--learning-steps", 9, "--dtype", "float16")
    assert not Path("runs").exists()
