import json
from pathlib import Path

import pytest
import scripted
import tiny
import torch
import transformers
from api.mock_server import completion, serving

import darapti
from darapti.arguments.prompts import LEAD_IN
from darapti.logic.forms import FORMS
from darapti.logic.notations import NOTATIONS
from darapti.stimuli.prompts import Prompt
from darapti.stimuli.syllogisms import Syllogism
from darapti.training.seq2seq import Classifier, encode


@pytest.fixture(scope="module")
def roomy(home):
    return tiny.save(home / "roomy", max_position_embeddings=4096)


def test_scored_labels_equal_plain_transformers_and_a_run_extends(roomy, stories, cli):
    first = darapti.evaluate(roomy, arguments=stories, limit=2, out="run", prefill="").rows
    options = (
        "--notation",
        "nl,fol",
        "--scenarios",
        "1,2",
        "--limit",
        3,
        "--prefill=",
        "--out",
        "run",
        "--json",
    )
    found = cli("evaluate", roomy, "--arguments", stories, *options)
    run, model, tokenizer = darapti.load("run"), tiny.module(), tiny.tokenizer()
    assert len(run.rows) == 12 and run.rows.seconds[:2].equals(first.seconds)
    assert set(found["gains"]) == {"NL", "FOL"} and len(run.scores) == 8
    for row in run.rows.itertuples():
        assert ("<formula> ::=" in row.prompt) == (row.notation == "FOL")
        assert ("is hypothetical" in row.prompt) == (row.scenario == 2)
        for label, words in run.manifest["labels"].items():
            prompt, *strings = tokenizer([row.prompt, *words])["input_ids"]
            each = torch.stack([tiny.plain_log_prob(model, prompt, s) for s in strings])
            assert row.log_probs[label] == pytest.approx(float(each.logsumexp(0)), abs=1e-3)


def test_a_served_model_that_knows_the_answers_in_one_notation(stories):
    def respond(body):
        conclusion = body["messages"][0]["content"].rpartition("\n")[2]
        said = "Uncertain" if "wise" in conclusion else "False" if " not" in conclusion else "True"
        return completion(f"The conclusion is {said}.")

    rows = tiny.story_rows()
    rows[0]["conclusion-FOL"], rows[1]["conclusion-FOL"] = "Shy(", "Other(thing)"
    with serving(respond) as url:
        file = tiny.write_stories(Path("in.jsonl"), rows)
        run = darapti.evaluate("m", server=url, arguments=file, notation="NL,TFLPLUS")
    natural, terse = run.metrics["conditions"]
    assert (natural["all"]["macro_f1"], natural["rows"], natural["supported"]["rows"]) == (
        1,
        72,
        70,
    )
    assert terse["rows"] == 71 and terse["all"]["macro_f1"] < 0.2
    assert run.metrics["differences"][0]["all"]["interval"][1] < -0.7
    assert "row 1, conclusion: at character" in run.tables["left-out"].Row[0]


def test_one_argument_is_judged_by_both_logics(roomy):
    text = "Every owl is shy. Each owl is a hunter. Therefore, a certain hunter is shy."
    run = darapti.evaluate(roomy, arguments=text, generate=True, max_tokens=2)
    (row,) = run.rows.itertuples()
    assert (row.traditional, row.modern, row.status) == ("True", "Unknown", "truncated")
    assert "Conclusion:\nA certain hunter is shy." in row.prompt


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--triplets", 2], "does not apply"),
        (["--scenarios", 3], "Unknown scenario"),
        (["--languages", "ja"], "no columns in 'ja'"),
        (["--notation", "fol,prolog"], "Unknown notation"),
    ],
)
def test_a_mistake_leaves_no_folder(roomy, stories, refusal, options, cause):
    assert cause in refusal("evaluate", roomy, "--arguments", stories, *options)
    assert not Path("runs").exists()


def test_unpadded_training_equals_a_padded_batch(t5):
    tokenizer = transformers.AutoTokenizer.from_pretrained(t5)
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(t5).eval()
    texts, labels = ["All owls are shy . Bird 3 is wise", "Bird 1 is shy"], ["Unknown", "True"]
    classifier, inputs = Classifier(module, tokenizer), encode(tokenizer, texts, 512)
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    targets = tokenizer(["Uncertain", "True"], return_tensors="pt").input_ids
    plain, ours = module(**batch, labels=targets).loss, classifier.loss(inputs, labels)
    gradients = (torch.autograd.grad(loss, list(module.parameters())) for loss in (plain, ours))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)
    scored = classifier.log_probs(inputs)[[0, 1], [2, 0]]
    assert float(-scored.sum() / 4) == pytest.approx(plain.item(), abs=1e-5)
    (short,) = encode(tokenizer, ["All ∀ owls are shy </s>"], 4)
    assert (short.cut, short.unknown["∀"], short.tokens.count(1)) == (True, 1, 1)


def test_fine_tuning_learns_what_the_tokenizer_can_see(t5, stories, cli, monkeypatch):
    seen, loss = [], Classifier.loss

    def watched(self, inputs, labels):
        seen.extend(given.tokens for given in inputs)
        return loss(self, inputs, labels)

    monkeypatch.setattr(Classifier, "loss", watched)
    options = ("--arguments", stories, "--epochs", 15, "--learning-rate", 3e-3, "--json")
    natural = cli("finetune", t5, *options, "--out", "nl")
    rows = darapti.load("nl").rows
    held = encode(transformers.AutoTokenizer.from_pretrained(t5), rows.prompt.tolist(), 512)
    assert len(seen) == 15 * 48 and not any(given.tokens in seen for given in held)
    saved = transformers.AutoModelForSeq2SeqLM.from_pretrained("nl").eval()
    expected = Classifier(saved, transformers.AutoTokenizer.from_pretrained("nl")).log_probs(
        held[-1:]
    )
    assert list(rows.log_probs.iloc[-1].values()) == pytest.approx(expected[0].tolist(), abs=1e-4)
    formal = cli("finetune", t5, *options, "--notation", "tflplus", "--out", "tfl")
    assert natural["conditions"][0]["all"]["macro_f1"] == 1
    assert formal["conditions"][0]["all"]["macro_f1"] < 0.6
    assert (
        natural["splits"]["test"]["with_unknown"],
        formal["splits"]["test"]["with_unknown"],
    ) == (0, 12)
    assert natural["splits"]["test"]["ids"] == formal["splits"]["test"]["ids"]
    assert "unknown tokens" in " ".join(darapti.compare("nl", "tfl", out="both").finding)
    (change,) = json.loads(Path("both/comparison.json").read_text())["argument_changes"]
    assert change["all"]["change"] < -0.4


def test_fine_tuning_refuses_a_leak_and_the_wrong_kind_of_model(t5, hybrid, stories, refusal):
    assert "premises of a training row" in refusal(
        "finetune", t5, "--arguments", stories, "--test", stories
    )
    rows = [
        {k: v for k, v in row.items() if "FOL" in k or k == "label"} for row in tiny.story_rows()
    ]
    formal = tiny.write_stories(Path("formal.jsonl"), rows)
    leak = ("--arguments", formal, "--test", formal, "--notation", "fol")
    assert "premises of a training row" in refusal("finetune", t5, *leak)
    assert "not an encoder-decoder" in refusal("finetune", hybrid, "--arguments", stories)
    assert "either --logic" in refusal("finetune", t5)


@pytest.mark.parametrize("notation", [*NOTATIONS, "NL+FOL"])
def test_roles_end_where_they_do_in_any_notation(notation):
    triplet = type(tiny.triplet(0))("t", "en", False, "all", "big forall", "Quartz")
    text = Prompt(notation=notation).question(Syllogism(triplet, FORMS["EAO-3"], "middle"))
    ends = {role: text.string[:end].lower() for role, end in text.ends.items()}
    expected = ("+a", "+b", "+q") if notation == "TFLPLUS" else ("all", "bigforall", "quartz")
    for term, name in zip(("minor", "middle", "major"), expected, strict=True):
        assert ends[f"{term}-term"].endswith(name)
    assert ends["conclusion"] == text.string.lower()
    assert len(ends["existence-premise"]) < len(ends["minor-term"])


def test_the_benchmark_in_a_notation(hybrid, terms, refusal, cli):
    options = {
        "terms": terms,
        "triplets": 8,
        "forms": tiny.TAUGHT,
        "sites": "blocks.1.hook_resid_post",
        "prefill": "",
    }
    runs = [darapti.probe(hybrid, notation=name, **options) for name in ("NL", "FOL")]
    assert "∀x (00Bees(x) → 00OldCows(x))" in runs[1].rows.prompt[0]
    compared = darapti.compare(*runs).metrics
    assert (
        compared["runs"][1]["name"].endswith("(notation FOL)") and compared["directions"]["pairs"]
    )
    patched = darapti.patch(hybrid, notation="clif", triplets=1, forms="AAI-3", languages="en")
    assert "forall x" in patched.rows.prompt[0] and patched.rows.aligned.all()
    assert "alike, though their labels differ" in refusal(
        "evaluate", hybrid, "--terms", terms, "--notation", "tflplus", "--forms", "controls"
    )
    cli("terms", "letters", "--out", "letters.csv")
    assert (
        len(darapti.items(terms="letters.csv", notation="tflplus", forms="all", triplets=9))
        == 9 * 295
    )


def test_labels_that_the_model_would_not_say_give_no_finding(roomy, stories):
    run = darapti.evaluate(roomy, arguments=stories, limit=3, prefill="")
    assert "no finding" in str(run) and "F1" not in f"{run} {run.finding}" and not run.figures
    led = darapti.evaluate(scripted.save(Path("m"), {LEAD_IN: [" False"]}), arguments=stories)
    assert set(led.rows.verdict) == {"False"} and "Macro F1" in str(led)
    assert LEAD_IN in " ".join(led.finding)
