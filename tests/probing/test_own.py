"""A user's contrast on a user's items."""

import numpy as np
import pytest
from probing.synthetic import Store, analyse, own, places, syllogisms
from sklearn.tree import DecisionTreeClassifier

from darapti.probing.contrasts import Own
from darapti.probing.estimators import estimator_from
from darapti.probing.folds import Folds
from darapti.probing.search import MOST_TRAINED, Settings

COUNT = 80
LABELS = np.arange(COUNT) % 2


def texts(count=COUNT):
    words = np.random.default_rng(0).choice(["ant", "bee", "cow", "dog", "elk", "fox"], (count, 8))
    return [" ".join(line) for line in words]


def contrast(table, labels):
    return Own("mine", dict(zip(table.id, map(bool, labels), strict=True)))


def test_it_is_found_where_it_is():
    table = own(texts())
    result = analyse(contrast(table, LABELS), Store(table, LABELS, onset=2))
    assert (result["found"], result["layer"]) == (True, 2) and result["surface_auroc"] < 0.75


def test_in_noise_it_is_seldom_found_and_choosing_a_site_does_not_flatter():
    table = own(texts())
    search = contrast(table, LABELS).search(table, Settings())
    results = []
    for store in (Store(table, 0 * LABELS, seed, width=8) for seed in range(20)):
        measured = {at: search.measure(search.read(store, at.key)) for at in places(8)}
        results.append(search.describe(measured, store))
    best = [max(curve["logistic"] for curve in result["curves"]) for result in results]
    assert sum(all(result["checks"].values()) for result in results) <= 2
    assert abs(np.mean([result["auroc"] for result in results]) - 0.5) < 0.05 < np.mean(best) - 0.55


@pytest.mark.parametrize(
    "mark",
    [lambda t: f"not {t}", lambda t: t.replace(" ", " 不", 1), lambda t: f"{t} {t}"],
    ids=["a word", "a character", "length"],
)
def test_it_is_not_found_when_the_text_explains_it(mark):
    table = own([mark(text) if y else text for text, y in zip(texts(), LABELS, strict=True)])
    result = analyse(contrast(table, LABELS), Store(table, LABELS))
    assert result["auroc"] == 1 and not result["found"]
    assert "the text alone explains it" in result["reason"]


def test_what_belongs_to_a_group_is_not_found():
    """Each group has one label and noise of its own, so only a split group would give it away."""
    groups = np.arange(COUNT) // 5
    table = own(texts(), groups)
    result = analyse(contrast(table, groups % 2), Store(table, 0 * groups, width=400))
    assert not result["checks"]["null"]


def test_copies_of_an_argument_stay_in_one_fold():
    table = own(texts(40) * 2)
    design = contrast(table, LABELS).design(table, 0)
    assert (design.table.groupby("text").fold.nunique() == 1).all()


def test_shuffles_keep_the_make_up_of_each_group():
    groups = np.arange(COUNT) // 4
    labels = np.where(groups < 12, groups % 2, LABELS)
    table = own(texts(), groups)
    shuffled = contrast(table, labels).design(table, 0).shuffled(30, 0)
    sums = shuffled.reshape(20, 4, -1).sum(1)
    assert set(sums[:12].ravel()) == {0, 4} and set(sums[12:].ravel()) == {2}
    assert (shuffled[:48].std(1) > 0).any() and (shuffled[48:].std(1) > 0).all()


def test_a_classifier_meets_the_same_null():
    table = own(texts())
    estimators = [estimator_from(DecisionTreeClassifier(max_depth=1), 0)]
    store = Store(table, LABELS, onset=1, width=4)
    result = analyse(contrast(table, LABELS), store, layers=2, estimators=estimators)
    assert (result["found"], result["layer"], result["p"]) == (True, 1, 0.05)


def test_the_work_is_bounded_and_a_rare_class_is_all_trained_on():
    labels = np.arange(6000) % 100 == 0
    table = own([str(i) for i in range(6000)])
    folds = Folds(contrast(table, labels).design(table, 0))
    assert max(len(fold.trained) for fold in folds.folds) < 1.1 * MOST_TRAINED
    assert len(folds.pairs) == len(np.unique(folds.pairs, axis=0)) == 20_000
    assert labels[folds.trained].sum() == 60


def test_labels_on_syllogisms_are_shuffled_by_what_they_belong_to():
    table = syllogisms(8)
    for labels, unit in ((table.form.str.contains("E"), "form"), (table["empty"], "triplet")):
        assert contrast(table, labels).search(table, Settings()).design.unit == unit
