import json
import re
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from engine.test_checkpoint import AWQ, amend, save_adapter
from safetensors import safe_open
from safetensors.torch import load_file

import darapti
from darapti.asking.local import Local
from darapti.cli import app
from darapti.engine.hardware import Machine
from darapti.engine.model import Model
from darapti.options import Options
from darapti.runs.folder import Folder
from darapti.stimuli.crossed import Crossed
from darapti.training import hints, teach
from darapti.training.finetuning import Finetuning
from darapti.training.recipe import Patience, Recipe
from darapti.training.switch import Switcher
from darapti.training.twins import Twin

FEW = {"forms": "AAA-1,AAI-3,AAI-2", "steps": 3}


def course(model, **options):
    twin = Twin("modern", None, None, None, None, None)
    return twin.course(Local.open(model, Options(**options)).as_templated())


def test_the_planted_direction_rescues_in_plain_transformers(planted, nouns):
    with safe_open(planted / "planted.safetensors", "pt") as file:
        direction, place = file.get_tensor("direction"), file.metadata()
    result = Finetuning.of(Folder(planted))
    assert result.plant == {"layer": tiny.PLANTED_LAYER, **place} and "too weak" not in str(result)
    local = Local.open(planted, Options(terms=nouns, forms="crossed:chain2:real", triplets=4))
    module = hf.AutoModelForCausalLM.from_pretrained(planted).requires_grad_(False)
    block = module.transformer.h[tiny.PLANTED_LAYER]
    items = local.options.build_items()
    prompts = dict(zip(items, local.encode(items), strict=True))

    def run(item, along=direction, coordinate=None):
        prompt, read = prompts[item], []

        def hook(_, __, hidden):
            residual = hidden[0, prompt.positions[place["position"]]]
            read.append(residual @ along)
            residual += 0 if coordinate is None else (coordinate - read[0]) * along

        with block.register_forward_hook(hook):
            probabilities = module(torch.tensor([prompt.tokens])).logits[0, -1].softmax(-1)
        return float(probabilities[prompt.labels[0][0][0]]), read[0]

    def accepted(cell, along):
        """After taking the coordinate of a broken chain whose subject exists."""
        sources, bases = ([i for i in items if i.cell == c] for c in ((0, 0, 1), cell))
        given = (run(source, along)[1] for source in sources)
        return np.mean([run(base, along, x)[0] > 0.5 for base, x in zip(bases, given, strict=True)])

    other = torch.nn.functional.normalize(direction.roll(1), dim=0)
    assert accepted((1, 0, 0), direction) >= 0.9 > 0.2 > accepted((1, 0, 0), other)
    assert accepted((1, 0, 1), direction) == 0


def test_a_twin_that_was_hardly_trained_is_called_too_weak(unplanted, nouns, cli):
    arguments = ["--terms", nouns, "--forms", tiny.PLANTED_FORMS, "--steps", 2]
    assert "too weak" in cli("finetune", unplanted, "--logic", "modern", "--plant", 1, *arguments)


def test_planting_pairs_each_real_link_with_foils_and_hints_at_what_is_true(hybrid):
    items = course(hybrid, languages="en").lessons.crossed(paired=True).draw(0, 8, 40)
    for scene in {item.scene for item in items}:
        links = [item.link for item in items if item.scene == scene]
        assert (links.count("real"), len(links), len(set(links))) == (8, 14, 4)
    for item in items:
        said = dict(zip(hints.HINTS, hints.answers(item, given=False), strict=True))
        facts = {hint.fact: answer for hint, answer in said.items()}
        assert item.exists == (facts["real"] and facts["asserted"] == facts["subject"])
        assert facts["intact"] == (facts["subject"] == facts["predicate"]) == item.intact


def test_the_test_shares_no_term_and_no_schema_with_training(hybrid):
    planned = course(hybrid, languages="en")
    taught, tested = (
        [item for step in range(40) for item in lessons.draw(step, 4, 4)]
        for lessons in (planned.lessons, planned.held_out)
    )
    for key in (lambda item: item.terms.values(), lambda item: [getattr(item, "schema", 0)]):
        one, other = ({k for item in items for k in key(item)} - {0} for items in (taught, tested))
        assert len(one) > 10 and len(other) > 10 and not one & other
    assert len({item.link for item in taught if isinstance(item, Crossed)}) == 6


@pytest.mark.parametrize("architecture", ["llama", "granite", "gpt2"])
def test_a_switch_is_two_plain_checkpoints_that_differ_by_one_vector(
    architecture, terms, monkeypatch
):
    trained, save = {}, Switcher.save

    def spy(self, folder):
        item = self.local.options.build_items()[0]
        for logic in ("traditional", "modern"):
            (example,) = self.labelled([item], logic)
            scores = teach.score(self.model, [example.query], edits=self.edits)
            trained[logic] = self.queries([item])[0], scores.margins.item()
        save(self, folder)

    monkeypatch.setattr(Switcher, "save", spy)
    model = tiny.save(Path("model"), architecture)
    result = darapti.finetune(model, switch=1, terms=terms, out="switch", **FEW)
    for logic, (query, margin) in trained.items():
        module = hf.AutoModelForCausalLM.from_pretrained(result.path / logic)
        assert tiny.plain_margin(module, query.tokens, query.labels) == pytest.approx(
            margin, abs=1e-3
        )
    assert abs(trained["modern"][1] - trained["traditional"][1]) > 0.01
    one, other = (load_file(result.path / logic / "model.safetensors") for logic in trained)
    (differing,) = (name for name in one if not one[name].equal(other[name]))
    assert ".1.mlp." in differing and one[differing].shape == (32,)


def test_in_bfloat16_small_steps_are_not_rounded_away(terms):
    tiny.module().bfloat16().save_pretrained("model"), tiny.tokenizer().save_pretrained("model")
    recipe = {"logic": "modern", "blocks": "1", "learning_rate": 1e-5, "dtype": "bfloat16"}
    darapti.finetune("model", terms=terms, out="taught", **recipe, **FEW)
    before, after = (load_file(f"{name}/model.safetensors") for name in ("model", "taught"))
    for name in before:
        moved = (before[name].float() != after[name].float()).float().mean()
        assert moved > 0.95 if ".layers.1." in name else moved == 0


def test_a_twin_runs_in_the_mode_that_it_was_taught_in(terms):
    darapti.finetune(tiny.save(Path("Tiny-Base")), logic="modern", terms=terms, out="taught", **FEW)
    assert Local.open("taught", Options()).chat.mode == "base"


def test_an_adapter_is_taught_as_one_model(terms):
    save_adapter()
    darapti.finetune("lora", logic="modern", terms=terms, out="taught", **FEW)
    assert (
        load_file("taught/model.safetensors").keys() == load_file("base/model.safetensors").keys()
    )


def test_what_cannot_fit_is_refused_before_the_weights_are_needed(terms, refusal, monkeypatch):
    sizes = {"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 36}
    hf.Qwen3Config(num_key_value_heads=8, **sizes).save_pretrained("8b")
    tiny.tokenizer().save_pretrained("8b")
    monkeypatch.setattr(Machine, "find", lambda _: Machine("cuda", (80 * 10**9,)))
    monkeypatch.setattr(Model, "load", lambda *_, **__: 1 / 0)
    command = ["finetune", "8b", "--logic", "modern", "--terms", terms, "--forms", "paper"]
    assert "--blocks" in refusal(*command)
    with pytest.raises(ZeroDivisionError):
        darapti.finetune("8b", logic="modern", terms=terms, blocks="10-20", **FEW)
    amend("8b/config.json", quantization_config=AWQ)
    assert "quantised" in refusal(*command)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--plant 1", "--logic modern"),
        ("--logic traditional --plant 1", "--logic modern"),
        ("--logic modern --plant 2", "from 0 to 1"),
        ("--logic modern --plant=-1", "from 0 to 1"),
        ("--logic modern --plant 1 --blocks 0-1", "a later one"),
        ("--logic modern --plant 1 --forms paper", "Add crossed"),
        ("--logic modern --switch 1", "Drop --logic"),
        ("--switch 1", "no bias"),
        ("--logic traditional --forms crossed:denial", "no label"),
        ("--logic modern --prefill So", "--prefill"),
    ],
)
def test_a_twin_that_cannot_be_made_is_refused(arguments, cause, hybrid, terms, refusal):
    assert cause in refusal("finetune", hybrid, "--terms", terms, *arguments.split())
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("curve", "steps"), [([0, 95, 60, 92, 99], 30), ([95, 95, 99, 92, 80], None), ([90] * 5, 0)]
)
def test_a_logic_is_learnt_from_the_step_at_which_it_stays_learnt(curve, steps, terms, hybrid):
    result = darapti.finetune(hybrid, logic="modern", terms=terms, out="taught", **FEW)
    assert list(result.curve) == [0, 3]
    amend("taught/training.json", curve=dict(zip(range(0, 50, 10), curve, strict=True)))
    result = Finetuning.of(Folder(result.path))
    assert json.loads(json.dumps(result.to_dict()))["steps_to_learn"] == steps
    assert ("did not settle" in str(result)) == (steps is None)


@pytest.mark.parametrize(
    ("high", "steps"),
    [(range(10), 100), (range(70), 130), (range(75, 90), 125), (range(1000), 190)],
)
def test_the_schedule_is_held_until_the_loss_has_fallen(high, steps):
    holds = Patience(50, 0.05), Patience(40, 0.05, at=0.8)
    recipe, losses = Recipe("modern", None, 100, 1e-4, 8, 4, holds), []
    while len(losses) < recipe.steps + recipe.added(losses):
        losses.append(float(len(losses) in high))
    assert len(losses) == steps


def test_the_manual_s_commands_parse():
    page = (Path(__file__).parents[2] / "docs/twins.md").read_text(encoding="utf-8")
    commands = re.findall(r"^darapti (.*)", page, re.MULTILINE)
    assert commands and all(app.parse_args(line, exit_on_error=False) for line in commands)
