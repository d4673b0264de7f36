"""`subject-exists`: each way to be fooled, beside a real signal."""

import numpy as np
import pytest
from probing.synthetic import Store, activations, analyse, crossed, exists, places
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from darapti.probing import foils
from darapti.probing.analysis import Analysis
from darapti.probing.contrasts import CONTRASTS
from darapti.probing.estimators import RIDGE, estimator_from
from darapti.probing.search import FOLDS, Settings
from darapti.probing.sets import Sets
from darapti.reporting.probes import findings, section
from darapti.stimuli.crossed import FOILS, LINKS

HEADLINE = "subject-exists"


@pytest.fixture(scope="module")
def table():
    return crossed()


def said(result):
    (text,) = findings("model", {"contrasts": {HEADLINE: result}})
    return text


def test_a_true_direction_is_found_where_it_starts(table):
    result = analyse(HEADLINE, Store(table, exists(table), onset=1))
    assert result["found"] and result["onset"]["layer"] == result["layer"] == 1
    assert list(result["foil_shares"]) == list(FOILS)
    assert max(map(abs, result["foil_shares"].values())) < 0.15
    assert [curve["found"] for curve in result["curves"]] == [[], *[result["estimators"]] * 2]
    assert said(result).startswith("model represents whether the subject exists.")


@pytest.mark.parametrize("foil", FOILS)
def test_what_a_foil_shares_is_not_found_and_the_foil_is_named(table, foil):
    result = analyse(HEADLINE, Store(table, exists(table) + 0.7 * exists(table, foil), onset=2))
    assert (result["status"], result["layer"]) == ("none found", 2)
    assert result["foil_shares"][foil] == pytest.approx(0.7, abs=0.1)
    assert result["checks"] == {"null": True, "foil shares": False, "intact chains": True}
    assert f"the {foil} foil" in said(result) and not any(c["found"] for c in result["curves"])


def test_the_luckiest_place_in_noise_is_not_called_a_signal():
    few = crossed(triplets=4)
    result = analyse(HEADLINE, Store(few, 0 * exists(few), seed=1), layers=60)
    assert result["curves"][result["layer"]]["share"] is not None
    assert "no probe beats every foil" in said(result) and "signal" not in said(result)


def test_a_near_miss_rules_out_no_direction_smaller_than_its_own(table):
    result = analyse(HEADLINE, Store(table, exists(table) + 0.52 * exists(table, "reversed")))
    assert result["status"] == "none found" and result["checks"]["null"]
    assert result["size"] < result["detection_limit"] < 1.5 * result["size"]


def test_a_direction_for_the_predicate_is_not_found(table):
    other_copy = (table.asserted == table.subject) != table.intact
    result = analyse(HEADLINE, Store(table, (table.link == "real") & other_copy))
    assert result["checks"] == {"null": True, "foil shares": True, "intact chains": False}
    assert not result["found"] and "intact" in said(result)


@pytest.mark.parametrize(
    "signal",
    [lambda t: exists(t) & t.intact, lambda t: t.link == "real", lambda t: t.asserted * t.subject],
    ids=["validity", "the link alone", "two terms under any link"],
)
def test_what_is_not_the_variable_is_not_found(table, signal):
    result = analyse(HEADLINE, Store(table, signal(table)))
    assert result["status"] == "none found" and not result["checks"]["null"]


def test_a_direction_of_the_detection_limit_is_found_and_a_far_smaller_one_is_not(table):
    noise = Store(table, 0 * exists(table))
    limit = analyse(HEADLINE, noise)["detection_limit"]
    search = CONTRASTS[HEADLINE].search(table, Settings())
    spread = float(search.variation(search.read(noise, "blocks.0")).square().sum(1).mean().sqrt())
    for share, found in ((1.5, True), (0.3, False)):
        store = Store(table, exists(table), strength=share * limit * spread)
        assert analyse(HEADLINE, store)["found"] == found


def test_activations_before_the_subject_have_no_interaction(table):
    class Before(Store):
        def at(self, name):
            return activations(
                table.assign(id=table.link + table.asserted.astype(str), form=""), 0, 0
            )

    result = analyse(HEADLINE, Before(table, None))
    assert (result["auroc"], result["found"], result["size"]) == (0.5, False, 0)


@pytest.mark.parametrize(
    ("triplets", "forms"),
    [(12, "crossed"), (30, "crossed"), (8, "crossed:all:chain2"), (5, "crossed:chain1:chain2")],
)
def test_no_probe_saw_the_schemas_or_the_terms_that_test_it(triplets, forms):
    sets = Sets.of(crossed(triplets, forms))
    assert set(sets.table.schema[sets.folds >= 0]) == set(sets.table.schema)
    for fold in range(FOLDS):
        trained, tested = sets.table.iloc[sets.training(fold)], sets.table[sets.folds == fold]
        assert set(trained.schema).isdisjoint(tested.schema)
        assert set(trained.group).isdisjoint(tested.group)


def test_the_saved_direction_and_its_place_owe_nothing_to_the_reserved_sets(table):
    class Spoilt(Store):
        def at(self, name):
            return np.where(unseen[:, None], -9 * super().at(name)[::-1], super().at(name))

    clean = Analysis(Store(table, exists(table), strength=2))
    chosen = clean.run(CONTRASTS[HEADLINE], table, places())["site"]
    seen = table[table.id.isin(clean.examples[HEADLINE].seen)]
    unseen = ~table.schema.isin(seen.schema).to_numpy()
    spoilt = Analysis(Spoilt(table, exists(table), strength=2))
    assert spoilt.run(CONTRASTS[HEADLINE], table, places())["site"] == chosen
    assert table.schema[unseen].nunique() == 9
    assert all(np.allclose(v, spoilt.directions[name]) for name, v in clean.directions.items())


@pytest.mark.parametrize("width", [48, 400])
def test_the_ridge_direction_is_scikit_learns_and_as_long_as_the_gap(table, width):
    search = CONTRASTS[HEADLINE].search(table, Settings())
    read = search.read(Store(table, exists(table), width=width, strength=40), "blocks.0")
    by_id = dict(zip(search.sets.ids.ravel(), read, strict=True))
    features, labels = [], []
    for ids in search.sets.ids[search.sets.training(0)]:
        cells = table[table.id.isin(ids) & ~table.intact]
        for link in LINKS:
            own = cells[cells.link == link]
            signs = np.where(own.asserted == own.subject, 0.5, -0.5)
            features.append(signs @ np.stack([by_id[id] for id in own.id]))
            labels.append(link == "real")
    alpha = RIDGE * np.square(features).sum(1).mean()
    expected = Ridge(alpha, fit_intercept=False).fit(features, labels).coef_
    vectors = search.directions(read)
    unit = vectors["ridge"] / np.linalg.norm(vectors["ridge"])
    assert unit == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    assert np.linalg.norm(vectors["ridge"]) == pytest.approx(40 * unit[0], rel=0.03)
    assert vectors["mean-difference"][0] == pytest.approx(40, abs=1)


def test_a_shares_bound_is_where_its_test_turns():
    scores = np.random.default_rng(0).normal([1, 0.3, 0, -0.2, 0.6, 0.1, 1], 0.4, (20, 7))
    for foil, bound in enumerate(foils.share_bounds(scores)):
        assert foils.t_values(foils.leads(scores, bound))[foil] == pytest.approx(1.729, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "linear"), [(LinearSVC(), True), (KNeighborsClassifier(), False)]
)
def test_any_classifier_can_be_the_probe(table, model, linear):
    settings = Settings(estimators=[estimator_from(model, 0)])
    analysis = Analysis(Store(table, exists(table), width=8, onset=1), settings)
    result = analysis.run(CONTRASTS[HEADLINE], table, places(2))
    assert (result["found"], result["layer"]) == (True, 1)
    assert result["estimator"] == type(model).__name__ and bool(analysis.directions) == linear


def test_too_few_schemas_cannot_tell():
    result = analyse(HEADLINE, Store(crossed(2), 0))
    assert result["status"] == "cannot tell" and "there are 6 on 2" in result["reason"]


@pytest.mark.parametrize("strength", [0, 6])
def test_the_figure_is_drawn_with_a_signal_and_without(table, strength):
    result = analyse(HEADLINE, Store(table, exists(table), strength=strength))
    probes = {"contrasts": {HEADLINE: result}, "dtype": "float32"}
    chart, shares, _ = section("model", probes).parts[:3]
    assert bool(chart.draw().axes[1].texts) == (shares.rows[0]["Share"] == "–") == (strength == 0)
