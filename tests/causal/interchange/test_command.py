"""`interchange`, as a user runs it."""

import runpy
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers
from ray import cloudpickle
from safetensors.numpy import load_file

import darapti
from darapti.asking.local import Local
from darapti.asking.weights import Weights
from darapti.causal.interchange.plan import Plan
from darapti.causal.interchange.runner import Runner
from darapti.probing.probed import Probed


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
    assert "Only the probe's own place" in " ".join(result.finding)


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


@pytest.fixture(scope="module")
def planted_run(home, planted, nouns):
    options = {"terms": nouns, "forms": tiny.PLANTED_FORMS, "triplets": 8}
    return darapti.probe(planted, contrasts="subject-exists", out=home / "probe-planted", **options)


def test_a_planted_variable_is_used_where_it_was_planted(cli, planted, planted_run):
    result = cli("interchange", planted, "--direction", planted_run.path, "--out", "run", "--json")
    assert (result["used"], result["passed"]) == (True, ["probe", "das"])
    assert (result["position"], result["layer"]) == ("subject", tiny.PLANTED_LAYER)
    assert min(result["rescued"], result["removed"]) >= 90 and result["broken_accepted"] < 5
    rivals = {test["method"]: test for test in result["tests"]}
    assert rivals["validity"]["removed"]["percent"] > 80
    assert rivals["random"]["rescued"]["percent"] < 20
    # Until the last block the verdict is not made, and a rival may hold the variable itself.
    last = {point["method"]: point for point in result["curves"] if point["layer"] == 4}
    for rival in map(last.get, ("validity", "answer")):
        assert rival["removed"] > 80 and rival["rescued"] < 20
    run = darapti.report("run")
    assert run.metrics == result and run.finding[0].startswith("Used")
    (basis,) = run.subspace.values()
    true = load_file(planted / "planted.safetensors")["direction"]
    assert np.linalg.norm(basis @ true) > 0.5
    assert not set(run.trials.cluster) & Probed.open(planted_run).seen.schemas


def test_das_finds_what_a_useless_direction_misses(planted, planted_run, monkeypatch):
    def useless(plan, site, position, estimator):
        return torch.eye(*site.shape)[0]

    monkeypatch.setattr(Plan, "_unit", useless)
    result = darapti.interchange(
        planted, direction=planted_run, ranks=[1], layers="1-3", triplets=8
    )
    assert (result.metrics["passed"], result.metrics["position"]) == (["das"], "subject")
    assert "not of the probe's direction" in str(result)
    assert "Patching whole activations turns most verdicts at" in " ".join(result.finding)


def test_it_is_not_used_below_where_it_is_computed(planted, planted_run):
    options = {"layers": "0", "positions": "subject", "ranks": "1", "steps": 10, "triplets": 8}
    result = darapti.interchange(planted, direction=planted_run, **options)
    assert (result.used, result.metrics["cause"]) == (False, "no-rescue")


def test_a_run_that_is_cut_short_says_so_and_resumes(planted, planted_run):
    options = {"direction": planted_run, "layers": "1-2", "ranks": "1", "steps": 3, "triplets": 6}
    whole = darapti.interchange(planted, out="whole", **options)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(Runner, "fitted", None)
        darapti.interchange(planted, out="cut", **options)
    assert "unfinished" in str(darapti.report("cut")) and "used" not in darapti.load("cut").metrics
    resumed = darapti.interchange(planted, out="cut", **options)
    assert resumed.trials.margin.tolist() == pytest.approx(whole.trials.margin.tolist(), abs=1e-3)


def test_a_column_of_one_s_own(planted, nouns):
    forms = "crossed:chain1:real:denial"
    items = darapti.items(terms=nouns, forms=forms, triplets=12)
    items = items.assign(label=items.modern, witnessed=items.exists)
    items["conclusion"] = items.conclusion.str.replace(r"(n\d+)", r"[[term: \1]]", n=1, regex=True)
    items[["premises", "conclusion", "group", "label", "witnessed"]].to_json(
        "own.json", orient="records"
    )
    run = darapti.probe(
        planted, items="own.json", contrasts="witnessed,label", positions="term,answer"
    )
    swap = partial(darapti.interchange, planted, direction=run, ranks="none")
    used = swap(contrast="witnessed").metrics
    assert (used["used"], used["position"]) == (True, "term")
    assert swap(contrast="label").metrics["cause"] == "blunt"


def assuming(planted, name, *, constant, size=12):
    """The planted twin, made to take every subject to exist.

    Either a constant outweighs the variable, or the blocks below no longer write it.
    """
    model = transformers.AutoModelForCausalLM.from_pretrained(planted).requires_grad_(False)
    vector = torch.tensor(load_file(planted / "planted.safetensors")["direction"])
    blocks = model.transformer.h[: tiny.PLANTED_LAYER + 1]
    for layer in [] if constant else [part.c_proj for b in blocks for part in (b.attn, b.mlp)]:
        layer.weight -= torch.outer(layer.weight @ vector, vector)
    blocks[-1].mlp.c_proj.bias += size * vector
    model.save_pretrained(shutil.copytree(planted, name))
    return name


@pytest.mark.parametrize("constant", [True, False])
def test_one_vector_carries_only_a_shift_that_is_one(cli, planted, nouns, constant):
    earlier = assuming(planted, "earlier", constant=constant)
    result = cli(
        "interchange", earlier, "--source", planted, "--terms", nouns, "--json", "--out", "r"
    )
    assert (result["shifted"], result["carried"]) == (True, constant)
    if constant:
        assert result["layer"] == tiny.PLANTED_LAYER and result["restored"] > 95
    else:
        assert result["restored"] < 20
    assert darapti.load("r").finding[0].startswith("One vector" if constant else "No one vector")


def test_workers_that_get_copies_in_any_order_give_the_same_run(planted, planted_run, monkeypatch):
    def on_workers(weights, job, inputs, size):
        for start in reversed(range(0, len(inputs), size)):
            copy, shard = cloudpickle.loads(cloudpickle.dumps((job, inputs[start : start + size])))
            yield from copy(shard)

    options = {"direction": planted_run, "layers": "2", "ranks": "2", "steps": 3, "triplets": 6}
    alone = darapti.interchange(planted, out="alone", **options)
    monkeypatch.setattr(Weights, "map", on_workers)
    monkeypatch.setattr("darapti.asking.weights._ON_WORKER", {})
    spread = darapti.interchange(planted, out="spread", **options)
    assert spread.trials.margin.tolist() == pytest.approx(alone.trials.margin.tolist(), abs=1e-3)


def test_the_table_of_ground_truths(planted, unplanted, nouns):
    """Twins of one step have learnt nothing, and the table must say that they miss."""
    shutil.copytree(planted, f"twins/planted-{tiny.PLANTED_LAYER}-0")
    main = runpy.run_path(Path(__file__).parents[3] / "hooks/ground_truths.py")["main"]
    given = {"layers": (tiny.PLANTED_LAYER,), "seeds": (0,), "switch": 1, "blocks": (1, 2)}
    given |= {"forms": tiny.PLANTED_FORMS, "triplets": 5, "steps": 1, "terms": nouns}
    for only in (("planted", "random"), ("switch", "retrained")):
        main(str(unplanted), only=only, twins=Path("twins"), out=Path("out"), **given)
    assert pd.read_csv("out/ground_truths.csv").met.tolist() == [True, True, False, False]


def test_a_relative_s_direction_is_tested_as_it_is(planted, planted_run):
    options = {"direction": planted_run, "layers": "2", "triplets": 6}
    close = darapti.interchange(assuming(planted, "close", constant=True, size=0.01), **options)
    assert (close.metrics["passed"], close.subspace) == (["probe"], {})
    assert "The direction comes from" in " ".join(close.finding)
    far = darapti.interchange(assuming(planted, "far", constant=True), **options).metrics
    assert (far["used"], far["curves"]) == (False, []) and far["cause"] in ("ignored", "no-task")
