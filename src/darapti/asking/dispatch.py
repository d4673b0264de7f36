"""Keep several requests open at once, and stop when a server will not answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from threading import Event, Thread

from darapti.asking.dialect import Request
from darapti.errors import UserError

_GIVE_UP_AFTER = 32


@dataclass(frozen=True)
class Answer:
    text: str = ""
    """With its prefill. Any reasoning that the server sent apart is put back in think tags."""
    finished: bool = False
    tokens: int | None = None
    thought: bool = False
    model: str = ""
    """The name that was sent."""
    error: str | None = None
    refused: bool = False
    """The error would come again however often it was asked, as a moderator's does."""
    diagnosis: str | None = None
    """What is wrong with the command, unless other requests get answers."""


def dispatched(
    ask: Callable[[Request, Event], Answer], requests: Iterable[Request], limit: int, url: str
) -> Iterator[tuple[str, Answer]]:
    """Each request's id and answer, as they finish. The event says that nobody waits any more.

    The threads are daemons, so that Ctrl-C waits for none. Whatever else stops the run waits for
    the open requests, which have been paid for.
    """
    waiting, abandoned = iter(requests), Event()
    done: SimpleQueue[tuple[str, Answer | Exception]] = SimpleQueue()
    suspect: list[tuple[str, Answer]] = []
    running = failures = successes = 0
    stop: Exception | None = None

    def work(request: Request) -> None:
        try:
            done.put((request.id, ask(request, abandoned)))
        except Exception as error:
            done.put((request.id, error))

    try:
        while True:
            for request in islice(waiting, 0 if stop or suspect else limit - running):
                Thread(target=work, args=(request,), daemon=True).start()
                running += 1
            if not running:
                break
            id, answer = done.get()
            running -= 1
            if isinstance(answer, Exception):
                stop = stop or answer
            elif answer.diagnosis and not successes:
                suspect.append((id, answer))
            else:
                yield id, answer
                successes += not answer.error
                failures = failures + 1 if answer.error and not answer.refused else 0
                if failures == _GIVE_UP_AFTER:
                    stop = stop or UserError(
                        f"{failures} requests in a row failed at {url} ({answer.error}). Check the "
                        "server, then run the same command to retry them."
                    )
            while successes and suspect:
                yield suspect.pop()
    finally:
        abandoned.set()
    if stop or suspect:
        raise stop or UserError(suspect[0][1].diagnosis)
