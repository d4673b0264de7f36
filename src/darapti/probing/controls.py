"""What a probe must beat, besides the null, before it counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.tree import DecisionTreeRegressor

from darapti.probing.decoys import names_minor_subject
from darapti.probing.folds import Folds
from darapti.resampling import DRAWS, Floats, percentile_interval, ratio, weights

TOO_GOOD = 0.8
"""From this AUROC up, a probe is tested on the pairs that the surface baseline gets wrong."""


def _surface(table: Any) -> Floats:
    moods, figures = table.form.str[:3], table.form.str[-1]
    counts = {kind: moods.str.count(kind) for kind in "AEIO"}
    features = {
        **counts,
        "Some": counts["I"] + counts["O"],
        "as many No as not": counts["E"] == counts["O"],
        "shortcut": names_minor_subject(table),
        "length": table.length - table.groupby("block").length.transform("mean"),
    }
    categories = pd.DataFrame({"f": figures, "r": table.existence, "fr": figures + table.existence})
    return pd.concat([pd.DataFrame(features), pd.get_dummies(categories)], axis=1).to_numpy(float)


def surface_wins(folds: Folds, seed: int) -> Floats:
    """For each pair, how a model does that sees only counts, length, figure and named role.

    A forest can overfit so few forms, so the best single rule stands in where it does better.
    """
    models = (
        ExtraTreesRegressor(16, random_state=seed),
        DecisionTreeRegressor(max_depth=1, random_state=seed),
    )
    choosing = ~folds.tested & folds.differs
    return max((_wins(folds, model) for model in models), key=lambda wins: wins[choosing].mean())


def _wins(folds: Folds, model: Any) -> Floats:
    features, labels = _surface(folds.design.table), np.nan_to_num(folds.design.labels, nan=0.5)
    wins = np.full(len(folds.pairs), 0.5)
    for fold in folds.folds:
        rows = folds.fitted[fold.fitted.numpy()]
        scores = model.fit(features[rows], labels[rows]).predict(features[fold.scored.numpy()])
        gaps = scores[fold.first.numpy()] - scores[fold.second.numpy()]
        wins[fold.pairs.numpy()] = (np.sign(gaps * folds.signs[fold.pairs, 0].numpy()) + 1) / 2
    return wins


def pair_weights(folds: Folds, among: Any, clusters: Sequence[str]) -> Floats:
    """[draw, pair]. A cluster that both examples are in counts once."""
    table = folds.design.table
    first, second = folds.pairs[among].T
    product = np.ones((DRAWS, len(first)), np.float32)
    for cluster in clusters:
        codes, names = pd.factorize(table[cluster])
        drawn = weights(names).astype(np.float32)
        product *= drawn[:, codes[first]]
        product *= np.where(codes[first] == codes[second], 1, drawn[:, codes[second]])
    return product


def mean_interval(folds: Folds, values: Floats, among: Any = True) -> list[float] | None:
    """For a mean over test pairs, resampling both triplets and forms."""
    counted = folds.tested & folds.differs & among
    drawn = pair_weights(folds, counted, ("family", "form"))
    return percentile_interval(ratio(drawn @ values[counted], drawn.sum(1, dtype=float)))


def exceeds(folds: Folds, values: Floats, level: float, among: Any = True) -> bool:
    interval = mean_interval(folds, values, among)
    return interval is not None and interval[0] > level


def text_auroc(folds: Folds, texts: Sequence[str]) -> float:
    """The better of two probes on a text: on its character n-grams, and on its length.

    The n-grams of its end, where a verdict would be, count apart. Length matters because a step is
    a share of the whole trace, and so gives away how long the thinking will go on.
    """
    hashing = HashingVectorizer(analyzer="char", ngram_range=(2, 6), n_features=4096)
    parts = (hashing.transform(part) for part in (texts, [text[-200:] for text in texts]))
    grams = np.hstack([part.astype(np.float32).toarray() for part in parts])
    traces = np.array([len(text) for text in texts]) - folds.design.table.length.to_numpy()
    lengths = traces.astype(np.float32)[:, None]
    return max(float(folds.score(features).test[:, 0].max()) for features in (grams, lengths))
