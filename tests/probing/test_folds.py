from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from probing import synthetic
from sklearn.linear_model import LogisticRegression

from darapti.probing.contrasts import CONTRASTS
from darapti.probing.design import Design
from darapti.probing.estimators import ESTIMATORS, PENALTY
from darapti.probing.examples import examples
from darapti.probing.folds import Folds
from darapti.probing.search import MOST_TRAINED, feature_scale, rounding
from darapti.stimuli.families import build_items

BOTH = [ESTIMATORS["mean-difference"], ESTIMATORS["logistic"]]


@pytest.fixture(scope="module")
def table():
    return synthetic.syllogisms()


def plain_aurocs(folds, x, shuffle):
    """One scikit-learn fit and one explicit mean difference for each fold."""
    table, y = folds.design.table, folds.labels[:, shuffle].numpy()
    centred = folds.centred(x)
    scale = feature_scale(BOTH[1], centred[folds.trained], rounding(x))
    roles = table.existence.to_numpy()[:, None] == table.existence.unique().to_numpy()
    standard = np.hstack([(centred / scale).numpy(), roles])
    wins = []
    for fold in folds.folds:
        rows = folds.trained[fold.trained]
        pairs = [
            (a, b) for a, b in folds.pairs[fold.pairs[folds.tested[fold.pairs]]] if y[a] != y[b]
        ]
        difference = sum(
            x[a] - x[b]
            for block in set(table.block[rows])
            for members in [rows[table.block[rows] == block]]
            for a in members[y[members] == 1]
            for b in members[y[members] == 0]
        )
        fit = LogisticRegression(C=1 / (PENALTY * len(rows)), fit_intercept=False, tol=1e-6)
        scores = np.stack(
            [x @ difference, fit.fit(standard[rows], y[rows]).decision_function(standard)]
        )
        wins += [(scores[:, a] > scores[:, b]) == (y[a] > y[b]) for a, b in pairs]
    return np.mean(wins, axis=0)


@pytest.mark.parametrize(("contrast", "width"), [("existence", 300), ("needs-import", 48)])
def test_the_fast_path_equals_a_plain_loop(table, contrast, width):
    design = CONTRASTS[contrast].design(table, 0)
    folds = Folds(design, shuffles=2)
    x = synthetic.activations(design.table, design.labels, 0, width, strength=2 + width / 300)
    fast = folds.score(BOTH, x).test
    assert 0.6 < fast[0, 0] < 0.99
    for shuffle in (0, 2):
        assert fast[:, shuffle] == pytest.approx(plain_aurocs(folds, x, shuffle), abs=0.015)


@pytest.mark.parametrize("contrast", ["existence", "needs-import", "emptiness"])
def test_a_pairs_probe_saw_neither_its_forms_nor_its_terms(table, contrast):
    design = CONTRASTS[contrast].design(table, 0)
    folds = Folds(design, shuffles=1)
    assert sum(len(fold.pairs) for fold in folds.folds) == len(folds.pairs) > 0
    for fold in folds.folds:
        trained, scored = (design.table.iloc[i] for i in (folds.trained[fold.trained], fold.scored))
        assert set(trained.form).isdisjoint(scored.form)
        assert set(trained.triplet).isdisjoint(scored.triplet)


def test_the_labels_of_a_fold_play_no_part_in_choosing_its_site(table):
    design = CONTRASTS["needs-import"].design(table, 0)
    x = synthetic.activations(design.table, design.labels, 0, strength=1)
    turned = design.table.label.where(design.table.fold != 3, 1 - design.table.label)
    scores = []
    for each in (design, Design(design.table.assign(label=turned), "form")):
        folds = Folds(each, shuffles=1)
        scores.append(folds.inner_scores(BOTH, [folds.features(e, x) for e in BOTH]))
    holds = np.array([bool(fold.held & 1 << 3) for fold in folds.folds])
    moved = np.abs(scores[0] - scores[1]).max(0)
    assert moved[holds].max() < 1e-6 and moved[~holds].min() > 1e-3


def test_shuffles_move_whole_forms(table):
    design = CONTRASTS["existence"].design(table, 0)
    shuffled = design.shuffled(20, seed=0)
    assert (shuffled[:, 0] == design.labels).all() and len(np.unique(shuffled.T, axis=0)) > 15
    for labels in shuffled.T:
        needs = design.table[labels == 1].groupby("form").existence.unique()
        assert sorted(term for (term,) in needs) == ["major"] + ["middle"] * 3 + ["minor"] * 5


def test_a_direction_points_to_the_first_class_and_is_as_long_as_the_gap(table):
    design = CONTRASTS["existence"].design(table, 0)
    x = synthetic.activations(design.table, design.labels, 0, strength=50)
    vectors = Folds(design).directions(BOTH, x)
    assert vectors["mean-difference"][0] == pytest.approx(50, abs=1)
    logistic = torch.tensor(vectors["logistic"])
    gap = torch.tensor(vectors["mean-difference"]) @ logistic / logistic.norm()
    assert float(logistic.norm()) == pytest.approx(float(gap), rel=1e-4)


def test_triplets_that_share_a_term_share_a_split():
    triplets = [replace(tiny.triplet(i), major=f"cows {i // 3}") for i in range(30)]
    rows = [item.to_row() for item in build_items(triplets, "AAI-3")]
    table = examples(rows).assign(major=[row["major"] for row in rows])
    assert table.cluster.nunique() == 10 and table.split.nunique() == 3
    assert (table.groupby("major").split.nunique() == 1).all()


def test_the_training_examples_are_bounded():
    design = CONTRASTS["needs-import"].design(synthetic.syllogisms(100, forms="bare"), 0)
    assert len(Folds(design).trained) == MOST_TRAINED


def test_a_verdict_from_labels_that_the_model_would_not_say_is_no_label():
    rows = [
        item.to_row() | {"verdict": "valid"} for item in build_items([tiny.triplet(0)], "AAI-3")
    ]
    verdicts = [examples([rows[0] | {"label_probability": p}]).verdict[0] for p in (0.9, 0.1)]
    assert verdicts == pytest.approx([1, np.nan], nan_ok=True)
