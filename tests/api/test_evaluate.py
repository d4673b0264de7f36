import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import tiny
import torch
import transformers
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

import darapti
from darapti.engine import hub
from darapti.engine.hardware import Hardware
from darapti.engine.model import Model
from darapti.runs.folder import Folder

SMALL = ("--triplets", 1, "--languages", "en", "--forms", "paper", "--prefill", "")


def margins_from_the_run_folder(run, model):
    """What anyone can recompute from a run's prompts and labels, with transformers alone."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    plain = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)

    def tokens(text):
        return tokenizer(text, add_special_tokens=False)["input_ids"]

    labels = {
        code: [list(map(tokens, strings[verdict])) for verdict in ("valid", "invalid")]
        for code, strings in run.manifest["labels"].items()
    }
    return [
        tiny.plain_margin(plain, tokens(r.prompt), labels[r.language])
        for r in run.rows.itertuples()
    ]


@pytest.mark.parametrize("mode", ["base", "instruct"])
def test_rows_hold_what_plain_transformers_gives(hybrid, mode):
    run = darapti.evaluate(
        f"{hybrid}:{mode}", triplets=2, forms="AAA-1,AAI-3,AAI-3+middle", prefill=""
    )
    assert run.rows.margin.tolist() == pytest.approx(
        margins_from_the_run_folder(run, hybrid), abs=1e-3
    )
    assert (run.rows.verdict == "valid").equals(run.rows.margin > 0)
    assert (
        set(run.cells.index) == {"en+", "en-", "zh+", "zh-"} and run.manifest["dtype"] == "float32"
    )


@pytest.mark.download
def test_smollm2_equals_plain_transformers():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    run = darapti.evaluate(model, triplets=1, forms="AAA-1,AAI-3+middle", prompt="prior-check")
    assert run.rows.margin.tolist() == pytest.approx(
        margins_from_the_run_folder(run, model), abs=1e-3
    )
    assert len(run.manifest["revision"]) == 40


def test_a_rerun_loads_nothing_and_more_triplets_repeat_nothing(hybrid, cli, monkeypatch):
    printed = cli("evaluate", hybrid, *SMALL, "--out", "run", "--json")
    assert printed == json.loads(Path("run/metrics.json").read_text())
    first = Path("run/responses.jsonl").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Model, "load", None)
        assert cli("evaluate", hybrid, *SMALL, "--out", "run", "--json") == printed
    longer = darapti.evaluate(
        hybrid, out="run", triplets=3, languages="en", forms="paper", prefill=""
    )
    assert Path("run/responses.jsonl").read_bytes().startswith(first)
    assert longer.rows.id.nunique() == len(longer.rows) == 72


def test_a_killed_run_resumes_to_the_same_rows(hybrid):
    options = {"triplets": 30, "languages": "en", "forms": "controls", "prefill": ""}
    command = [sys.executable, "-m", "darapti", "evaluate", hybrid, "--out", "killed"]
    rows = Path("killed/responses.jsonl")
    with subprocess.Popen([*command, *(f"--{k}={v}" for k, v in options.items())]) as process:
        while not (rows.exists() and rows.stat().st_size) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    with rows.open("ab") as stream:
        stream.write('{"id": "torn 独'.encode()[:-1])
    resumed, whole = (
        darapti.evaluate(hybrid, out=out, **options).rows for out in ("killed", "whole")
    )
    assert resumed.id.equals(whole.id)
    assert resumed.margin.tolist() == pytest.approx(whole.margin.tolist(), abs=1e-4)


def test_another_run_in_the_folder_is_refused_and_left_alone(cli, refusal):
    model = tiny.save(Path("model"))
    cli("evaluate", model, *SMALL, "--out", "run")
    before = {file: file.read_bytes() for file in Path("run").glob("*.json*")}
    for option, value in (("prompt", "prior-check"), ("dtype", "bfloat16"), ("seed", 1)):
        assert f"its {option} is" in refusal(
            "evaluate", model, *SMALL, "--out", "run", f"--{option}", value
        )
    with Folder(Path("run")).locked():
        assert "Another process" in refusal("evaluate", model, *SMALL, "--out", "run")
    assert "holds no run" in refusal("evaluate", model, *SMALL, "--out", "model")
    tiny.save(model, seed=1)
    assert "its revision is" in refusal("evaluate", model, *SMALL, "--out", "run")
    assert before == {file: file.read_bytes() for file in before}


def test_report_redraws_without_the_model_and_refuses_damage(cli, refusal):
    cli("evaluate", tiny.save(Path("model")), *SMALL, "--out", "run")
    shutil.rmtree("model")
    page = Path("run/report.html").read_text()
    Path("run/report.html").unlink()
    cli("report", "run")
    assert Path("run/report.html").read_text() == page
    rows = Path("run/responses.jsonl")
    rows.write_text("oops\n" + rows.read_text())
    assert "line 1, is damaged" in refusal("report", "run")
    Path("run/manifest.json").write_text('{"format": 99, "kind": "benchmark"}')
    assert "Upgrade darapti" in refusal("report", "run")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--sites", "blocks.1.hook_resid_pots"), "Did you mean 'blocks.1.hook_resid_post'"),
        (("--sites", "blocks.9.hook_resid_post"), "N below 3"),
        (("--prompt", "prior_check"), "Did you mean 'prior-check'"),
        (("--languages", "fr"), "Unknown language"),
        (("--forms", "AAI-5"), "Unknown form"),
        (("--triplets", "0"), "at least 1"),
        (("--triplets", "x"), "--triplets"),
        (("--device", "cuda:9"), "no device"),
        (("--terms", "absent.csv"), "Cannot read absent.csv"),
        (("--temperature", "1"), "Add --generate"),
        (("--generate", "--samples", "2"), "Greedy samples"),
        (("--system", "long " * 2000), "past the model's context"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_folder(hybrid, refusal, arguments, cause):
    assert cause in refusal("evaluate", hybrid, *arguments)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (errors.RepositoryNotFoundError, "Check its spelling"),
        (errors.GatedRepoError, "is gated"),
        (errors.RevisionNotFoundError, "no revision 'v9'"),
        (errors.HfHubHTTPError, "could not be fetched"),
    ],
)
def test_a_model_that_cannot_be_had(monkeypatch, refusal, error, cause):
    def download(*arguments, **options):
        raise error("No.", response=httpx.Response(404, request=httpx.Request("GET", "/")))

    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert cause in refusal("evaluate", "some/model@v9")


def test_memory_decides_the_dtype_or_refuses_the_model(hybrid, refusal, cli, monkeypatch):
    weights = tiny.module("qwen3").num_parameters()
    monkeypatch.setattr(Hardware, "memory", 3 * weights)
    assert (
        cli("evaluate", hybrid, "--dry-run", "--triplets", 1, "--json")["models"][0]["dtype"]
        == "bfloat16"
    )
    monkeypatch.setattr(Hardware, "memory", weights)
    assert "too large" in refusal("evaluate", hybrid)


def test_pickles_remote_code_and_missing_weights_are_refused(refusal):
    model = tiny.save(Path("model"))
    weights = load_file(model / "model.safetensors")
    torch.save(weights, model / "pytorch_model.bin")
    save_file({k: v for k, v in weights.items() if "norm" not in k}, model / "partial")
    (model / "partial").replace(model / "model.safetensors")
    assert "lacks 7 weights" in refusal("evaluate", model, *SMALL)
    (model / "model.safetensors").unlink()
    assert "pickles are never loaded" in refusal("evaluate", model, *SMALL)
    (model / "code.py").write_text("open('ran', 'w')")
    (model / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "code.C"}}'
    )
    assert "its own code" in refusal("evaluate", model, *SMALL)
    assert not Path("ran").exists()


def test_a_dry_run_needs_no_weights(cli):
    model = tiny.save(Path("model"), template="hybrid")
    (model / "model.safetensors").unlink()
    (cost,) = cli(
        "evaluate",
        f"{model}:thinking",
        "--triplets",
        2,
        "--forms",
        "controls",
        "--dry-run",
        "--json",
    )["models"]
    assert (cost["items"], cost["reply_tokens"]) == (344, 344 * 8192)
    assert cost["shared_tokens"] < cost["prompt_tokens"] / 2 and not Path("runs").exists()
    assert len(cli("study", model, f"{model}:base", "--dry-run", "--json")["models"]) == 2


def test_activations_need_room(hybrid, refusal, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=100))
    assert "GB free" in refusal("evaluate", hybrid, *SMALL, "--sites", "resid")


def test_thinking_is_generated_and_truncated_unless_forced():
    model = tiny.save(Path("model"), template="thinking-only")
    options = {
        "triplets": 1,
        "languages": "en",
        "forms": "AAA-1,AAI-3",
        "max_tokens": 6,
        "samples": 2,
    }
    cut, forced = (
        darapti.evaluate(model, force_answer=force, **options) for force in (False, True)
    )
    assert "margin" not in cut.rows and set(cut.rows.status) == {"truncated"}
    assert cut.rows.reply.nunique() == 4 and cut.rows.reply.str.startswith("<think>\n").all()
    assert forced.rows.reply.equals(cut.rows.reply) and forced.rows.forced.all()
    assert forced.rows.verdict.notna().all() and "or a forced one" in str(forced)
    assert "4 verdicts had to be forced at the token budget" in " ".join(forced.finding)
    assert darapti.score(cut.path).metrics["cells"] == cut.metrics["cells"]
    assert not darapti.evaluate(model, seed=1, **options).rows.reply.equals(cut.rows.reply)


def test_chain_of_thought_is_generated(hybrid):
    run = darapti.evaluate(hybrid, prompt="cot", triplets=1, forms="AAA-1", max_tokens=4)
    assert "reply" in run.rows and "margin" not in run.rows
