"""The results of `patch` and `steer`."""

from functools import cached_property
from typing import Any

import pandas as pd

from darapti.causal.doses import summarise_steering
from darapti.causal.effects import summarise_patching
from darapti.reporting import causal
from darapti.reporting.sections import Data, Section
from darapti.results.base import Result
from darapti.runs.folder import Row


def causal_section(manifest: Data, metrics: Data) -> Section:
    return (causal.patching if manifest["kind"] == "patching" else causal.steering)(
        manifest, metrics
    )


class Patching(Result):
    def _measure(self) -> Row:
        return summarise_patching(self._rows, self.manifest["method"])

    @cached_property
    def sections(self) -> list[Section]:
        return [causal_section(self.manifest, self.metrics)]

    @property
    def cells(self) -> Any:
        """A frame of exact effects, one row for each direction, site and column."""
        return pd.DataFrame(self.metrics["cells"])


class Steering(Result):
    def _measure(self) -> Row:
        return summarise_steering(self._rows, found=self.manifest["found"])

    @cached_property
    def sections(self) -> list[Section]:
        return [causal_section(self.manifest, self.metrics)]

    @property
    def curves(self) -> Any:
        """A frame with one row for each direction and dose."""
        return pd.DataFrame(self.metrics["curves"]).drop(columns="intervals")
