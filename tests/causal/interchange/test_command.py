"""`interchange`, as a user runs it."""

from pathlib import Path

import pytest
import tiny

import darapti
from darapti.asking.local import Local
from darapti.causal.interchange.runner import Runner


@pytest.fixture(scope="module")
def random_run(home, hybrid, terms):
    options = {"terms": terms, "forms": "crossed", "triplets": 5, "prefill": ""}
    return darapti.probe(f"{hybrid}:instruct", out=home / "interchange-random", **options)


def test_labels_that_the_model_would_not_say_decide_nothing(cli, hybrid, random_run):
    result = cli("interchange", f"{hybrid}:instruct", "--direction", random_run.path, "--json")
    assert (result["used"], result["cause"], result["rescued"]) == (False, "no-verdicts", 0)
    assert result["curves"] == []


def test_a_model_that_reasons_writes_each_reply_anew(hybrid, random_run, monkeypatch):
    """Its replies here follow the marks, as they would if the swap carried the variable."""
    monkeypatch.setattr(Runner, "fitted", None)
    generate = Local.generate

    def replies(local, queried, edits):
        for i, fields in generate(local, queried, edits):
            prompt, query = queried[i]
            valid = local.options.item(prompt.id).labels["modern"] != (
                query.tokens != prompt.tokens
            )
            yield i, fields | {"verdict": "valid" if valid else "invalid", "thought": True}

    monkeypatch.setattr(Local, "generate", replies)
    model = f"{hybrid}:thinking"
    result = darapti.interchange(model, direction=random_run, max_tokens=1, triplets=6)
    assert result.metrics["position"] != "answer"
    assert (result.metrics["rescued"], result.metrics["cause"]) == (100, "leak")
    assert "Only the probe's own place" in str(result)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--ranks", "9"], "ranks must be from 1 to 8"),
        (["--layers", "2-1"], "layers must be from 0 to 2"),
        (["--positions", "subjekt"], "Did you mean 'subject'"),
        (["--random", "0"], "at least 1"),
        (["--contrast", "nothing"], "Unknown contrast"),
        (["--source", "other"], "--layers alone"),
        (["--server", "http://localhost:1"], "weights"),
    ],
)
def test_bad_options_are_refused_before_a_model_loads(
    refusal, hybrid, random_run, monkeypatch, words, cause
):
    monkeypatch.setattr("darapti.engine.model.Model.load", None)
    assert cause in refusal("interchange", hybrid, "--direction", random_run.path, *words)


def test_unrelated_models_are_refused(refusal, hybrid, untaught, random_run, terms):
    other = tiny.save(Path("other"), "qwen3", "hybrid", seed=1)
    assert "unrelated" in refusal("interchange", other, "--direction", random_run.path)
    assert "another shape" in refusal("interchange", untaught, "--direction", random_run.path)
    plain = ("--terms", terms, "--prefill", "")
    assert "unrelated" in refusal("interchange", f"{hybrid}:instruct", "--source", other, *plain)
    assert "same weights" in refusal("interchange", hybrid, "--source", hybrid, *plain)
