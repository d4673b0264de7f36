"""A model is asked as it really answers: whether it thinks, and which words it says."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
import scripted
import tiny
import transformers as hf
from scripted import ASSISTANT
from tokenizers import Tokenizer, models, normalizers, trainers

import darapti
from darapti.asking import answering
from darapti.asking.local import Local
from darapti.engine.model import Model

FEW = {"triplets": 1, "languages": "en", "forms": "AAA-1,AAI-2,AAI-3"}
FLAGS = [word for name, value in FEW.items() for word in (f"--{name}", value)]
LEAD_IN = "The argument is logically"
DRAFT = "Answer: valid. Or is it?"
TURNS = tiny.TEMPLATES["plain"]


def way(run):
    return run.manifest["answering"]["en"]["way"]


def test_labels_that_hold_the_probability_are_scored_at_once():
    run = darapti.evaluate(scripted.save(Path("m"), {ASSISTANT: ["invalid"]}), **FEW)
    assert way(run) == "scored" and set(run.rows.verdict) == {"invalid"}
    assert run.rows.prompt.str.endswith(ASSISTANT).all() and "reply" not in run.rows


@pytest.mark.parametrize(("mode", "ending"), [("instruct", ASSISTANT), ("base", "Answer: ")])
def test_a_lead_in_is_used_where_they_do_not(mode, ending):
    model = scripted.save(Path("m"), {ASSISTANT: ["Well!"], LEAD_IN: [" invalid"]})
    run = darapti.evaluate(f"{model}:{mode}", **FEW)
    assert way(run) == "prefilled" and set(run.rows.verdict) == {"invalid"}
    assert run.rows.prompt.str.endswith(ending + LEAD_IN).all()
    assert run.rows.label_probability.min() > 0.99 and LEAD_IN in " ".join(run.finding)
    assert run.manifest["labels"]["en"]["invalid"][0] == " invalid"


def test_failing_that_the_verdict_is_the_replys():
    model = scripted.save(Path("m"), {ASSISTANT: ["Well, it is not valid!"]})
    run = darapti.evaluate(model, **FEW)
    assert way(run) == "generated" and set(run.rows.verdict) == {"invalid"}
    assert run.rows.label_probability.max() < 0.01 and set(run.rows.reply) == {
        "Well, it is not valid!"
    }


def test_a_model_that_gives_no_verdict_is_given_none():
    run = darapti.evaluate(scripted.save(Path("m"), {ASSISTANT: ["Nice weather!"]}), **FEW)
    assert way(run) == "unanswered" and run.rows.verdict.isna().all()
    assert not run.metrics["overall"]["competent"] and run.rows.margin.notna().all()


def test_each_row_whose_labels_hold_too_little_gets_a_reply(hybrid, monkeypatch):
    options = FEW | {"forms": "paper"}
    held = darapti.evaluate(hybrid, prefill="", **options).rows.label_probability
    chosen = {"en": answering.Answering("scored", "", 90.0)}
    monkeypatch.setattr(answering, "choose", lambda model, task: chosen)
    monkeypatch.setattr(answering, "ENOUGH", held.median())
    monkeypatch.setattr("darapti.options.Options.budget", lambda self, mode: 2)
    rows = darapti.evaluate(hybrid, **options).rows
    assert rows.reply.notna().equals(held < held.median())
    assert rows.verdict.notna().equals(held > held.median())


def test_other_answer_words_are_asked_for_and_then_scored(refusal):
    model = scripted.save(Path("m"), {ASSISTANT: ["No"]})
    assert "--answers yes,no" in refusal("evaluate", model, *FLAGS)
    run = darapti.evaluate(model, answers="yes,no", **FEW)
    assert way(run) == "scored" and set(run.rows.verdict) == {"invalid"}


def test_a_prefill_begins_the_reply():
    model = scripted.save(Path("m"), {"My answer:": [" invalid"]})
    run = darapti.evaluate(model, prefill="My answer:", generate=True, **FEW)
    assert set(run.rows.reply) == {"My answer: invalid"} and set(run.rows.verdict) == {"invalid"}


def test_a_resumed_run_is_asked_as_before_with_no_look_at_the_model(monkeypatch, refusal):
    model = scripted.save(Path("m"), {LEAD_IN: [" valid"]})
    first = darapti.evaluate(model, out="run", **FEW)
    monkeypatch.setattr(Model, "load", None)
    assert darapti.evaluate(model, out="run", **FEW).metrics == first.metrics
    assert "different run" in refusal("evaluate", model, *FLAGS, "--out", "run", "--prefill", "")


@pytest.mark.parametrize(
    "pieces",
    [
        ["<think>", DRAFT, "</think>"],
        ["[THINK]", DRAFT, "[/THINK]"],
        ["<|channel|>analysis<|message|>", DRAFT, "<|channel|>final<|message|>"],
    ],
    ids=["think", "mistral", "harmony"],
)
def test_a_model_that_opens_its_own_thinking_thinks(pieces, refusal):
    model = scripted.save(Path("m"), {ASSISTANT: [*pieces, "Invalid!"]})
    for name in (model, f"{model}:thinking"):
        run = darapti.evaluate(name, **FEW)
        assert run.manifest["mode"] == "thinking" and set(run.rows.verdict) == {"invalid"}
        assert run.rows.thought.all()
    assert "thinks all the same" in refusal("evaluate", f"{model}:instruct", *FLAGS)


def test_a_model_that_does_not_think_is_refused_that_mode(refusal):
    model = scripted.save(Path("m"), {ASSISTANT: ["invalid"]})
    assert "cannot run as :thinking" in refusal("evaluate", f"{model}:thinking", *FLAGS)
    assert not Path("runs").exists()


@pytest.mark.parametrize("switch", ["thinking", "enable_thinking", "ponder"])
def test_any_switch_turns_thinking_on(switch, cli):
    template = TURNS.rstrip() + f"{{% if {switch} %}}<think>{{% endif %}}"
    scripts = {ASSISTANT: ["valid"], "<think>": [DRAFT, "</think>", "Invalid!"]}
    model = scripted.save(Path("m"), scripts, template)
    own = ["--template-option", "ponder=True"] if switch == "ponder" else []
    cli("evaluate", f"{model}:thinking", *FLAGS, *own, "--out", "on")
    assert set(darapti.load("on").rows.reply) == {f"<think>{DRAFT}</think>Invalid!"}
    off = darapti.evaluate(model, template_option={"ponder": False}, **FEW)
    assert (off.manifest["mode"], set(off.rows.verdict)) == ("instruct", {"valid"})


def test_a_reply_with_empty_thinking_is_marked():
    model = scripted.save(Path("m"), {"<think>": ["</think>", "valid"]}, TURNS + "<think>")
    assert not darapti.evaluate(model, **FEW).rows.thought.any()


def save_with_space_marks(path, template):
    """As SentencePiece does, the tokenizer marks the start of every text with a space."""
    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    texts = ["valid", "invalid", "Valid", "Invalid"] * 30 + list(map(chr, [10, *range(33, 127)]))
    trainer = trainers.BpeTrainer(special_tokens=["</s>", "<unk>"], show_progress=False)
    pieces.train_from_iterator(texts, trainer)
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="</s>")
    tokenizer.chat_template = "{{ messages[0].content }}" + template
    tokenizer.save_pretrained(path)
    tiny.module().save_pretrained(path)
    return tokenizer


@pytest.mark.parametrize(
    ("mode", "template", "gap"),
    [("base", "", " "), ("instruct", "{{ '\\nBOT\\n' }}", ""), ("instruct", "{{ ' BOT: ' }}", "")],
    ids=["after a cue", "after a line break", "after a space that merges with the label"],
)
def test_labels_are_tokenised_as_they_follow_the_prompt(mode, template, gap):
    tokenizer, model = save_with_space_marks("m", template), tiny.module()
    for row in darapti.evaluate(f"m:{mode}", prefill="", **FEW).rows.itertuples():
        wholes = [
            [tokenizer.encode(row.prompt + gap + word) for word in (verdict, verdict.title())]
            for verdict in ("valid", "invalid")
        ]
        labels = [[whole[1:] for whole in own] for own in wholes]
        expected = tiny.plain_margin(model, wholes[0][0][:1], labels)
        assert row.margin == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("mode", "turn"),
    [("instruct", "<|start|>assistant\n{}<|end|>"), ("base", "Answer: {}\n\n")],
)
def test_examples_come_before_each_question(hybrid, mode, turn):
    rows = [
        {"argument": "All owls fly. So some owls fly.", "label": "invalid"},
        {"argument": "Some cats purr. So some cats purr.", "label": "valid"},
    ]
    Path("shots.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = darapti.evaluate(f"{hybrid}:{mode}", examples="shots.jsonl", prefill="", **FEW)
    for row in run.rows.itertuples():
        parts = ["owls fly", turn.format("invalid"), "cats purr", turn.format("valid"), row.minor]
        places = [row.prompt.index(part) for part in parts]
        assert places == sorted(places)
    assert run.path != darapti.evaluate(f"{hybrid}:{mode}", prefill="", **FEW).path


@pytest.mark.download
@pytest.mark.parametrize("name", ["SmolLM2-135M", "SmolLM2-135M-Instruct"])
def test_smollm2_is_led_in_to_the_labels(name):
    run = darapti.evaluate(f"HuggingFaceTB/{name}", **FEW)
    assert way(run) == "prefilled" and run.rows.label_probability.min() > 0.8


def test_a_forced_answer_is_wrapped_as_the_template_says():
    template = "Answer in <response>." + TURNS + "<think>"
    model = scripted.save(Path("m"), {"<think>": [DRAFT, "More.", "</think>"]}, template)
    options = FEW | {"forms": "AAA-1", "max_tokens": 1, "force_answer": True}
    with patch.object(Local, "continued", autospec=True, side_effect=Local.continued) as continued:
        assert darapti.evaluate(model, **options).rows.forced.all()
    assert continued.call_args.args[2] == "</think><response>Answer:"
