"""Each long command under each fault: finished work is never lost, doubled or mixed."""

import json
import shutil
from pathlib import Path
from random import Random

import faults
import pandas as pd
import pytest
import tiny
import torch
from api.mock_server import completion, serving, writer_of_terms
from safetensors.torch import load_file, save_file

import darapti
from darapti.asking import local
from darapti.options import Options
from darapti.reporting import page
from darapti.runs.folder import Folder

FORMS = "AAA-1,AAI-2,AAI-1,AAI-3,AAI-1+minor,AAI-1+middle,AAI-3+minor,AAI-3+middle"
LOCAL = ("evaluate", "generate", "arguments", "probe", "patch", "steer", "teach", "finetune")
COMMANDS = (*LOCAL, "study", "served", "terms")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(page.Page, "write", lambda *arguments: None)


@pytest.fixture(scope="module")
def url():
    def respond(body):
        return writer_of_terms(body) if body["model"] != "m" else completion("Valid")

    with serving(respond) as address:
        yield address


@pytest.fixture(scope="module")
def direction(home, hybrid, terms):
    options = {"triplets": 8, "forms": tiny.TAUGHT, "contrasts": "existence", "prefill": ""}
    return darapti.probe(hybrid, terms=terms, out=home / "direction", **options)


@pytest.fixture
def command(hybrid, t5, terms, stories, direction, url):
    def arguments(name, out, model=None):
        model, items = model or (t5 if name == "finetune" else hybrid), ["--terms", terms]
        few = [*items, "--forms", FORMS, "--triplets"]
        scored = (
            [] if name in ("generate", "served", "teach", "finetune", "terms") else ["--prefill="]
        )
        return {
            "evaluate": ["evaluate", model, *items, "--forms", "bare", "--triplets", 20],
            "generate": ["evaluate", f"{model}:thinking", *few, 2, "--max-tokens", 6],
            "served": ["evaluate", "m", "--server", url, *few, 2],
            "arguments": ["evaluate", model, "--arguments", stories, "--scenarios", "1,2"],
            "probe": ["probe", model, *items, "--triplets", 8, "--forms", tiny.TAUGHT],
            "patch": ["patch", model, *few, 4, "--sites", "heads"],
            "steer": ["steer", model, *few, 1, "--direction", direction.path, "--random", 39],
            "study": ["study", model, f"{model}:base", *few, 8],
            "teach": [
                "finetune",
                model,
                *items,
                "--forms",
                FORMS,
                "--logic",
                "modern",
                "--steps",
                12,
            ],
            "finetune": ["finetune", model, "--arguments", stories, "--epochs", 1],
            "terms": ["terms", "build", "w", "--server", url, "--triplets", 2],
        }[name] + [*scored, "--out", out]

    return arguments


def lines(out):
    files = Path(out).rglob("responses.jsonl")
    return {(file, line) for file in files for line in file.read_bytes().split(b"\n")[:-1]}


def assert_same(one, other, *, weights=True):
    compared = 0
    for file in Path(one).rglob("responses.jsonl"):
        a, b = (
            pd.json_normalize(Folder(Path(out) / file.parent.relative_to(one)).rows())
            .drop(columns="seconds", errors="ignore")
            .sort_values("id", ignore_index=True)
            for out in (one, other)
        )
        pd.testing.assert_frame_equal(a, b, check_like=True, atol=2e-3)
        compared += len(a)
    for name in ("model.safetensors", "directions.safetensors"):
        if weights and Path(one, name).exists():
            tensors = [load_file(Path(out, name)) for out in (one, other)]
            torch.testing.assert_close(*tensors, atol=2e-3, rtol=1e-3)
            compared += 1
    assert compared


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_survives_kills_ctrl_c_and_a_full_disk(name, command, cli):
    cli(*command(name, "whole"))
    draw, finished = Random(name), set()
    for fault, most in (("kill", 5), ("interrupt", 3), ("full disk", 3), ("kill", 6)):
        assert (
            faults.run(command(name, "broken"), fault, draw.randint(2, most))
            == faults.STATUS[fault]
        )
        assert finished <= (finished := lines("broken"))
    cli(*command(name, "broken"))
    assert finished <= lines("broken")
    assert_same("whole", "broken")


@pytest.mark.parametrize("name", LOCAL)
def test_what_runs_out_of_memory_is_tried_in_smaller_parts(name, command, cli, refusal):
    refused = []

    def embed(module, inputs):
        tokens = inputs[0] if isinstance(module, torch.nn.Embedding) else torch.empty(0)
        # Generation also fails once in mid-reply, when its rows are a token each.
        stepping = name == "generate" and 1 < tokens.numel() < 17 and len(refused) < 9
        if (tokens.numel() > limit and module.embedding_dim > 8) or (stepping and refused):
            refused.append(tokens.numel())
            raise torch.OutOfMemoryError("CUDA out of memory.")

    cli(*command(name, "whole"))
    with torch.nn.modules.module.register_module_forward_pre_hook(embed):
        limit = 1
        with pytest.raises(SystemExit, match="2"):
            cli(*command(name, "tight"))
        refused.clear()
        limit = {"arguments": 700, "finetune": 40, "patch": 110, "steer": 170}.get(name, 150)
        cli(*command(name, "tight"))
    assert refused
    # In smaller parts, dropout falls otherwise.
    assert_same("whole", "tight") if name != "finetune" else darapti.load("tight").finding


@pytest.mark.parametrize("name", COMMANDS)
def test_a_folder_that_cannot_be_used_is_refused_and_left_alone(name, command, cli, refusal):
    arguments, manifest = command(name, "run"), Path("run/manifest.json")
    assert faults.run(arguments, "kill", 3) == faults.STATUS["kill"]
    before, whole = lines("run"), manifest.read_text()
    with Folder(Path("run")).locked():
        assert "Another process" in refusal(*arguments)
    assert "different run" in refusal(*arguments, "--seed", 1)
    for content, cause in (
        (whole[:40], "damaged"),
        (json.dumps(json.loads(whole) | {"format": 9}), "Upgrade"),
    ):
        manifest.write_text(content)
        assert cause in refusal(*arguments)
    manifest.write_text(whole)
    assert lines("run") == before
    for content in (b'\0\0\n{"id": "a"}\n', b'{"id": "a"}\n{"id": "a"}\n'):
        Path("run/responses.jsonl").write_bytes(content)
        assert "damaged" in refusal(*arguments)
        assert Path("run/responses.jsonl").read_bytes() == content


@pytest.mark.parametrize("name", [*LOCAL, "study"])
def test_logits_that_are_not_finite_and_then_new_weights(
    name, command, cli, refusal, hybrid, t5, capsys
):
    source = t5 if name == "finetune" else hybrid
    file = Path(shutil.copytree(source, "model"), "model.safetensors")
    weights = load_file(file)
    broken = {key: w * torch.nan if "norm" in key else w for key, w in weights.items()}
    save_file(broken, file, {"format": "pt"})
    with pytest.raises(SystemExit, match="2"):
        cli(*command(name, "run", "model"))
    assert "not finite" in capsys.readouterr().err
    assert not any(b"verdict" in line or b"margin" in line for _, line in lines("run"))
    shutil.copy(source / "model.safetensors", file)
    if name in ("evaluate", "generate", "patch", "teach", "finetune"):  # They had saved nothing.
        assert not any(Path("run").glob("[!.]*"))
    else:
        assert "different run" in refusal(*command(name, "run", "model"))


@pytest.mark.parametrize(
    "name", ["generate", "served", "probe", "patch", "steer", "study", "teach"]
)
def test_a_changed_prompt_budget_or_terms_file_is_another_run(name, command, refusal, terms):
    arguments = [Path("t.csv") if part == terms else part for part in command(name, "run")]
    shutil.copy(terms, "t.csv")
    faults.run(arguments, "kill", 3)
    assert "different run" in refusal(*arguments, "--prompt", "prior-check")
    if name in ("generate", "served"):
        assert "different run" in refusal(
            *arguments[: -4 if name == "generate" else -2], "--max-tokens", 9, "--out", "run"
        )
    Path("t.csv").write_text(terms.read_text().replace("39 ants", "39 wasps"))
    assert "different run" in refusal(*arguments)


@pytest.mark.parametrize(
    "name", ["evaluate", "generate", "served", "probe", "patch", "steer", "study"]
)
def test_more_triplets_extend_a_run_and_repeat_nothing(name, command, cli, monkeypatch):
    arguments, scored, score = [*command(name, "run"), "--seed", 1], [], local.score
    monkeypatch.setattr(
        local,
        "score",
        lambda m, queries, **k: (
            scored.extend((m.module.lm_head.weight.sum().item(), q.tokens) for q in queries)
            or score(m, queries, **k)
        ),
    )
    cli(*arguments)
    before = lines("run")
    arguments[arguments.index("--triplets") + 1] += 1
    cli(*arguments)
    assert before < lines("run") and len(set(scored)) == len(scored)


def test_weights_that_change_during_a_run_are_never_mixed_in():
    subject = local.Local.open(tiny.save(Path("model")), Options())
    tiny.save(Path("model"), seed=1)
    with pytest.raises(darapti.UserError, match="changed during the run"):
        subject.model()
