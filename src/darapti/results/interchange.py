"""The results of `interchange`."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from darapti.causal.interchange.outcomes import Outcome, Record, counts
from darapti.causal.interchange.restoring import Restoring
from darapti.causal.interchange.verdict import Verdict, judge
from darapti.errors import UserError
from darapti.reporting import examples, interchange, methods, transplant
from darapti.reporting.sections import Section, Table
from darapti.resampling import Floats
from darapti.results.base import Result
from darapti.rows import Row


class Interchange(Result):
    @cached_property
    def verdict(self) -> Verdict:
        if self.unfinished:
            raise UserError(str(self.unfinished))
        return judge(self._rows)

    @property
    def used(self) -> bool:
        return self.verdict.used

    def _measure(self) -> Row:
        verdict = self.verdict
        best = verdict.headline
        return {
            "used": verdict.used,
            "reason": interchange.reason(verdict.cause, crossed=self.manifest["unit"] == "schema"),
            "cause": verdict.cause,
            **asdict(best.candidate),
            "rescued": best.rescued.percent,
            "removed": best.removed.percent,
            "broken_accepted": best.broken_accepted.percent,
            "passed": verdict.passed,
            "layers": self.manifest["layers"],
            "clusters": verdict.clusters,
            "baseline": asdict(verdict.baseline),
            "tests": [*map(_flat, verdict.tests)],
            "finalists": [*map(_flat, verdict.finalists)],
            "curves": verdict.curves,
        }

    @cached_property
    def sections(self) -> list[Section]:
        return [interchange.section(self.manifest, self.metrics)]

    def _examples(self) -> Table:
        return examples.trials(self._rows)

    def _methods(self) -> str:
        return methods.paragraph([self._run], [[self.sections[0].methods]], [methods.USED])

    @property
    def curves(self) -> Any:
        """A frame of the sweep, with one row for each method, position and layer or band."""
        return pd.DataFrame(self.verdict.curves)

    @property
    def trials(self) -> Any:
        """A frame of the test, with one row for each swap."""
        return pd.DataFrame(
            {**asdict(candidate), **trial, "margin": margin}
            for candidate, swaps in Record(self._rows).swaps("test").items()
            for trial, margin in swaps
            if counts(trial)
        )

    @property
    def subspace(self) -> dict[str, Floats]:
        """For each site, the orthonormal basis [rank, feature] that DAS took to the test."""
        tested = [o.candidate.id for o in self.verdict.tests if o.candidate.method == "das"]
        fits = {id: own for row in self._rows for id, own in row.get("subspaces", {}).items()}
        return {site: np.array(basis) for id in tested for site, basis in fits[id].items()}


def _flat(outcome: Outcome) -> Row:
    fields = asdict(outcome)
    return fields.pop("candidate") | fields


class Transplant(Result):
    """Whether the mean difference between two checkpoints carries their shift of logic."""

    def _measure(self) -> Row:
        restoring = Restoring.of(self._rows)
        first = restoring.attempts[0] if restoring.attempts else None
        return {
            "carried": first is not None and first.carries,
            "shifted": bool(restoring.measures),
            "layer": first and first.layer,
            "restored": first and first.restored.value,
            **asdict(restoring),
        }

    @cached_property
    def sections(self) -> list[Section]:
        return [transplant.section(self.manifest, self.metrics)]

    def _examples(self) -> Table:
        return examples.items([item for row in self._rows for item in row.get("items", ())])
