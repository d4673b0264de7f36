"""Made-up answers to the built-in items."""

from functools import cache
from random import Random

from darapti.stimuli.options import ItemOptions


@cache
def asked(triplets=8, forms="default", languages="en"):
    options = ItemOptions(triplets=triplets, forms=forms, languages=languages)
    return [item.to_row() for item in options.build_items()]


def answered(accepts, triplets=8, forms="default", *, errors=0.0, seed=0, languages="en"):
    """`accepts` gives a row's verdict, None for an unclear reply, or a margin."""
    random, rows = Random(seed), []
    for row in asked(triplets, forms, languages):
        view, fields = accepts(row), {}
        if isinstance(view, float):
            view, fields = view > 0, {"margin": view, "label_probability": 0.99}
        if view is None:
            rows.append(row | {"verdict": None, "status": "unclear"})
        else:
            verdict = "valid" if bool(view) != (random.random() < errors) else "invalid"
            rows.append(row | fields | {"verdict": verdict, "status": "ok"})
    return rows


def modern(row):
    return row["modern"]


def traditional(row):
    return bool(row["traditional"])


def negative(sentence):
    return sentence.startswith("No ") or " are not " in sentence


def counts_some(row):
    return row["conclusion"].startswith("Some") == any(
        p.startswith("Some") for p in row["premises"]
    )


def no_negative_premise(row):
    return not any(map(negative, row["premises"]))
