"""A trace, with all that a run's rows say of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from darapti.asking.questions import concluded
from darapti.resampling import Floats
from darapti.rows import Row
from darapti.tracing.sentences import sentences

# The arms of resampling. Those of the search are `search-1` and so on.
START, ANNOUNCEMENT, SEARCH, WITH, WITHOUT = "start", "announcement", "search", "with", "without"
STEERED = ("direction+", "direction-", "random+", "random-")


def thought_arms(name: str) -> tuple[str, str]:
    return f"thought:{name}", f"control:{name}"


@dataclass(frozen=True)
class Trace:
    row: Row
    """The item and the reply."""
    path: Row
    marks: Row
    arms: Mapping[str, Sequence[Row]]
    """The continuations that were sampled."""

    @property
    def id(self) -> str:
        return self.row["id"]

    @property
    def length(self) -> int:
        """In sentences."""
        return len(self.path["cuts"]) - 1

    @cached_property
    def sentences(self) -> list[str]:
        return sentences(self.row["reply"], self.path["cuts"])

    def kinds(self, sentence: int) -> list[str]:
        """Sentences count from 1, so that sentence k ends at cut k."""
        return self.marks["kinds"][sentence - 1]

    @property
    def forced(self) -> bool:
        """The reply gave no verdict, so the end of the path stands in."""
        return not concluded(self.row)

    @property
    def verdict(self) -> str | None:
        return self.path["verdict"] if self.forced else self.row["verdict"]

    @property
    def studied(self) -> bool:
        return bool(self.length and self.verdict)

    @property
    def sign(self) -> int:
        return 1 if self.verdict == "valid" else -1

    @cached_property
    def margins(self) -> Floats:
        return np.array(self.path["margins"], float)

    @cached_property
    def support(self) -> Floats:
        """At each cut, the probability of the trace's own verdict if the thinking ends there."""
        return np.asarray(expit(self.sign * self.margins))

    @property
    def no_return(self) -> int | None:
        """The first cut from which the path stays over half way from even odds to where it ends.
        None if it ends against the verdict."""
        if self.support[-1] <= 0.5:
            return None
        short = np.flatnonzero(self.support <= (0.5 + self.support[-1]) / 2)
        return int(max(short, default=-1)) + 1

    @cached_property
    def announcement(self) -> int:
        """The cut before the first sentence that states the trace's verdict, or else the last."""
        marks = enumerate(zip(self.marks["kinds"], self.marks["stated"], strict=True))
        own = (None, self.verdict)
        stating = (cut for cut, (kinds, said) in marks if "verdict" in kinds and said in own)
        return next(stating, self.length)

    def verdicts(self, arm: str) -> list[str]:
        return [row["verdict"] for row in self.arms.get(arm, ()) if row["verdict"]]

    def share(self, arm: str, verdict: str | None = None) -> float:
        """Of an arm's verdicts that are this one, by default the trace's own. NaN of none."""
        said = self.verdicts(arm)
        return said.count(verdict or self.verdict or "") / len(said) if said else np.nan


def traces_of(rows: Iterable[Row]) -> list[Trace]:
    """Those that have been scored and marked, in the order of their ids."""
    stages: dict[str, dict[str, Row]] = defaultdict(dict)
    arms: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["stage"] == "sample":
            arms[row["trace"]][row["arm"]].append(row)
        else:
            stages[row["stage"]][row.get("trace") or row["id"]] = row
    return [
        Trace(stages["trace"][id], stages["path"][id], marks, dict(arms[id]))
        for id, marks in sorted(stages["marks"].items())
    ]
