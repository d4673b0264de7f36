"""How large a direction would have been found? Add one to the run's own activations, and look."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from darapti.probing.places import Place
from darapti.probing.records import Detection, Measured
from darapti.probing.search import Search, Store
from darapti.runs.activations import Array

SIZES = [float(f"{2 ** (step / 2):.2g}") for step in range(-20, 11)]
"""The gap between the classes, over the root-mean-square distance of an item from its like."""
POWER = 0.8


def detection_limit(
    search: Search[Any], measurements: Mapping[Place, Any], store: Store, seed: int
) -> Measured:
    """The least size that is found in four trials of five, by bisection. None if none is."""
    trials = list(_trials(search, list(measurements), store, seed))
    needed = int(np.ceil(POWER * search.trials))
    tried: list[Detection] = []
    low, high = -1, len(SIZES)
    while high - low > 1:
        middle = (low + high) // 2
        outcome = Detection(size=SIZES[middle], found=0, trials=0)
        for place, activations, direction in trials:
            added = activations + SIZES[middle] * np.outer(search.signal, direction)
            measured = search.remeasure(added, measurements[place])
            checks = search.checks({**measurements, place: measured})
            outcome["found"] += all(checks.values())
            outcome["trials"] += 1
            missed = outcome["trials"] - outcome["found"]
            if outcome["found"] == needed or missed > search.trials - needed:
                break
        tried.append(outcome)
        low, high = (low, middle) if outcome["found"] == needed else (middle, high)
    return Measured(
        detection_limit=SIZES[high] if high < len(SIZES) else None,
        detection=sorted(tried, key=lambda outcome: outcome["size"]),
    )


def _trials(
    search: Search[Any], places: list[Place], store: Store, seed: int
) -> list[tuple[Place, Array, Array]]:
    """A random place for each trial, with a direction of size 1.

    The direction is a random mix of the ways in which the activations already vary. One that is
    drawn evenly from the whole space would lie where there is little noise, and flatter the limit.
    """
    random = np.random.default_rng(seed)
    trials = []
    for index in random.permutation(len(places)):
        place = places[index]
        activations = place.pick(search.read(store, place.key))
        variation = search.variation(activations)
        if (spread := float(variation.square().sum(1).mean().sqrt())) > 0:
            trials.append((place, activations, variation, spread))
        if len(trials) == search.trials:
            break
    directed = []
    for place, activations, variation, spread in (trials * search.trials)[: search.trials]:
        mix = torch.tensor(random.normal(size=len(variation)), dtype=torch.float32) @ variation
        directed.append((place, activations, (spread * mix / mix.norm()).numpy()))
    return directed
