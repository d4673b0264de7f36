"""Folders that 0.4.0 wrote open whole, and resume."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

import darapti
from darapti.probing.plan import Plan
from darapti.runs.folder import Folder
from darapti.studies.plan import plan_study

FORMS = "AAA-1,AAI-2,AAI-1,AAI-3," + ",".join(
    f"{form}+{term}"
    for form in ("AAI-1", "AAI-3", "EAO-1", "EAO-3")
    for term in ("minor", "middle")
)
ITEMS = {"terms": "terms.csv", "forms": FORMS}
COMMANDS = {
    "scored": lambda: darapti.evaluate("model", out="scored", terms="terms.csv", triplets=1),
    "thinking": lambda: darapti.evaluate(
        "model:thinking", out="thinking", triplets=1, max_tokens=4, force_answer=True, **ITEMS
    ),
    "probed": lambda: darapti.probe("model", out="probed", triplets=8, **ITEMS),
    "patched": lambda: darapti.patch("model", out="patched", pairs="control", triplets=2, **ITEMS),
    "steered": lambda: darapti.steer(
        "model", out="steered", direction="probed", triplets=1, random=2, doses="1", **ITEMS
    ),
}


@pytest.fixture(autouse=True)
def old_runs():
    shutil.copytree(Path(__file__).with_name("format1"), ".", dirs_exist_ok=True)


def saved_rows(run):
    lines = gzip.decompress(Path(run, "responses.jsonl.gz").read_bytes()).splitlines(keepends=True)
    return lines, list(map(json.loads, lines))


@pytest.mark.parametrize("run", [*COMMANDS, "compared"])
def test_it_opens_and_redraws(run):
    result = darapti.report(run)
    assert not result.unfinished and result.finding and Path(run, "report.html").exists()
    if run != "compared":
        for saved, read in zip(saved_rows(run)[1], Folder(Path(run)).rows(), strict=True):
            assert saved.items() <= read.items()


def test_its_rows_gain_their_arguments():
    row = darapti.load("scored").rows.iloc[0]
    assert len(row.premises) == 2 and all(sentence in row.prompt for sentence in row.premises)
    assert row.prompt.count(f"Conclusion: {row.conclusion}") == 1


@pytest.mark.parametrize("run", COMMANDS)
def test_one_that_was_cut_short_says_so_and_resumes_to_the_same_rows(run):
    lines, whole = saved_rows(run)
    for name in ("responses.jsonl.gz", "metrics.json", "probes.json"):
        Path(run, name).unlink(missing_ok=True)
    Path(run, "responses.jsonl").write_bytes(b"".join(lines[:5]))
    assert "unfinished" in str(darapti.load(run))
    assert not COMMANDS[run]().unfinished
    resumed = {row["id"]: row for row in Folder(Path(run)).rows()}
    assert resumed.keys() == {row["id"] for row in whole}
    for row in whole:
        again = resumed[row["id"]]
        assert [again.get(key) for key in ("prompt", "reply", "verdict")] == [
            row.get(key) for key in ("prompt", "reply", "verdict")
        ]
        for key in ("margin", "margins", "changes"):
            assert key not in row or again[key] == pytest.approx(row[key], abs=1e-3)


def test_a_run_on_arguments_is_extended():
    text = "All owls are shy. So some owls are shy."
    run = darapti.evaluate("model", arguments=text, notation="NL,CLIF", out="argued")
    assert run.rows.notation.tolist() == ["NL", "CLIF"] and run.rows.verdict.notna().all()


def test_one_that_was_cut_short_is_not_finished_by_its_report():
    lines, _ = saved_rows("scored")
    Path("scored/metrics.json").unlink(missing_ok=True)
    Path("scored/responses.jsonl").write_bytes(b"".join(lines[:5]))
    assert darapti.report("scored").unfinished and darapti.report("scored").unfinished


def test_a_study_samples_as_its_runs_began():
    shutil.copytree("thinking", "study/1-model-thinking")
    given = ITEMS | {"max_tokens": 4, "force_answer": True}
    (plan,) = plan_study(["model:thinking"], given, "study", Plan.of, same_text=False)
    assert plan.local.generation == Folder(Path("thinking")).manifest["generation"]
