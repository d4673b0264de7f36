"""The figures that Zang et al. report in "A Syllogistic Probe" (arXiv 2601.17426), as printed."""

from pathlib import Path
from typing import Any

import pandas as pd

TRIPLETS = 100
"""In each cell. Cons can be set beside theirs only at this count."""


def published() -> Any:
    """A row for each model, prompt and cell of their Tables 3 to 7, 9 and 10.

    They were measured on the authors' items, which are not ours.
    """
    return pd.read_csv(Path(__file__).with_name("published.csv"))
