"""Which logic a model is shown to follow, how far up, and if none, why not.

A logic is named on positive evidence in every kind of item, and only where no rival does as well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from darapti.behaviour.answers import Answers
from darapti.behaviour.features import FEATURES
from darapti.behaviour.figures import Figures
from darapti.behaviour.kinds import CASES
from darapti.behaviour.rules import Rivals, Rule, feature_table
from darapti.logic.propositions import LOGICS, Logic
from darapti.stimuli.crossed import FOILS, LINKS

Cause = Literal[
    "unfinished",
    "no-answers",
    "labels",
    "missing-items",
    "one-triplet",
    "departs",
    "too-few",
    "rival",
]
Status = Literal["passed", "failed", "untested"]
Cells = dict[str, Sequence[str]]
"""Kinds of item that a logic treats alike, under their name in words."""

SHORT_CHAIN = 2
_LINK_WORDS = {"real": "the real link", **{foil: f"the {foil} foil" for foil in FOILS}}
_CROSSED: Cells = {
    f"crossed items with {words} ({CASES[case]})": [f"{link}/{case}" for link in links]
    for words, links in (("the real link", ["real"]), ("a foil", FOILS))
    for case in CASES
}
_BY_LINK: Cells = {
    f"crossed items with {words} ({CASES[case]})": [f"{link}/{case}"]
    for link, words in _LINK_WORDS.items()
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
_FURTHER: Cells = {"other invalid syllogisms": ["invalid"]}
# A pocket of a cell counts against a logic from this many answers, on this many forms.
_POCKET_ANSWERS, _POCKET_FORMS = 16, 3


@dataclass(frozen=True)
class Doubt:
    cause: Cause
    reason: str


def _labels(answers: Answers, logic: Logic) -> np.ndarray:
    return answers.each(lambda pattern: getattr(pattern, logic))


def _labelled(answers: Answers, logic: Logic, cells: Cells) -> Iterator[tuple[str, Answers, bool]]:
    """Each cell that has verdicts, with the one that the logic gives."""
    for name, kinds in cells.items():
        part = answers.of_kind(*kinds)
        labels = _labels(part, logic)
        if (known := ~np.isnan(labels)).any():
            yield name, part[known], bool(labels[known][0])


def _departure(name: str, part: Answers, logic: Logic, label: bool) -> Doubt:
    return Doubt(
        "departs",
        f"it accepts {int(part.said.sum()):,} of {len(part):,} {name}, where {logic} logic accepts "
        f"{'all' if label else 'none'}",
    )


def _worst_cell(answers: Answers, logic: Logic, cells: Cells) -> Doubt | None:
    """A cell needs three quarters of its verdicts right, or two thirds of fewer than 50."""
    failed = [
        (right, _departure(name, part, logic, label))
        for name, part, label in _labelled(answers, logic, cells)
        if (right := float(np.mean(part.said == label))) < (2 / 3 if len(part) < 50 else 3 / 4)
    ]
    return min(failed, key=lambda entry: entry[0])[1] if failed else None


def _pocket(answers: Answers, logic: Logic, cells: Cells) -> Doubt | None:
    """A part of a cell, picked out by one feature, in which most verdicts go against the logic."""
    for name, part, label in _labelled(answers, logic, cells):
        part = part[part.each(lambda pattern: pattern.argument is not None, bool)]
        features, index = feature_table(part)
        sides = np.concatenate([features, ~features], axis=1)
        asked = np.bincount(index, None, len(sides)) @ sides
        excess = 2 * np.bincount(index, part.said != label, len(sides)) @ sides - asked
        for side in np.argsort(-excess, kind="stable"):
            if excess[side] <= 0:
                break
            pocket = part[sides[index, side]]
            if len(pocket) >= _POCKET_ANSWERS and len(np.unique(pocket.form)) >= _POCKET_FORMS:
                words = FEATURES[side % len(FEATURES)].words(side < len(FEATURES))
                return _departure(f"{name} in which {words}", pocket, logic, label)
    return None


@dataclass(frozen=True)
class Verdict:
    answers: Answers
    rules: Sequence[Rule] = ()

    @cached_property
    def rivals(self) -> Rivals:
        return Rivals.fit(self.answers, self.rules)

    @cached_property
    def _all(self) -> Answers:
        return self.answers.readable

    @cached_property
    def _long(self) -> np.ndarray:
        return self._all.each(lambda pattern: pattern.chain > SHORT_CHAIN, bool)

    @cached_property
    def _short(self) -> Answers:
        return self._all[~self._long]

    def _status(self, logic: Logic, rung: str) -> Status:
        answers = self._all[self._long] if rung == "longer chains" else self._short
        if _worst_cell(answers, logic, RUNGS[rung]):
            return "failed"
        cells = list(_labelled(answers, logic, RUNGS[rung]))
        if len(cells) < len(RUNGS[rung]):
            return "untested"
        asked = answers.of_kind(*(kind for kinds in RUNGS[rung].values() for kind in kinds))
        valid, invalid = (asked[_labels(asked, logic) == label] for label in (1, 0))
        lead = valid.percent(valid.said) - invalid.percent(invalid.said)
        return "passed" if lead.exceeds(0) else "untested"

    @cached_property
    def rungs(self) -> dict[Logic, dict[str, Status]]:
        """`untested` is for items that are missing, or too few."""
        return {logic: {rung: self._status(logic, rung) for rung in RUNGS} for logic in LOGICS}

    @cached_property
    def nearest(self) -> Logic | None:
        """The logic that most verdicts side with on the contested syllogisms, or on their like."""
        disputed = self._all.each(lambda p: p.traditional is True and p.modern is False, bool)
        said = (self._all.of_kind("contested") or self._all[disputed]).said
        if not len(said):
            return None
        return "traditional" if said.mean() > 0.5 else "modern"

    @property
    def reach(self) -> str | None:
        """The last rung that it passes under its logic, or the nearest, before it fails one."""
        reached = None
        logic = self.logic or self.nearest
        for rung, status in self.rungs[logic].items() if logic else ():
            if status == "failed":
                break
            reached = rung if status == "passed" else reached
        return reached

    @cached_property
    def _doubts(self) -> dict[Logic, Doubt | None]:
        return {logic: self._doubt_of(logic) for logic in LOGICS}

    @property
    def logic(self) -> Logic | None:
        return next((logic for logic in LOGICS if self._doubts[logic] is None), None)

    @property
    def doubt(self) -> Doubt | None:
        """Why no logic is named."""
        return None if self.logic else self._doubts[self.nearest or "modern"]

    def _doubt_of(self, logic: Logic) -> Doubt | None:
        if not len(self._all):
            return Doubt("no-answers", "no answer gave a verdict")
        if lack := _lack(self.answers, logic):
            return lack
        if self._all.groups < 2:
            return Doubt("one-triplet", "one triplet shows nothing; ask for more with `--triplets`")
        doubt = self._doubt_on(self._all, logic)
        # A model that merely loses its way in the longer chains keeps its name, with a lower reach.
        (other,) = set(LOGICS) - {logic}
        if doubt and self._long.any() and self.rungs[other]["longer chains"] != "passed":
            lost = self.rungs[logic]["longer chains"] == "failed"
            if lost and not _lack(self._short, logic):
                return self._doubt_on(self._short, logic)
        return doubt

    def _doubt_on(self, answers: Answers, logic: Logic) -> Doubt | None:
        pooled = _FURTHER | {name: kinds for rung in RUNGS.values() for name, kinds in rung.items()}
        if doubt := (
            _worst_cell(answers, logic, pooled)
            or _worst_cell(answers, logic, _BY_LINK)
            or _pocket(answers, logic, pooled)
            or _unshown(Figures(answers), logic)
        ):
            return doubt
        rivals = self.rivals if answers is self._all else Rivals.fit(answers, self.rules)
        if rival := rivals.unbeaten_by(logic):
            return Doubt("rival", f"{logic} logic is not shown to beat the rule “{rival.rule}”")
        return None


def _lack(answers: Answers, logic: Logic) -> Doubt | None:
    def asked(*kinds: str) -> bool:
        return all(len(answers.of_kind(kind)) for kind in kinds)

    if not asked(*(f"{link}/{case}" for link in LINKS for case in CASES)):
        return Doubt(
            "missing-items",
            "the run lacks the crossed items, without which a rule about wording can pass for a "
            "logic; the default items have them",
        )
    if logic == "traditional" and not asked("valid", "same-mood"):
        return Doubt(
            "missing-items",
            "the run lacks valid and invalid syllogisms of one mood, without which merely linking "
            "terms can pass for traditional logic; the default items have them",
        )
    return None


def _unshown(figures: Figures, logic: Logic) -> Doubt | None:
    """The first of the contrasts that the logic predicts whose interval does not exclude 0."""
    accepted, crossed = figures.answers.accepted, figures.crossed
    if logic == "modern":
        # The interaction would not do alone: the asserted term and the predicate can give it.
        others = [f"real/{case}" for case in CASES][1:] + [
            f"{foil}/intact-subject" for foil in FOILS
        ]
        contrasts = {
            **{
                f"its import effect against the {foil} foil": figures.import_effects.get(foil)
                for foil in FOILS
            },
            **{
                f"its preference for the valid crossed items over {name}": (
                    crossed["real/intact-subject"] - crossed[kinds[0]]
                )
                for name, kinds in _BY_LINK.items()
                if kinds[0] in others
            },
        }
    else:
        intact, broken = (
            accepted(*(f"{link}/{case}" for link in LINKS[:-1] for case in CASES if chain in case))
            for chain in ("intact", "broken")
        )
        contrasts = {
            "its competence within a mood": figures.competence_within_mood,
            "its preference for intact chains over broken ones": intact - broken,
        }
    for name, contrast in contrasts.items():
        if not (contrast and contrast.exceeds(0)):
            return Doubt("too-few", f"{name} is not shown to be above 0; ask for more `--triplets`")
    return None
