"""Probing: time beside scikit-learn, and memory at the size of an 8B model."""

import resource
import sys
import time
from dataclasses import asdict
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from setting import compared, timed
from sklearn.linear_model import LogisticRegression

import darapti
from darapti.logic.forms import forms_in
from darapti.options import Options
from darapti.probing.analysis import Analysis
from darapti.probing.contrasts import CONTRASTS
from darapti.probing.estimators import ESTIMATORS, PENALTY
from darapti.probing.examples import examples
from darapti.probing.folds import Folds
from darapti.probing.places import Place
from darapti.probing.search import feature_scale, rounding
from darapti.probing.stored import activations_of
from darapti.runs.folder import Folder

SHUFFLES = 199
BOTH = [ESTIMATORS["mean-difference"], ESTIMATORS["logistic"]]


def probe(setting):
    """The `existence` contrast on real activations: every layer, fold and shuffle.

    scikit-learn is timed on the true labels at every layer and on one shuffle of each, and its
    time is scaled up to all the shuffles. It fits the logistic probe alone; we fit both.
    """
    with TemporaryDirectory() as home:
        forms = [f"{form}+{term}" for form in forms_in("contested") for term in ("minor", "middle")]
        options = asdict(setting.options) | {"triplets": 16, "forms": forms}
        folder = Folder(darapti.evaluate(setting.model, out=home, sites="resid", **options).path)
        design, store = (
            CONTRASTS["existence"].design(examples(folder.rows()), 0),
            activations_of(folder),
        )
        sites = setting.subject.sites.select(["resid"])
        layers = [design.read(store, Place(site.name, "answer").key) for site in sites]

    def fast(part):
        folds = Folds(design, shuffles=SHUFFLES)
        return np.array([folds.score(BOTH, x).test[1, [0, i + 1]] for i, x in enumerate(part)])

    folds = Folds(design, shuffles=SHUFFLES)
    roles = pd.get_dummies(design.table.existence).to_numpy(np.float32)

    def loop(part):
        aurocs = []
        for i, x in enumerate(part):
            centred = folds.centred(x)
            scale = feature_scale(BOTH[1], centred[folds.trained], rounding(x))
            features = np.hstack([(centred / scale).numpy(), roles])
            aurocs.append([_auroc(folds, features, folds.labels[:, s].numpy()) for s in (0, i + 1)])
        return np.array(aurocs)

    (aurocs, ours), (expected, theirs) = timed(fast, layers, 1), timed(loop, layers, 1)
    fits = len(layers) * len(folds.folds) * (1 + SHUFFLES)
    error = abs(aurocs - expected).max()
    scaled = theirs * (1 + SHUFFLES) / 2
    return compared(
        "scikit-learn", ours, scaled, fits, error, peer_sampled=f"2 of {1 + SHUFFLES} labellings"
    )


def _auroc(folds, features, labels):
    wins = []
    for fold in folds.folds:
        rows = folds.trained[fold.trained]
        fit = LogisticRegression(C=1 / (PENALTY * len(rows)), fit_intercept=False)
        scores = features @ fit.fit(features[rows], labels[rows]).coef_[0]
        a, b = folds.pairs[fold.pairs.numpy()[folds.tested[fold.pairs]]].T
        wins += list(((scores[a] > scores[b]) == (labels[a] > labels[b]))[labels[a] != labels[b]])
    return np.mean(wins)


class _Synthetic:
    """Stands in for 20 GB on disk. Like the real store, it holds one site at a time."""

    def read(self, name, ids):
        return np.random.default_rng(list(name.encode())).random((len(ids), 4096), np.float32)


def memory(setting):
    """The peak for the contrasts on all the syllogisms, at a width of 4,096."""
    table = examples([item.to_row() for item in Options(forms="controls").build_items()])
    places = [Place(f"blocks.{layer}.hook_resid_post", "answer") for layer in range(setting.layers)]
    start, analysis = time.perf_counter(), Analysis(_Synthetic())
    for name in ("existence", "needs-import", "paper"):
        analysis.run(CONTRASTS[name], table, places)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "items": len(table),
        "layers": len(places),
        "peak_gb": peak / 1e9,
        "seconds": time.perf_counter() - start,
    }
