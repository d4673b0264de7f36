"""The result of `compare` and `study`."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from darapti.behaviour.metrics import measure
from darapti.behaviour.shifts import shifts
from darapti.errors import UserError
from darapti.reporting import (
    arguments,
    comparison,
    directions,
    disagreements,
    examples,
    existence,
    interchange,
    learning,
    methods,
    overview,
    transplant,
)
from darapti.reporting.sections import Data, Overview, Section, Table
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
    def _by_run(self) -> list[list[Section]]:
        return [run_sections(run, self._rows_of(run)) for run in self.metrics["runs"]]

    @property
    def _own(self) -> list[Section]:
        return [section for own in self._by_run for section in own]

    @cached_property
    def _tests(self) -> list[Section]:
        return [_test_section(run["manifest"], run["metrics"]) for run in self.metrics["causal"]]

    @cached_property
    def _compared(self) -> list[Section]:
        data = self.metrics
        skipped = data.get("skipped")
        found = [
            disagreements.section(data["runs"], data["causal"]),
            comparison.answers(data | {"runs": self._answered}) if self._answered else None,
            data.get("arguments")
            and arguments.section(data["arguments"], data["argument_changes"]),
            directions.directions(data),
            *self._tests,
            learning.section(data["runs"]),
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

    def _overview(self) -> Overview:
        data = self.metrics
        if data["runs"]:
            pairs = (data.get("directions") or {}).get("pairs", ())
            own = overview.of_runs(data["runs"], data["causal"], pairs)
            notes = [*comparison.moves(data["shifts"]), *comparison.advice(self._answered)]
            figure = "existence" if self._headline else own.figure
            return replace(own, cautions=[*own.cautions, *notes], figure=figure)
        return super()._overview() if data.get("arguments") else overview.of_tests(self._tests)

    def _methods(self) -> str:
        data = self.metrics
        labelled = data.get("arguments", ())
        own = [[section.methods for section in sections] for sections in self._by_run]
        own += [[methods.arguments(run)] for run in labelled]
        shared = [section.methods for section in self._tests]
        if any(run["manifest"]["kind"] == "interchange" for run in data["causal"]):
            shared.append(methods.USED)
        return methods.paragraph([*data["runs"], *labelled], own, shared)

    def _examples(self) -> Table:
        for run in self.metrics["runs"]:
            return examples.items(self._rows_of(run))
        labelled = self.metrics.get("arguments")
        return examples.arguments(self._rows_of(labelled[0]) if labelled else ())

    def to_dict(self) -> Row:
        return {"finding": self.finding, **self.metrics}

    def _save(self, metrics: Row) -> None:
        """They are in comparison.json, which only `compare` and `study` write."""
