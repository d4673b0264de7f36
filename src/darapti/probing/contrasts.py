"""What a probe is asked to tell apart. A new contrast is a subclass and an entry in `CONTRASTS`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from darapti.logic.forms import FORMS
from darapti.probing import baselines
from darapti.probing.crossed import CrossedSearch
from darapti.probing.decoys import Decoys
from darapti.probing.design import Design
from darapti.probing.estimators import ESTIMATORS, Estimator
from darapti.probing.folds import Folds
from darapti.probing.intervals import Bootstrap
from darapti.probing.records import HEADLINE, Measured
from darapti.probing.search import CannotTell, Contrast, Settings
from darapti.probing.sets import Sets
from darapti.probing.two_classes import TwoClasses
from darapti.resampling import Floats, ratio

_CONTROLS = ("control", "matched")
LEAST_IN_CLASS = 6


@dataclass(frozen=True)
class SubjectExists(Contrast):
    name: str = HEADLINE
    shares_alpha = False
    positions = ("subject", "predicate", "answer")

    def search(self, examples: Any, settings: Settings) -> CrossedSearch:
        usual: Sequence[Estimator] = (ESTIMATORS["ridge"], ESTIMATORS["mean-difference"])
        return CrossedSearch(Sets.of(examples), settings.estimators or usual, settings.seed)


def _syllogisms(examples: Any, reading: str = "") -> Any:
    return examples[(examples.family == "syllogism") & (examples.reading == reading)]


@dataclass(frozen=True)
class Kinds(TwoClasses):
    """Some kinds of syllogism against others."""

    positive: tuple[str, ...]
    negative: tuple[str, ...]

    def cells(self, examples: Any) -> Any:
        table = _syllogisms(examples)
        table = table[table.kind.isin([*self.positive, *self.negative])]
        return table.assign(label=table.kind.isin(self.positive))


@dataclass(frozen=True)
class Paper(Kinds):
    never_counts = (
        "of the paper's 24 forms, only those that need import have one 'Some', so counting words "
        "solves it"
    )


@dataclass(frozen=True)
class Existence(Kinds):
    def counted(self, table: Any) -> Any:
        """Only AAI-4 needs the major term, so that role cannot be held out."""
        return table.existence != "major"

    def decoys(self, examples: Any) -> Decoys:
        return Decoys(_syllogisms(examples))

    def subsets(self, table: Any) -> dict[str, dict[str, Any]]:
        roles = {term: table.existence == term for term in set(table.existence)}
        return super().subsets(table) | {"needed term": roles}


@dataclass(frozen=True)
class _ByNeededTerm(Kinds):
    def subsets(self, table: Any) -> dict[str, dict[str, Any]]:
        needs = table.form.map(lambda form: FORMS[form].needs)
        terms = {term: (needs == term) | (table.label == 0) for term in set(needs.dropna())}
        return super().subsets(table) | {"needed term": terms}


@dataclass(frozen=True)
class NeedsImport(_ByNeededTerm):
    @staticmethod
    def _matched(folds: Folds) -> Any:
        return (folds.design.table.kind == "matched").to_numpy()[folds.pairs].any(1)

    def checks(self, bootstrap: Bootstrap, wins: Floats) -> dict[str, bool]:
        matched = self._matched(bootstrap.folds)
        return {"mood-matched controls": bootstrap.exceeds(wins, 0.5, matched)}

    def details(self, folds: Folds, wins: Floats, examples: Any, along: Any) -> Measured:
        """`valid_level`: where the valid forms lie, with the controls at 0 and the others at 1."""
        table = _syllogisms(examples).query("split == 'test' and existence == ''")
        kinds = table.kind.replace("matched", "control")
        means = table.assign(along=along(table.id.tolist())).groupby(kinds).along.mean()
        control, valid, contested = means.reindex(["control", "valid", "contested"])
        return Measured(
            matched_auroc=folds.auroc(wins, self._matched(folds)),
            valid_level=float(ratio(valid - control, contested - control)),
        )


@dataclass(frozen=True)
class Stance(_ByNeededTerm):
    needs_readings = True

    def cells(self, examples: Any) -> Any:
        """An example is an item under the modern reading, less that under the traditional."""
        table = super().cells(_syllogisms(examples, "modern").assign(reading=""))
        table = table.assign(minus=table.id.str.replace("@modern", "@traditional"))
        return table[table.minus.isin(examples.id)]


@dataclass(frozen=True)
class Verdict(TwoClasses):
    unit = "triplet"

    def cells(self, examples: Any) -> Any:
        table = _syllogisms(examples).query("kind == 'contested'")
        if len(table) and table.verdict.isna().all():
            raise CannotTell("the model gave no verdicts of its own. Try --prefill or --generate")
        return table.assign(label=table.verdict)


@dataclass(frozen=True)
class Emptiness(TwoClasses):
    unit = "triplet"

    def cells(self, examples: Any) -> Any:
        table = _syllogisms(examples).query("existence == ''")
        return table.assign(label=table["empty"])


@dataclass(frozen=True)
class Own(TwoClasses):
    """A user's contrast. It has to lead a baseline that reads the text, however good that is."""

    labels: Mapping[str, bool] = field(repr=False)
    """By item id. Samples of an item share its label."""
    too_good: ClassVar[float] = np.inf

    def cells(self, examples: Any) -> Any:
        table = examples[examples.reading == ""]
        stems = table.id.where(table["sample"] == 0, table.id.str.rpartition("#")[0])
        return table.assign(label=stems.map(self.labels).astype(float)).dropna(subset="label")

    def design(self, examples: Any, seed: int) -> Design:
        table = self.cells(examples)
        counts = [int((table.label[table["sample"] == 0] == label).sum()) for label in (1, 0)]
        if min(counts) < LEAST_IN_CLASS:
            cause = "it has too few items" if min(counts) else "it has one class"
            raise CannotTell(
                f"{cause}: {counts[0]:,} are true and {counts[1]:,} are false, and it takes at "
                f"least {LEAST_IN_CLASS} of each"
            )
        if (table.family == "own").all():
            return Design.of_groups(table, seed)
        by_form = (table.groupby(["form", "existence"]).label.nunique() == 1).all()
        return Design.of_forms(table, "form" if by_form else "triplet", seed)

    def baseline(self, folds: Folds, seed: int) -> Floats:
        table = folds.design.table
        wins = [baselines.text_wins(folds, table.text.tolist(), seed)]
        if (table.family == "syllogism").all():
            wins.append(super().baseline(folds, seed))
        return max(wins, key=folds.auroc)


CONTRASTS: dict[str, Contrast] = {
    contrast.name: contrast
    for contrast in (
        SubjectExists(),
        Existence("existence", ("right",), ("wrong",)),
        NeedsImport("needs-import", ("contested",), _CONTROLS),
        Paper("paper", ("contested",), ("valid",)),
        Stance("stance", ("contested",), ("valid", *_CONTROLS)),
        Kinds("validity", ("valid",), _CONTROLS),
        Verdict("verdict"),
        Emptiness("emptiness"),
    )
}
