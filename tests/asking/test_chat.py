import pytest
import tiny
from tokenizers import processors

from darapti import UserError
from darapti.asking.chat import Chat, Encoded
from darapti.asking.local import Local
from darapti.asking.modes import chat_for
from darapti.asking.traces import before_verdict, up_to_answer
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.names import ModelName, expand_presets
from darapti.logic.forms import FORMS
from darapti.options import Options
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.text import Text
from darapti.stimuli.triplets import read_triplets


def chat(template, mode, name="model"):
    checkpoint = Checkpoint(name, "", local=True)
    checkpoint.__dict__["tokenizer"] = tiny.tokenizer(template)
    return chat_for(checkpoint, mode, Chat(checkpoint.tokenizer, "base"))


@pytest.mark.parametrize(
    ("template", "default", "refused"),
    [
        ("none", "base", ["instruct", "thinking"]),
        ("plain", "instruct", []),
        ("hybrid", "instruct", []),
        ("thinking-only", "thinking", ["instruct"]),
    ],
)
def test_a_mode_that_the_template_ignores_is_refused(template, default, refused):
    assert chat(template, None).mode == default
    for mode in ("base", "instruct", "thinking"):
        if mode in refused:
            with pytest.raises(UserError, match=f"cannot run as :{mode}"):
                chat(template, mode)
        else:
            assert chat(template, mode).mode == mode


def test_a_base_checkpoint_that_ships_a_template_is_still_base():
    assert chat("hybrid", None, "Qwen3-8B-Base").mode == "base"


def test_the_date_is_fixed_and_the_rest_of_the_template_untouched():
    assert chat("dated", None).wrap("?") == "01 January 2026" + chat("plain", None).wrap("?")


def test_a_start_token_is_spelt_out_once():
    tokenizer = tiny.tokenizer()
    tokenizer.bos_token = "<|start|>"
    adds_start = processors.TemplateProcessing("<|start|> $A", special_tokens=[("<|start|>", 1)])
    tokenizer.backend_tokenizer.post_processor = adds_start
    base = Chat(tokenizer, "base")
    ((tokens, _),) = base.encode([text := base.render(Text("All", {}))])
    assert text.string == "<|start|>All" and list(tokens) == tokenizer("All")["input_ids"]


@pytest.mark.parametrize("triplet", read_triplets()[:2], ids=["en", "zh"])
def test_a_role_is_the_last_token_of_its_words(triplet):
    asked = chat("hybrid", "instruct")
    text = asked.render(Prompt().question(Syllogism(triplet, FORMS["EAO-3"], "middle")))
    ((tokens, positions),) = asked.encode([text])
    assert len(positions) == 8 and positions["answer"] == len(tokens) - 1
    for role, at in positions.items():
        assert asked.tokenizer.decode(tokens[: at + 1]) == text.string[: text.ends[role]]


def test_a_term_cannot_end_the_turn():
    with pytest.raises(UserError, match="control token"):
        chat("plain", None).render(Text("All <|end|> are red.", {}))


def test_names():
    assert ModelName.parse("a/b@step-9:Thinking") == ModelName("a/b", "step-9", "thinking")
    assert ModelName.parse("qwen3:8b", served=True) == ModelName("qwen3:8b")
    assert [ModelName.parse(name).mode for name in expand_presets(["Qwen3-8B", "a/b"])] == [
        "base", "instruct", "thinking", None,
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("reply", "until"),
    [
        ("<think>\nHm.\n</think>\n\nValid", "<think>\nHm.\n</think>\n\n"),
        ("Hm.\nAnswer: valid", "Hm.\nAnswer:"),
        ("Hm.\nIt is valid.\n", "Hm.\n"),
    ],
)
def test_a_trace_is_read_up_to_its_answer(reply, until):
    assert up_to_answer(reply, "en").string == until


def test_a_replayed_trace_stops_before_its_first_verdict():
    start = "<think>\nIs it valid or invalid? M may be empty."
    reply = f"{start} So it is invalid. Yes.\n</think>\n\nInvalid"
    assert (
        before_verdict(reply, "en")
        == before_verdict(start, "en")
        == f"{start}\n</think>\n\nAnswer:"
    )


def test_an_examples_label_follows_its_cue_as_the_scored_one_does():
    chat = Chat(tiny.tokenizer(), "base", examples=[("答案：", "有效"), ("Answer:", "valid")])
    assert chat.wrap("答案：").endswith("答案：有效\n\nAnswer: valid\n\n答案：")


@pytest.mark.parametrize(("reply", "label"), [("Hm.</think>", "valid"), ("It is", " valid")])
def test_a_label_follows_a_word_after_a_space_and_a_marker_at_once(hybrid, reply, label):
    local = Local.open(f"{hybrid}:thinking", Options(languages="en")).as_templated()
    cue = local.continued(Encoded("a", "en", "", (), {}), Text(reply, {}))
    spelt = {local.chat.tokenizer.decode([*cue.tokens, *tokens]) for tokens in cue.labels[0]}
    assert reply + label in spelt
