"""What a probe must beat: models that read no activations, under the same folds."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from darapti.probing.decoys import names_minor_subject
from darapti.probing.folds import Folds
from darapti.resampling import Floats

_MOST_FEATURES = 2000
_ENDING = 200


def surface_wins(folds: Folds, seed: int) -> Floats:
    """For each pair of syllogisms, how a model does that sees counts, length, figure and role.

    A forest can overfit so few forms, so the best single rule stands in where it does better.
    """
    table = folds.design.table
    moods, figures = table.form.str[:3], table.form.str[-1]
    counts = {kind: moods.str.count(kind) for kind in "AEIO"}
    lengths = table.text.str.len()
    numbers = {
        **counts,
        "Some": counts["I"] + counts["O"],
        "as many No as not": counts["E"] == counts["O"],
        "shortcut": names_minor_subject(table),
        "length": lengths - lengths.groupby(table.block).transform("mean"),
    }
    categories = pd.DataFrame({"f": figures, "r": table.existence, "fr": figures + table.existence})
    features = pd.concat([pd.DataFrame(numbers), pd.get_dummies(categories)], axis=1)
    models = (
        ExtraTreesRegressor(16, random_state=seed),
        DecisionTreeRegressor(max_depth=1, random_state=seed),
    )
    wins = (_wins(folds, model, features.to_numpy(float)) for model in models)
    return max(wins, key=lambda each: each[folds.validating].mean())


def text_wins(folds: Folds, texts: Sequence[str], seed: int) -> Floats:
    """For each pair, how the best of four readers of the text does. The best on the test is taken,
    which can only make it harder to beat.

    They are a linear model and a forest on its words and characters, one rule, and its length.
    """
    counts = HashingVectorizer(analyzer=_grams, alternate_sign=False, norm=None).transform(texts)
    holders = np.bincount(counts[folds.trained].indices, minlength=counts.shape[1])
    commonest = np.argsort(-holders, kind="stable")[: (holders > 1).sum() or 1]
    lengths = np.array([[len(text)] for text in texts], float)
    common = sparse.hstack([counts[:, commonest[:_MOST_FEATURES]], lengths], "csr", np.float32)
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, commonest])
    readers = (
        (Ridge(alpha=0.1), weighted),
        (ExtraTreesRegressor(32, max_features=0.1, random_state=seed), common),
        (DecisionTreeRegressor(max_depth=1, random_state=seed), common),
        (Ridge(), lengths),
    )
    return max((_wins(folds, *reader) for reader in readers), key=folds.auroc)


def _grams(text: str) -> list[str]:
    """Runs of words; the words of each line, and its first; and the characters of its end."""
    words = re.findall(r"[^\W\u2e80-\u9fff]+|\S|\n", text.casefold())
    grams = [" ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(len(words) - n + 1)]
    for back, line in enumerate(reversed(text.casefold().splitlines()[-12:])):
        own = re.findall(r"[^\W\u2e80-\u9fff]+|\S", line)
        grams += [f"{back}:{word}" for word in own] + [f"{back}^{word}" for word in own[:1]]
    ending = text[-_ENDING:]
    return grams + [f"~{ending[i : i + 3]}" for i in range(len(ending) - 2)]


@config_context(assume_finite=True, skip_parameter_validation=True)  # type: ignore[untyped-decorator]
def _wins(folds: Folds, model: Any, features: Any) -> Floats:
    labels, wins = folds.design.labels, np.full(len(folds.pairs), 0.5, np.float32)
    for fold in folds.folds:
        rows = folds.trained[fold.trained.numpy()]
        rows = rows[np.isfinite(labels[rows])]
        if len(rows) and folds.differs[fold.pairs.numpy()].any():
            scores = model.fit(features[rows], labels[rows]).predict(features[fold.scored.numpy()])
            gaps = scores[fold.first.numpy()] - scores[fold.second.numpy()]
            wins[fold.pairs.numpy()] = (np.sign(gaps * folds.signs[fold.pairs, 0].numpy()) + 1) / 2
    return wins
