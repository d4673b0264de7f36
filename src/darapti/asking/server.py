"""Replies from an OpenAI-compatible server."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from darapti.asking.connection import NOT_AN_API, UNREACHABLE, Connection
from darapti.asking.dialect import PREFILL_FIELDS, TOO_LONG, Dialect, Request, continued
from darapti.asking.responses import Sent
from darapti.asking.thinking import blocks, opened, split_reply, with_thinking
from darapti.errors import UserError
from darapti.progress import note

__all__ = ["Answer", "Request", "Server"]

_GIVE_UP_AFTER = 32
_NO_MODEL = re.compile(
    r"(?:invalid|unknown|no such|a valid) (?:model|repo)|is pinned to"
    r"|model.{0,120}not (?:exist|found|available|allowed|be found)",
    re.IGNORECASE,
)
# How many replies in the wrong mode may come first, before the mode is tested with a question
# that any model in thinking mode would think about.
_MODE_PATIENCE = 16
_MODE_TEST = Request("", "How many primes lie between 40 and 70? Work it out carefully.", 0)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    """With its prefill. Any reasoning that the server sent apart is put back in think tags."""
    finished: bool = False
    tokens: int | None = None
    thought: bool = False
    error: str | None = None
    refused: bool = False
    """The error would come again however often it was asked, as a moderator's does."""
    model: str = ""
    """The name that was sent."""


@dataclass
class Server:
    url: str
    model: str
    mode: str | None
    """As the user wrote it after the model. It may prove to be part of the server's own name."""
    budget: int
    sampling: Mapping[str, float]
    system: str | None = None
    key_variable: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    template_options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        passed = {"server_options": self.options, "template_options": self.template_options}
        given = {name: options for name, options in passed.items() if options}
        self._connection = Connection(self.url, self.key_variable, given)
        self._dialect = Dialect(
            self.mode, self.budget, self.sampling, self.system, self.options, self.template_options
        )
        self._whole_name = f"{self.model}:{self.mode}" if self.mode else self.model
        self._answered = self._mode_seen = self._whole_name_unknown = False

    @property
    def name(self) -> str:
        return self._whole_name.rpartition("/")[2]

    @cached_property
    def listed_name(self) -> str | None:
        """The name to send, if the server's list of models settles it.

        Where a server's names have tags, a name without one is another model, its default.
        """
        if not self.mode:
            return self.model
        listed = {name.lower(): name for name in self._connection.models}
        whole, bare = self._whole_name.lower(), self.model.lower()
        if bare in listed and whole not in listed:
            return self.model
        if any(name.startswith(f"{bare}:") for name in listed):
            if self.mode != "base":
                self._dialect.mode = None
            return listed.get(whole, self._whole_name)
        return None

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "model": self.listed_name or self.model,
            "mode": self._dialect.mode,
            "server": self.url,
            "generation": {"max_tokens": self.budget, **self.sampling},
            **self._connection.recorded_options,
        }

    def ask_all(
        self, requests: Iterable[Request], concurrency: int
    ) -> Iterator[tuple[str, Answer]]:
        """Each request's id and answer, as they finish. None goes out until one shows that the
        server obeys the mode; after that, a reply in the wrong mode is one row's matter."""
        mode = self.identity["mode"]
        held: list[tuple[str, Answer]] = []
        for id, answer in self._answers(requests, concurrency):
            if self._in_wrong_mode(answer):
                held.append((id, answer))
            else:
                yield id, answer
            if self._mode_seen or len(held) == _MODE_PATIENCE:
                yield from self._released(held, mode)
        yield from self._released(held, mode)

    def _in_wrong_mode(self, answer: Answer) -> bool:
        mode = self._dialect.mode
        if mode not in ("instruct", "thinking") or answer.error:
            return False
        if not (answer.finished or answer.thought):  # A template may have opened the thinking.
            return False
        wrong = answer.thought != (mode == "thinking")
        self._mode_seen = self._mode_seen or not wrong
        return wrong

    def _released(self, held: list[tuple[str, Answer]], mode: str) -> Iterator[tuple[str, Answer]]:
        if held and not self._mode_seen:
            self._in_wrong_mode(self._ask(_MODE_TEST, Event()))
        if held and not self._mode_seen:
            raise UserError(
                f"{self.model} sent no thinking, although :thinking was asked. Turn it on with a "
                "--server-option such as reasoning_effort=medium, or drop the mode if the server "
                "hides it."
                if mode == "thinking"
                else f"{self.model} thinks, although :instruct was asked. Turn that off with the "
                "--server-option that the server documents, or drop the mode."
            )
        stray = Answer(error="It thought, although :instruct was asked", refused=True)
        while held:
            id, answer = held.pop(0)
            yield id, answer if mode == "thinking" else stray

    def _answers(self, requests: Iterable[Request], limit: int) -> Iterator[tuple[str, Answer]]:
        """The threads are daemons, so that Ctrl-C waits for none. Whatever else stops the run
        waits for the open requests, which have been paid for."""
        waiting, abandoned = iter(requests), Event()
        done: SimpleQueue[tuple[str, Answer | Exception]] = SimpleQueue()
        running = failures = 0
        stop: Exception | None = None

        def work(request: Request) -> None:
            try:
                done.put((request.id, self._ask(request, abandoned)))
            except Exception as error:
                done.put((request.id, error))

        self._connection.require_key()
        try:
            while True:
                for request in islice(waiting, 0 if stop else limit - running):
                    Thread(target=work, args=(request,), daemon=True).start()
                    running += 1
                if not running:
                    break
                id, answer = done.get()
                running -= 1
                if isinstance(answer, Exception):
                    stop = stop or answer
                    continue
                yield id, answer
                failures = failures + 1 if answer.error and not answer.refused else 0
                if failures == _GIVE_UP_AFTER:
                    stop = stop or UserError(
                        f"{failures} requests in a row failed at {self.url} ({answer.error}). "
                        "Check the server, then run the same command to retry them."
                    )
        finally:
            abandoned.set()
        if stop:
            raise stop

    def _body(self, request: Request) -> dict[str, Any]:
        """Where no list settles the name, the whole of it is tried first."""
        guess = self.model if self._whole_name_unknown else self._whole_name
        return self._dialect.body(self.listed_name or guess, request)

    def _ask(self, request: Request, abandoned: Event) -> Answer:
        """Ask again for as long as the outcome changes how the server is to be asked."""
        body = self._body(request)
        while True:
            sent = self._connection.send(body, abandoned)
            answer = self._answer(sent, body, request.prefill)
            if not sent.error:
                self._answered = True
                if answer.thought and self._dialect.mode == "instruct" and not self._mode_seen:
                    self._dialect.by_effort = True
            elif not self._answered and (sent.status == 404 or _NO_MODEL.search(sent.error)):
                self._try_bare_name()
            else:
                self._dialect.learn(body, sent)
            if body == (body := self._body(request)) or abandoned.is_set():
                break
        if sent.error and sent.ending != "refused":
            self._stop_if_hopeless(sent, body)
        return answer

    def _try_bare_name(self) -> None:
        if not (self.listed_name or self._whole_name_unknown):
            self._whole_name_unknown = True
            note(f"The server has no {self._whole_name}, so {self.model} is asked as :{self.mode}.")

    def _stop_if_hopeless(self, sent: Sent, body: Mapping[str, Any]) -> None:
        status, said = sent.status, str(sent.error).rstrip(".")
        address = "that the address ends as the server's documentation says, usually in /v1"
        if status == 401:
            raise UserError(f"{self.url} refuses the key ({said}). {self._connection.key_remedy}")
        if status == 402:
            raise UserError(f"{self.url} wants payment ({said}). Then run the same command again.")
        if self._answered:
            return
        if status == UNREACHABLE:
            raise UserError(f"Nothing answers at {self.url} ({said}). Check that the server is up.")
        if status == NOT_AN_API or 300 <= (status or 0) < 400:
            raise UserError(f"{self.url} sent no reply ({said}). Check {address}.")
        if status == 404:
            listed = ", ".join(self._connection.models[:8])
            raise UserError(
                f"{self.url} has no model {self._whole_name!r} ({said}). Check the name, and "
                + (f"choose from those that it lists: {listed}." if listed else f"{address}.")
            )
        if status in (400, 422) and any(name in said and name in body for name in PREFILL_FIELDS):
            raise UserError(f"{self.url} cannot continue a reply ({said}). Drop --prefill.")
        if status in (400, 422) and "token" in said and TOO_LONG.search(said):
            raise UserError(
                f"{self.url} has no room for {self.budget} tokens ({said}). Lower --max-tokens."
            )

    def _answer(self, sent: Sent, body: Mapping[str, Any], prefill: str) -> Answer:
        if sent.error:
            refused = sent.ending == "refused"
            error = f"HTTP {sent.status}: {sent.error}" if (sent.status or 0) >= 300 else sent.error
            if sent.status == 403 and not refused:
                error = f"{error.rstrip('.')}. {self._connection.key_remedy}"
            return Answer(error=error, refused=refused, model=body["model"])
        # Some proxies say "stop" of a reply that they cut off. Others count reasoning outside the
        # budget, so a count that is well past it shows nothing.
        budget, tokens = (
            body.get("max_completion_tokens") or body.get("max_tokens"),
            sent.tokens or 0,
        )
        at_limit = budget in (tokens, tokens - 1, tokens - sent.thinking_tokens)
        finished = sent.ending == "finished" and not at_limit
        text, thinking = sent.text, sent.thinking
        # A parser that waits for a closer takes a reply that has no thinking for thinking.
        misfiled = self._dialect.mode == "instruct" or len(thinking.split()) == 1
        if finished and thinking.strip() and not text.strip() and misfiled:
            text, thinking, hidden = thinking, "", 0
        else:
            hidden = sent.thinking_tokens
        if thinking.strip():
            text = with_thinking(thinking, text if text.strip() or finished else None)
        elif not text.lstrip().startswith(prefill.strip()):  # Some servers send it back.
            text = continued(prefill, text)
        # An empty block takes a token or two.
        thought = bool(split_reply(text)[0]) or (hidden > 2 and not blocks(text))
        return Answer(opened(text), finished, sent.tokens, thought, model=body["model"])
