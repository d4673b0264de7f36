"""Tiny random models, a tokenizer and chat templates, all built offline."""

import csv
import json
from functools import cache

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from darapti.logic.forms import forms_in
from darapti.stimuli.families import build_items
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.syllogisms import DECOYS
from darapti.stimuli.triplets import Triplet

_TURNS = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "<|start|>assistant\n"
)
TEMPLATES = {
    "none": None,
    "plain": _TURNS,
    "dated": "{{ strftime_now('%d %B %Y') }}" + _TURNS,
    "hybrid": _TURNS + "{% if not enable_thinking %}<think>\n\n</think>\n\n{% endif %}",
    "thinking-only": _TURNS + "<think>\n{{ '' }}",
}


# What the twins are taught: few enough forms for a tiny model to learn in seconds.
TAUGHT = ",".join(
    [
        "AAA-1,AII-1,EIO-2,EAE-2,IAI-3,AAI-2,AEO-1,AEO-3,EEI-4",
        *(f"{form}{term}" for form in forms_in("contested") for term in ("", "+minor", "+middle")),
        *(f"{form}+{term}" for form in DECOYS[:3] for term in ("minor", "middle")),
    ]
)


def triplet(i, language="en"):
    """Each role has a word of its own, so that a tiny model can learn the forms in seconds."""
    return Triplet(
        f"t{i:02}",
        language,
        i % 2 == 1,
        *(f"{i:02} {word}" for word in ("ants", "bees", "old cows")),
    )


def write_terms(path, count=40):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["triplet", "language", "empty", "minor", "middle", "major"])
        writer.writerows(vars(triplet(i)).values() for i in range(count))
    return path


@cache
def _vocabulary():
    items = build_items(map(triplet, range(40)), "AAI-3,EIO-4,AAI-3+minor", readings=True)
    texts = [Prompt().question(item, completion=True).string for item in items]
    texts += ["valid", "invalid", "Valid", " invalid", "user", "assistant"] * 20
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=512,
        special_tokens=["<|end|>", "<|start|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer.to_str()


def tokenizer(template="plain"):
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_vocabulary()),
        eos_token="<|end|>",
        pad_token="<|end|>",
        chat_template=TEMPLATES[template],
    )


def config(architecture, **changes):
    sizes = {
        "vocab_size": len(tokenizer()),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        "max_position_embeddings": 1024,
        "initializer_range": 0.2,
        "bos_token_id": None,
        "eos_token_id": 0,
        "pad_token_id": None,
    }
    grouped = sizes | {"num_key_value_heads": 2, "head_dim": 8} | changes
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    windows = {
        "sliding_window": 12,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    }
    linear = {
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 2,
        "shared_expert_intermediate_size": 16,
    }
    caps = {"final_logit_softcapping": 4.0, "attn_logit_softcapping": 0.5}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    return {
        "llama": lambda: hf.LlamaConfig(**grouped),
        "qwen3": lambda: hf.Qwen3Config(**grouped),
        "qwen3-moe": lambda: hf.Qwen3MoeConfig(**grouped, **experts),
        "gemma3": lambda: hf.Gemma3TextConfig(**grouped, **windows),
        "gemma3-multimodal": lambda: hf.Gemma3Config(
            text_config=grouped | windows,
            vision_config=vision | {"num_attention_heads": 2, "image_size": 32, "patch_size": 2},
        ),
        "smollm3": lambda: hf.SmolLM3Config(**grouped, no_rope_layer_interval=2),
        "granite": lambda: hf.GraniteConfig(**grouped, logits_scaling=8, residual_multiplier=0.22),
        "cohere": lambda: hf.CohereConfig(**grouped, logit_scale=0.25),
        "gemma2": lambda: hf.Gemma2Config(
            **grouped, **windows, **caps, attn_implementation="eager"
        ),
        "gpt-oss": lambda: hf.GptOssConfig(
            **grouped, **windows, num_local_experts=2, num_experts_per_tok=2
        ),
        "phi": lambda: hf.PhiConfig(**grouped),
        "phi3": lambda: hf.Phi3Config(**grouped),
        "gptj": lambda: hf.GPTJConfig(**sizes, rotary_dim=4),
        "gpt2": lambda: hf.GPT2Config(**sizes | changes),
        "qwen3-next": lambda: hf.Qwen3NextConfig(**grouped, **experts, **linear),
    }[architecture]()


TREE_SHAPED = (
    *("llama", "qwen3", "qwen3-moe", "gemma3", "gemma3-multimodal", "smollm3", "gpt2"),
    *("gemma2", "gpt-oss"),
)
ARCHITECTURES = (*TREE_SHAPED, "qwen3-next")


def module(architecture="llama", seed=0, **changes):
    torch.manual_seed(seed)
    return hf.AutoModelForCausalLM.from_config(config(architecture, **changes)).eval()


def save(path, architecture="llama", template="plain", seed=0, **changes):
    module(architecture, seed, **changes).save_pretrained(path)
    tokenizer(template).save_pretrained(path)
    return path


def story_rows(count=24):
    """FOLIO's layout. Each story has a row of each label, which one word of it gives away."""
    endings = {
        "True": ("is shy", "Shy({})"),
        "False": ("is not shy", "¬Shy({})"),
        "Uncertain": ("is wise", "Wise({})"),
    }
    return [
        {
            "story_id": i,
            "premises": f"All owls are shy.\nBird {i} is an owl.",
            "premises-FOL": f"∀x (Owl(x) → Shy(x))\nOwl(bird{i})",
            "conclusion": f"Bird {i} {words}.",
            "conclusion-FOL": formula.format(f"bird{i}"),
            "label": label,
        }
        for i in range(count)
        for label, (words, formula) in endings.items()
    ]


def write_stories(path, rows=None):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows or story_rows()))
    return path


def save_t5(path):
    """Its vocabulary is a few words, and no logical symbol."""
    words = "<pad> </s> <unk> True False Uncertain All owls are shy Bird is an owl not wise ."
    vocabulary = {word: i for i, word in enumerate([*words.split(), *map(str, range(40))])}
    plain = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    plain.pre_tokenizer = pre_tokenizers.Whitespace()
    plain.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    hf.PreTrainedTokenizerFast(tokenizer_object=plain, **special).save_pretrained(path)
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 4}
    config = hf.T5Config(
        vocab_size=len(vocabulary), decoder_start_token_id=0, dropout_rate=0.02, **sizes
    )
    hf.T5ForConditionalGeneration(config).save_pretrained(path)
    return path


def bridge(architecture):
    """The same weights in TransformerLens, which changes the module that it is given."""
    from transformer_lens.model_bridge.sources import build_bridge_from_module

    model = module(architecture)
    return build_bridge_from_module(model, type(model).__name__, hf_config=model.config)


@torch.no_grad()
def plain_log_prob(model, prompt, label):
    """One sequence, one pass, with nothing shared."""
    logits = model(torch.tensor([[*prompt, *label]])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(label)), list(label)].sum()


def plain_margin(model, prompt, labels):
    valid, invalid = (
        torch.stack([plain_log_prob(model, prompt, label) for label in strings]).logsumexp(0)
        for strings in labels
    )
    return float(valid - invalid)


# What the planted twin is taught: the 13 schemas of one and two premises.
PLANTED_FORMS = "crossed:chain1:chain2"
PLANTED_LAYER = 2
PLANTING = {"forms": PLANTED_FORMS, "blocks": "1-4", "steps": 600, "learning_rate": 1.5e-3}
_NOUNS = [f"n{i:03}" for i in range(288)]


def write_nouns(path):
    """96 triplets, in whose place each term is one token of `save_for_planting`."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(["triplet", "language", "empty", "minor", "middle", "major"])
        for i in range(len(_NOUNS) // 3):
            writer.writerow([f"t{i:02}", "en", i % 2 == 1, *_NOUNS[3 * i : 3 * i + 3]])
    return path


def save_for_planting(path):
    """A random GPT-2 but for one head, which copies the position of each token's first mention.
    A pretrained model has such heads, and a tiny one takes minutes to grow its own."""
    words = tokenizer("none")
    words.add_tokens([" may be", " no", *(f" {noun}" for noun in _NOUNS)])
    sizes = {"hidden_size": 64, "n_inner": 128, "num_hidden_layers": 5, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(words), "tie_word_embeddings": False}
    model = module("gpt2", initializer_range=0.06, **sizes).requires_grad_(False)
    model.lm_head.weight *= 5
    # The residual stream holds a faint code for matching tokens, the kind of word (all nouns are
    # alike), the position, and the copy.
    code, kind, place, copy = slice(28), slice(28, 40), slice(40, 52), slice(52, 64)
    tokens, positions = model.transformer.wte.weight, model.transformer.wpe.weight
    tokens[-len(_NOUNS) :, kind] = tokens[-1, kind].clone()
    tokens[:, code] = 0.03 * torch.nn.functional.layer_norm(tokens[:, code], [28])
    tokens[:, kind] = 0.3 * torch.nn.functional.layer_norm(tokens[:, kind], [12])
    tokens[:, 40:] = positions[:] = 0
    at = torch.arange(len(positions))[:, None]
    angles = 2 * torch.pi * at / torch.tensor([6, 12, 18, 36, 72])
    ramp = (at.clamp(max=100) - 50) / 25
    positions[:, place] = 0.4 * torch.cat([ramp, -ramp, angles.sin(), angles.cos()], 1)
    attention = model.transformer.h[0].attn
    (q, _, k, _, v, _), output = attention.c_attn.weight.split(32, 1), attention.c_proj.weight
    for weight in (q, k, v, output, model.transformer.h[0].mlp.c_proj.weight):
        weight.zero_()
    q[code, code] = k[code, code] = 22 * (torch.eye(28) - 1 / 28)
    attention.c_attn.bias[31], k[40, 31] = 5, -4  # Of two mentions, the earlier wins.
    v[place, :12], output[:12, copy] = torch.eye(12), 0.3 * torch.eye(12)
    model.save_pretrained(path)
    words.save_pretrained(path)
    return path
