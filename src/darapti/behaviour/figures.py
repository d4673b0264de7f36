"""The figures of a set of answers, as estimates. All are in percent, but for AUROCs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from darapti.behaviour.answers import Answers
from darapti.behaviour.estimates import Estimate, coded
from darapti.behaviour.kinds import CASES, KINDS
from darapti.resampling import Floats
from darapti.stimuli.crossed import FOILS, LINKS

LEAST_COMPETENCE = 20
CONTROLS = ("control", "matched")
_POOLED = {"control": CONTROLS, "invalid": ("invalid", "same-mood")}
_INTERACTION = dict(zip(CASES, (1, -1, -1, 1), strict=True))


def stance(valid: Estimate, contested: Estimate, control: Estimate) -> Estimate:
    """Where the contested forms lie between the valid ones (0) and the controls (100)."""
    return 100 * ((valid - contested) / (valid - control))


def is_competent(competence: Estimate) -> bool | None:
    """None where there is too little to tell."""
    if competence.interval() is None:
        return None
    return competence.exceeds(0) and competence.value >= LEAST_COMPETENCE


def own_labels(answers: Answers) -> Floats:
    """The file's label, or else the one on which the two logics agree."""
    given = np.array([row.get("label") for row in answers.rows], float)
    proved = answers.each(lambda p: p.modern if p.modern == p.traditional else None)
    return np.where(np.isnan(given), proved, given)


@dataclass(frozen=True)
class Figures:
    answers: Answers

    @cached_property
    def paper(self) -> dict[str, Estimate]:
        """Those of Zang et al. Their 24 forms are fixed, so triplets alone are resampled."""
        asked = self.answers.of_kind("valid", "contested")
        said, modern = asked.said, asked.labels("modern")

        def right_among(chosen: Floats | np.ndarray) -> Estimate:
            return asked.percent(np.where(chosen & ~np.isnan(said), said == modern, np.nan))

        return {
            "acc_t": asked.percent(said == 1),
            "acc_m": asked.percent(said == modern),
            "pre_v": right_among(said == 1),
            "rec_v": right_among(modern == 1),
            "pre_i": right_among(said == 0),
            "rec_i": right_among(modern == 0),
        }

    @cached_property
    def accept(self) -> dict[str, Estimate]:
        """Of the very forms that were asked."""
        return {
            f"accept_{kind}": self.answers.accepted(*_POOLED.get(kind, [kind]), across_forms=False)
            for kind in KINDS
        }

    @cached_property
    def _anchors(self) -> tuple[Estimate, Estimate, Estimate]:
        accepted = self.answers.accepted
        return accepted("valid"), accepted("contested"), accepted(*CONTROLS)

    @cached_property
    def competence(self) -> Estimate:
        if len(own := self.answers.of_kind("own")):
            valid, invalid = (own[own_labels(own) == label] for label in (1, 0))
            return valid.percent(valid.said) - invalid.percent(invalid.said)
        return self._anchors[0] - self._anchors[2]

    @cached_property
    def competent(self) -> bool | None:
        return is_competent(self.competence)

    @property
    def stance(self) -> Estimate:
        return stance(*self._anchors) if self.competent else Estimate()

    @property
    def existence_gap(self) -> Estimate:
        return self.answers.accepted("right") - self.answers.accepted("wrong")

    @property
    def margin_stance(self) -> Estimate:
        valid, contested = map(self.answers.mean_margin, ("valid", "contested"))
        control = self.answers.mean_margin(*CONTROLS)
        return stance(valid, contested, control) if (valid - control).exceeds(0) else Estimate()

    @property
    def auroc(self) -> Estimate:
        """Of the margins of valid forms against controls, with DeLong's placement values."""
        valid, control = (self.answers.of_kind(*kinds) for kinds in (["valid"], CONTROLS))
        above = Estimate.mean(_placements(valid.margin, control.margin), valid.group, valid.form)
        places = 1 - _placements(control.margin, valid.margin)
        below = Estimate.mean(places, control.group, control.form)
        return Estimate(above.value, (above + below).slopes)

    @cached_property
    def _mood_pairs(self) -> pd.DataFrame:
        """Each valid form beside each invalid one of its mood, on the same terms."""

        def side(kind: str) -> pd.DataFrame:
            part = self.answers.of_kind(kind)
            columns = {
                "group": part.group,
                "language": [row.get("language", "") for row in part.rows],
                "mood": part.each(lambda pattern: pattern.form[:3], object),
                "form": part.form,
            }
            frame = pd.DataFrame(columns | {"said": part.said, "margin": part.margin})
            return frame.groupby(list(columns), as_index=False, sort=False).mean()

        return side("valid").merge(side("same-mood"), on=["group", "language", "mood"])

    def _within_mood(self, lead: Floats) -> Estimate:
        pairs = self._mood_pairs
        return Estimate.mean(lead, pairs["group"].to_numpy(), coded(pairs["mood"]))

    @cached_property
    def competence_within_mood(self) -> Estimate:
        """It is 0 for any rule that sees the quantifiers alone."""
        pairs = self._mood_pairs
        return 100 * self._within_mood((pairs["said_x"] - pairs["said_y"]).to_numpy())

    @property
    def auroc_within_mood(self) -> Estimate:
        pairs = self._mood_pairs
        return self._within_mood(
            (np.sign(pairs["margin_x"] - pairs["margin_y"]).to_numpy() + 1) / 2
        )

    @cached_property
    def crossed(self) -> dict[str, Estimate]:
        """Acceptance of each link and case."""
        kinds = (f"{link}/{case}" for link in LINKS for case in CASES)
        return {kind: self.answers.accepted(kind) for kind in kinds}

    @cached_property
    def import_effects(self) -> dict[str, Estimate]:
        return against_foils(self.crossed)

    @property
    def margin_import_effects(self) -> dict[str, Estimate]:
        """In nats."""
        return against_foils({kind: self.answers.mean_margin(kind) for kind in self.crossed})

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        accepted = self.answers.accepted
        return {
            **self.paper,
            **self.accept,
            "competence": self.competence,
            "competence_matched": accepted("valid") - accepted("matched"),
            "competence_within_mood": self.competence_within_mood,
            "existence_gap": self.existence_gap,
            "stance": self.stance,
            "auroc": self.auroc,
            "auroc_within_mood": self.auroc_within_mood,
            "margin_stance": self.margin_stance,
        }

    @cached_property
    def counts(self) -> dict[str, list[int]]:
        """For each form of one or two premises: how often valid, invalid, and no verdict."""
        answers = self.answers
        outcome = np.where(np.isnan(answers.said), 2, 1 - np.nan_to_num(answers.said)).astype(int)
        totals = np.bincount(3 * answers.pattern + outcome, minlength=3 * len(answers.patterns))
        counts: dict[str, np.ndarray] = {}
        for pattern, own in zip(answers.patterns, totals.reshape(-1, 3), strict=True):
            if own.any() and pattern.family not in ("crossed", "own"):
                counts[pattern.name] = counts.get(pattern.name, 0) + own
        return {name: own.tolist() for name, own in counts.items()}

    @cached_property
    def steady(self) -> list[bool]:
        """For each of the paper's forms, whether it got one readable verdict throughout."""
        counts = Figures(self.answers.of_kind("valid", "contested")).counts
        return [max(own[:2]) == sum(own) for own in counts.values()]


def _placements(scores: Floats, others: Floats) -> Floats:
    """The share of the others that each score beats, with ties as halves."""
    others = np.sort(others[~np.isnan(others)])
    if not len(others):
        return np.full(len(scores), np.nan)
    beaten = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return np.where(np.isnan(scores), np.nan, beaten / (2 * len(others)))


def against_foils(means: dict[str, Estimate]) -> dict[str, Estimate]:
    """The asserted x subject x predicate interaction with the real link, less with each foil."""
    interaction = {
        link: sum(
            (sign * means[f"{link}/{case}"] for case, sign in _INTERACTION.items()), Estimate(0)
        )
        for link in LINKS
    }
    effects = {foil: interaction["real"] - interaction[foil] for foil in FOILS}
    return {foil: effect for foil, effect in effects.items() if np.isfinite(effect.value)}
