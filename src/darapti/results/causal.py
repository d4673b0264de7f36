"""The results of `patch` and `steer`."""

from functools import cached_property
from typing import Any, cast

import pandas as pd

from darapti.causal.doses import Doses
from darapti.causal.effects import Effects
from darapti.causal.records import Cell, PatchingMetrics, SteeringMetrics
from darapti.reporting import examples, patching, steering
from darapti.reporting.sections import Data, Section, Table
from darapti.results.base import Result
from darapti.rows import Row


def causal_section(manifest: Data, metrics: Data) -> Section:
    if manifest["kind"] == "patching":
        return patching.section(manifest, cast(PatchingMetrics, metrics))
    return steering.section(manifest, cast(SteeringMetrics, metrics))


class Patching(Result):
    def _measure(self) -> Row:
        manifest = self.manifest
        effects = Effects(self._rows, manifest["method"], manifest["mode"])
        return dict(effects.summary(list_pairs=patching.has_own_pairs(manifest)))

    @cached_property
    def sections(self) -> list[Section]:
        return [causal_section(self.manifest, self.metrics)]

    def _examples(self) -> Table:
        return examples.pair(self._rows)

    @property
    def cells(self) -> Any:
        """A frame of exact effects, one row for each direction, site and column."""
        return pd.DataFrame(self.metrics.get("cells", []), columns=list(Cell.__annotations__))


class Steering(Result):
    def _measure(self) -> Row:
        doses = Doses(self._rows, self.manifest["mode"])
        return dict(doses.summary(found=steering.was_found(self.manifest)))

    @cached_property
    def sections(self) -> list[Section]:
        return [causal_section(self.manifest, self.metrics)]

    @property
    def curves(self) -> Any:
        """A frame with one row for each direction and dose."""
        return pd.DataFrame(self.metrics.get("curves", [])).drop(
            columns="intervals", errors="ignore"
        )

    @property
    def margins(self) -> Any:
        """A frame with one row for each item, and one column for each condition."""
        margins = {row["id"]: row["margins"] for row in self._rows if "margins" in row}
        return pd.DataFrame.from_dict(margins, orient="index")
