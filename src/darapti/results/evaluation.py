"""The result of `evaluate` and `score`."""

from functools import cached_property
from typing import Any

import pandas as pd

from darapti.behaviour.metrics import measure
from darapti.reporting import behaviour, probes
from darapti.reporting.landscape import landscape
from darapti.reporting.sections import Data, Section
from darapti.results.base import Result
from darapti.runs.folder import Folder, Row


def run_sections(run: Data, rows: list[Row]) -> list[Section]:
    found = [behaviour.section(run["name"], run["metrics"], rows)]
    return [*found, probes.section(run["name"], run["probes"])] if run["probes"] else found


class Evaluation(Result):
    """A run of the benchmark. `metrics["cells"]` has the figures by language and emptiness."""

    def _measure(self) -> Row:
        return measure(self._rows)

    @cached_property
    def probes(self) -> Row | None:
        folder = Folder(self.path)
        return folder.read_json("probes.json") if folder.has("probes.json") else None

    @cached_property
    def sections(self) -> list[Section]:
        run = {"name": self.manifest["name"], "manifest": self.manifest, "metrics": self.metrics}
        published = [Section("Among published models", (), [chart]) for chart in landscape([run])]
        return [*run_sections(run | {"probes": self.probes}, self._rows), *published]

    @property
    def cells(self) -> Any:
        """A frame of numbers, one row for each language and emptiness."""
        return pd.DataFrame(self.metrics["cells"].values(), self.metrics["cells"]).drop(
            columns=["intervals", "statuses", "forms"]
        )

    def __str__(self) -> str:
        *finding, last = super().__str__().split("\n\n")
        table = self.tables["paper"].to_string(index=False)
        return "\n\n".join([*finding, last, table] if self._scratch else [*finding, table, last])
