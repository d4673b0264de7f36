"""The contrasts on syllogisms: each way to be fooled, beside a real signal."""

import numpy as np
import pytest
from probing import synthetic

from darapti.probing import detection
from darapti.probing.contrasts import CONTRASTS
from darapti.probing.decoys import names_minor_subject, names_no_affirmed_predicate
from darapti.reporting.probes import findings


@pytest.fixture(scope="module")
def table():
    return synthetic.syllogisms()


def analyse(contrast, table, signal, *, seed=0, **settings):
    store = synthetic.Store(table, signal, seed, onset=1, width=24)
    return synthetic.analyse(contrast, store, layers=2, **settings)


@pytest.mark.parametrize(
    ("contrast", "kind"), [("existence", "right"), ("needs-import", "contested")]
)
def test_a_planted_direction_is_found_where_it_starts(table, contrast, kind):
    result = analyse(contrast, table, table.kind == kind)
    assert result["found"] and result["onset"] == {"layer": 1, "interval": [1, 1]}
    assert min(entry["auroc"] for entry in result["transfer"]) > 0.7


@pytest.mark.parametrize(("kinds", "level"), [(["contested"], 0), (["contested", "valid"], 1)])
def test_traditional_validity_passes_for_needs_import_but_is_called_so(table, kinds, level):
    result = analyse("needs-import", table, table.kind.isin(kinds))
    assert result["found"] and result["valid_level"] == pytest.approx(level, abs=0.2)
    (said,) = findings("model", {"contrasts": {"needs-import": result}})
    assert ("no evidence of import" in said) == bool(level)


def test_needs_import_without_the_valid_forms_has_no_level(table):
    table = table[table.kind != "valid"].reset_index(drop=True)
    assert analyse("needs-import", table, table.kind == "contested")["valid_level"] is None


def test_noise_that_is_tied_to_forms_is_not_found(table):
    result = analyse("existence", table, table.kind == "none")
    assert result["status"] == "none found" and not result["checks"]["null"]
    assert 0.1 < result["detection_limit"] < 3


def test_a_missed_direction_does_not_lower_the_limit_and_a_confound_raises_it(table, monkeypatch):
    def limit(signal, strength):
        store = synthetic.Store(table, signal, width=24, strength=strength)
        result = synthetic.analyse("existence", store, layers=1)
        assert result["status"] == "none found"
        return result["detection_limit"]

    in_noise = limit(table.kind == "right", 0)
    assert limit(table.kind == "right", 1.6) >= in_noise
    assert limit(names_no_affirmed_predicate(table), 6) > 1.5 * in_noise
    # However easy the scrambled trials are, the size must be found in the run as it is.
    monkeypatch.setattr(detection, "_scrambled", lambda _, activations, __: activations / 4)
    assert limit(table.kind == "right", 0) == in_noise


@pytest.mark.parametrize(
    ("rule", "auroc"), [(names_minor_subject, 0.7), (names_no_affirmed_predicate, 0.99)]
)
def test_a_rule_about_wording_is_not_found(table, rule, auroc):
    result = analyse("existence", table, rule(table))
    last = result["curves"][-1]
    assert max(last["logistic"], last["mean-difference"]) > auroc and last["barred"]
    assert not result["found"]


def test_a_rule_about_wording_neither_hides_a_real_direction_nor_sets_its_onset(table):
    class Both(synthetic.Store):
        def read(self, name, ids):
            real = name.startswith("blocks.2")
            self.signal = table.kind == "right" if real else 3 * names_no_affirmed_predicate(table)
            return super().read(name, ids)

    result = synthetic.analyse("existence", Both(table, None))
    assert [bool(curve["found"]) for curve in result["curves"]] == [False, False, True]
    assert result["found"] and result["layer"] == result["onset"]["layer"] == 2
    assert result["decodable"]["layer"] == 0


def test_counting_negations_is_not_found(table):
    parity = table.form.str.count("E") == table.form.str.count("O")
    result = analyse("needs-import", table, parity)
    assert result["checks"]["null"] and not result["found"]


def test_the_papers_contrast_never_counts(table):
    result = analyse("paper", table, table.kind == "contested")
    assert (result["auroc"], result["found"]) == (1, False) and result["surface_auroc"] > 0.95


def test_a_direction_that_is_only_validity_is_shown_to_be(table):
    apart, same = (
        analyse("existence", table, table.kind.isin(kinds), rivals=[CONTRASTS["validity"]])[
            "rivals"
        ]
        for kinds in (["right"], ["right", "valid"])
    )
    assert same["cosines"]["validity"] > 0.8 > 0.3 > abs(apart["cosines"]["validity"])
    assert same["norm_left"] < 0.6 < 0.9 < apart["norm_left"]


def test_stance_is_net_of_what_the_instruction_does_to_every_form():
    table = synthetic.syllogisms(readings=True)
    told = table.reading == "modern"
    assert not analyse("stance", table, told)["found"]
    assert analyse("stance", table, told & (table.kind == "contested"))["found"]


def test_a_verdict_is_found_within_forms_beside_a_text_baseline():
    random = np.random.default_rng(0)
    table = synthetic.syllogisms(verdict=lambda item: random.choice(["valid", "invalid", None]))
    words = table.set_index("id").verdict.map({1: "So it holds.", 0: "So it fails."}).fillna("")
    texts = {"before-thinking": dict.fromkeys(table.id, "Hm."), "thinking-end": words.to_dict()}
    texts["thinking-50"] = {id: "x" * (900 + ("holds" in text)) for id, text in words.items()}
    result = analyse("verdict", table, table.verdict == 1, texts=texts)
    assert result["text"].pop("thinking-50") == 1  # Length alone gives it away.
    assert result["found"] and result["text"] == {"before-thinking": 0.5, "thinking-end": 1}
    absent = analyse("verdict", table, table.form == "AAI-3", texts=texts)
    said = [
        " ".join(findings("model", {"contrasts": {"verdict": absent | {"status": status}}}))
        for status in ("none found", "cannot tell")
    ]
    assert not absent["found"] and ["At no step" in text for text in said] == [True, False]


def test_a_small_sample_cannot_tell():
    table = synthetic.syllogisms(7)
    result = analyse("existence", table, table.kind == "right")
    assert (result["found"], result["status"]) == (False, "cannot tell")
    assert "at least 8 triplets" in result["reason"]


def test_a_null_that_nothing_could_beat_cannot_tell(table):
    few = table[table.form.isin(["AAI-1", "AEO-2", "AAI-3", "EAO-4", "AAI-2", "AEO-1"])]
    result = analyse("existence", few, few.kind == "right")
    assert result["status"] == "cannot tell" and "perfect probe" in result["reason"]


def test_two_forms_leave_none_to_train_on_so_it_cannot_tell_but_has_curves(table):
    few = table[table.form.isin(["AAI-1", "AAI-3"])]
    result = analyse("existence", few, few.kind == "right")
    assert (result["status"], result["auroc"], len(result["curves"])) == ("cannot tell", 0.5, 2)
