"""Folders that 0.5.0 wrote, with the model and terms of format 1's, open whole and resume."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from test_results import leaves

import darapti
from darapti.runs.folder import Folder

CROSSED = {"terms": "terms.csv", "forms": "crossed:default:chain1:chain2", "prefill": ""}
OWN = {"items": "own.csv", "prefill": ""}
COMMANDS = {
    "own": lambda: darapti.probe("model", out="own", contrasts="mythical", **OWN),
    "probed": lambda: darapti.probe(
        "model", out="probed", triplets=4, contrasts="subject-exists", **CROSSED
    ),
    "swapped": lambda: darapti.interchange(
        "model", out="swapped", direction="own", ranks="none", random=2
    ),
    "patched": lambda: darapti.patch("model", out="patched", contrast="mythical", limit=2, **OWN),
    "steered": lambda: darapti.steer(
        "model", out="steered", direction="own", contrast="mythical", random=2, doses="1"
    ),
    "traced": lambda: darapti.trace(
        "model:thinking", out="traced", limit=2, max_tokens=12, resamples=0, items="own.csv"
    ),
}


@pytest.fixture(autouse=True)
def old_runs():
    here = Path(__file__).parent
    shutil.copytree(here / "format2", ".", dirs_exist_ok=True)
    shutil.copytree(here / "format1/model", "model")
    shutil.copy(here / "format1/terms.csv", ".")


@pytest.mark.parametrize("run", COMMANDS)
def test_it_opens_whole_and_its_command_asks_nothing_more(run):
    text = gzip.decompress(Path(run, "responses.jsonl.gz").read_bytes())
    saved = list(map(json.loads, text.splitlines()))
    metrics = leaves(json.loads(Path(run, "metrics.json").read_text(encoding="utf-8")))
    assert darapti.load(run).finding and metrics.keys() <= leaves(darapti.load(run).metrics).keys()
    assert not COMMANDS[run]().unfinished and Path(run, "report.html").exists()
    for before, after in zip(saved, Folder(Path(run)).rows(), strict=True):
        assert before.items() <= after.items()


def test_a_comparison_keeps_each_test_with_its_run():
    rows = darapti.report("compared").overview.rows
    assert [row["Used"] != "–" for row in rows] == [True, False]
