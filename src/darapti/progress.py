"""Progress and notes, on standard error."""

import sys
from typing import Any

from tqdm.auto import tqdm


def progress(description: str, total: int, unit: str = "item") -> Any:
    """A bar with the time left. In a log it is redrawn seldom; short work shows none."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=description, total=total, unit=unit, mininterval=interval, delay=1, smoothing=0
    )


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
