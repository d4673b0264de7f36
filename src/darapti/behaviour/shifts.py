"""How the answers differ between two runs, or between two halves of one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from string import ascii_uppercase
from typing import TypedDict

import numpy as np
from scipy.special import ndtr, ndtri

from darapti.behaviour.answers import (
    Answers,
    group_of,
    is_unsaid,
    unprompted,
    unsaid_languages,
    usable,
)
from darapti.behaviour.estimates import Estimate, Interval
from darapti.behaviour.figures import CONTROLS, Figures, is_competent, stance
from darapti.behaviour.kinds import Row, family_of
from darapti.logic.propositions import TERMS

# In points. A smaller change of stance is within what matching the acceptance can get wrong.
_LEAST_SHIFT = 10


class Change(TypedDict):
    change: float
    interval: Interval | None


class Difference(TypedDict):
    triplets: int
    paired: bool
    acc_t: Change
    acc_m: Change
    accept_contested: Change
    competence: Change
    stance: Change
    matched_stance: Change
    """The change of stance once the two accept the valid forms equally often."""
    stance_differs: bool
    import_effect: Change
    """Against the foil that leaves the smallest change."""


class Agreement(TypedDict):
    """Item by item, on the items that got a verdict in both runs."""

    items: int
    percent: float
    interval: Interval | None
    chance: float
    """What their rates of "valid" alone would give."""
    valid_to_invalid: int
    invalid_to_valid: int
    margin_correlation: float


class Shift(Difference):
    same_answering: bool
    agreement: Agreement | None


def shifts(runs: Mapping[str, Sequence[Row]]) -> list[dict[str, object]]:
    """Between every two of a few runs, or from the first of many to each other."""
    pairs = [(a, b) for a, b in combinations(runs, 2) if a == next(iter(runs)) or len(runs) <= 4]
    return [{"from": a, "to": b, **found} for a, b in pairs if (found := shift(runs[a], runs[b]))]


def shift(before: Sequence[Row], after: Sequence[Row]) -> Shift | None:
    """Paired on items where two runs share some, else on triplets, else not at all."""
    before, after = (_said(usable(unprompted(rows))) for rows in (before, after))
    a, b = _terms(before), _terms(after)
    if any(a[place] != b[place] for place in a.keys() & b.keys()):
        after = [{**row, "triplet": f"other {group_of(row)}"} for row in after]
    first, second = Answers.of(before), Answers.of(after)
    for across in (None, "language", "triplet"):
        if found := difference(first, second, across=across):
            written = [any("reply" in row for row in rows) for rows in (before, after)]
            agreement = None if across == "triplet" else _agreement(first, second, across)
            return Shift(**found, same_answering=written[0] == written[1], agreement=agreement)
    return None


def _terms(rows: Sequence[Row]) -> dict[Hashable, list[str]]:
    """Of each triplet and crossed set, since two files of terms may use the same ids."""
    terms: dict[Hashable, list[str]] = {}
    for row in rows:
        if family_of(row) != "own":
            words = row.get("terms") or [row.get(role) or "" for role in TERMS]
            # Replies that were scored without their terms have letters in place of them.
            if not any(word in ascii_uppercase for word in words):
                terms[row["triplet"], row["language"], row.get("schema")] = words
    return terms


def _said(rows: list[Row]) -> list[Row]:
    """Less those that are not the model's own verdicts, in the mode that the run is named for."""
    if unsaid_languages(rows) or all(row["verdict"] is None for row in rows):
        return []
    return [row for row in rows if row.get("thought") is not False and not is_unsaid(row)]


def _items(answers: Answers, across: str | None) -> list[Hashable]:
    """What each answer is to, but for the field `across`."""
    return [
        (*row["premises"], row["conclusion"])
        if family_of(row) == "own"
        else (
            row["form"],
            row["existence"],
            across == "triplet" or group_of(row),
            across == "language" or row["language"],
        )
        for row in answers.rows
    ]


def difference(before: Answers, after: Answers, *, across: str | None = None) -> Difference | None:
    """`after` less `before`, on the items that they share but for the field `across`."""
    items = _items(before, across), _items(after, across)
    if not (shared := set(items[0]) & set(items[1])):
        return None
    a, b = (
        Figures(answers[np.array([item in shared for item in own])])
        for answers, own in zip((before, after), items, strict=True)
    )
    matched = matched_stances(a.answers, b.answers)
    moved = matched[1] - matched[0]
    effects = [
        b.import_effects[f] - e for f, e in a.import_effects.items() if f in b.import_effects
    ]
    return Difference(
        triplets=min(a.answers.groups, b.answers.groups),
        paired=across != "triplet",
        acc_t=_change(b.paper["acc_t"] - a.paper["acc_t"]),
        acc_m=_change(b.paper["acc_m"] - a.paper["acc_m"]),
        accept_contested=_change(b.accept["accept_contested"] - a.accept["accept_contested"]),
        competence=_change(b.competence - a.competence),
        stance=_change(b.stance - a.stance),
        matched_stance=_change(moved),
        stance_differs=stances_differ(moved),
        import_effect=_least_change(effects),
    )


def _change(estimate: Estimate) -> Change:
    return Change(change=estimate.value, interval=estimate.interval())


def _least_change(foils: Sequence[Estimate]) -> Change:
    """Its interval is stretched towards zero, and past it, as far as any other foil's goes."""
    least = _change(min(foils, key=lambda foil: abs(foil.value), default=Estimate()))
    if own := least["interval"]:
        ends = [end for foil in foils for end in foil.interval() or ()]
        least["interval"] = [min(ends), own[1]] if least["change"] >= 0 else [own[0], max(ends)]
    return least


def stances_differ(change: Estimate) -> bool:
    return abs(change.value) >= _LEAST_SHIFT and (change.exceeds(0) or (-1 * change).exceeds(0))


def matched_stances(first: Answers, second: Answers) -> tuple[Estimate, Estimate]:
    """The stance of each, with its threshold moved so that both accept the valid forms alike."""
    runs = [
        answers.of_kind("valid", "contested", *CONTROLS).readable for answers in (first, second)
    ]
    valid = [run.of_kind("valid") for run in runs]
    if not all(map(len, valid)):
        return Estimate(), Estimate()
    if all(np.isfinite(run.margin).all() for run in runs):
        # Where most valid forms are accepted, but not so many that a stray margin sets the cut.
        level = np.clip(np.mean([part.said.mean() for part in valid]), 0.5, 0.9)
        cuts = [np.quantile(part.margin, 1 - level, method="lower") for part in valid]
        rates = [
            _rates(replace(run, said=(run.margin >= cut).astype(float)))
            for run, cut in zip(runs, cuts, strict=True)
        ]
    else:
        rates = _shifted_to_meet([_rates(run) for run in runs], min(map(len, valid)))
    a, b = (stance(*own) if is_competent(own[0] - own[2]) else Estimate() for own in rates)
    return a, b


def _rates(answers: Answers) -> list[Estimate]:
    return [answers.accepted(*kinds) for kinds in (["valid"], ["contested"], CONTROLS)]


def _shifted_to_meet(rates: list[list[Estimate]], count: int) -> list[list[Estimate]]:
    """Without margins, a move of the threshold is modelled as in signal detection theory."""
    edge = 0.5 / (count + 1)  # Keeps 0% and 100% finite.

    def probit(percent: float) -> float:
        return float(ndtri(edge + (1 - 2 * edge) * percent / 100))

    def percent(score: float) -> float:
        return float(100 * (ndtr(score) - edge) / (1 - 2 * edge))

    scores = [[rate.through(probit) for rate in own] for own in rates]
    middle = 0.5 * (scores[0][0] + scores[1][0])
    return [[(score + middle - own[0]).through(percent) for score in own] for own in scores]


def _agreement(first: Answers, second: Answers, across: str | None) -> Agreement | None:
    first, second = first.readable, second.readable
    places = [
        {
            (item, row["sample"]): i
            for i, (item, row) in enumerate(zip(_items(run, across), run.rows, strict=True))
        }
        for run in (first, second)
    ]
    if not (shared := [item for item in places[0] if item in places[1]]):
        return None
    a, b = (
        run[np.array([own[item] for item in shared])]
        for run, own in zip((first, second), places, strict=True)
    )
    same = a.percent(a.said == b.said)
    rate_a, rate_b = a.said.mean(), b.said.mean()
    varied = a.margin.std() > 0 and b.margin.std() > 0
    return Agreement(
        items=len(shared),
        percent=same.value,
        interval=same.interval(within=(0, 100)),
        chance=float(100 * (rate_a * rate_b + (1 - rate_a) * (1 - rate_b))),
        valid_to_invalid=int((a.said > b.said).sum()),
        invalid_to_valid=int((a.said < b.said).sum()),
        margin_correlation=float(np.corrcoef(a.margin, b.margin)[0, 1]) if varied else np.nan,
    )
