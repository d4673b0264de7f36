"""Probes on the taught twins."""

from pathlib import Path

import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file

import darapti
from darapti.engine.model import Model
from darapti.runs.activations import Activations

PAIRS = ",".join(
    f"{f}+{t}" for f in ("AAI-1", "EAO-2", "AAI-3", "EAO-3") for t in ("minor", "middle")
)


def test_evaluate_tells_the_twins_apart(probed):
    stances = {name: run.metrics["overall"]["stance"] for name, run in probed.items()}
    assert stances["traditional"] < 20 and stances["modern"] > 80


def test_existence_is_found_in_the_modern_twin_alone_from_the_planted_blocks(probed):
    found = {name: run.contrasts["existence"]["found"] for name, run in probed.items()}
    assert found == {"untaught": False, "traditional": False, "modern": True}
    assert probed["modern"].contrasts["existence"]["onset"]["layer"] in (1, 2, 3)
    assert not any(result["found"] for result in probed["untaught"].contrasts.values())
    assert probed["modern"].contrasts["paper"]["status"] == "never counts"


def test_the_twins_differ_in_the_planted_blocks_alone(traditional, modern):
    one, other = (load_file(path / "model.safetensors") for path in (traditional, modern))
    assert {name.split(".")[2] for name in one if not one[name].equal(other[name])} == {
        "1",
        "2",
        "3",
    }


def test_the_last_lens_is_the_margin(probed):
    run = probed["modern"]
    margins = run.rows.query("form == 'AAI-3' and existence == 'middle'")
    store = Activations(run.path / "activations" / "float32")
    lens = store.read("blocks.4.lens|answer", margins.id.tolist())
    assert lens.tolist() == pytest.approx(margins.margin.tolist(), rel=0.02)  # First tokens only.


def test_activations_are_captured_once(probed, modern, terms, cli, monkeypatch):
    monkeypatch.setattr(Model, "load", None)
    again = cli(
        "probe",
        modern,
        "--terms",
        terms,
        "--forms",
        tiny.TAUGHT,
        "--out",
        probed["modern"].path,
        "--json",
    )
    assert again["contrasts"] == probed["modern"].contrasts


def test_a_direction_is_a_transformer_lens_hook(probed, modern):
    from transformer_lens.model_bridge.sources import build_bridge_from_module

    direction = darapti.load_direction(probed["modern"], "existence")
    model = transformers.AutoModelForCausalLM.from_pretrained(modern)
    bridge = build_bridge_from_module(model, "LlamaForCausalLM", hf_config=model.config)
    row = probed["modern"].rows.query("form == 'AAI-3' and existence == 'minor'").iloc[0]
    tokens = torch.tensor([tiny.tokenizer()(row.prompt)["input_ids"]])
    valid, invalid = tiny.tokenizer().convert_tokens_to_ids(["valid", "invalid"])
    before, after = (
        bridge.run_with_hooks(tokens, fwd_hooks=[direction.hook(dose)])[0, -1] for dose in (0, 1)
    )
    assert after[valid] - after[invalid] > before[valid] - before[invalid] + 1
    assert direction.found and direction.revision == probed["modern"].manifest["revision"]


def test_compare_relates_twins_and_refuses_a_stranger(probed, terms):
    stranger = tiny.save(Path("stranger"), seed=7, hidden_size=64, num_hidden_layers=5)
    other = darapti.probe(stranger, terms=terms, triplets=8, forms=PAIRS, prefill="")
    found = darapti.compare(probed["traditional"], probed["modern"], other).metrics["directions"]
    assert len(found["refused"]) == 2 and "unrelated" in found["refused"][0]["reason"]
    curves = next(pair["curves"] for pair in found["pairs"] if pair["contrast"] == "existence")
    # Below the planted blocks the twins are one model.
    assert curves[0]["cka"] == pytest.approx(1) and curves[4]["cka"] < 0.9
    assert curves[0]["cosine"] == pytest.approx(curves[0]["ceiling"], abs=1e-4)
    aurocs = {
        e["target"]: e["auroc"]
        for e in found["transfer"]
        if e["contrast"] == "existence" and "modern" in e["source"]
    }
    assert aurocs["modern:instruct"] > max(0.85, aurocs["traditional:instruct"])
    assert aurocs["traditional:instruct"] < 0.95


def test_a_planted_variable_is_found_from_its_layer_and_not_before_it_was_taught(
    planted, unplanted, nouns
):
    options = {"terms": nouns, "forms": tiny.PLANTED_FORMS, "triplets": 8}
    before, after = (
        darapti.probe(model, contrasts="subject-exists", **options)
        for model in (unplanted, planted)
    )
    result = after.contrasts["subject-exists"]
    assert result["found"] and not before.contrasts["subject-exists"]["found"]
    assert result["onset"]["layer"] in (tiny.PLANTED_LAYER - 1, tiny.PLANTED_LAYER)

    def at(layer):
        place = {"site": f"blocks.{layer}.hook_resid_post", "position": "subject"}
        return darapti.load_direction(after, estimator="mean-difference", **place)

    true = load_file(planted / "planted.safetensors")["direction"]
    assert at(tiny.PLANTED_LAYER).unit @ true > 0.5
    assert at(tiny.PLANTED_LAYER).found and not at(0).found
    compared = darapti.compare(before, after)
    assert "existence" in compared.figures and "The control" in " ".join(compared.finding)
    assert "`subject-exists` was found only in planted:base" in " ".join(compared.finding)
