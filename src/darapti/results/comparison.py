"""The result of `compare` and `study`."""

import os
from functools import cached_property
from typing import Any, Self

import pandas as pd

from darapti.behaviour.metrics import measure
from darapti.behaviour.shifts import shifts
from darapti.errors import UserError
from darapti.reporting import (
    arguments,
    comparison,
    directions,
    existence,
    interchange,
    page,
    transplant,
)
from darapti.reporting.sections import Data, Section
from darapti.results.base import Result
from darapti.results.causal import causal_section
from darapti.results.evaluation import run_sections
from darapti.rows import Row
from darapti.runs.folder import UNFINISHED, Folder


def _test_section(manifest: Data, metrics: Data) -> Section:
    own = {"interchange": interchange.section, "transplant": transplant.section}
    return own.get(manifest["kind"], causal_section)(manifest, metrics)


class Comparison(Result):
    """Runs side by side, from `compare` or `study`."""

    def _measure(self) -> Row:
        """Answers are measured afresh, as those of a single run are."""
        data = Folder(self.path).read_json("comparison.json")
        rows = {run["name"]: self._rows_of(run) for run in data["runs"]}
        answered = {name: own for name, own in rows.items() if own}
        measured = {name: measure(own) for name, own in answered.items()}
        runs = [run | {"metrics": measured.get(run["name"])} for run in data["runs"]]
        return data | {"runs": runs, "shifts": shifts(answered)}

    @property
    def _answered(self) -> list[Data]:
        """A run that was only probed has no answers."""
        return [run for run in self.metrics["runs"] if run["metrics"]]

    @cached_property
    def _rows(self) -> list[Row]:
        """How far a study has got, in the runs within it."""
        if not Folder(self.path).has(UNFINISHED):
            return []
        within = sorted(self.path.glob("*/manifest.json"))
        return [row for manifest in within for row in Folder(manifest.parent).rows()]

    @property
    def rows(self) -> Any:
        if self.unfinished:
            return super().rows
        frames = (
            pd.DataFrame(self._rows_of(run)).assign(run=run["name"])
            for run in (*self.metrics["runs"], *self.metrics.get("arguments", ()))
        )
        return pd.concat(frames, ignore_index=True)

    def _require_rows(self) -> None:
        """Its rows are those of its runs."""
        data = Folder(self.path).read_json("comparison.json")
        home = Folder(self.path).home
        paths = (home / run["path"] for run in (*data["runs"], *data.get("arguments", ())))
        if missing := [os.path.normpath(p) for p in paths if not Folder(p).has("manifest.json")]:
            raise UserError(
                f"{self.path} compares runs that are missing: {', '.join(missing)}. Put them "
                "back, or `compare` them again where they are."
            )

    def _rows_of(self, run: Data) -> list[Row]:
        """Those that were compared, if the run has grown since."""
        return Folder(Folder(self.path).home / run["path"]).rows()[: run.get("rows")]

    @cached_property
    def _own(self) -> list[Section]:
        return [s for run in self.metrics["runs"] for s in run_sections(run, self._rows_of(run))]

    @cached_property
    def _compared(self) -> list[Section]:
        data = self.metrics
        skipped = data.get("skipped")
        found = [
            comparison.answers(data | {"runs": self._answered}) if self._answered else None,
            data.get("arguments")
            and arguments.section(data["arguments"], data["argument_changes"]),
            directions.directions(data),
            *(_test_section(run["manifest"], run["metrics"]) for run in data["causal"]),
            directions.steering_table(data["causal"]),
            Section("Causal tests left out", skipped) if skipped else None,
        ]
        return [section for section in found if section]

    @cached_property
    def _headline(self) -> list[Section]:
        return list(filter(None, [existence.section(self.metrics)]))

    @property
    def sections(self) -> list[Section]:
        return self._headline + self._compared + self._own

    def _finding(self) -> list[str]:
        """The answer for every checkpoint, a paragraph for each, and then the comparisons."""
        first = (" ".join(s.findings) for s in self._headline + self._own if s.findings)
        compared = (text for section in self._compared for text in section.findings)
        return [*first, *compared, *comparison.advice(self._answered)]

    def to_dict(self) -> Row:
        return {"finding": self.finding, **self.metrics}

    def redraw(self) -> Self:
        title = self.manifest["name"].capitalize()
        page.write_report(self.path, title, self.finding, self._shown, self.manifest)
        return self
