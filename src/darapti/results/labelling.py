"""The result of a run on a file of arguments."""

from functools import cached_property
from typing import Any

import pandas as pd

from darapti.arguments import metrics as problem_metrics
from darapti.reporting import arguments, examples, methods
from darapti.reporting.sections import Section, Table
from darapti.results.base import Result
from darapti.rows import Row
from darapti.runs.folder import Folder


class Labelling(Result):
    """A model's answers on a file of arguments: zero-shot, or on a test split after fine-tuning."""

    def _measure(self) -> Row:
        return problem_metrics.measure(self._rows)

    @property
    def asked(self) -> str:
        """The same for two runs on the same arguments."""
        return self.manifest.get("arguments") or self.manifest["splits"]["test"]

    @cached_property
    def summary(self) -> Row:
        folder, trained = Folder(self.path), "training" in self.manifest
        details = folder.read_json("training.json" if trained else "arguments.json")
        return {
            "name": self.manifest["name"],
            "manifest": self.manifest,
            "metrics": self.metrics,
            "details": details,
        }

    @cached_property
    def sections(self) -> list[Section]:
        return [arguments.section([self.summary], (), self._rows)]

    def _examples(self) -> Table:
        return examples.arguments(self._rows)

    def _methods(self) -> str:
        return methods.paragraph([self._run], [[methods.arguments(self.summary)]], ())

    @property
    def scores(self) -> Any:
        """A frame with one row for each notation, scenario and set of rows."""
        return pd.DataFrame(
            {"notation": found["notation"], "scenario": found["scenario"], "view": view}
            | {name: found[view][name] for name in ("rows", "macro_f1", "accuracy", "chance_f1")}
            for found in self.metrics["conditions"]
            for view in problem_metrics.VIEWS
            if found[view]
        )

    def to_dict(self) -> Row:
        if self.unfinished:
            return self.metrics
        details = {k: v for k, v in self.summary["details"].items() if k != "losses"}
        return self.metrics | details
