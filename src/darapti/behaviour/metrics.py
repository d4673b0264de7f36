"""What metrics.json holds. A figure that is undefined is NaN, which files hold as null."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict, cast

import numpy as np

from darapti.behaviour.answers import (
    Answers,
    cell_of,
    is_unsaid,
    split_by,
    unprompted,
    unsaid_languages,
    usable,
)
from darapti.behaviour.estimates import Estimate, Interval
from darapti.behaviour.figures import Figures
from darapti.behaviour.kinds import Row
from darapti.behaviour.own import Own, measure_own
from darapti.behaviour.rules import Ranked, Rivals, Rule
from darapti.behaviour.rungs import Status, kinds_in
from darapti.behaviour.shifts import Difference, difference
from darapti.behaviour.verdict import Cause, Doubt, Verdict
from darapti.logic.propositions import Logic

PAPER = ("acc_t", "acc_m", "cons", "pre_v", "rec_v", "pre_i", "rec_i")
_RANGES = {"acc": (0, 100), "pre": (0, 100), "rec": (0, 100), "accept": (0, 100), "auroc": (0, 1)}
_RANGES |= {"competence": (-100, 100), "existence": (-100, 100)}
_UNFOUNDED = Doubt("labels", "the labels held under half of its probability")


class Effect(TypedDict):
    effect: float
    interval: Interval | None


class Summary(TypedDict):
    """docs/benchmark.md defines each field."""

    logic: Logic | None
    cause: Cause | None
    reason: str | None
    nearest_logic: Logic | None
    reach: str | None
    rungs: dict[Logic, dict[str, Status]]
    import_effect: float
    hardest_foil: str | None
    import_effects: dict[str, Effect]
    margin_import_effects: dict[str, Effect]
    accept_crossed: dict[str, float]
    rules: list[Ranked]
    competent: bool | None
    competence: float
    competence_matched: float
    competence_within_mood: float
    existence_gap: float
    stance: float
    auroc: float
    auroc_within_mood: float
    margin_stance: float
    acc_t: float
    acc_m: float
    cons: float
    pre_v: float
    rec_v: float
    pre_i: float
    rec_i: float
    accept_valid: float
    accept_contested: float
    accept_control: float
    accept_matched: float
    accept_right: float
    accept_wrong: float
    accept_decoy: float
    accept_invalid: float
    intervals: dict[str, Interval | None]
    label_probability: float | None
    unsaid_languages: list[str]
    unsaid: int
    triplets: int
    paper_forms: int
    rows: int
    statuses: dict[str, int]
    forced: int
    skipped_thinking: int
    forms: dict[str, list[int]]


class Metrics(TypedDict):
    cells: dict[str, Summary]
    overall: Summary
    differences: dict[str, Difference]
    readings: dict[str, Summary]
    rules_by_items: dict[str, list[Ranked]]
    own: NotRequired[Own]


def measure(rows: Sequence[Row], rules: Sequence[Rule] = ()) -> Metrics:
    asked = unprompted(rows)
    answers = Answers.of(usable(asked))
    overall = _summary(asked, answers, rules)
    cells = split_by(asked, cell_of)
    readings = split_by(rows, lambda row: row["reading"] or "")
    metrics = Metrics(
        cells={
            c: summarise(part, rules) if len(cells) > 1 else overall for c, part in cells.items()
        },
        overall=overall,
        differences={} if "own" in cells else _differences(answers),
        readings={name: summarise(part, rules) for name, part in readings.items() if name},
        rules_by_items=_rules_by_items(answers, rules) if overall["rules"] else {},
    )
    if "own" in cells:
        metrics["own"] = measure_own(answers)
    return metrics


def summarise(rows: Sequence[Row], rules: Sequence[Rule] = ()) -> Summary:
    return _summary(rows, Answers.of(usable(rows)), rules)


def intervals_of(estimates: Mapping[str, Estimate]) -> dict[str, Interval | None]:
    return {
        name: estimate.interval(within=_RANGES.get(name.partition("_")[0], (-np.inf, np.inf)))
        for name, estimate in estimates.items()
    }


def _summary(rows: Sequence[Row], answers: Answers, rules: Sequence[Rule]) -> Summary:
    # The paper's figures are of every verdict. The logic and the rules are of the model's own.
    figures, doubtful = Figures(answers), np.array([is_unsaid(row) for row in answers.rows], bool)
    unfounded = bool(unsaid_languages(answers.rows))
    own = Figures(answers[~doubtful & (not unfounded)]) if doubtful.any() else figures
    verdict, effects = Verdict(own.answers, rules), own.import_effects
    doubt = _UNFOUNDED if unfounded else verdict.doubt
    hardest = min(effects, key=lambda foil: effects[foil].value, default=None)
    masses = [row["label_probability"] for row in rows if "label_probability" in row]
    summary = {
        "logic": verdict.logic,
        "cause": doubt and doubt.cause,
        "reason": doubt and doubt.reason,
        "nearest_logic": verdict.nearest,
        "reach": verdict.reach,
        "rungs": verdict.rungs,
        "import_effect": effects[hardest].value if hardest else np.nan,
        "hardest_foil": hardest,
        "import_effects": _effects(effects),
        "margin_import_effects": _effects(own.margin_import_effects),
        "accept_crossed": {k: e.value for k, e in own.crossed.items() if e.slopes},
        "rules": verdict.rivals.ranked(),
        "competent": figures.competent,
        **{name: estimate.value for name, estimate in figures.estimates.items()},
        "cons": 100 * float(np.mean(figures.steady)) if figures.steady else np.nan,
        "intervals": intervals_of(figures.estimates) | {"import_effect": least_interval(effects)},
        "label_probability": 100 * float(np.mean(masses)) if masses else None,
        "unsaid_languages": unsaid_languages(rows),
        "unsaid": int(doubtful.sum()),
        "triplets": answers.groups,
        "paper_forms": len(figures.steady),
        "rows": len(rows),
        "statuses": dict(Counter(row["status"] for row in rows)),
        "forced": sum(bool(row.get("forced")) for row in rows),
        "skipped_thinking": sum(row.get("thought") is False for row in rows),
        "forms": figures.counts,
    }
    return cast(Summary, summary)


def _effects(effects: Mapping[str, Estimate]) -> dict[str, Effect]:
    return {foil: Effect(effect=e.value, interval=e.interval()) for foil, e in effects.items()}


def least_interval(effects: Mapping[str, Estimate]) -> Interval | None:
    """Of the least of several. Any of them can set the top too low, so the top is widened."""
    bounds = [(effect.interval(), effect.interval(len(effects))) for effect in effects.values()]
    known = [(plain[0], widened[1]) for plain, widened in bounds if plain and widened]
    return np.min(known, axis=0).tolist() if known and len(known) == len(bounds) else None


def _rules_by_items(answers: Answers, rules: Sequence[Rule]) -> dict[str, list[Ranked]]:
    """A model may go by one rule on short arguments and by another on long ones."""
    answers = answers[np.array([not is_unsaid(row) for row in answers.rows], bool)]
    rungs = ("syllogisms", "existence pairs", "crossed items")
    parts = {rung: part for rung in rungs if (part := answers.of_kind(*kinds_in(rung)))}
    if len(parts) < 2:
        return {}
    return {rung: Rivals.fit(part, rules).ranked() for rung, part in parts.items()}


def _differences(answers: Answers) -> dict[str, Difference]:
    language = np.array([row["language"] for row in answers.rows], str)
    empty = np.array([row["empty"] for row in answers.rows], bool)
    codes = np.unique(language).tolist()
    found = {
        f"{other} - {codes[0]}": difference(
            answers[language == codes[0]], answers[language == other], across="language"
        )
        for other in codes[1:]
    }
    found["empty - non-empty"] = difference(answers[~empty], answers[empty], across="triplet")
    return {name: entry for name, entry in found.items() if entry}
