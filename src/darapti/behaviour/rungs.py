"""The kinds of item, from the easiest up, and where the answers to them depart from a logic."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from darapti.behaviour.answers import Answers
from darapti.behaviour.features import FEATURES
from darapti.behaviour.kinds import CASES
from darapti.behaviour.rules import feature_table
from darapti.logic.propositions import Logic
from darapti.stimuli.crossed import FOILS, LINKS

Status = Literal["passed", "failed", "unclear", "not asked"]
Cells = dict[str, Sequence[str]]
"""Kinds of item that a logic treats alike, under their name in words."""

SHORT_CHAIN = 2


def crossed_name(link: str, case: str) -> str:
    words = {"real": "the real link", "any": "a foil"}.get(link, f"the {link} foil")
    return f"crossed items with {words} ({CASES[case]})"


_BY_LINK: Cells = {crossed_name(link, c): [f"{link}/{c}"] for link in LINKS for c in CASES}
_CROSSED: Cells = {
    crossed_name(name, case): [f"{link}/{case}" for link in links]
    for name, links in (("real", ["real"]), ("any", FOILS))
    for case in CASES
}
RUNGS: dict[str, Cells] = {
    "one premise": {
        "one-premise inferences that are valid in both logics": ["one-premise/valid"],
        "one-premise inferences that need existential import": ["one-premise/contested"],
        "invalid one-premise inferences": ["one-premise/invalid"],
    },
    "syllogisms": {
        "syllogisms that are valid in both logics": ["valid"],
        "syllogisms that need existential import": ["contested"],
        "invalid controls": ["control", "matched"],
        "invalid syllogisms that share a mood with valid ones": ["same-mood"],
    },
    "existence pairs": {
        "syllogisms with the existence premise that they need": ["right"],
        "syllogisms with an existence premise for another term": ["wrong"],
        "invalid syllogisms with an existence premise": ["decoy"],
    },
    "crossed items": _CROSSED,
    "longer chains": _CROSSED,
}
_ALL_CELLS: Cells = {name: kinds for cells in RUNGS.values() for name, kinds in cells.items()}
_ALL_CELLS |= {"other invalid syllogisms": ["invalid"]}
# Fewer forms than this can go wrong by a quirk of their own, and fewer answers by chance.
_LEAST_FORMS, _LEAST_ANSWERS = 3, 16


def kinds_in(rung: str) -> list[str]:
    return [kind for kinds in RUNGS[rung].values() for kind in kinds]


def on_rung(answers: Answers, rung: str) -> Answers:
    long = answers.each(lambda pattern: pattern.chain > SHORT_CHAIN, bool)
    return answers[long == (rung == "longer chains")].of_kind(*kinds_in(rung))


def status(answers: Answers, logic: Logic, rung: str) -> Status:
    """Of readable answers."""
    answers, cells = on_rung(answers, rung), RUNGS[rung]
    if _worst_cell(answers, logic, cells):
        return "failed"
    parts = list(_labelled(answers, logic, cells))
    if len(parts) < len(cells):
        return "not asked"
    valid, invalid = (answers[answers.labels(logic) == label] for label in (1, 0))
    shown = (valid.percent(valid.said) - invalid.percent(invalid.said)).exceeds(0)
    right = all(_mostly(part, label) for _, part, label in parts)
    return "passed" if shown and right else "unclear"


def departure(answers: Answers, logic: Logic) -> str | None:
    """In words, a kind of item on which readable answers go against the logic, if there is one."""
    return (
        _worst_cell(answers, logic, _ALL_CELLS)
        or _worst_cell(answers, logic, _BY_LINK)
        or _pocket(answers, logic)
    )


def _labelled(answers: Answers, logic: Logic, cells: Cells) -> Iterator[tuple[str, Answers, bool]]:
    """Each cell that has verdicts, with the one that the logic gives."""
    for name, kinds in cells.items():
        part = answers.of_kind(*kinds)
        labels = part.labels(logic)
        if (known := ~np.isnan(labels)).any():
            yield name, part[known], bool(labels[known][0])


def _said(name: str, part: Answers, logic: Logic, label: bool) -> str:
    return (
        f"it accepts {int(part.said.sum()):,} of {len(part):,} {name}, where {logic} logic accepts "
        f"{'all' if label else 'none'}"
    )


def _mostly(part: Answers, label: bool) -> bool:
    """Whether enough of a cell's verdicts are right. A small cell is allowed more for chance."""
    right = float(np.mean(part.said == label))
    return right >= 2 / 3 if len(part) < 100 else right > 3 / 4


def _worst_cell(answers: Answers, logic: Logic, cells: Cells) -> str | None:
    failed = []
    for name, part, label in _labelled(answers, logic, cells):
        right = float(np.mean(part.said == label))
        # Where a cell has two forms, the quirk of one must not fail it.
        few = len(np.unique(part.form)) < _LEAST_FORMS
        if right < 1 / 3 or not (few or _mostly(part, label)):
            failed.append((right, _said(name, part, logic, label)))
    return min(failed)[1] if failed else None


def _pocket(answers: Answers, logic: Logic) -> str | None:
    """A part of a cell, picked out by one feature, in which two thirds of verdicts are wrong."""
    for name, part, label in _labelled(answers, logic, _ALL_CELLS):
        part = part[part.each(lambda pattern: pattern.argument is not None, bool)]
        features, index = feature_table(part)
        sides = np.concatenate([features, ~features], axis=1)
        excess = np.bincount(index, 3 * (part.said != label) - 2, len(sides)) @ sides
        for side in np.argsort(-excess, kind="stable")[: (excess > 0).sum()]:
            pocket = part[sides[index, side]]
            forms = np.unique(pocket.form, return_inverse=True)[1]
            against = np.bincount(forms, 2 * (pocket.said != label) - 1) > 0
            if len(pocket) >= _LEAST_ANSWERS and against.sum() >= _LEAST_FORMS:
                words = FEATURES[side % len(FEATURES)].words(side < len(FEATURES))
                return _said(f"{name} in which {words}", pocket, logic, label)
    return None
