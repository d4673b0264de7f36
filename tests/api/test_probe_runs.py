"""`probe` as a user runs it, on tiny random models."""

import json
import shutil
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from api.mock_server import completion, serving
from sklearn.neighbors import KNeighborsClassifier

import darapti
from darapti.engine.model import Model
from darapti.errors import UserError
from darapti.options import Options
from darapti.probing.probed import Probed

PAIRS = ",".join(
    f"{f}+{t}" for f in ("AAI-1", "EAO-2", "AAI-3", "EAO-3") for t in ("minor", "middle")
)
HEADLINE = "subject-exists"
CROSSED = {"forms": "crossed:real:x0x", "triplets": 4, "contrasts": HEADLINE, "languages": "en"}
FORMAT_1 = Path(__file__).parent.parent / "runs" / "format1"


@pytest.fixture(scope="module")
def headline(hybrid, home):
    return darapti.probe(hybrid, out=home / "headline", prefill="", **CROSSED)


@pytest.fixture
def items():
    """Labels that no part of the text gives away, and a column that one word does."""
    random, rows = Random(0), []
    for i in range(48):
        a, b = random.sample(["ants", "bees", "cows", "dogs", "elks"], 2)
        conclusion = f"{'No' if i % 3 else 'Some'} [[thing: {a}]] are {b} {i}."
        rows.append(
            {
                "premises": f"All {a} are {b}.",
                "conclusion": conclusion,
                "mine": random.random() < 0.5,
            }
            | {"Is Negative": bool(i % 3), "always": True, "rare": i < 2, "colour": a}
        )
    pd.DataFrame(rows).to_csv("items.csv", index=False)
    return Path("items.csv")


def test_random_weights_have_no_direction_and_the_run_says_what_it_would_have_found(headline):
    result = headline.contrasts[HEADLINE]
    assert result["status"] == "none found" and result["detection_limit"] > 0
    assert set(headline.curves.position) == {"subject", "predicate", "answer"}
    assert headline.finding[0].startswith("No direction for whether the subject exists")
    assert HEADLINE in headline.figures and not darapti.load_direction(headline).found


def test_whole_sets_are_read_though_only_part_was_asked(headline):
    array, rows = headline.activations("blocks.1.hook_resid_post", "subject")
    assert len(headline.rows) == 12 * 4 and len(array) == len(rows) == 12 * 28
    cells = rows[(rows.schema == rows.schema[0]) & (rows.link == "real") & (rows.asserted == 0)]
    first, second = array[cells.index[cells.subject == 0]]
    assert first == pytest.approx(second, abs=1e-5)  # The predicate is not yet seen.
    with pytest.raises(UserError, match="Did you mean 'subject'"):
        headline.activations(1, "subjects")


def test_some_schemas_and_terms_are_left_for_a_test_of_the_direction(headline):
    probed = Probed.open(headline)
    asked = Options(forms="crossed", triplets=4, languages="en").build_items()
    fresh = [item for item in asked if not probed.seen.includes(item)]
    assert len({item.schema for item in fresh}) == 3
    activations, labels = probed.training(probed.chosen)
    assert len(activations) == 9 * 4 and labels.mean() == 0.5


def test_a_thinking_model_is_read_without_a_reply(hybrid, monkeypatch):
    monkeypatch.setattr("darapti.engine.generation.Generator.__call__", None)
    run = darapti.probe(f"{hybrid}:thinking", **CROSSED)
    assert run.rows.empty and set(run.curves.position) == {"subject", "predicate"}
    assert darapti.load(run.path).finding == run.finding and "No direction" in run.finding[0]


def test_another_analysis_keeps_the_last_whole_and_the_same_one_is_not_redone(
    headline, hybrid, monkeypatch
):
    shutil.copytree(headline.path, "run")
    before = darapti.load_direction("run").vector
    monkeypatch.setattr(Model, "load", None)
    with monkeypatch.context() as patch:
        patch.setattr("darapti.probing.running.Analysis", None)
        darapti.probe(hybrid, out="run", prefill="", **CROSSED)
    assert not Path("run/analyses").exists()
    run = darapti.probe(hybrid, out="run", prefill="", **CROSSED | {"triplets": 2})
    assert run.contrasts[HEADLINE]["status"] == "cannot tell" and run.to_dict()["analysis"] == 2
    assert not Path("run/figures/subject-exists.png").exists()
    assert Path("run/analyses/1/figures/subject-exists.png").exists()
    assert darapti.load("run/analyses/1").contrasts == headline.contrasts
    assert darapti.load_direction("run/analyses/1").vector.equal(before)
    with pytest.raises(UserError, match="has no `subject-exists` direction: it takes"):
        darapti.load_direction("run")


@pytest.mark.parametrize("name", ["directions.safetensors", "readout.safetensors"])
def test_a_damaged_file_is_named_with_a_remedy_that_works(headline, hybrid, name):
    file = Path(shutil.copytree(headline.path, "run")) / name
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UserError, match=f"{name} is damaged") as refusal:
        darapti.load_direction("run")
        darapti.probe(hybrid, out="run", prefill="", **CROSSED)
    if "delete it" in str(refusal.value):
        file.unlink()
    darapti.probe(hybrid, out="run", prefill="", **CROSSED)
    assert darapti.load_direction("run").vector.equal(darapti.load_direction(headline).vector)


def test_found_is_of_the_vector_that_is_loaded(headline):
    file = Path(shutil.copytree(headline.path, "run")) / "probes.json"
    probes = json.loads(file.read_text())
    result = probes["contrasts"][HEADLINE]
    passed, failed = result["curves"][:2]
    result["found"], passed["found"] = True, ["ridge"]
    file.write_text(json.dumps(probes))
    found = [
        darapti.load_direction("run", site=c["site"], position=c["position"], estimator=name).found
        for c, name in ((passed, "ridge"), (passed, "mean-difference"), (failed, "ridge"))
    ]
    assert found == [True, False, False]


def test_a_run_of_format_1_gives_its_directions_and_examples():
    probed = Probed.open(shutil.copytree(FORMAT_1 / "probed", "run"))
    assert probed.direction().vector.any() and len(probed.seen.groups) == 5
    assert len(probed.training(probed.chosen)[0]) and "layers" in darapti.load("run").figures


def test_a_users_columns_and_spans(hybrid, items):
    options = {"items": items, "contrasts": "mine,Is Negative", "prefill": ""}
    run = darapti.probe(hybrid, positions="thing,answer", **options)
    assert run.contrasts["mine"]["status"] == "none found"
    assert "the text alone explains it" in run.contrasts["Is Negative"]["reason"]
    array, rows = run.activations(0, "thing")
    assert len(array) == len(rows) == 48 and rows.mine.sum() == pd.read_csv(items).mine.sum()
    compared = darapti.compare(run, darapti.probe(f"{hybrid}:base", **options))
    assert {pair["contrast"] for pair in compared.metrics["directions"]["pairs"]} == set(
        run.contrasts
    )


def test_a_probe_that_is_not_linear_has_no_direction(hybrid, items):
    options = {"items": items, "contrasts": "Is Negative", "sites": "blocks.0.hook_resid_post"}
    run = darapti.probe(hybrid, estimator=KNeighborsClassifier(3), prefill="", **options)
    assert np.isfinite(run.curves.KNeighborsClassifier).all()
    with pytest.raises(UserError, match="KNeighborsClassifier has no `coef_`"):
        darapti.load_direction(run)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--contrasts mien", "no such column. Did you mean 'mine'?"),
        ("--contrasts always", "one class: 48 are true and 0 are false"),
        ("--contrasts rare", "too few items: 2 are true"),
        ("--contrasts colour", "Write true or false"),
        ("--contrasts existence", "no such column"),
        ("--prompts-only", "need answers, so drop it"),
        ("--contrasts mine --positions thin", "Did you mean 'thing'?"),
        ("--contrasts mine --estimator sklearn.svm.SVR", "no scikit-learn classifier"),
        ("--contrasts mine --estimator sklearn.svm.Nothing", "Cannot make an estimator"),
    ],
)
def test_a_contrast_that_cannot_work_is_refused_before_the_model_loads(
    hybrid, items, refusal, monkeypatch, arguments, message
):
    monkeypatch.setattr(Model, "load", None)
    assert message in refusal("probe", hybrid, "--items", items, *arguments.split())
    assert not Path("runs").exists()


@pytest.mark.parametrize(("spoilt", "message"), [(3, "3 of the 64 ids"), (64, "64 of the 64 ids")])
def test_labels_that_match_no_item_are_refused(hybrid, terms, monkeypatch, spoilt, message):
    monkeypatch.setattr(Model, "load", None)
    table = darapti.items(terms=terms, forms=PAIRS, triplets=8)
    table["id"] = table.id.mask(table.index < spoilt, "x" + table.id)
    table.assign(mine=table.index % 2 == 0).to_csv("labels.csv")
    with pytest.raises(UserError, match=message):
        darapti.probe(hybrid, terms=terms, forms=PAIRS, labels="labels.csv", contrasts="mine")


def test_a_dry_run_counts_the_replies_that_the_contrasts_need(hybrid, cli, monkeypatch):
    monkeypatch.setattr(Model, "load", None)
    command = ("probe", f"{hybrid}:thinking", "--triplets", 4, "--dry-run", "--json", "--contrasts")
    (read,), (answered,) = (cli(*command, name)["models"] for name in (HEADLINE, "existence"))
    assert read["reply_tokens"] == 0 < read["prompt_tokens"] and answered["reply_tokens"] > 0
    assert not read["cache_bytes_per_reply"] and answered["cache_bytes_per_reply"]
    assert "0 items answered, and 672 only read" in cli(*command[:-2], "--contrasts", HEADLINE)
    (early,) = cli(*command, HEADLINE, "--positions", "subject")["models"]
    assert 0 < early["shared_tokens"] < read["shared_tokens"]
    assert not Path("runs").exists()


def test_prompts_alone_give_the_search_of_an_answered_run_which_can_follow(hybrid, terms, cli):
    options = {"terms": terms, "triplets": 4, "forms": "crossed:default", "prefill": ""}
    options |= {"positions": "subject", "contrasts": HEADLINE}
    read = darapti.probe(hybrid, prompts_only=True, out="read", **options)
    assert read.rows.empty and "--prompts-only" in Path("read/command.txt").read_text()
    assert "gave no reply" in read.methods and "cannot tell" not in str(read)
    answered = darapti.probe(hybrid, out="answered", **options)
    (one, cells), (other, rows) = (run.activations(1, "subject") for run in (read, answered))
    np.testing.assert_allclose(
        one, other[rows.set_index("id").index.get_indexer(cells.id)], 0, 1e-4
    )
    assert read.curves.ridge.tolist() == pytest.approx(answered.curves.ridge.tolist(), abs=0.02)
    assert darapti.probe(hybrid, out="read", **options).rows.id.equals(answered.rows.id)
    thinking = f"{hybrid}:thinking", "--forms", "crossed", "--triplets", 4, "--positions", "all"
    assert " 0 items answered" in cli("probe", *thinking, "--prompts-only", "--dry-run")
    assert " 0 items answered" not in cli("probe", *thinking, "--dry-run")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--prompts-only --positions thinking-end", "takes replies to --forms crossed."),
        ("--contrasts subject-exists --forms paper", "none of the items that it needs."),
    ],
)
def test_the_terminal_says_why_a_probe_cannot_tell(hybrid, terms, cli, arguments, reason):
    printed = cli("probe", f"{hybrid}:thinking", "--terms", terms, *arguments.split())
    assert "The probe cannot tell in hybrid:thinking: " in printed and reason in printed


def test_heads_positions_and_a_users_own_contrast(hybrid, terms):
    items = darapti.items(terms=terms, forms=PAIRS)
    items.assign(Negative=items.form.str.contains("E")).to_csv("labels.csv")
    run = darapti.probe(
        hybrid, terms=terms, triplets=8, forms=PAIRS, labels="labels.csv", contrasts="Negative",
        sites="blocks.1.attn.hook_z,blocks.1.hook_mlp_out", positions="minor-term,answer",
        prefill="",
    )  # fmt: skip
    assert len(run.curves) == (4 + 1) * 2 and "positions" in run.figures
    assert not run.contrasts["Negative"]["found"]
    head = darapti.load_direction(run, "Negative", site="blocks.1.attn.hook_z", head=2).vector
    assert head.ne(0).any(1).tolist() == [False, False, True, False]


def test_stated_readings_extend_the_run_but_not_its_stance(hybrid, terms):
    options = {"terms": terms, "triplets": 8, "forms": "AAA-1,AII-1,AAI-1,AAI-3,EAO-2,AAI-2"}
    options["prefill"] = ""
    before = darapti.evaluate(hybrid, **options).metrics
    run = darapti.probe(hybrid, contrasts="stance", **options)
    assert run.metrics["cells"] == before["cells"] and len(run.rows) == 3 * 48
    assert set(run.metrics["readings"]) == {"traditional", "modern"} and len(run.curves) == 3


def test_a_servers_traces_are_replayed_step_by_step(hybrid, terms):
    def respond(body):
        verdict = Random(str(body["messages"])).choice(["valid", "invalid"])
        return completion(verdict, reasoning="Let me see. " * 6 + f"So {verdict[:5]}")

    options = {"terms": terms, "triplets": 24, "forms": "AAI-1,AAI-3,EAO-2,AAI-4"}
    with serving(respond) as url:
        traces = darapti.evaluate("m:thinking", server=url, **options)
    run = darapti.probe(f"{hybrid}:thinking", traces=traces.path, terms=terms, contrasts="verdict")
    result = run.contrasts["verdict"]
    assert result["text"]["thinking-50"] < result["threshold"] < result["text"]["thinking-end"]
    assert "first be read above the null at thinking-end" in " ".join(run.finding)
    assert "thinking" in run.figures

    row = run.rows.iloc[0]
    text = tiny.tokenizer("hybrid").apply_chat_template(
        [{"role": "user", "content": row.prompt}], tokenize=False, enable_thinking=True
    )
    tokens = tiny.tokenizer()(text + row.reply.removesuffix("\n\n" + row.verdict))["input_ids"]
    expected = tiny.module("qwen3")(
        torch.tensor([tokens]), output_hidden_states=True
    ).hidden_states[2]
    array, rows = run.activations(1, "thinking-end")
    assert array[rows.id == row.id][0].tolist() == pytest.approx(expected[0, -1].tolist(), abs=1e-3)
