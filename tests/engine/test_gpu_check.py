import runpy
from pathlib import Path

import pytest
import torch
import transformers as hf

from darapti.engine.attention import TreeAttention
from darapti.engine.hardware import Machine

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu_check.py"


def table(capsys):
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(SCRIPT)["main"](device="cpu")
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    return stop.value.code, {row[0][2:]: row[1] for row in rows if len(row) == 3}


def test_it_passes_on_a_cpu(capsys, monkeypatch):
    monkeypatch.setattr(Machine, "find", lambda _: Machine("cpu", (10**10,), tf32=True))
    status, results = table(capsys)
    assert status == 0
    ran = ("scoring", "precision", "capture", "patching", "generation")
    assert {results[name] for name in ran} == {"ok"}


def test_it_fails_where_attention_does_and_still_prints_every_row(capsys, monkeypatch):
    monkeypatch.setattr(TreeAttention, "__call__", lambda self, layer, q, *_: q)
    status, results = table(capsys)
    assert (status, results["scoring"], results["replicas"]) == (1, "FAILED", "skipped")


def test_the_large_model_has_as_many_weights_as_qwen3_8b():
    with torch.device("meta"):
        module = hf.Qwen3ForCausalLM(hf.Qwen3Config(**runpy.run_path(SCRIPT)["QWEN3_8B"]))
    assert round(module.num_parameters() / 1e9, 1) == 8.2
