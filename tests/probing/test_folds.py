from dataclasses import replace

import numpy as np
import pytest
import tiny
from probing import synthetic
from sklearn.linear_model import LogisticRegression

from darapti.probing.contrasts import MOST_FITTED, Design, examples
from darapti.probing.folds import PENALTY, Folds
from darapti.stimuli.families import build_items


@pytest.fixture(scope="module")
def table():
    return synthetic.table()


def plain_aurocs(folds, x, shuffle):
    """One scikit-learn fit and one explicit mean difference for each fold."""
    table, y = folds.design.table, folds.labels[:, shuffle].numpy()
    centred, scale = (tensor.numpy() for tensor in folds.features(x))
    roles = table.existence.to_numpy()[:, None] == table.existence.unique().to_numpy()
    standard = np.hstack([centred / scale, roles])
    wins = []
    for fold in folds.folds:
        rows = folds.fitted[fold.fitted]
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


@pytest.mark.parametrize("contrast", ["existence", "needs-import"])
def test_the_fast_path_equals_a_plain_loop(table, contrast):
    design = Design.of(contrast, table)
    folds = Folds(design, shuffles=2)
    x = synthetic.activations(design.table, design.labels, 0, strength=2)
    fast = folds.score(x).test
    assert 0.6 < fast[1, 0] < 0.99
    for shuffle in (0, 2):
        assert fast[:, shuffle] == pytest.approx(plain_aurocs(folds, x, shuffle), abs=0.01)


@pytest.mark.parametrize("contrast", ["existence", "needs-import", "emptiness"])
def test_a_pairs_probe_saw_neither_its_forms_nor_its_terms(table, contrast):
    design = Design.of(contrast, table)
    folds = Folds(design, shuffles=1)
    assert sum(len(fold.pairs) for fold in folds.folds) == len(folds.pairs) > 0
    for fold in folds.folds:
        fitted, scored = (design.table.iloc[i] for i in (folds.fitted[fold.fitted], fold.scored))
        assert set(fitted.form).isdisjoint(scored.form) and set(fitted.minor).isdisjoint(
            scored.minor
        )


def test_shuffles_move_whole_forms(table):
    design = Design.of("existence", table)
    shuffled = design.shuffled(20, seed=0)
    assert (shuffled[:, 0] == design.labels).all() and len(np.unique(shuffled.T, axis=0)) > 15
    for labels in shuffled.T:
        needs = design.table[labels == 1].groupby("form").existence.unique()
        assert sorted(term for (term,) in needs) == ["major"] + ["middle"] * 3 + ["minor"] * 5


def test_a_direction_points_to_the_first_class_and_is_as_long_as_the_gap(table):
    design = Design.of("existence", table)
    found = Folds(design).directions(
        synthetic.activations(design.table, design.labels, 0, strength=50)
    )
    assert found["mean-difference"][0] == pytest.approx(50, abs=1)
    assert found["logistic"][0] > 0


def test_triplets_that_share_a_term_share_a_split():
    triplets = [replace(tiny.triplet(i), major=f"cows {i // 3}") for i in range(30)]
    items = build_items(triplets, "AAI-3")
    found = examples([item.to_row() | {"verdict": None, "prompt": ""} for item in items])
    assert found.family.nunique() == 10 and found.split.nunique() == 3
    assert (found.groupby("major").split.nunique() == 1).all()


def test_the_fitted_examples_are_bounded():
    assert len(Folds(Design.of("needs-import", synthetic.table(120))).fitted) == MOST_FITTED
