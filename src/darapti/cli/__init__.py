"""The `darapti` command: a thin shell over the Python API."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from darapti.cli import arguments, behaviour, causal, interchange, probing, terms, tracing, training  # noqa: F401
from darapti.cli.shared import app
from darapti.errors import UserError
from darapti.runs import command

app.command(terms.app)  # The other modules add their commands as they are imported.


def main(words: Sequence[str] | None = None) -> None:
    """A user's mistake is one line on standard error, and a non-zero exit."""
    if words is None:
        # torch and transformers make a million lasting objects. To search those for garbage, as
        # they are imported and again at the exit, takes seconds.
        gc.set_threshold(10_000, 10, 100)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with command.running(sys.argv[1:] if words is None else words):
            app(words, exit_on_error=False, print_error=False, result_action="return_value")
    except (UserError, CycloptsError) as error:
        _fail(str(error), 2)
    except BrokenPipeError:  # As in `darapti items | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error}. Mend that, and run the same command to resume.", 1)
    except MemoryError:
        _fail("Memory ran out. Free some, and run the same command to resume.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. Run the same command to resume.", 130)


def _fail(message: str, status: int) -> None:
    print(f"darapti: {' '.join(message.split())}", file=sys.stderr)
    raise SystemExit(status)
