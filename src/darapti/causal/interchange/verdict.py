"""The one rule that decides whether a variable is used."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypedDict, get_args

from darapti.causal.interchange.candidates import Method
from darapti.causal.interchange.outcomes import Baseline, Outcome, Rate, Record
from darapti.rows import Row

MOST = 50
"""The intervals of rescue and of removal must lie above this."""
LEAK = 10
CONTROL = 25
"""Shams, and moves of the same size along random directions, must flip fewer than this."""
CLUSTERS = 3

Cause = Literal[
    "no-verdicts",
    "no-task",
    "ignored",
    "few",
    "no-rescue",
    "no-removal",
    "leak",
    "control",
    "blunt",
]


class Point(TypedDict):
    """A swap of the sweep, on the validation items."""

    method: Method
    position: str
    layer: int
    last_layer: int
    rank: int
    variant: str
    rescued: float
    removed: float
    broken_accepted: float


@dataclass(frozen=True)
class Verdict:
    cause: Cause | None
    """Why the variable does not count as used, or None if it does."""
    headline: Outcome
    """The probe's direction if it passes, and otherwise whichever of it and DAS did better."""
    baseline: Baseline
    tests: Sequence[Outcome]
    """On the test items: the probe's direction, DAS, the rivals and the random controls."""
    passed: Sequence[Method]
    finalists: Sequence[Outcome]
    """On all the validation trials. The best of each method went on to the test."""
    curves: Sequence[Point]
    clusters: int
    sharp: bool
    """Whether sources are invalid and leaks are tried, so that validity itself cannot pass."""

    @property
    def used(self) -> bool:
        return self.cause is None


def judge(rows: Sequence[Row]) -> Verdict:
    record = Record(rows)
    trials, tests = record.unswapped("test"), record.outcomes("test")
    tests.sort(key=lambda outcome: get_args(Method).index(outcome.candidate.method))
    baseline, clusters = Baseline.of(trials), len({trial["cluster"] for trial in trials})
    sharp = not any(trial["source_valid"] for trial in trials if trial["kind"] == "rescue")
    sharp = sharp and any(trial["kind"] == "leak" for trial in trials)
    obstacle = _obstacle(baseline, clusters)
    causes = {
        outcome: obstacle or shortfall(outcome, tests) or (None if sharp else "blunt")
        for outcome in tests
        if outcome.candidate.method in ("probe", "das")
    }
    passed = [outcome for outcome, cause in causes.items() if cause is None]
    finalists = sorted(record.outcomes("finalists"), key=lambda outcome: -outcome.score)
    scores = {outcome.candidate: outcome.score for outcome in finalists}
    headline = max(
        passed or causes,
        key=lambda o: (o in passed and o.candidate.method == "probe", scores.get(o.candidate, 0)),
    )
    curves = sorted(record.outcomes("sweep"), key=lambda outcome: outcome.candidate.layer)
    return Verdict(
        cause=causes[headline],
        headline=headline,
        baseline=baseline,
        tests=tests,
        passed=[outcome.candidate.method for outcome in passed],
        finalists=finalists,
        curves=[point(outcome) for outcome in curves],
        clusters=clusters,
        sharp=sharp,
    )


def _obstacle(baseline: Baseline, clusters: int) -> Cause | None:
    if baseline.answered < 50:
        return "no-verdicts"
    if not baseline.able:
        return "ignored" if baseline.parts_broken else "no-task"
    return "few" if clusters < CLUSTERS else None


def shortfall(outcome: Outcome, others: Sequence[Outcome] = ()) -> Cause | None:
    """The first requirement that a swap misses. `others` holds its random controls."""
    if not _most(outcome.rescued):
        return "no-rescue"
    if not _most(outcome.removed):
        return "no-removal"
    if outcome.broken_accepted.percent >= LEAK:
        return "leak"
    own = ("random", outcome.candidate.method)
    randoms = (o for o in others if (o.candidate.method, o.candidate.variant) == own)
    controls = [rate for random in randoms for rate in (random.rescued, random.removed)]
    flipped = max(rate.percent for rate in (outcome.sham_flipped, *controls))
    return "control" if flipped >= CONTROL else None


def _most(rate: Rate) -> bool:
    return rate.interval is not None and rate.interval[0] > MOST


def point(outcome: Outcome) -> Point:
    return Point(
        **asdict(outcome.candidate),  # type: ignore[typeddict-item]
        rescued=outcome.rescued.percent,
        removed=outcome.removed.percent,
        broken_accepted=outcome.broken_accepted.percent,
    )
