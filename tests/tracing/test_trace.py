"""The command, on twins that were taught to think and on random models."""

import json
from pathlib import Path

import pytest
import tiny
import torch
import transformers as hf
from api.mock_server import completion, serving

import darapti
from darapti.asking.local import Local
from darapti.causal.steering import Conditions
from darapti.options import Options
from darapti.reporting import page
from darapti.runs.folder import Folder
from darapti.tracing import thinker
from darapti.tracing.branches import Branch
from darapti.tracing.thinker import Steering, Thinker
from darapti.training.thinkers import EMPTY, FORMS, MEMBERS, Twin

TRACES = Path(__file__).parents[2] / "results/thinking/thinking"
THOUGHT = "One owl. Two owls, maybe.\n\nThere may be none. So it is invalid."
SMALL = {"forms": "AAI-3", "triplets": 1, "max_tokens": 60, "resamples": 2, "thought": "none"}


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(page.Page, "write", lambda *_, **__: None)


def taught(home, name):
    twin = Twin(name, steps=150, width=48, terse=True).teach(home / f"thinker-{name}")
    return twin, {"terms": twin / "terms.csv", "forms": FORMS}


def test_the_sentence_that_a_twin_was_taught_to_follow_is_named(home, cli):
    twin, options = taught(home, "decided")
    words = "--terms", options["terms"], "--forms", "AAI-3+minor", "--triplets", 8
    metrics = cli("trace", twin, *words, "--out", "run", "--json")
    named = [trace["sentence"] for trace in metrics["traces"] if trace["deciding"]]
    assert len(named) >= 6 and set(named) == {EMPTY, MEMBERS}
    assert (metrics["matters"], metrics["emptiness"]) == (True, True)
    empty, members = (thought["accepted"]["value"] for thought in metrics["thoughts"])
    assert empty < -20 and members > 20
    assert Path("run/figures/trace.png").exists() and darapti.load("run").metrics == metrics


def test_the_thinking_of_a_twin_whose_verdict_is_fixed_does_not_matter(home, undrawn):
    twin, options = taught(home, "fixed")
    run = darapti.trace(twin, triplets=14, resamples=2, **options)
    assert (run.metrics["matters"], run.metrics["cause"]) == (False, "fixed")
    assert not run.metrics["counts"]["ends_elsewhere"]
    assert run.traces.deciding.isna().all() and set(run.traces.verdict) == {"valid", "invalid"}
    assert run.sentences.groupby("trace").says.last().tolist() == [["verdict"]] * 28


@pytest.fixture
def served(terms):
    """A server's replies: whole, skipped, cut off, and with no break."""
    replies = iter(
        [
            completion("Invalid", reasoning=THOUGHT),
            completion("Valid", reasoning="and so on " * 55),
            completion("Valid"),
            completion(None, reasoning="One owl. Two", finish="length"),
        ]
    )
    with serving(lambda body: next(replies)) as url:
        options = {"forms": "AAI-3,AAA-1", "triplets": 2, "concurrency": 1, "max_tokens": 40}
        return darapti.evaluate("m", server=url, terms=terms, out="served", **options)


def test_a_servers_traces_are_studied_on_local_weights(hybrid, undrawn, served):
    run = darapti.trace(f"{hybrid}:thinking", traces=served, resamples=0, thought="none")
    counts = run.metrics["counts"]
    assert [counts[name] for name in ("traces", "no_reasoning", "cut_off", "unbroken")] == [
        4,
        1,
        1,
        1,
    ]
    assert counts["studied"] + counts["no_verdict"] == 3
    assert "1 had no reasoning" in str(run) and "1 lacked sentence breaks" in str(run)

    # Each margin is that of a plain pass over the text, closed there.
    row = run.rows.query("stage == 'trace'").set_index("id").query("verdict == 'invalid'").iloc[0]
    (lead_in,) = run.rows.lead_in.dropna()
    local = Local.open(f"{hybrid}:thinking", Options())
    model, gap = hf.AutoModelForCausalLM.from_pretrained(hybrid), " " * bool(lead_in)
    labels = [[local.chat.tokens(gap + w) for w in (v, v.title())] for v in ("valid", "invalid")]
    cuts = ["", "\nOne owl.", "\nOne owl. Two owls, maybe.", f"\n{THOUGHT[:-18]}", f"\n{THOUGHT}"]
    texts = [f"{local.chat.wrap(row.prompt)}<think>{cut}\n</think>\n\n{lead_in}" for cut in cuts]
    plain = [tiny.plain_margin(model, local.chat.tokens(text), labels) for text in texts]
    assert run.sentences.query("trace == @row.name").margin.tolist() == pytest.approx(
        plain, abs=1e-3
    )


@pytest.mark.parametrize("lead_in", ["", "So it is"])
def test_cuts_have_the_tokens_of_their_whole_text(hybrid, lead_in):
    model = Thinker(Local.open(f"{hybrid}:thinking", Options(triplets=1)), {"en": lead_in})
    real = min(Folder(TRACES).rows(), key=lambda row: row["tokens"])
    prompt, chat = model.prompt(real), model.local.chat
    for reply in (
        real["reply"][:700],
        "<think>猫是动物。对。\n好！Hm. No.\n\nA\n所以有效。</think>",
    ):
        reasoning = model.reasoning(prompt, reply)
        for cut, query in enumerate(model.cuts(prompt, reasoning)):
            text = prompt.text + reasoning.closed(cut, lead_in) + " " * bool(lead_in)
            assert query.tokens + query.labels[0][0] == chat.tokens(text + "valid")
            read = chat.decode(query.tokens[: query.positions[0] + 1])
            assert read == prompt.text + reply[: reasoning.cuts[cut]].rstrip()


def test_a_named_model_marks_the_sentences(hybrid, undrawn, served):
    def judge(body):
        question, _, sentence = body["messages"][-1]["content"].partition("Sentence: ")
        return completion("Hm." if "Two" in sentence else "Yes" if "empty" in question else "No")

    with serving(judge) as url:
        options = {"resamples": 0, "thought": "none", "marker": "judge", "marker_server": url}
        run = darapti.trace(f"{hybrid}:thinking", traces=served, **options)
    says = run.sentences.drop_duplicates("sentence").set_index("sentence").says
    assert says["One owl."] == says["So it is invalid."] == ["existence"]
    assert says["Two owls, maybe."] == [] and run.metrics["counts"]["unmarked"] == 6


def test_a_run_resumes_to_the_same_rows(home, undrawn, monkeypatch):
    twin, options = taught(home, "decided")
    options |= {"triplets": 1, "resamples": 3, "thought": "empty"}
    whole, read, calls = darapti.trace(twin, out="whole", **options), Thinker._read, []

    def failing(*arguments):
        if len(calls) in (9, 20):
            calls.append(None)
            raise KeyboardInterrupt
        calls.append(None)
        return read(*arguments)

    monkeypatch.setattr(Thinker, "_read", failing)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            darapti.trace(twin, out="parts", **options)
        assert "unfinished" in str(darapti.load("parts"))
    assert darapti.trace(twin, out="parts", **options).metrics == whole.metrics
    again = darapti.trace(
        twin, traces=whole, resamples=0, thought=["Okay, then.", "Hm."], triplets=1
    )
    assert "--thought 'Okay, then.' --thought Hm." in (again.path / "command.txt").read_text()
    assert again.sentences.equals(whole.sentences)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_chain_of_thought_on_a_model_that_is_advised_to_be_greedy(
    hybrid, undrawn, any_verdict, language
):
    options = SMALL | {"max_tokens": 6, "thought": None, "languages": language, "prompt": "cot"}
    run = darapti.trace(hybrid, **options)
    assert run.manifest["generation"]["temperature"] == 0.6
    put_in = set(run.rows.query("arm == 'thought:empty'").put_in)
    assert put_in == {run.manifest["thoughts"]["empty"][language]}


def test_a_users_own_items(hybrid, undrawn, any_verdict):
    Path("mine.csv").write_text("argument\nAll owls fly. So some owls fly.\nIt rains. So what?\n")
    run = darapti.trace(hybrid, items="mine.csv", prompt="cot", max_tokens=6, resamples=1)
    assert sorted(run.traces.kind) == ["needs import", "unlabelled"]
    assert run.metrics["gap"]["name"] is None and "no import effect" in " ".join(run.finding)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_paired_and_steered_continuations_against_plain_passes(architecture):
    path = tiny.save(Path("model"), architecture, "thinking-only")
    options = Options(forms="AAI-3", triplets=1, languages="en", max_tokens=14, temperature=1.0)
    local, row = Local.open(path, options), options.build_items()[0].to_row()
    site, shift = local.sites["blocks.1.hook_resid_post"], torch.linspace(-9, 9, 32)
    conditions = Conditions.of(site, shift, (1, -1), random=1, seed=0, eraser=None)
    model = Thinker(local, {"en": ""}, Steering(shift / shift.norm(), conditions))
    kept, doses = "<think>\nAll bees", {"with": 0, "direction+": 1, "direction-": -1}
    branches = [Branch(row, arm, 0, 1, kept, kept, "same") for arm in doses]
    written = {r["arm"]: r["continuation"] for rows in model.continuations(branches) for r in rows}

    start = local.chat.tokens(model.prompt(row).text + "All bees")
    used, plain = (
        len(start) - len(model.prompt(row).tokens),
        hf.AutoModelForCausalLM.from_pretrained(path),
    )
    for arm, dose in doses.items():

        def add(block, inputs, hidden, dose=dose):
            hidden[:, len(start) :] += dose * shift

        tokens, stream = list(start), local.stream(f"{row['id']}/same/0")
        with torch.no_grad(), plain.get_submodule(site.path).register_forward_hook(add):
            for draw in [stream.random() for _ in range(14)][used:]:
                logits = plain(torch.tensor([tokens])).logits[:, -1]
                tokens += local.sampling.choose(logits, [draw], [])
        assert written[arm] == local.chat.decode(tokens[len(start) :])
    assert len(set(written.values())) == 3 and used > 0

    (path_row,) = next(model.paths([row | {"reply": f"{kept} are cows.", "status": "unclear"}]))
    whole = local.chat.tokens(model.prompt(row).text + "All bees are cows.")
    hidden = plain(torch.tensor([whole]), output_hidden_states=True).hidden_states[2][0, -1]
    assert path_row["readings"][1] == pytest.approx(
        (hidden @ shift / shift.norm()).item(), abs=1e-3
    )


def test_a_probed_direction_is_read_and_steered(hybrid, terms, undrawn, any_verdict):
    options = {"terms": terms, "sites": "blocks.1.hook_resid_post", "prefill": ""}
    probed = darapti.probe(
        hybrid,
        contrasts="validity",
        forms="AAA-1,AII-1,EIO-2,AAI-2,AEO-1,EEI-4",
        triplets=8,
        **options,
    )
    small = SMALL | {"forms": "AAI-1+minor,AAI-1+middle", "max_tokens": 4, "resamples": 0}
    run = darapti.trace(hybrid, direction=probed, prompt="cot", dose=3, **small)
    assert [effect["name"] for effect in run.metrics["steering"]] == ["direction", "random"]
    assert run.metrics["reading"]["pairs"] == 1 and run.sentences.reading.std() > 0


def test_a_dry_run_gives_the_tokens_and_loads_no_weights(hybrid, cli, monkeypatch, undrawn, served):
    monkeypatch.setattr(thinker.Local, "model", None)
    cost = cli("trace", f"{hybrid}:thinking", "--dry-run", "--json")
    assert cost["model"]["items"] == 128 and cost["tokens"]["thoughts"] == 128 * 700 * 16
    assert (
        cost["model"]["reply_tokens"] > sum(cost["tokens"].values()) + 128 * cost["search_tokens"]
    )
    saved = cli("trace", f"{hybrid}:thinking", "--dry-run", "--json", "--traces", "served")
    assert saved["measured"] and "traces" not in saved["tokens"] and not Path("runs").exists()
    assert json.dumps(saved) and "for each trace" in cli("trace", f"{hybrid}:thinking", "--dry-run")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--prefill", ""], "does not reason"),
        (["--prompt", "cot", "--temperature", "0"], "Greedy"),
        (["--resamples", "-1"], "0 or more"),
        (["--at", "middle"], "--at takes"),
        (["--thought", "Are there {owls}?"], "'owls'"),
        (["--thought", "</think> Done."], "control token"),
        (["--edit", "remove", "--thought", "Hm."], "Drop --thought"),
        (["--dose", "2"], "Add --direction"),
        (["--marker-server", "http://localhost:1"], "Add --marker"),
        (["--languages", "ja"], "--thought none"),
        (["--traces", "nowhere"], "not a run folder"),
    ],
)
def test_refusals(hybrid, refusal, words, cause):
    assert cause in refusal("trace", hybrid, "--forms", "AAI-3", *words)
    assert not Path("runs").exists()
