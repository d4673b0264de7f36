"""How large a direction would have been found? Add one to the run's own activations, and look."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from darapti.probing.places import Place
from darapti.probing.records import Detection, Measured
from darapti.probing.search import Search, Store, spread
from darapti.runs.activations import Array

SIZES = [float(f"{2 ** (step / 2):.2g}") for step in range(-20, 11)]
"""The gap between the classes, over the activations' spread."""
POWER = 0.8

Trial = tuple[Place, Array, Array]
"""A place, its activations, and a direction of size 1."""


def detection_limit(
    search: Search[Any], measurements: Mapping[Place, Any], store: Store, seed: int, above: float
) -> Measured:
    """The least size `above` a given one that is found in four trials of five. None if none is.

    A signal that the run just missed would let a far smaller direction pass, so each is first
    scrambled. But a confound that is there can hide a direction, so the size then grows until it
    is found in the activations as they are, too.
    """
    random = np.random.default_rng(seed)
    trials = _trials(search, list(measurements), store, random)
    scrambled = [(at, _scrambled(search, own, random), vector) for at, own, vector in trials]
    needed = int(np.ceil(POWER * search.trials))
    tried: dict[float, Detection] = {}

    def is_found(size: float, among: list[Trial]) -> bool:
        outcome = tried[size] = Detection(size=size, found=0, trials=0)
        for place, activations, direction in among:
            added = activations + size * np.outer(search.signal, direction)
            measured = search.remeasure(added, measurements[place])
            outcome["found"] += all(search.checks({**measurements, place: measured}).values())
            outcome["trials"] += 1
            missed = outcome["trials"] - outcome["found"]
            if outcome["found"] == needed or missed > search.trials - needed:
                break
        return outcome["found"] == needed

    sizes = [size for size in SIZES if size > above]
    least = bisect_left(sizes, True, key=lambda size: is_found(size, scrambled))
    limit = next((size for size in sizes[least:] if is_found(size, trials)), None)
    return Measured(detection_limit=limit, detection=[tried[size] for size in sorted(tried)])


def _scrambled(search: Search[Any], activations: Array, random: np.random.Generator) -> Array:
    """A random half of the units is mirrored about its means: the same noise, and no signal."""
    mirrored = random.integers(2, size=search.units.max() + 1)[search.units].astype(bool)
    scrambled, variation = activations.copy(), search.variation(activations).numpy()
    scrambled[np.flatnonzero(mirrored)] -= 2 * variation[mirrored]
    return scrambled


def _trials(
    search: Search[Any], places: list[Place], store: Store, random: np.random.Generator
) -> list[Trial]:
    """A random place for each trial, and a random direction.

    The direction is a random mix of the ways in which the activations already vary. One that is
    drawn evenly from the whole space would lie where there is little noise, and flatter the limit.
    """
    varied = []
    for index in random.permutation(len(places)):
        place = places[index]
        activations = place.pick(search.read(store, place.key))
        if search.variation(activations).any():
            varied.append((place, activations))
        if len(varied) == search.trials:
            break
    trials = []
    for place, activations in (varied * search.trials)[: search.trials]:
        variation = search.variation(activations)
        mix = torch.tensor(random.normal(size=len(variation)), dtype=torch.float32) @ variation
        trials.append((place, activations, (spread(variation) * mix / mix.norm()).numpy()))
    return trials
