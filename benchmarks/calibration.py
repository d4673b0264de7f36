"""How often the measures of behaviour are right, on simulated responders. No model is needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import ndtr

from darapti.behaviour.answers import Answers
from darapti.behaviour.features import Argument
from darapti.behaviour.figures import Figures
from darapti.behaviour.metrics import least_interval
from darapti.behaviour.shifts import matched_stances, stances_differ
from darapti.behaviour.verdict import Verdict
from darapti.stimuli.default_set import STUDY_TRIPLETS
from darapti.stimuli.options import ItemOptions

ERRORS = 0.1


def names_minor_subject(argument: Argument) -> bool:
    return argument.relations[-1].subject in argument.named


# Each responder, with the logic that it should be said to follow.
RESPONDERS: dict[str, tuple[Callable[[Argument], bool], str | None]] = {
    "modern": (lambda a: a.modern, "modern"),
    "traditional": (lambda a: a.traditional, "traditional"),
    "counts Some": (lambda a: a.same_quantity, None),
    "counts Some, or sees the minor premise's subject named": (
        lambda a: a.same_quantity or names_minor_subject(a),
        None,
    ),
    "negative just when one premise is": (
        lambda a: a.concludes("EO") == (a.count("EO") == 1),
        None,
    ),
    "traditional, but refuses weakened conclusions": (
        lambda a: a.traditional and not a.weakened,
        None,
    ),
}
FIGURES = ("competence", "competence_within_mood", "existence_gap", "stance")


@cache
def unanswered(triplets: int, forms: str = "default") -> Answers:
    items = ItemOptions(triplets=triplets, languages="en", forms=forms).build_items()
    return Answers.of([item.to_row() | {"verdict": None} for item in items])


def covers(interval: list[float] | None, truth: float) -> float:
    """NaN where no interval is given, and so no claim made."""
    return np.nan if interval is None else interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def percentages(runs: list[dict[str, float]]) -> dict[str, float]:
    means = {name: [run[name] for run in runs if run[name] == run[name]] for name in runs[0]}
    return {name: round(100 * float(np.mean(own)), 1) for name, own in means.items() if own}


def responder(name: str, triplets: int, runs: int, random: np.random.Generator) -> dict[str, float]:
    """It rejects every denial, and a tenth of its answers are wrong."""
    (accepts, logic), asked = RESPONDERS[name], unanswered(triplets)
    meant = asked.each(lambda pattern: bool(pattern.argument and accepts(pattern.argument)))
    truth = Figures(replace(asked, said=abs(meant - ERRORS)))
    effect = min(estimate.value for estimate in truth.import_effects.values())

    def run() -> dict[str, float]:
        answers = replace(asked, said=abs(meant - (random.random(len(asked)) < ERRORS)))
        figures, named = Figures(answers), Verdict(answers).logic
        return {
            **({"right logic": named == logic} if logic else {}),
            "wrong logic": named not in (logic, None),
            "import_effect covered": covers(least_interval(figures.import_effects), effect),
            **{
                f"{figure} covered": covers(getattr(figures, figure).interval(), true)
                for figure in FIGURES
                if np.isfinite(true := getattr(truth, figure).value)
            },
        }

    return percentages([run() for _ in range(runs)])


# A model's margins: a mean for each kind of form, then spreads over forms, triplets and items.
MEANS = {"valid": 1.2, "contested": 0.2, "control": -1.0, "matched": -1.0, "same-mood": 0.0}
FORM, TRIPLET, ITEM = 0.8, 0.3, 0.6
SPREAD = float(np.linalg.norm([FORM, TRIPLET, ITEM]))


def margins(asked: Answers, random: np.random.Generator, **means: float) -> np.ndarray:
    """With forms and triplets drawn afresh."""
    margin = asked.each(lambda pattern: (MEANS | means)[pattern.kind])
    for clusters, spread in ((asked.form, FORM), (asked.group, TRIPLET)):
        distinct, index = np.unique(clusters, return_inverse=True)
        margin = margin + random.normal(0, spread, len(distinct))[index]
    return margin + random.normal(0, ITEM, len(asked))


def scored(asked: Answers, margin: np.ndarray) -> Answers:
    return replace(asked, margin=margin, said=(margin > 0).astype(float))


def written(asked: Answers, margin: np.ndarray) -> Answers:
    return replace(asked, said=(margin > 0).astype(float))


def uneven_forms(triplets: int, runs: int, random: np.random.Generator) -> dict[str, float]:
    asked = unanswered(triplets, "bare")
    valid, contested, control = (ndtr(MEANS[k] / SPREAD) for k in ("valid", "contested", "control"))

    def run() -> dict[str, float]:
        figures = Figures(written(asked, margins(asked, random)))
        stance = 100 * (valid - contested) / (valid - control)
        return {
            "stance covered": covers(figures.stance.interval(), stance),
            "competence covered": covers(figures.competence.interval(), 100 * (valid - control)),
        }

    return percentages([run() for _ in range(runs)])


def always_invalid(runs: int, random: np.random.Generator) -> dict[str, float]:
    """Its margins tell the forms apart."""
    asked = unanswered(STUDY_TRIPLETS, "bare,same-mood")
    valid, contested, control = (MEANS[kind] for kind in ("valid", "contested", "control"))
    truths = {
        "auroc": ndtr((valid - control) / (np.sqrt(2) * SPREAD)),
        "auroc_within_mood": ndtr(
            (valid - MEANS["same-mood"]) / (np.sqrt(2) * np.hypot(FORM, ITEM))
        ),
        "margin_stance": 100 * (valid - contested) / (valid - control),
    }

    def run() -> dict[str, float]:
        figures = Figures(scored(asked, margins(asked, random) - 10))
        covered = {
            f"{k} covered": covers(getattr(figures, k).interval(), truths[k]) for k in truths
        }
        return {"competence shown by margins": figures.auroc.exceeds(0.5), **covered}

    return percentages([run() for _ in range(runs)])


def two_runs(runs: int, random: np.random.Generator, *, moved: float) -> dict[str, float]:
    """The second has a higher threshold, and its contested forms lie `moved` lower besides."""
    asked = unanswered(STUDY_TRIPLETS, "bare")
    contested = asked.each(lambda pattern: pattern.kind == "contested")

    def run() -> dict[str, float]:
        first = margins(asked, random, valid=2, contested=1, control=-2, matched=-2)
        second = first - 1.2 - moved * contested + random.normal(0, 0.2, len(asked))
        found = {}
        for way in (scored, written):
            before, after = matched_stances(way(asked, first), way(asked, second))
            found[f"stances differ, {way.__name__}"] = stances_differ(after - before)
            if not moved:
                found[f"change covered, {way.__name__}"] = covers((after - before).interval(), 0)
        return found

    return percentages([run() for _ in range(runs)])


def near_the_ceiling(rate: float, runs: int, random: np.random.Generator) -> dict[str, float]:
    """It accepts existence pairs at one rate, whichever term they name."""
    asked = unanswered(STUDY_TRIPLETS, "controls")

    def run() -> dict[str, float]:
        answers = replace(asked, said=(random.random(len(asked)) < rate).astype(float))
        return {"existence_gap covered": covers(Figures(answers).existence_gap.interval(), 0)}

    return percentages([run() for _ in range(runs)])


def simulate(runs: int = 200) -> dict[str, dict[str, float]]:
    """For each case, the percentage of runs in which each thing happened."""
    random = np.random.default_rng(0)
    sizes = (STUDY_TRIPLETS // 2, 3 * STUDY_TRIPLETS // 4)
    return {
        **{name: responder(name, STUDY_TRIPLETS, runs, random) for name in RESPONDERS},
        **{
            f"{name}, {size} triplets": responder(name, size, runs, random)
            for name in ("modern", "traditional")
            for size in sizes
        },
        "a moved threshold": two_runs(runs, random, moved=0),
        "a moved threshold and stance": two_runs(runs, random, moved=3),
        "always invalid": always_invalid(runs, random),
        **{f"uneven forms, {n} triplets": uneven_forms(n, runs, random) for n in (4, 12, 50)},
        **{f"no gap, accepts {r:.0%}": near_the_ceiling(r, runs, random) for r in (0.95, 0.99)},
    }


def calibration(setting: object) -> dict[str, object]:
    cases = simulate()

    def every(name: str) -> list[float]:
        return [share for case in cases.values() for key, share in case.items() if name in key]

    return {
        "triplets": STUDY_TRIPLETS,
        "replies": len(unanswered(STUDY_TRIPLETS)),
        "least_coverage": min(every("covered")),
        "most_wrong_logic": max(every("wrong logic")),
        "least_right_logic": min(cases[name]["right logic"] for name in ("modern", "traditional")),
        "cases": cases,
    }
