"""From a run's rows to how often the verdict followed each swap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypedDict, get_args

import numpy as np
from scipy.special import expit

from darapti.behaviour.estimates import Estimate, coded
from darapti.causal.interchange.candidates import Candidate
from darapti.causal.interchange.trials import Kind, Split
from darapti.rows import Row

GAP = 25
"""How many points more of the valid items than of each invalid kind a model must accept."""


class Unswapped(TypedDict):
    """A trial as a run holds it. A margin is None where the model gave no verdict."""

    kind: Kind
    cluster: str
    base: str
    source: str
    base_valid: bool
    source_valid: bool
    base_margin: float | None
    source_margin: float | None


Swapped = tuple[Unswapped, float | None]
"""A trial, and the margin after its swap."""


def counts(trial: Unswapped) -> bool:
    """Only a trial whose two items the model gets right can show anything."""
    pairs = (
        (trial["base_margin"], trial["base_valid"]),
        (trial["source_margin"], trial["source_valid"]),
    )
    return all(margin is not None and (margin > 0) == valid for margin, valid in pairs)


@dataclass(frozen=True)
class Rate:
    percent: float
    """0 where there are no trials."""
    count: int
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, events: Sequence[tuple[str, bool]]) -> "Rate":
        """Each event is a cluster, and whether it happened."""
        if not events:
            return cls(0.0, 0, None)
        clusters, happened = zip(*events, strict=True)
        estimate = 100 * Estimate.mean(np.array(happened, float), coded(clusters))
        ends = estimate.interval()
        interval = (max(0.0, ends[0]), min(100.0, ends[1])) if ends else None
        return cls(estimate.value, len(events), interval)


def _accepted(items: Mapping[str, tuple[str, float | None]]) -> Rate:
    """From each item's cluster and margin."""
    return Rate.of([(cluster, m > 0) for cluster, m in items.values() if m is not None])


@dataclass(frozen=True)
class Baseline:
    """What the model accepts with no swap."""

    valid: Rate
    lacking: Rate
    """Invalid only for want of the variable."""
    broken: Rate
    """Invalid either way: with the variable or without it, whichever it accepts more of."""
    answered: float
    """The percentage of the items that got a verdict."""

    @classmethod
    def of(cls, trials: Sequence[Unswapped]) -> "Baseline":
        def accepted(kind: Kind) -> Rate:
            own = (trial for trial in trials if trial["kind"] == kind)
            return _accepted({t["base"]: (t["cluster"], t["base_margin"]) for t in own})

        sources = (t for t in trials if t["kind"] == "rescue" and not t["source_valid"])
        having = _accepted({t["source"]: (t["cluster"], t["source_margin"]) for t in sources})
        broken = max(accepted("leak"), having, key=lambda rate: (rate.percent, rate.count))
        answered = 100 * fmean(trial["base_margin"] is not None for trial in trials)
        return cls(accepted("removal"), accepted("rescue"), broken, answered)

    @property
    def parts_broken(self) -> bool:
        return self.valid.percent - self.broken.percent >= GAP

    @property
    def able(self) -> bool:
        heeds = self.valid.percent - self.lacking.percent >= GAP
        return self.answered >= 50 and self.parts_broken and heeds


@dataclass(frozen=True)
class Outcome:
    """For each kind of trial, how often the swap changed the verdict."""

    candidate: Candidate
    rescued: Rate
    removed: Rate
    broken_accepted: Rate
    sham_flipped: Rate
    score: float
    """For choosing: by probabilities, so that places whose verdicts all follow do not tie."""

    @classmethod
    def of(cls, candidate: Candidate, swaps: Iterable[Swapped]) -> "Outcome":
        flips: dict[Kind, list[tuple[str, bool]]] = defaultdict(list)
        moves: dict[Kind, list[float]] = defaultdict(list)
        for trial, margin in swaps:
            if counts(trial):
                sign, before = (-1 if trial["base_valid"] else 1), trial["base_margin"] or 0.0
                after = before if margin is None else margin
                flips[trial["kind"]].append((trial["cluster"], (after > 0) != trial["base_valid"]))
                moves[trial["kind"]].append(1 - expit(-sign * after) / expit(-sign * before))
        rescue, removal, leak = (fmean(moves[k] or [0]) for k in ("rescue", "removal", "leak"))
        score = min(rescue, removal) - max(leak, 0) + (rescue + removal) / 100
        rescued, removed, leaked, sham = (Rate.of(flips[kind]) for kind in get_args(Kind))
        return cls(candidate, rescued, removed, leaked, sham, float(score))


class Record:
    """A run's rows, sorted by what they are."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._trials: dict[tuple[Split, int], list[Unswapped]] = {
            (row["split"], row["shard"]): row["trials"] for row in rows if "trials" in row
        }

    def unswapped(self, split: Split) -> list[Unswapped]:
        shards = sorted(key for key in self._trials if key[0] == split)
        return [trial for key in shards for trial in self._trials[key]]

    def swaps(self, stage: str) -> dict[Candidate, list[Swapped]]:
        swaps: dict[Candidate, list[Swapped]] = defaultdict(list)
        for row in sorted(self._rows, key=lambda row: row["id"]):
            if row["stage"] == stage:
                trials = self._trials[row["split"], row["shard"]]
                swaps[Candidate.from_row(row)] += [
                    (trials[own["trial"]], own["margin"]) for own in row["swaps"]
                ]
        return swaps

    def outcomes(self, stage: str) -> list[Outcome]:
        """The random directions that share out one swap's trials count as one control. Now and
        then such a direction does harm, so the worst of them would only grow with their number."""
        pooled: dict[Candidate, list[Swapped]] = defaultdict(list)
        for candidate, own in self.swaps(stage).items():
            control = replace(candidate, variant=candidate.variant.partition("-")[0])
            pooled[control if candidate.method == "random" else candidate] += own
        return [Outcome.of(candidate, own) for candidate, own in pooled.items()]
