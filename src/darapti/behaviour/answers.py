"""A run's rows as arrays, from which every measure is taken."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from darapti.asking.answering import ENOUGH
from darapti.behaviour.estimates import Codes, Estimate, coded
from darapti.behaviour.kinds import Pattern, Row, family_of
from darapti.resampling import Floats

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
_VERDICTS = {"valid": 1.0, "invalid": 0.0, None: np.nan}


def split_by(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return dict(sorted(parts.items()))


def cell_of(row: Row) -> str:
    if family_of(row) == "own":
        return "own"
    return str(row["language"]) + ("-" if row["empty"] else "+")


def group_of(row: Row) -> str:
    return str(row["group" if family_of(row) == "own" else "triplet"])


def _is_scored(row: Row) -> bool:
    return row["verdict"] is not None and "reply" not in row


def is_unsaid(row: Row) -> bool:
    """Whether its verdict comes from labels that the model would mostly not have said."""
    return bool(row.get("label_probability", 1) < ENOUGH and _is_scored(row))


def unsaid_languages(rows: Iterable[Row]) -> list[str]:
    """Those in which that is so on average."""
    scored = (row for row in rows if "label_probability" in row and _is_scored(row))
    return [
        language
        for language, part in split_by(scored, lambda row: row["language"]).items()
        if np.mean([row["label_probability"] for row in part]) < ENOUGH
    ]


def unprompted(rows: Iterable[Row]) -> list[Row]:
    """Rows whose prompt names a logic say nothing of the model's own."""
    return [row for row in rows if not row["reading"]]


def usable(rows: Sequence[Row]) -> list[Row]:
    """The rows that measures rest on.

    An error is no answer. Labels that the model would not say, and replies that skipped the
    thinking, are left out unless there is nothing else, and the report then says so.
    """
    answered = [row for row in rows if row["status"] != "error"]
    unsaid = unsaid_languages(answered)
    said = [row for row in answered if row["language"] not in unsaid] or answered
    return [row for row in said if row.get("thought", True) is not False] or said


@dataclass(frozen=True)
class Answers:
    patterns: Sequence[Pattern]
    rows: NDArray[np.object_]
    pattern: Indices
    group: Codes
    form: Codes
    said: Floats
    """1 for valid, 0 for invalid, NaN for no verdict."""
    margin: Floats
    """NaN unless the verdict was read from labels that held enough."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        places: dict[Hashable, int] = {}
        pattern = np.array([places.setdefault(Pattern.key(r), len(places)) for r in rows], np.intp)
        patterns = [Pattern.of(rows[first]) for first in np.unique(pattern, return_index=True)[1]]
        margins = (r.get("margin") if _is_scored(r) and not is_unsaid(r) else None for r in rows)
        return cls(
            patterns=patterns,
            rows=np.fromiter(rows, object, len(rows)),
            pattern=pattern,
            group=coded([group_of(row) for row in rows]),
            form=coded([each.form for each in patterns])[pattern],
            said=np.array([_VERDICTS[row["verdict"]] for row in rows]),
            margin=np.array(list(margins), float),
        )

    def __len__(self) -> int:
        return len(self.pattern)

    def __getitem__(self, chosen: Mask | Indices) -> Self:
        arrays = (field.name for field in fields(self) if field.name != "patterns")
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    @cached_property
    def _asked(self) -> tuple[list[Pattern], Indices]:
        present, index = np.unique(self.pattern, return_inverse=True)
        return [self.patterns[i] for i in present], index

    def each(self, read: Callable[[Pattern], Any], dtype: type = float) -> NDArray[Any]:
        """For each row, something of its pattern. As a float, None is NaN."""
        patterns, index = self._asked
        return np.array([read(pattern) for pattern in patterns], dtype)[index]

    @cached_property
    def _by_kind(self) -> dict[str, Indices]:
        kinds, index = np.unique([pattern.kind for pattern in self._asked[0]], return_inverse=True)
        per_row = index[self._asked[1]]
        return {str(kind): np.flatnonzero(per_row == i) for i, kind in enumerate(kinds)}

    def of_kind(self, *kinds: str) -> Self:
        parts = [self._by_kind[kind] for kind in kinds if kind in self._by_kind]
        return self[np.concatenate([np.empty(0, np.intp), *parts])]

    def labels(self, logic: str) -> Floats:
        return self.each(lambda pattern: getattr(pattern, logic))

    @property
    def readable(self) -> Self:
        return self[~np.isnan(self.said)]

    @property
    def groups(self) -> int:
        return len(np.unique(self.group))

    def percent(self, events: Floats | Mask, *, across_forms: bool = False) -> Estimate:
        forms = self.form if across_forms else None
        return 100 * Estimate.mean(events.astype(float), self.group, forms)

    def accepted(self, *kinds: str, across_forms: bool = True) -> Estimate:
        """The percentage of verdicts on these kinds that say "valid"."""
        part = self.of_kind(*kinds)
        return part.percent(part.said, across_forms=across_forms)

    def mean_margin(self, *kinds: str) -> Estimate:
        part = self.of_kind(*kinds)
        return Estimate.mean(part.margin, part.group, part.form, bounded=False)
