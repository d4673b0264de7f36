import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

import darapti
from darapti.asking.local import Local
from darapti.causal.effects import DENOISING
from darapti.engine.model import Model
from darapti.probing.probed import Probed
from darapti.runs.folder import Folder

FEW = "AAA-1,AII-1,EIO-2,AAI-2,AEO-1,EEI-4,AAI-1,AAI-3,EAO-2"
SITE = "blocks.1.hook_resid_post"
LIGHT = {"doses": [1], "random": 1}


def save_answerer(path, retrained=()):
    """Random weights that put their probability on the labels, and are noisy in some blocks."""
    model, tokenizer = tiny.module("phi", num_hidden_layers=4), tiny.tokenizer()
    labels = [token for word in ("valid", "invalid") for token in tokenizer(word)["input_ids"]]
    with torch.no_grad():
        model.lm_head.bias[labels] = 40
        model.lm_head.weight[labels] *= 12
        for block in retrained:
            model.model.layers[block].mlp.fc2.weight.normal_(std=0.3)
    model.save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


@pytest.fixture(scope="module")
def answerer(tmp_path_factory):
    return save_answerer(tmp_path_factory.mktemp("models") / "answerer")


@pytest.fixture(scope="module")
def own_items(tmp_path_factory):
    """Each group has two subjects, each with a particular and a universal conclusion."""
    lines = ["id,group,premises,conclusion,particular"] + [
        f"{i}{word}{kind},g{i},All {i:02} {word} are bees.,"
        f"{kind} [[subject: {i:02} {word}]] are bees.,{kind == 'Some'}"
        for i in range(16)
        for word in ("ants", "old cows")
        for kind in ("Some", "All")
    ]
    path = tmp_path_factory.mktemp("items") / "mine.csv"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def own_probe(answerer, own_items):
    out = own_items.parent / "probe"
    options = {"contrasts": "particular", "positions": "subject,answer", "system": "Hi"}
    return darapti.probe(answerer, items=own_items, out=out, **options)


def clean_rows(run):
    return run.rows[(run.rows.stage == "clean") & (run.rows.direction == DENOISING)]


def test_patching_across_the_twins_names_the_planted_blocks(traditional, modern, terms, cli):
    command = ("patch", traditional, "--source", modern, "--terms", terms, "--forms", FEW, "--json")
    found = cli(*command, "--sites", "resid,block")
    assert found["changed_blocks"] == [1, 2, 3]
    assert found["rise"]["first"] in (1, 2) and found["rise"]["last"] <= 3
    effects = {(c["kind"], c["layer"]): c["effect"] for c in found["cells"]}
    residual = [effects["resid_post", layer] for layer in (0, 3, 4)]
    assert residual == pytest.approx([0, 1, 1], abs=1e-3)
    assert effects["block", 0] == pytest.approx(0, abs=1e-3)
    assert sum(effects["block", layer] for layer in (1, 2, 3)) > 0.3


def test_blocks_that_lie_apart_are_named_on_crossed_items(answerer, terms):
    other = save_answerer(Path("other"), retrained=(0, 2))
    options = {"source": other, "terms": terms, "forms": "crossed:chain1", "triplets": 1}
    run = darapti.patch(answerer, **options)
    assert "differ in blocks 0 and 2 (" in run.finding[0]
    assert "nothing to explain" in str(darapti.patch(other, **options))


def test_patching_and_steering_find_the_planted_variable(planted, nouns):
    options = {"terms": nouns, "forms": tiny.PLANTED_FORMS, "triplets": 12}
    probed = darapti.probe(planted, contrasts="subject-exists", **options)
    run = darapti.patch(planted, direction=probed, limit=4)
    carriers = {carrier["column"]: carrier["layers"] for carrier in run.metrics["carriers"]}
    assert list(carriers) == ["asserted", "subject", "answer"]
    assert tiny.PLANTED_LAYER in carriers["subject"] and run.metrics["along"]

    place = {"site": f"blocks.{tiny.PLANTED_LAYER}.hook_resid_post", "position": "subject"}
    run = darapti.steer(planted, direction=probed, triplets=1, **LIGHT, **place)
    assert run.metrics["swing"] > 90 and run.metrics["others_changed"] < 5
    rows, seen = run.rows.dropna(subset="margins"), Probed.open(probed).seen
    assert seen.schemas.isdisjoint(rows.schema) and seen.terms.isdisjoint(rows.terms.sum())
    assert set(rows.link) == {"real"}


def test_existence_pairs_have_a_gap_in_the_modern_twin(modern, probed, monkeypatch):
    options = {"forms": FEW, "direction": probed["modern"]}
    run = darapti.patch(modern, **options)
    assert run.metrics["used"] == 12 and run.metrics["opposite_verdicts"] >= 11
    assert run.metrics["source_lower"] == 0 and "not import" not in run.finding[0]
    cells = run.cells.set_index(["column", "layer"]).sort_index()
    assert (cells.loc["minor-premise"].effect == 0).all()
    assert cells.loc["answer", 4].effect.tolist() == pytest.approx([1, 1], abs=1e-3)
    assert 4 in next(c for c in run.metrics["carriers"] if c["column"] == "answer")["layers"]
    along = [
        c["effect"] for c in run.metrics["along"] if (c["column"], c["layer"]) == ("answer", 4)
    ]
    assert min(along) > 0.5 and set(run.metrics["together"]) == {"sufficiency", "necessity"}
    assert set(run.rows.cluster).isdisjoint(probed["modern"].to_dict()["splits"]["fit"])
    monkeypatch.setattr(Model, "run", None)
    assert darapti.patch(modern, **options).metrics == run.metrics


def test_a_screen_is_confirmed_by_exact_patching(answerer, terms):
    options = {
        "terms": terms,
        "forms": "AAI-3",
        "triplets": 2,
        "sites": "heads",
        "pairs": "reading",
    }
    whole, screen = (darapti.patch(answerer, method=m, **options) for m in ("exact", "screen"))
    both = screen.cells.merge(whole.cells, on=["direction", "cell"])
    assert len(both) == len(screen.cells) == 48 < len(whole.cells)
    assert both.effect_x.tolist() == pytest.approx(both.effect_y.tolist(), abs=1e-3)
    assert whole.metrics["agreement"] > 0


def test_a_users_pairs_are_shown_and_never_patched_askew(answerer, refusal):
    Path("pairs.csv").write_text(
        "Source;Target\n[[it: All]] ants are bees;[[it: No]] ants are bees\n"
        "r001/en/AAI-3+middle;r001/en/AI-1\n"
    )
    assert darapti.patch(answerer, pairs="pairs.csv", by="token").metrics["unaligned"] == 1
    run = darapti.patch(answerer, pairs="pairs.csv")
    assert run.metrics["unaligned"] == 0 and "it" in set(run.cells.column)
    assert run.tables["pairs"].Source[0] == "All ants are bees"
    Path("pairs.csv").write_text("source,base\nAll ants,All ants are bees\n")
    assert "prompts" not in darapti.patch(answerer, pairs="pairs.csv", sites=SITE).manifest
    assert "same number" in refusal("patch", answerer, "--pairs", "pairs.csv", "--by", "token")


def test_a_users_items_are_paired_and_aligned_by_their_spans(answerer, own_items, own_probe):
    run = darapti.patch(answerer, items=own_items, contrast="Particular", limit=6)
    assert all(
        pair.replace("Some", "All").split(">")[0] == pair.split(">")[1] for pair in run.rows.pair
    )
    clean = run.rows[run.rows.stage == "clean"]
    assert clean.groupby("pair").gap.sum().abs().max() == 0
    assert ((clean.source_margin - clean.margin) - clean.gap).abs().max() < 1e-6
    assert run.rows.cluster.nunique() == 6 and "subject" in set(run.cells.column)
    assert "differ in `Particular`" in run.finding[0]
    along = darapti.patch(answerer, direction=own_probe, limit=4)
    assert along.metrics["along"] and along.manifest["system"] == "Hi"


def test_what_cannot_be_done_is_refused_before_any_model_loads(
    answerer, own_items, refusal, monkeypatch
):
    monkeypatch.setattr(Model, "load", None)
    Path("one.csv").write_text("argument,kept\nAll ants are bees. So some ants are bees.,true\n")
    for arguments, message in (
        (["patch", "--items", "one.csv", "--contrast", "kept"], "no pairs"),
        (["patch", "--items", own_items, "--contrast", "particlar"], "Did you mean 'particular'"),
        (["patch", "--forms", "AAA-1"], "need a contested form"),
        (["patch", "--limit", "0"], "at least 1"),
        (["steer", "--site", "blocks.9.hook_mlp_out"], "has no site"),
        (["steer", "--position", "nowhere"], "Unknown position"),
        (["steer", "--direction", own_items.parent], "not a run folder"),
    ):
        assert message in refusal(arguments[0], answerer, *arguments[1:])


def test_labels_that_the_model_would_not_say_support_nothing(hybrid, terms):
    run = darapti.patch(hybrid, terms=terms, forms="AAI-3", sites=SITE, prefill="")
    assert clean_rows(run).label_probability.max() < 0.1 and not run.metrics["supported"]
    assert "has no finding" in run.finding[0] and not run.figures


def test_steering_moves_the_modern_twin_and_never_says_used(probed, modern, untaught, terms):
    options = {"terms": terms, "triplets": 2, "forms": f"{FEW},AAI-3+middle,AAI-3+minor"}
    run = darapti.steer(modern, direction=probed["modern"], **options)
    assert run.metrics["swing"] > 50 and "moves verdicts more than random" in run.finding[0]
    assert run.metrics["used"] is None and "is used" not in run.finding[0]
    assert (run.margins["erased"] - run.margins["direction@+0"]).abs().max() > 1
    assert run.metrics["kl"] > 0
    shifts = run.margins["direction@+1"] - run.margins["direction@-1"]
    contested, others = run.metrics["margin_shift"].values()
    assert contested > 1 and min(contested, others) < np.mean(shifts) < max(contested, others)
    unedited = probed["modern"].rows.set_index("id").margin[run.margins.index]
    assert run.margins["direction@+0"].tolist() == pytest.approx(unedited.tolist(), abs=1e-3)

    null = darapti.steer(untaught, direction=probed["modern"], **LIGHT, **options)
    assert "has no finding" in null.finding[0] and null.metrics["flipped"] is None
    assert "causal-transfer" in darapti.compare(run, null).tables
    failed = darapti.steer(
        modern, direction=probed["modern"], site="blocks.0.hook_resid_post", **LIGHT, **options
    )
    assert failed.metrics["checks"]["was found"] is False and "not count" in failed.finding[0]


def test_a_users_contrast_is_steered_on_held_out_groups_as_an_edit_would(
    answerer, own_items, own_probe
):
    run = darapti.steer(answerer, direction=own_probe, position="subject", site=SITE, **LIGHT)
    assert 0 < run.metrics["triplets"] <= 4 and run.metrics["erased"]
    direction = darapti.load_direction(own_probe, site=SITE, position="subject")
    with darapti.intervene(SITE, direction.add(1), name="add", position="subject"):
        edited = darapti.evaluate(answerer, items=own_items, system="Hi").rows.set_index("id")
    steered = run.rows.dropna(subset="margins").set_index("id")
    for ours, theirs in (("margins", "margin"), ("label_probabilities", "label_probability")):
        values = [each["direction@+1"] for each in steered[ours]]
        assert values == pytest.approx(edited[theirs][steered.index].tolist(), abs=1e-3)


def test_unlabelled_sentences_are_steered_whatever_their_groups_are_called(answerer, own_probe):
    lines = [f"g{i},All unicorns are white. So {i} unicorns are white." for i in range(16)]
    Path("new.csv").write_text("\n".join(["group,argument", *lines]))
    run = darapti.steer(answerer, direction=own_probe, items="new.csv", **LIGHT)
    assert list(run.tables["items"]) == ["Id", "Argument", "-1", "+0", "+1", "erased"]
    assert len(run.tables["items"]) == len(run.margins) == 16


def test_without_a_direction_an_earlier_probe_is_reused_or_left_alone(answerer, terms):
    options = {"terms": terms, "forms": "AAA-1,AAI-2,AEO-1,EEI-4,AAI-1,AAI-3,EAO-2"}
    probed = darapti.probe(answerer, triplets=8, contrasts="needs-import", **options)
    held = (probed.path / "probes.json").read_bytes()
    options |= {"contrast": "needs-import", "triplets": 1, **LIGHT}
    darapti.steer(answerer, **options)
    assert not list(Path().rglob("probe-for-steer-*"))
    run = darapti.steer(answerer, site="blocks.1.hook_mlp_out", out="there/run", **options)
    assert run.manifest["site"] == "blocks.1.hook_mlp_out"
    assert (probed.path / "probes.json").read_bytes() == held
    assert not (probed.path / "analyses").exists()


@pytest.mark.parametrize("verb", ["patch", "steer"])
def test_a_run_that_is_cut_short_anywhere_says_so_and_resumes(
    verb, answerer, own_probe, monkeypatch
):
    options = {"direction": own_probe, "limit": 2, **(LIGHT if verb == "steer" else {})}
    run, append, cuts = getattr(darapti, verb), Folder.append, []

    def and_copy(folder, rows):
        append(folder, rows)
        cuts.append(shutil.copytree(folder.path, f"cut-{len(cuts)}"))

    with monkeypatch.context() as patched:
        patched.setattr(Folder, "append", and_copy)
        whole = run(answerer, out="whole", **options)
    assert len(cuts) > 2 and all("unfinished" in darapti.load(cut).finding[0] for cut in cuts)
    assert run(answerer, out=cuts[len(cuts) // 2], **options).finding == whole.finding


def test_an_unrelated_model_is_refused(answerer, own_probe, hybrid, refusal):
    assert "unrelated" in refusal("steer", hybrid, "--direction", own_probe.path, "--prefill", "")
    assert "unrelated" in refusal("patch", hybrid, "--source", answerer)


@pytest.mark.parametrize("way", ["replay", "regenerate"])
def test_a_thinking_model_is_patched_and_steered(hybrid, terms, way, any_verdict):
    options = {"terms": terms, "max_tokens": 6, "thinking": way, "triplets": 2}
    model = f"{hybrid}:thinking"
    run = darapti.patch(model, pairs="control", forms="AAI-3,EAO-2", sites=SITE, **options)
    clean = clean_rows(run)
    if way == "replay":
        ends = [clean[side].str.partition("assistant\n")[2] for side in ("prompt", "source_prompt")]
        assert ends[0].equals(ends[1]) and ends[0].str.endswith("Answer:").all()
    else:
        assert set(clean.margin) <= {1, -1} and "attribution" not in set(run.rows.stage)
    probed = darapti.probe(
        hybrid, terms=terms, triplets=8, forms=FEW, contrasts="needs-import", prefill=""
    )
    options |= {"direction": probed, "doses": [500], "random": 0, "forms": "AAA-1,AAI-3"}
    margins = darapti.steer(model, site="blocks.0.hook_resid_post", **options).margins
    assert (margins["direction@+500"] != margins["direction@-500"]).any()


def test_saved_traces_give_what_generating_them_gives(hybrid, terms, any_verdict, monkeypatch):
    model = f"{hybrid}:thinking"
    own = {"terms": terms, "forms": "AAA-1,AAI-3,AAI-3+minor", "max_tokens": 6, "system": "Hi"}
    traces = darapti.evaluate(model, triplets=2, **own)
    patched = darapti.patch(model, sites=SITE, triplets=2, **own).rows
    monkeypatch.setattr(Local, "generate", None)
    again = darapti.patch(model, sites=SITE, triplets=2, traces=traces).rows
    assert again.margin.dropna().tolist() == patched.margin.dropna().tolist() != []
    for wrong, message in (
        ({"thinking": "regenerate"}, "applies to --thinking replay"),
        ({"pairs": "control"}, "no replies to these items"),
    ):
        with pytest.raises(darapti.UserError, match=message):
            darapti.patch(model, traces=traces, **wrong)


def test_an_edit_equals_a_hook_and_has_runs_of_its_own(hybrid):
    options = {"triplets": 1, "languages": "en", "forms": "AAA-1,AAI-3"}
    plain = darapti.evaluate(hybrid, **options)
    with darapti.intervene(SITE, lambda x: x.relu(), name="mine"):
        edited = darapti.evaluate(hybrid, **options)
        with pytest.raises(darapti.UserError, match="its edits is"):
            darapti.evaluate(hybrid, out=plain.path, **options)
    with darapti.intervene(SITE, lambda x: x * 2, name="mine"):
        assert darapti.evaluate(hybrid, **options).path not in (plain.path, edited.path)
    model, tokenizer = tiny.module("qwen3"), tiny.tokenizer()
    model.model.layers[1].register_forward_hook(lambda module, inputs, output: output.relu())
    labels = [
        tokenizer(strings)["input_ids"] for strings in plain.manifest["labels"]["en"].values()
    ]
    expected = [
        tiny.plain_margin(model, tokenizer(p)["input_ids"], labels) for p in plain.rows.prompt
    ]
    assert edited.rows.margin.tolist() == pytest.approx(expected, abs=1e-3)
    assert "+mine" in str(edited) and not edited.rows.margin.equals(plain.rows.margin)


def test_an_edit_reaches_generation_and_outlives_no_scope(hybrid):
    options = {
        "triplets": 1,
        "languages": "en",
        "forms": "AAA-1",
        "generate": True,
        "max_tokens": 5,
    }
    plain = darapti.evaluate(hybrid, out="before", **options).rows.reply
    with pytest.raises(ZeroDivisionError), darapti.intervene(SITE, torch.neg, name="minus"):
        assert not darapti.evaluate(hybrid, **options).rows.reply.equals(plain)
        raise ZeroDivisionError
    assert darapti.evaluate(hybrid, out="after", **options).rows.reply.equals(plain)


def test_an_edit_that_mixes_tokens_is_refused(hybrid):
    with (
        darapti.intervene(SITE, lambda x: x - x.mean(0), name="centre"),
        pytest.raises(darapti.UserError, match="by itself"),
    ):
        darapti.evaluate(hybrid, triplets=1)
