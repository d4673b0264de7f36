"""The result of `evaluate` and `score`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from darapti.behaviour.metrics import measure
from darapti.behaviour.rules import Rule
from darapti.reporting import behaviour, overview, probes
from darapti.reporting.landscape import landscape
from darapti.reporting.sections import Data, Overview, Section
from darapti.results.activations import WithActivations
from darapti.results.base import Result
from darapti.rows import Row
from darapti.runs.folder import Folder


def run_sections(run: Data, rows: list[Row]) -> list[Section]:
    found = [behaviour.section(run["name"], run["metrics"], rows, run["manifest"])] if rows else []
    return [*found, probes.section(run["name"], run["probes"], rows)] if run["probes"] else found


@dataclass(frozen=True)
class Evaluation(Result, WithActivations):
    """A model's answers. `metrics["cells"]` has the figures by language and emptiness."""

    _rules: tuple[Rule, ...] = field(default=(), repr=False)

    def with_rules(self, *rules: Rule) -> Self:
        """The same run, with these among the rival accounts. `redraw` puts them in its report.

        A rule takes a row, and gives True if the model should call it valid, False if invalid, or
        None for no view. It is listed by its name and the first line of its docstring.
        """
        return replace(self, _rules=(*self._rules, *rules))

    def _measure(self) -> Row:
        return dict(measure(self._rows, self._rules))

    def _measure_so_far(self) -> Row:
        """The figures of the rows that were answered, with no verdict on them."""
        if not self._rows:
            return {}
        metrics = measure(self._rows)
        for summary in (
            metrics["overall"],
            *metrics["cells"].values(),
            *metrics["readings"].values(),
        ):
            summary.update({"logic": None, "competent": None, "reach": None, "rules": []})
            summary.update({"cause": "unfinished", "reason": "the run is unfinished"})
        return dict(metrics)

    @cached_property
    def probes(self) -> Row | None:
        folder = Folder(self.path)
        return folder.read_json("probes.json") if folder.has("probes.json") else None

    @property
    def _run(self) -> Row:
        return super()._run | {"probes": self.probes}

    def _overview(self) -> Overview:
        return overview.of_runs([self._run])

    @cached_property
    def sections(self) -> list[Section]:
        run = self._run
        published = [Section("Among published models", (), [chart]) for chart in landscape([run])]
        return [*run_sections(run, self._rows), *published]

    @property
    def cells(self) -> Any:
        """A frame of numbers, one row for each language and emptiness."""
        cells = self.metrics.get("cells", {})
        flat = [
            {k: v for k, v in s.items() if not isinstance(v, dict | list)} for s in cells.values()
        ]
        return pd.DataFrame(flat, list(cells))
