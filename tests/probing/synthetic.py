"""Activations with a known signal, for the real items."""

import zlib
from functools import cache

import numpy as np
import pandas as pd
import tiny

from darapti.probing.analysis import Analysis
from darapti.probing.contrasts import CONTRASTS
from darapti.probing.examples import examples
from darapti.probing.places import Place
from darapti.probing.search import Settings
from darapti.rows import plain
from darapti.stimuli.families import build_items
from darapti.stimuli.options import ItemOptions


def syllogisms(triplets=16, readings=False, verdict=lambda item: "valid", forms="controls"):
    items = build_items(map(tiny.triplet, range(triplets)), forms, readings=readings)
    return examples([item.to_row() | {"verdict": verdict(item)} for item in items])


@cache
def crossed(triplets=12, forms="crossed"):
    items = ItemOptions(triplets=triplets, languages="en", forms=forms).build_items()
    return examples([item.to_row() for item in items])


def own(texts, groups=None):
    blank = {"family": "own", "language": "en", "reading": None, "sample": 0, "premises": []}
    groups = range(len(texts)) if groups is None else groups
    return examples(
        [
            blank | {"id": f"{i:05}", "group": f"g{group}", "conclusion": text}
            for i, (text, group) in enumerate(zip(texts, groups, strict=True))
        ]
    )


def exists(table, link="real"):
    return (table.link == link) & (table.asserted == table.subject)


def activations(table, signal, seed, width=48, strength=6):
    """Noise for each item, group, form and form with its premise; and `signal` along axis 0."""
    random = np.random.default_rng(seed)
    noise = np.zeros((len(table), width))
    for groups in (table.id, table.group, table.form, table.form + table.existence):
        codes, names = pd.factorize(groups)
        noise += 0.5 * random.normal(size=(len(names), width))[codes]
    noise[:, 0] += strength * np.asarray(signal, float)
    return noise.astype(np.float32)


class Store:
    """Stands in for activations on disk, with the signal from layer `onset` up."""

    def __init__(self, table, signal, seed=0, onset=0, **sizes):
        self.table, self.signal, self.seed = table, signal, seed
        self.onset, self.sizes, self.index = onset, sizes, pd.Index(table.id)

    def at(self, name):
        signal = self.signal * (int(name.split(".")[1]) >= self.onset)
        return activations(self.table, signal, [self.seed, zlib.crc32(name.encode())], **self.sizes)

    def read(self, name, ids):
        return self.at(name)[self.index.get_indexer(ids)]


def places(layers=3, position="answer"):
    return [Place(f"blocks.{layer}.hook_resid_post", position) for layer in range(layers)]


def analyse(contrast, store, layers=3, **settings):
    """The result, as probes.json would hold it."""
    contrast = CONTRASTS[contrast] if isinstance(contrast, str) else contrast
    analysis = Analysis(store, Settings(store.seed, **settings))
    return plain(analysis.run(contrast, store.table, places(layers)))
