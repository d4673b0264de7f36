from pathlib import Path
from random import Random

import pytest
import tiny
import torch
import transformers
from api.mock_server import completion, serving
from safetensors.torch import load_file

import darapti
from darapti.engine.model import Model
from darapti.runs.activations import Activations

PAIRS = ",".join(
    f"{f}+{t}" for f in ("AAI-1", "EAO-2", "AAI-3", "EAO-3") for t in ("minor", "middle")
)


def test_evaluate_names_each_twins_logic(probed):
    logics = {name: run.metrics["overall"]["logic"] for name, run in probed.items()}
    assert logics == {"untaught": None, "traditional": "traditional", "modern": "modern"}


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
    assert lens.tolist() == pytest.approx(margins.margin.tolist(), abs=0.05)  # First tokens only.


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
    other = darapti.probe(stranger, terms=terms, triplets=8, forms=PAIRS)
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
    assert aurocs["modern:instruct"] > 0.95 > aurocs["traditional:instruct"]


def test_heads_positions_and_a_users_own_contrast(hybrid, terms):
    items = darapti.items(terms=terms, forms=PAIRS)
    items.assign(Negative=items.form.str.contains("E")).to_csv("labels.csv")
    run = darapti.probe(
        hybrid, terms=terms, triplets=8, forms=PAIRS, labels="labels.csv", contrasts="Negative",
        sites="blocks.1.attn.hook_z,blocks.1.hook_mlp_out", positions="minor-term,answer",
    )  # fmt: skip
    assert len(run.curves) == (4 + 1) * 2 and "positions" in run.figures
    assert not run.contrasts["Negative"]["found"]
    head = darapti.load_direction(run, "Negative", site="blocks.1.attn.hook_z", head=2).vector
    assert head.ne(0).any(1).tolist() == [False, False, True, False]


def test_stated_readings_extend_the_run_but_not_its_stance(hybrid, terms):
    options = {"terms": terms, "triplets": 8, "forms": "AAA-1,AII-1,AAI-1,AAI-3,EAO-2,AAI-2"}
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
    assert "first be read above the null at thinking-end" in str(run) and "thinking" in run.figures

    row = run.rows.iloc[0]
    text = tiny.tokenizer("hybrid").apply_chat_template(
        [{"role": "user", "content": row.prompt}], tokenize=False, enable_thinking=True
    )
    tokens = tiny.tokenizer()(text + row.reply.removesuffix("\n\n" + row.verdict))["input_ids"]
    expected = tiny.module("qwen3")(
        torch.tensor([tokens]), output_hidden_states=True
    ).hidden_states[2]
    store = Activations(run.path / "activations" / "float32")
    found = store.read("blocks.1.hook_resid_post|thinking-end", [row.id])[0]
    assert found.tolist() == pytest.approx(expected[0, -1].tolist(), abs=1e-3)
