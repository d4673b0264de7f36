"""What the commands return: views of a run folder that give frames, figures and a finding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from darapti.benchmark.metrics import measure
from darapti.causal.doses import summarise_steering
from darapti.causal.effects import summarise_patching
from darapti.errors import UserError
from darapti.problems import metrics as problem_metrics
from darapti.reporting import arguments, behaviour, causal, comparison, drawing, page, probes
from darapti.reporting.landscape import landscape
from darapti.reporting.sections import Chart, Data, Section, Table
from darapti.runs.folder import Folder, Row, damaged, plain


@dataclass(frozen=True)
class Result(ABC):
    path: Path
    _scratch: TemporaryDirectory[str] | None = field(default=None, repr=False)
    """Keeps a temporary folder for as long as the result."""

    def __fspath__(self) -> str:
        """A result goes wherever the name of its folder does."""
        return str(self.path)

    @cached_property
    def manifest(self) -> Row:
        return Folder(self.path).manifest

    @cached_property
    def _rows(self) -> list[Row]:
        if not (rows := Folder(self.path).rows()):
            raise UserError(f"{self.path} has no rows yet. Run its command again.")
        return rows

    @property
    def rows(self) -> Any:
        """responses.jsonl as a frame."""
        return pd.DataFrame(self._rows)

    @abstractmethod
    def _measure(self) -> Row: ...

    @cached_property
    def metrics(self) -> Row:
        try:
            return plain(self._measure())
        except KeyError as error:
            raise damaged(str(self.path), f" (a row lacks or misuses {error})") from error

    @property
    @abstractmethod
    def sections(self) -> list[Section]: ...

    @property
    def finding(self) -> list[str]:
        """The result in plain words, a paragraph at a time."""
        return [text for section in self.sections for text in section.findings]

    @property
    def tables(self) -> dict[str, Any]:
        parts = page.named(self.sections)
        return {name: pd.DataFrame(part.rows) for _, name, part in parts if isinstance(part, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        parts = page.named(self.sections)
        return {name: drawing.draw(part) for _, name, part in parts if isinstance(part, Chart)}

    def to_dict(self) -> Row:
        return self.metrics

    def redraw(self) -> Self:
        """Write metrics.json, report.html, the figures and the tables."""
        Folder(self.path).write_json("metrics.json", self.metrics)
        page.write_report(
            self.path, self.manifest["name"], self.finding, self.sections, self.manifest
        )
        return self

    def __str__(self) -> str:
        report = [] if self._scratch else [f"Report: {self.path / 'report.html'}"]
        return "\n\n".join([*self.finding, *report])

    def _repr_html_(self) -> str:
        tables = [table.to_html(index=False) for table in self.tables.values()][:2]
        return "".join([*(f"<p>{escape(text)}</p>" for text in self.finding), *tables])


def _run_sections(run: Data, rows: list[Row]) -> list[Section]:
    found = [behaviour.section(run["name"], run["metrics"], rows)]
    return [*found, probes.section(run["name"], run["probes"])] if run["probes"] else found


def _causal_section(manifest: Data, metrics: Data) -> Section:
    return (causal.patching if manifest["kind"] == "patching" else causal.steering)(
        manifest, metrics
    )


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
        return [*_run_sections(run | {"probes": self.probes}, self._rows), *published]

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


class Probing(Evaluation):
    """A run of the benchmark that has been probed."""

    @property
    def contrasts(self) -> Row:
        return self.to_dict()["contrasts"]

    @property
    def curves(self) -> Any:
        """A frame of test AUROCs, one row for each contrast, site and position."""
        return pd.DataFrame(
            {"contrast": name, **curve}
            for name, result in self.contrasts.items()
            for curve in result.get("curves", ())
        )

    def to_dict(self) -> Row:
        return self.probes or {}

    __str__ = Result.__str__


class Patching(Result):
    def _measure(self) -> Row:
        return summarise_patching(self._rows, self.manifest["method"])

    @cached_property
    def sections(self) -> list[Section]:
        return [_causal_section(self.manifest, self.metrics)]

    @property
    def cells(self) -> Any:
        """A frame of exact effects, one row for each direction, site and column."""
        return pd.DataFrame(self.metrics["cells"])


class Steering(Result):
    def _measure(self) -> Row:
        return summarise_steering(self._rows, found=self.manifest["found"])

    @cached_property
    def sections(self) -> list[Section]:
        return [_causal_section(self.manifest, self.metrics)]

    @property
    def curves(self) -> Any:
        """A frame with one row for each direction and dose."""
        return pd.DataFrame(self.metrics["curves"]).drop(columns="intervals")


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
        details = {k: v for k, v in self.summary["details"].items() if k != "losses"}
        return self.metrics | details


class Comparison(Result):
    """Runs side by side, from `compare` or `study`."""

    def _measure(self) -> Row:
        return Folder(self.path).read_json("comparison.json")

    @property
    def rows(self) -> Any:
        frames = (
            pd.DataFrame(self._rows_of(run)).assign(run=run["name"])
            for run in (*self.metrics["runs"], *self.metrics.get("arguments", ()))
        )
        return pd.concat(frames, ignore_index=True)

    def _rows_of(self, run: Data) -> list[Row]:
        return Folder(self.path / run["path"]).rows()

    @cached_property
    def _own(self) -> list[Section]:
        return [s for run in self.metrics["runs"] for s in _run_sections(run, self._rows_of(run))]

    @cached_property
    def _compared(self) -> list[Section]:
        data = self.metrics
        skipped = data.get("skipped")
        found = [
            comparison.answers(data) if data["runs"] else None,
            data.get("arguments")
            and arguments.section(data["arguments"], data["argument_changes"]),
            comparison.directions(data),
            *(_causal_section(run["manifest"], run["metrics"]) for run in data["causal"]),
            comparison.steering_table(data["causal"]),
            Section("Causal tests left out", skipped) if skipped else None,
        ]
        return [section for section in found if section]

    @property
    def sections(self) -> list[Section]:
        return self._compared + self._own

    @property
    def finding(self) -> list[str]:
        """One paragraph for each model, and then the comparisons."""
        own = (" ".join(section.findings) for section in self._own if section.findings)
        compared = (text for section in self._compared for text in section.findings)
        return [*own, *compared, *comparison.advice(self.metrics["runs"])]

    def to_dict(self) -> Row:
        return {"finding": self.finding, **self.metrics}

    def redraw(self) -> Self:
        page.write_report(
            self.path,
            self.manifest["name"].capitalize(),
            self.finding,
            self.sections,
            self.manifest,
        )
        return self


def load(run: str | Path) -> Result:
    """Open a run folder."""
    folder = Folder(Path(run))
    kinds: dict[str, Any] = {
        "benchmark": Probing if folder.has("probes.json") else Evaluation,
        "arguments": Labelling,
        "comparison": Comparison,
        "patching": Patching,
        "steering": Steering,
    }
    if (kind := folder.manifest["kind"]) not in kinds:
        raise UserError(f"{run} holds a run of {kind}, which has no report. Give it to `evaluate`.")
    return kinds[kind](folder.path)


def report(run: str | Path) -> Result:
    """Redraw a run's metrics, tables, figures and page from its saved files, with no model."""
    result = load(run)
    with Folder(result.path).locked():
        return result.redraw()
