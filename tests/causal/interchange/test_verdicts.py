"""The rules, on responders whose causal structure is known."""

import random
from dataclasses import asdict, replace
from functools import cache

import pytest

from darapti.behaviour.answers import Answers
from darapti.behaviour.figures import Figures
from darapti.causal.interchange.candidates import Candidate
from darapti.causal.interchange.choosing import winner
from darapti.causal.interchange.crossed import crossed_design, deal
from darapti.causal.interchange.outcomes import Outcome, Rate
from darapti.causal.interchange.restoring import Restoring
from darapti.causal.interchange.transplant import _shards
from darapti.causal.interchange.verdict import judge
from darapti.stimuli.options import ItemOptions

PROBE = Candidate("probe", "subject", 3, 3)
DAS = Candidate("das", "subject", 3, 3, rank=2)
RANDOM = Candidate("random", "subject", 3, 3, variant="probe-0")


@cache
def sets():
    return deal(ItemOptions(languages="en"), 20)


def modern(item):
    return item.intact and item.exists


def traditional(item):
    return item.intact


def variable(base, source):
    return base.intact and source.exists


def nothing(base, source):
    return modern(base)


def margin(accepts):
    return None if accepts is None else 4.0 if accepts else -4.0


def judged(responder, swaps, *, sharp=True, schemas=10):
    trials = crossed_design(sets()).trials("test")[: 32 * schemas]
    unswapped = [
        {
            "kind": t.kind,
            "cluster": t.cluster,
            "base": t.base.id,
            "source": t.source.id,
            "base_valid": t.base_valid,
            "source_valid": not sharp,
            "base_margin": margin(responder(t.base)),
            "source_margin": margin(responder(t.source)) if sharp else 4.0,
        }
        for t in trials
    ]
    where = {"split": "test", "shard": 0}
    rows = [{"id": "", "stage": "unswapped", **where, "trials": unswapped}]
    for candidate, swap in swaps.items():
        after = [
            {"trial": i, "margin": margin(swap(t.base, t.source))} for i, t in enumerate(trials)
        ]
        rows += [{"id": "", "stage": "test", **where, **asdict(candidate), "swaps": after}]
    return judge(rows)


def test_the_variable_itself_is_used():
    verdict = judged(modern, {PROBE: variable, RANDOM: nothing})
    best = verdict.headline
    assert verdict.used
    assert (best.rescued.percent, best.removed.percent, best.broken_accepted.percent) == (
        100,
        100,
        0,
    )
    assert (best.rescued.count, verdict.clusters) == (80, 10)
    assert 90 < best.rescued.interval[0] < 100


@pytest.mark.parametrize(
    ("responder", "swap", "cause"),
    [
        (modern, nothing, "no-rescue"),
        (modern, lambda base, source: modern(source), "no-rescue"),  # A direction for validity.
        (modern, lambda base, source: None, "no-rescue"),  # The swap leaves no verdict.
        (modern, lambda base, source: base.intact, "no-removal"),
        (modern, lambda base, source: source.exists, "leak"),
        (modern, lambda base, source: base.intact and not base.exists, "control"),
        (traditional, variable, "ignored"),
        (lambda item: True, variable, "no-task"),
        (lambda item: False, variable, "no-task"),
        (lambda item: item.exists, variable, "no-task"),
        (lambda item: None, variable, "no-verdicts"),
    ],
)
def test_what_is_not_used(responder, swap, cause):
    verdict = judged(responder, {PROBE: swap})
    assert (verdict.used, verdict.cause) == (False, cause)


def test_what_was_accepted_already_is_not_rescued():
    def lax(item):
        return modern(item) or (item.intact and item.link != "real")

    rescued = judged(lax, {PROBE: lambda base, source: lax(base)}).headline.rescued
    assert (rescued.percent, rescued.count) == (0, 40)


def test_random_directions_few_schemas_and_valid_sources_each_bar_it():
    assert judged(modern, {PROBE: variable, RANDOM: variable}).cause == "control"
    assert judged(modern, {PROBE: variable}, schemas=2).cause == "few"
    assert judged(modern, {PROBE: variable}, sharp=False).cause == "blunt"


@pytest.mark.parametrize(("harmful", "cause"), [(1, None), (2, "control")])
def test_random_directions_are_judged_together_and_not_by_the_worst(harmful, cause):
    def harm(base, source):
        return False

    randoms = {
        replace(RANDOM, variant=f"probe-{n}"): harm if n < harmful else nothing for n in range(5)
    }
    assert judged(modern, {PROBE: variable, **randoms}).cause == cause


def test_das_may_pass_where_the_probe_does_not():
    verdict = judged(modern, {PROBE: nothing, DAS: variable})
    assert (verdict.passed, verdict.headline.candidate) == (["das"], DAS)
    assert judged(modern, {PROBE: variable, DAS: variable}).headline.candidate == PROBE


def test_the_best_of_the_lowest_layers_that_do_as_well_is_chosen():
    def chosen(scores):
        rate = Rate.of([])
        outcomes = [
            Outcome(Candidate("probe", "subject", *layers), rate, rate, rate, rate, score)
            for layers, score in scores.items()
        ]
        return winner(outcomes).candidate.layers

    plateau = {(3, 3): 0.7, (4, 4): 0.93, (5, 5): 0.95, (6, 6): 0.94, (9, 9): 0.96, (1, 6): 1.0}
    assert list(chosen(plateau)) == [5]
    assert list(chosen({(3, 3): 0.0, (4, 4): 0.04})) == [4]
    assert list(chosen({(3, 3): 0.4, (2, 4): 0.9})) == [2, 3, 4]


def test_intervals_cover_a_rate_that_varies_by_schema():
    rng, covered = random.Random(0), 0
    for _ in range(300):
        shares = [rng.betavariate(1, 1) for _ in range(10)]
        events = [
            (str(n), rng.random() < share) for n, share in enumerate(shares) for _ in range(8)
        ]
        low, high = Rate.of(events).interval
        covered += low <= 50 <= high
    assert covered / 300 > 0.92


def restoring(target, source, added):
    rows = []
    for shard, items in _shards(sets()).items():
        rows.append({"shard": shard, "items": [item.to_row() for item in items]})
        models = {("target", None): target, ("source", None): source, ("one-vector", 2): added}
        for (model, layer), responder in models.items():
            margins = [margin(responder(item)) for item in items]
            rows.append({"shard": shard, "model": model, "layer": layer, "margins": margins})
    return Restoring.of(rows)


def connected(item):
    return item.intact and item.asserted == item.subject


@pytest.mark.parametrize(
    ("target", "source", "added", "restored", "carries"),
    [
        (traditional, modern, modern, 100, True),
        (modern, traditional, traditional, 100, True),
        (traditional, modern, traditional, 0, False),
        (traditional, modern, lambda item: False, 0, False),
        (traditional, modern, connected, 0, False),
        (modern, traditional, lambda item: False, 100, False),
    ],
)
def test_only_the_import_effect_counts_as_restored(target, source, added, restored, carries):
    (attempt,) = restoring(target, source, added).attempts
    assert (attempt.restored.value, attempt.carries) == (pytest.approx(restored), carries)


def test_the_import_effect_is_the_benchmark_s():
    def erratic(item):
        return random.Random(item.id).random() < 0.2 + 0.6 * modern(item)

    items = [i for name, own in _shards(sets()).items() if name != "validation" for i in own]
    verdicts = ("valid" if erratic(item) else "invalid" for item in items)
    rows = [
        i.to_row() | {"verdict": v, "status": "ok"} for i, v in zip(items, verdicts, strict=True)
    ]
    hardest = min(effect.value for effect in Figures(Answers.of(rows)).import_effects.values())
    assert restoring(traditional, erratic, modern).source.effect.value == pytest.approx(hardest)


def test_checkpoints_that_are_alike_have_no_shift():
    result = restoring(traditional, connected, modern)
    assert not result.measures and not result.attempts[0].carries
