"""Activations with a known signal, for items of the real benchmark."""

import numpy as np
import pandas as pd
import tiny

from darapti.probing.contrasts import examples
from darapti.stimuli.families import build_items


def table(triplets=16, readings=False, verdict=lambda item: "valid"):
    items = build_items(map(tiny.triplet, range(triplets)), "controls", readings=readings)
    return examples([item.to_row() | {"verdict": verdict(item), "prompt": ""} for item in items])


def activations(table, signal, seed, width=48, strength=6):
    """Noise for each item, triplet, form and form with its premise; and `signal` along axis 0."""
    random = np.random.default_rng(seed)
    found = np.zeros((len(table), width))
    for groups in (table.id, table.triplet, table.form, table.form + table.existence):
        codes, names = pd.factorize(groups)
        found += 0.5 * random.normal(size=(len(names), width))[codes]
    found[:, 0] += strength * np.asarray(signal, float)
    return found.astype(np.float32)


class Store:
    """Stands in for activations on disk, with the signal from layer `onset` up."""

    def __init__(self, table, signal, seed, onset=0):
        self.table, self.signal, self.seed, self.onset = table, signal, seed, onset

    def read(self, name, ids):
        layer = int(name.split(".")[1])
        found = activations(self.table, self.signal * (layer >= self.onset), [self.seed, layer])
        return found[pd.Index(self.table.id).get_indexer(ids)]
