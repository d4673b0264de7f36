import json
import shutil
from pathlib import Path

import peft
import pytest
import tiny
import torch
import transformers as hf
from engine.test_scoring import LABELS, prompts
from safetensors.torch import load_file, save_file

from darapti.engine import quantisation
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.model import Model
from darapti.engine.names import ModelName
from darapti.engine.readout import lens_margins
from darapti.engine.scoring import Query, score
from darapti.errors import UserError

CPU = Machine("cpu", (10**10,))
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm", "zero_point": True}


def find(name):
    return Checkpoint.find(ModelName.parse(name))


def load(name, dtype="auto", **options):
    checkpoint = find(name)
    return Model.load(checkpoint, Hardware.choose(checkpoint, CPU, dtype), **options)


def amend(file, **changes):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


def assert_scores_like(model, module, tolerance=2e-4):
    sequences = prompts(4)
    margins = score(model, [Query(tokens, LABELS) for tokens in sequences]).margins.tolist()
    expected = [tiny.plain_margin(module, tokens, LABELS) for tokens in sequences]
    assert margins == pytest.approx(expected, abs=tolerance) and model.packs(80)


def save_adapter(tied=False, extra_tokens=0, **settings):
    tiny.save(Path("base"), tie_word_embeddings=tied)
    module = hf.AutoModelForCausalLM.from_pretrained("base")
    module.resize_token_embeddings(module.config.vocab_size + extra_tokens, mean_resizing=False)
    settings = {"target_modules": "all-linear", "init_lora_weights": False} | settings
    adapted = peft.get_peft_model(module, peft.LoraConfig(task_type="CAUSAL_LM", **settings))
    adapted.save_pretrained("lora", save_embedding_layers=extra_tokens > 0)
    return adapted.eval()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"use_dora": True},
        {"tied": True, "target_modules": ["o_proj", "lm_head"]},
        {"extra_tokens": 3, "modules_to_save": ["embed_tokens", "lm_head"]},
    ],
    ids=["plain", "dora", "tied head", "more tokens"],
)
def test_an_adapter_scores_as_in_peft_and_has_sites(settings):
    adapted = save_adapter(**settings)
    assert_scores_like(load("lora", merge=True), adapted)
    assert_scores_like(model := load("lora"), adapted)
    labels, sites = (((5,),), ((6,),)), list(model.sites.by_name.values())
    scores = score(model, [Query((3, 4, 5), labels, (2,))], sites=sites)
    lens = lens_margins(model, scores.activations[sites[-1]][:, 0], labels)
    assert len(sites) == 15 and lens == pytest.approx(scores.margins, abs=1e-4)
    assert find("lora").tokenizer.chat_template == find("base").tokenizer.chat_template


def test_an_adapter_s_identity_covers_its_base_and_itself():
    save_adapter()
    tiny.tokenizer("hybrid").save_pretrained("lora")
    assert "think" in find("lora").tokenizer.chat_template
    revisions = {find("lora").revision}
    amend("lora/adapter_config.json", lora_alpha=1)
    revisions.add(find("lora").revision)
    tiny.save(Path("base"), seed=1)
    assert len({*revisions, find("lora").revision}) == 3


def test_an_adapter_on_the_hub_is_pinned_with_its_base(tmp_path, monkeypatch):
    adapted = save_adapter()
    amend("lora/adapter_config.json", base_model_name_or_path="lab/base")
    for name, commit in (("base", "a" * 40), ("lora", "b" * 40)):
        repository = tmp_path / "hub" / f"models--lab--{name}"
        shutil.copytree(name, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    checkpoint = find("lab/lora")
    assert checkpoint.revision == f"{'b' * 40}+{'a' * 40}"
    assert find(f"lab/lora@{checkpoint.revision}") == checkpoint
    assert_scores_like(load("lab/lora"), adapted)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"peft_type": "PROMPT_TUNING"}, "only LoRA"),
        ({"task_type": "SEQ_CLS"}, "adapter for SEQ_CLS"),
        ({"megatron_config": {"a": 1}}, "megatron_config"),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"base_model_name_or_path": "/no/such/folder"}, "adapter for /no/such/folder"),
        ({"base_model_name_or_path": "lora"}, "adapter too"),
        ({"target_modules": ["q_proj"]}, "Cannot load lora"),
        ({"r": 3}, "Cannot load lora"),
    ],
)
def test_an_adapter_that_cannot_be_applied_whole_is_refused(changes, cause):
    save_adapter()
    amend("lora/adapter_config.json", **changes)
    with pytest.raises(UserError, match=cause):
        load("lora")


def test_an_adapter_s_pickle_is_never_loaded():
    save_adapter()
    Path("lora/adapter_model.safetensors").rename("lora/adapter_model.bin")
    with pytest.raises(UserError, match="pickles are never loaded"):
        find("lora")
    shutil.copytree("lora", "base", dirs_exist_ok=True)
    with pytest.raises(UserError, match="both a model and an adapter"):
        find("base")


@pytest.mark.parametrize("dtype", ["auto", "bfloat16"])
def test_fp8_weights_are_expanded_where_there_is_no_kernel(dtype):
    tiny.save(Path("fp8"))
    weights, plain = load_file("fp8/model.safetensors"), tiny.module().requires_grad_(False)
    for name in [name for name in weights if name.endswith("proj.weight")]:
        packed = weights[name] = (64 * weights[name]).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = torch.full([n // 16 for n in packed.shape], 1 / 64)
        plain.get_parameter(name).copy_(packed.float() / 64)
    save_file(weights, "fp8/model.safetensors", {"format": "pt"})
    settings = {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [16, 16],
    }
    amend("fp8/config.json", quantization_config=settings)
    assert_scores_like(load("fp8", dtype), plain, 2e-4 if dtype == "auto" else 0.2)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        (AWQ, "pip install gptqmodel"),
        ({"quant_method": "gptq", "bits": 4}, "pip install optimum gptqmodel"),
        ({"load_in_4bit": True}, "pip install bitsandbytes"),
        ({"quant_method": "compressed-tensors"}, "pip install compressed-tensors"),
        ({"quant_method": "aqlm"}, "pip install aqlm"),
        ({"quant_method": "exl3"}, "transformers cannot read"),
        ({"bits": 4, "group_size": 64}, "transformers cannot read"),
    ],
)
def test_a_missing_package_is_named_before_any_weights_are_needed(settings, remedy, monkeypatch):
    monkeypatch.setattr(quantisation, "find_spec", lambda _: None)
    tiny.config("llama").save_pretrained("model")
    amend("model/config.json", quantization_config=settings)
    with pytest.raises(UserError, match=remedy):
        load("model")


def test_a_32b_model_in_four_bits_fits_24_gb():
    sizes = {"hidden_size": 5120, "intermediate_size": 25600, "num_hidden_layers": 64}
    hf.Qwen3Config(num_attention_heads=64, num_key_value_heads=8, **sizes).save_pretrained("model")
    amend("model/config.json", quantization_config=AWQ, dtype="float16")
    checkpoint = find("model")
    hardware = Hardware.choose(checkpoint, Machine("cuda", (24 * 10**9,)), "auto")
    assert hardware.weight_bytes(checkpoint) == pytest.approx(19.3e9, rel=0.01)
    assert hardware.fits(checkpoint) and hardware.dtype == "float16"
