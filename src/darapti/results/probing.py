"""The result of `probe`."""

from functools import cached_property
from typing import Any

import pandas as pd

from darapti.probing.records import ContrastResult, Probes
from darapti.probing.stored import read_probes, rows_read
from darapti.reporting import examples, probes
from darapti.reporting.sections import Section, Table
from darapti.results.evaluation import Evaluation
from darapti.rows import Row
from darapti.runs.folder import Folder


class Probing(Evaluation):
    """A run that has been probed. It has no rows if every item was read with no reply."""

    @cached_property
    def _probes(self) -> Probes:
        return read_probes(Folder(self.path))

    @property
    def contrasts(self) -> dict[str, ContrastResult]:
        return self._probes["contrasts"]

    @property
    def curves(self) -> Any:
        """A frame of held-out scores, one row for each contrast, site and position."""
        return pd.DataFrame(
            {"contrast": name, **curve}
            for name, result in self.contrasts.items()
            for curve in result.get("curves", ())
        )

    def _require_rows(self) -> None:
        pass

    def _measure(self) -> Row:
        return super()._measure() if self._rows else {}

    @cached_property
    def sections(self) -> list[Section]:
        """The directions come first."""
        own = probes.section(self.manifest["name"], self._probes, self._rows)
        others = super().sections if self._rows else []
        return [own, *(section for section in others if section.title != own.title)]

    def _examples(self) -> Table:
        return examples.items(rows_read(Folder(self.path)))

    def to_dict(self) -> Row:
        return self.metrics if self.unfinished else dict(self._probes)
