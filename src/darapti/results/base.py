"""What every result is: a view of a run folder that gives frames, figures and a finding."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from darapti.errors import UserError
from darapti.reporting import drawing, examples, methods, page
from darapti.reporting.sections import Chart, Overview, Section, Table
from darapti.rows import Row, plain
from darapti.runs.folder import Folder, damaged
from darapti.runs.resuming import Unfinished


@dataclass(frozen=True)
class Result(ABC):
    path: Path
    _scratch: TemporaryDirectory[str] | None = field(default=None, repr=False)
    """Keeps a temporary folder for as long as the result."""
    _ended: bool = field(default=False, repr=False, kw_only=True)

    def __fspath__(self) -> str:
        """A result goes wherever the name of its folder does."""
        return str(self.path)

    @cached_property
    def manifest(self) -> Row:
        return Folder(self.path).manifest

    @classmethod
    def finish(cls, folder: Folder) -> Self:
        """Mark a claimed run as whole, and draw it."""
        folder.finish()
        return cls(folder.path, _ended=True).redraw()

    @cached_property
    def _rows(self) -> list[Row]:
        return Folder(self.path).rows()

    @cached_property
    def unfinished(self) -> Unfinished | None:
        """How far a run got, if it was cut short or has requests that failed."""
        return Unfinished.of(Folder(self.path), self._rows, ended=self._ended)

    @property
    def rows(self) -> Any:
        """responses.jsonl as a frame."""
        return pd.DataFrame(self._rows)

    @abstractmethod
    def _measure(self) -> Row: ...

    def _measure_so_far(self) -> Row:
        """What may be said of an unfinished run."""
        return {}

    @cached_property
    def metrics(self) -> Row:
        try:
            if self.unfinished:
                return plain({"unfinished": asdict(self.unfinished), **self._measure_so_far()})
            self._require_rows()
            return plain(self._measure())
        except KeyError as error:
            raise damaged(str(self.path), f" (a row lacks or misuses {error})") from error

    def _require_rows(self) -> None:
        if not self._rows:
            raise UserError(f"{self.path} has no rows. Run its command again.")

    @property
    @abstractmethod
    def sections(self) -> list[Section]:
        """Of a finished run."""

    def _finding(self) -> list[str]:
        return [text for section in self.sections for text in section.findings]

    @property
    def finding(self) -> list[str]:
        """The result in plain words, a paragraph at a time."""
        return [str(self.unfinished)] if self.unfinished else self._finding()

    def _overview(self) -> Overview:
        first = self.sections[0]
        return first.overview or Overview(first.findings[0])

    @cached_property
    def overview(self) -> Overview:
        """One sentence, a row for each checkpoint, and the cautions."""
        return Overview(str(self.unfinished)) if self.unfinished else self._overview()

    @property
    def _run(self) -> Row:
        return {"name": self.manifest["name"], "manifest": self.manifest, "metrics": self.metrics}

    def _methods(self) -> str:
        return methods.paragraph([self._run], [[s.methods for s in self.sections]], ())

    @property
    def methods(self) -> str:
        """A paragraph for a paper, from what the run recorded."""
        return "" if self.unfinished else self._methods()

    def _examples(self) -> Table:
        return examples.items(self._rows)

    @cached_property
    def _page(self) -> page.Page:
        title, commands = self.manifest["name"], Folder(self.path).commands
        shown = (
            []
            if self.unfinished
            else [Section("Example items", (), [self._examples()]), *self.sections]
        )
        return page.Page(title, self.overview, shown, self.manifest, self.methods, commands)

    @property
    def tables(self) -> dict[str, Any]:
        parts = self._page.parts
        return {name: pd.DataFrame(part.rows) for _, name, part in parts if isinstance(part, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        """The main one is first."""
        parts = self._page.parts
        return {name: drawing.draw(part) for _, name, part in parts if isinstance(part, Chart)}

    def to_dict(self) -> Row:
        return self.metrics

    def _save(self, metrics: Row) -> None:
        Folder(self.path).write_json("metrics.json", metrics)

    def redraw(self, paper_width: float | None = None) -> Self:
        """Write metrics.json, report.html, the figures and the tables; with a width, paper/ too."""
        metrics, report = self.metrics, self._page  # Whatever fails does so before any write.
        self._save(metrics)
        report.write(self.path, paper_width)
        return self

    def __str__(self) -> str:
        """A result that is kept nowhere has no page, so its detail is given here."""
        if self._scratch:
            tables = (p for _, name, p in self._page.parts if name == "paper")
            return "\n\n".join(map(str, [self.overview, *self.finding, *tables]))
        return f"{self.overview}\n\nReport: {self.path / 'report.html'}"

    def _repr_html_(self) -> str:
        return page.opening(self.overview, self.finding)
