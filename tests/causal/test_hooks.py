"""The studies in hooks/ run, here on tiny models and a few items."""

import runpy
from pathlib import Path

import pytest
import tiny

import darapti

pytestmark = pytest.mark.usefixtures("few_items")


def run(script, **arguments):
    runpy.run_path(Path(__file__).parents[2] / "hooks" / script)["main"](**arguments)


def test_the_studies_of_a_model_that_answers_at_once(hybrid, capsys):
    other, contrast = tiny.save(Path("other"), "qwen3", "plain"), "needs-import"
    run("components.py", model=hybrid, triplets=1)
    run("own_edit.py", model=hybrid, contrast=contrast)
    run("across_checkpoints.py", before=hybrid, after=other, contrast=contrast, triplets=1)
    probed = darapti.probe(hybrid, contrasts=contrast, languages="en")
    run("prompt.py", probed=str(probed.path), triplets=1)
    assert capsys.readouterr().out.count("Report: ") == 5


def test_the_study_of_a_thinking_model(hybrid, any_verdict, capsys):
    model = f"{hybrid}:thinking"
    traces = darapti.evaluate(model, languages="en", out="runs/thinking/thinking")
    darapti.probe(model, traces=traces, contrasts="needs-import", out="runs/thinking/in-trace")
    run("thinking.py")
    assert capsys.readouterr().out.count("Report: ") == 2
