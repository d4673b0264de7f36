"""Means over traces, and the import effect among them. Samples of one item are one cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from darapti.behaviour.estimates import Codes, Estimate, coded
from darapti.behaviour.figures import against_foils
from darapti.behaviour.kinds import CASES, Pattern
from darapti.resampling import Floats
from darapti.stimuli.crossed import LINKS
from darapti.stimuli.item import Item
from darapti.tracing.record import Trace

NEEDS_IMPORT = "needs import"
ITEM_KINDS = ("valid in both", "import supplied", NEEDS_IMPORT, "invalid in both", "unlabelled")


def item_kind(pattern: Pattern) -> str:
    if pattern.kind in ("right", "real/intact-subject"):
        return "import supplied"
    if None in (pattern.traditional, pattern.modern):
        return "unlabelled"
    if pattern.modern:
        return "valid in both"
    return NEEDS_IMPORT if pattern.traditional else "invalid in both"


@dataclass(frozen=True)
class Figure:
    """In percentage points, with a 95% interval."""

    value: float | None
    interval: list[float] | None

    @classmethod
    def of(cls, share: Estimate, within: tuple[float, float] = (-np.inf, np.inf)) -> "Figure":
        if np.isnan(share.value):
            return cls(None, None)
        return cls(100 * share.value, (100 * share).interval(within=within))

    @classmethod
    def percent(cls, share: Estimate) -> "Figure":
        return cls.of(share, (0, 100))


@dataclass(frozen=True)
class Sample:
    traces: Sequence[Trace]

    @cached_property
    def patterns(self) -> list[Pattern]:
        return [Pattern.of(trace.row) for trace in self.traces]

    @cached_property
    def kinds(self) -> list[str]:
        return list(map(item_kind, self.patterns))

    @cached_property
    def _clusters(self) -> Codes:
        return coded([Item.from_row(trace.row).stem for trace in self.traces])

    def each(self, value: Callable[[Trace], object]) -> Floats:
        """None and NaN leave a trace out."""
        return np.array([value(trace) for trace in self.traces], float)

    def mean(self, values: Floats, among: Sequence[bool] | None = None) -> Estimate:
        chosen = values if among is None else np.where(among, values, np.nan)
        return Estimate.mean(chosen, self._clusters)

    def gaps(self, accepted: Floats) -> dict[str, Estimate]:
        """The import effect against each foil of the crossed items. Without those, the existence
        gap: the needed existence premise, less one about another term."""

        def of(kind: str) -> Estimate:
            return self.mean(accepted, [pattern.kind == kind for pattern in self.patterns])

        cells = (f"{link}/{case}" for link in LINKS for case in CASES)
        if effects := against_foils({cell: of(cell) for cell in cells}):
            return effects
        gap = of("right") - of("wrong")
        return {} if np.isnan(gap.value) else {"existence": gap}

    def gap(self, accepted: Floats) -> Estimate:
        """Against the foil that leaves the least. It is 0 if two foils disagree on its sign."""
        gaps = list(self.gaps(accepted).values())
        least = min(gaps, key=lambda gap: abs(gap.value), default=Estimate())
        agreed = all(gap.value * least.value >= 0 for gap in gaps)
        return least if agreed else Estimate(0, least.slopes)

    @cached_property
    def gap_name(self) -> str | None:
        gaps = self.gaps(np.zeros(len(self.traces)))
        return None if not gaps else "existence gap" if "existence" in gaps else "import effect"


def cut_at(trace: Trace, percent: int) -> int:
    return round(trace.length * percent / 100)
