"""Which logic a model is shown to follow, how far up, and if none, why not.

A logic is named on positive evidence in every kind of item, and only where no rival does as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from darapti.behaviour.answers import Answers
from darapti.behaviour.estimates import Estimate
from darapti.behaviour.figures import Figures
from darapti.behaviour.kinds import CASES
from darapti.behaviour.rules import Rivals, Rule
from darapti.behaviour.rungs import (
    RUNGS,
    SHORT_CHAIN,
    Status,
    crossed_name,
    departure,
    on_rung,
    status,
)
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


@dataclass(frozen=True)
class Doubt:
    cause: Cause
    reason: str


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
    def rungs(self) -> dict[Logic, dict[str, Status]]:
        return {logic: {rung: self._status(logic, rung) for rung in RUNGS} for logic in LOGICS}

    def _status(self, logic: Logic, rung: str) -> Status:
        """A departure that bars a logic fails its rung too, though it be in a part of one cell."""
        doubt = self._doubts[logic]
        if doubt and doubt.cause == "departs" and departure(on_rung(self._all, rung), logic):
            return "failed"
        return status(self._all, logic, rung)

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
        for rung, result in self.rungs[logic].items() if logic else ():
            if result == "failed":
                break
            reached = rung if result == "passed" else reached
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
        if not doubt or status(self._all, logic, "longer chains") != "failed":
            return doubt
        # A model that loses its way in the longer chains keeps its name, with a lower reach. One
        # that turns to the other logic there does not.
        short = self._all[self._all.each(lambda pattern: pattern.chain <= SHORT_CHAIN, bool)]
        if _lack(short, logic) or any(
            status(self._all, other, "longer chains") == "passed" for other in LOGICS
        ):
            return doubt
        return self._doubt_on(short, logic)

    def _doubt_on(self, answers: Answers, logic: Logic) -> Doubt | None:
        if where := departure(answers, logic):
            return Doubt("departs", where)
        # All must be shown, so each can be tested at the level of the whole.
        for name, contrast in _contrasts(Figures(answers), logic).items():
            if not contrast.exceeds(0, level=0.05):
                return Doubt("too-few", f"{name} is not shown to be above 0; add `--triplets`")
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


def _contrasts(figures: Figures, logic: Logic) -> dict[str, Estimate]:
    """Those that the logic predicts to be above 0."""
    if logic == "traditional":
        labelled = [link for link in LINKS if link != "denial"]
        intact, broken = (
            figures.answers.accepted(
                *(f"{link}/{c}" for link in labelled for c in CASES if chain in c)
            )
            for chain in ("intact", "broken")
        )
        return {
            "its competence within a mood": figures.competence_within_mood,
            "its preference for intact chains over broken ones": intact - broken,
        }
    effects = {
        f"its import effect against the {foil} foil": figures.import_effects.get(foil, Estimate())
        for foil in FOILS
    }
    # The import effect would not do alone. It is also the interaction of the asserted term with the
    # predicate, which a model can have without looking at the subject.
    key, *others = CASES
    neighbours = [*(("real", case) for case in others), *((foil, key) for foil in FOILS)]
    return effects | {
        f"its preference for the valid ones over {crossed_name(link, case)}": (
            figures.crossed[f"real/{key}"] - figures.crossed[f"{link}/{case}"]
        )
        for link, case in neighbours
    }
