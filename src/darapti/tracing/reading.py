"""Whether the subject's existence can be read along a trace: from a direction, and from the text.

Traces are compared in pairs whose items differ only in whether the subject is known to exist.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from darapti.behaviour.estimates import Estimate, coded
from darapti.logic.propositions import counter_model, there_are
from darapti.resampling import Floats
from darapti.tracing.measures import Figure, Sample, cut_at
from darapti.tracing.record import Trace

SHARES = (0, 25, 50, 75, 100)
_FOLDS = 4


@dataclass(frozen=True)
class Reading:
    share: int
    """Of the trace's sentences."""
    direction: Figure
    """The pairs that it puts in the right order. Chance is 50."""
    text: Figure
    beats_text: bool
    """And chance, allowing for the number of shares."""


def pairs(sample: Sample) -> list[tuple[Trace, Trace]]:
    """The one whose subject exists comes first. No trace is in two."""
    cells: dict[object, tuple[list[Trace], list[Trace]]] = defaultdict(lambda: ([], []))
    for trace, pattern in zip(sample.traces, sample.patterns, strict=True):
        if argument := pattern.argument:
            subject = there_are(argument.conclusion.subject)
            unknown = counter_model(argument.premises, subject, "modern") is not None
            shared = ("group", "language", "sample", "link", "subject", "predicate")
            key = pattern.form, len(argument.premises), *map(trace.row.get, shared)
            cells[key][unknown].append(trace)
    return [pair for cell in cells.values() for pair in zip(*cell, strict=False)]


def readings(matched: list[tuple[Trace, Trace]]) -> list[Reading]:
    if not matched:
        return []
    traces = [trace for pair in matched for trace in pair]
    clusters = coded([first.id.partition("#")[0] for first, _ in matched])

    def wins(scores: Floats) -> Estimate:
        return Estimate.mean((np.sign(scores[::2] - scores[1::2]) + 1) / 2, clusters)

    found = []
    for share in SHARES:
        read = wins(np.array([trace.path["readings"][cut_at(trace, share)] for trace in traces]))
        text = wins(_from_the_text(traces, share))
        level = 0.025 / len(SHARES)
        beats = read.exceeds(0.5, level=level) and (read - text).exceeds(level=level)
        found.append(Reading(share, Figure.percent(read), Figure.percent(text), beats))
    return found


def _from_the_text(traces: list[Trace], share: int) -> Floats:
    """A linear reader of the argument and the trace so far, fitted on the other groups' traces."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # Late: it is slow to import.
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GroupKFold, cross_val_predict

    groups = [trace.row["group"] for trace in traces]
    if len(set(groups)) < 2:
        return np.full(len(traces), np.nan)
    texts = [
        "\n".join([*t.row["premises"], t.row["conclusion"], *t.sentences[: cut_at(t, share)]])
        for t in traces
    ]
    words = {"token_pattern": r"[^\W\u2e80-\u9fff]+|\S", "ngram_range": (1, 3)}
    features = TfidfVectorizer(sublinear_tf=True, **words).fit_transform(texts)
    labels, folds = np.resize([1, 0], len(traces)), GroupKFold(min(_FOLDS, len(set(groups))))
    return cross_val_predict(Ridge(0.1), features, labels, groups=groups, cv=folds).round(6)
