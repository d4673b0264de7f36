from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

import darapti
from darapti.api import replies
from darapti.engine.model import Model

FEW = "AAA-1,AII-1,EIO-2,AAI-2,AEO-1,EEI-4,AAI-1,AAI-3,EAO-2"
SITE = "blocks.1.hook_resid_post"


def test_patching_across_the_twins_names_the_planted_blocks(traditional, modern, terms, cli):
    command = ("patch", traditional, "--source", modern, "--terms", terms, "--forms", FEW, "--json")
    found = cli(*command, "--sites", "resid,block")
    assert found["rise"]["first"] in (1, 2) and found["rise"]["last"] <= 3
    effects = {(c["kind"], c["layer"]): c["effect"] for c in found["cells"]}
    assert [effects["resid_post", layer] for layer in (0, 3, 4)] == pytest.approx(
        [0, 1, 1], abs=1e-3
    )
    assert (
        effects["block", 0] == pytest.approx(0, abs=1e-3)
        and sum(effects["block", layer] for layer in (1, 2, 3)) > 0.3
    )


def test_existence_pairs_have_a_gap_in_the_modern_twin(modern, terms, probed, monkeypatch):
    options = {"terms": terms, "forms": FEW, "direction": probed["modern"]}
    run = darapti.patch(modern, **options)
    assert run.metrics["used"] == run.metrics["opposite_verdicts"] == 12
    assert run.metrics["source_lower"] == 0 and "not import" not in run.finding[0]
    cells = run.cells.set_index(["column", "layer"]).sort_index()
    assert (cells.loc["minor-premise"].effect == 0).all()
    assert cells.loc["answer", 4].effect.tolist() == pytest.approx([1, 1], abs=1e-3)
    along = [
        c["effect"] for c in run.metrics["along"] if (c["column"], c["layer"]) == ("answer", 4)
    ]
    assert min(along) > 0.5 and set(run.metrics["together"]) == {"sufficiency", "necessity"}
    assert set(run.rows.cluster).isdisjoint(probed["modern"].to_dict()["splits"]["fit"])
    monkeypatch.setattr(Model, "run", None)
    assert darapti.patch(modern, **options).metrics == run.metrics


def test_a_screen_is_confirmed_by_exact_patching(modern, terms):
    options = {"terms": terms, "forms": "AAI-3", "triplets": 2, "sites": "heads"}
    whole, screen = (darapti.patch(modern, method=m, **options) for m in ("exact", "screen"))
    both = screen.cells.merge(whole.cells, on=["direction", "cell"])
    assert len(both) == len(screen.cells) == 48 < len(whole.cells)
    assert both.effect_x.tolist() == pytest.approx(both.effect_y.tolist(), abs=1e-3)
    assert whole.metrics["agreement"] > 0


@pytest.mark.parametrize("kind", ["control", "valid", "emptiness", "reading"])
def test_each_kind_of_pair_differs_in_its_own_way(hybrid, kind):
    run = darapti.patch(hybrid, pairs=kind, forms="AAI-3", triplets=2, languages="en", sites=SITE)
    row = run.rows.iloc[0]
    source, target = (
        darapti.check(p.partition("\n\n")[2].partition("<")[0])
        for p in (row.giver_prompt, row.prompt)
    )
    expected = (True, kind != "control")
    assert (source.traditional, target.traditional) == expected and source.modern == (
        kind == "valid"
    )
    assert row.giver_prompt != row.prompt and (source.form == target.form) == (
        kind in ("emptiness", "reading")
    )


def test_a_users_pairs_are_never_patched_askew(hybrid, refusal):
    Path("pairs.csv").write_text(
        "Source;Target\nAll ants are bees;No ants are bees\nr001/en/AAI-3+middle;r001/en/AAI-3\n"
    )
    assert (
        darapti.patch(hybrid, pairs="pairs.csv", by="token", sites=SITE).metrics["unaligned"] == 1
    )
    assert darapti.patch(hybrid, pairs="pairs.csv", sites=SITE).metrics["unaligned"] == 0
    Path("pairs.csv").write_text("source,target\nAll ants,All ants are bees\n")
    assert "same number of tokens" in refusal(
        "patch", hybrid, "--pairs", "pairs.csv", "--by", "token"
    )


def test_steering_moves_the_modern_twin_and_a_null_direction_is_not_used(
    probed, modern, untaught, terms
):
    options = {"terms": terms, "triplets": 2, "forms": f"{FEW},AAI-3+middle,AAI-3+minor"}
    run = darapti.steer(modern, direction=probed["modern"], **options)
    assert run.metrics["checks"]["beats random directions"] and run.metrics["swing"] > 50
    assert run.metrics["erased"]["existence_gap"] < 50 and run.metrics["kl"] > 0
    shifts = [m["direction@+1"] - m["direction@-1"] for m in run.rows.margins.dropna()]
    contested, others = run.metrics["margin_shift"].values()
    assert contested > 1 and min(contested, others) < np.mean(shifts) < max(contested, others)
    unedited = probed["modern"].rows.set_index("id").margin
    for row in run.rows.dropna(subset="margins").itertuples():
        assert row.margins["direction@+0"] == pytest.approx(unedited[row.id], abs=1e-3)
    assert darapti.steer(untaught, direction=probed["untaught"], **options).metrics["used"] is False
    assert (
        "causal-transfer"
        in darapti.compare(
            run, darapti.steer(untaught, direction=probed["modern"], **options)
        ).tables
    )

    direction = darapti.load_direction(probed["modern"])
    with darapti.intervene(direction.site, direction.add(2), name="add", position="answer"):
        edited = darapti.evaluate(modern, **options | {"triplets": 4}).rows.set_index("id").margin
    for row in run.rows.dropna(subset="margins").itertuples():
        assert row.margins["direction@+2"] == pytest.approx(edited[row.id], abs=1e-3)


def test_an_unrelated_model_is_refused(probed, hybrid, modern, terms, refusal):
    assert "unrelated" in refusal(
        "steer", hybrid, "--direction", probed["modern"].path, "--terms", terms
    )
    assert "unrelated" in refusal("patch", hybrid, "--source", modern)


@pytest.mark.parametrize("way", ["replay", "regenerate"])
def test_a_thinking_model_is_patched_and_steered(hybrid, terms, way, monkeypatch):
    def by_length(reply, read, language, finished):
        """A random model states no verdict, so here any change to its reply can change one."""
        return {"reply": reply, "verdict": "valid" if len(reply) % 2 else "invalid", "status": "ok"}

    monkeypatch.setattr(replies, "reply_fields", by_length)
    options = {"terms": terms, "max_tokens": 6, "thinking": way}
    model = f"{hybrid}:thinking"
    rows = darapti.patch(model, pairs="control", forms="AAI-3,EAO-2", sites=SITE, **options).rows
    clean = rows[rows.stage == "clean"]
    if way == "replay":
        endings = [
            clean[side].str.partition("assistant\n")[2] for side in ("prompt", "giver_prompt")
        ]
        assert endings[0].equals(endings[1]) and endings[0].str.endswith("Answer:").all()
    else:
        assert set(clean.margin) <= {1, -1} and "attribution" not in set(rows.stage)
    probed = darapti.probe(hybrid, terms=terms, triplets=8, forms=FEW, contrasts="needs-import")
    options |= {"direction": probed, "contrast": "needs-import", "doses": [500], "random": 0}
    margins = darapti.steer(
        model, forms=FEW, triplets=2, site="blocks.0.hook_resid_post", **options
    ).rows.margins.dropna()
    assert any(row["direction@+500"] != row["direction@-500"] for row in margins)


def test_saved_traces_give_what_generating_them_gives(hybrid, terms, monkeypatch):
    def verdict(reply, read, language, finished):
        return {"reply": reply, "verdict": "valid", "status": "ok"}

    monkeypatch.setattr(replies, "reply_fields", verdict)
    model, asked = f"{hybrid}:thinking", {"terms": terms, "triplets": 2}
    probed = darapti.probe(hybrid, terms=terms, triplets=8, forms=FEW, contrasts="needs-import")
    steering = {"direction": probed, "contrast": "needs-import", "doses": [1], "random": 1}
    own = {"forms": "AAA-1,AAI-3,AAI-3+minor", "max_tokens": 6, "system": "Be brief."}
    traces = darapti.evaluate(model, terms=terms, triplets=8, **own)
    patched = darapti.patch(model, sites=SITE, **asked, **own).rows
    steered = darapti.steer(model, **steering, **asked, **own).rows

    monkeypatch.setattr(replies.Generator, "__call__", None)
    again = darapti.patch(model, sites=SITE, traces=traces, **asked).rows
    assert again.margin.dropna().tolist() == patched.margin.dropna().tolist() != []
    again = darapti.steer(model, traces=traces, forms="AAA-1,AAI-3,EAO-2", **steering, **asked).rows
    bare = steered[steered.existence.isna()]
    assert again.margins.dropna().tolist() == bare.margins.dropna().tolist()
    for wrong, message in (
        ({"thinking": "regenerate"}, "applies to --thinking replay"),
        ({"pairs": "control"}, "no replies to these items"),
        ({"forms": "EAO-2"}, "none of these --forms"),
    ):
        with pytest.raises(darapti.UserError, match=message):
            darapti.patch(model, traces=traces, **asked, **wrong)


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
