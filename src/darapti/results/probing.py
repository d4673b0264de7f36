"""The result of `probe`."""

from typing import Any

import pandas as pd

from darapti.results.base import Result
from darapti.results.evaluation import Evaluation
from darapti.runs.folder import Row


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
