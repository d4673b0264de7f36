"""Progress and notes, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Event, Thread
from typing import Any

from tqdm.auto import tqdm


@contextmanager
def progress(description: str, total: int, unit: str = "item") -> Iterator[Any]:
    """A bar with the time left. In a log it is redrawn seldom; short work shows none."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval, over = 0.2 if watched else 20, Event()
    pace = {"mininterval": interval, "miniters": 0, "delay": 1, "smoothing": 0}
    with tqdm(desc=description, total=total, unit=unit, **pace) as bar:

        def tick() -> None:
            """The clock runs between items too: a first thinking reply can take minutes."""
            while not over.wait(1):
                bar.update(0)

        Thread(target=tick, daemon=True).start()
        try:
            yield bar
        finally:
            over.set()


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


note_once = cache(note)
