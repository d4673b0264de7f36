"""Replies from an OpenAI-compatible server."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Event
from typing import Any

from darapti.asking.connection import NOT_AN_API, UNREACHABLE, Connection
from darapti.asking.dialect import PREFILL_FIELDS, TOO_LONG, Dialect, Request, continued
from darapti.asking.dispatch import Answer, dispatched
from darapti.asking.responses import Sent
from darapti.asking.thinking import blocks, opened, split_reply, with_thinking
from darapti.errors import UserError
from darapti.progress import note

__all__ = ["Answer", "Request", "Server"]

_NO_MODEL = re.compile(
    r"(?:invalid|unknown|no such|a valid) (?:model|repo)|is pinned to"
    r"|model.{0,120}not (?:exist|found|available|allowed|be found)",
    re.IGNORECASE,
)
# How many replies in the wrong mode may come first, before the mode is tested with a question
# that any model in thinking mode would think about.
_MODE_PATIENCE = 16
_MODE_TEST = Request("", "How many primes lie between 40 and 70? Work it out carefully.", 0)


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
        self._connection.require_key()
        mode = self.identity["mode"]
        held: list[tuple[str, Answer]] = []
        for id, answer in dispatched(self._ask, requests, concurrency, self.url):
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
            self._in_wrong_mode(tested := self._ask(_MODE_TEST, Event()))
            if tested.error:
                raise UserError(f"{self.url} failed ({tested.error}). Run the same command again.")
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
                if answer.thought and self._dialect.mode == "instruct":
                    self._dialect.by_effort = True
            elif not self._answered and (sent.status == 404 or _NO_MODEL.search(sent.error)):
                self._try_bare_name()
            else:
                self._dialect.learn(body, sent)
            if body == (body := self._body(request)) or abandoned.is_set():
                break
        if sent.error and not answer.refused:
            return replace(answer, diagnosis=self._diagnosis(sent, body))
        return answer

    def _try_bare_name(self) -> None:
        if not (self.listed_name or self._whole_name_unknown):
            self._whole_name_unknown = True
            note(f"The server has no {self._whole_name}, so {self.model} is asked as :{self.mode}.")

    def _diagnosis(self, sent: Sent, body: Mapping[str, Any]) -> str | None:
        """Raises it where no later request could do better."""
        url, status, said = self.url, sent.status, str(sent.error).rstrip(".")
        address = "that the address ends as the server's documentation says, usually in /v1"
        if status == 401:
            raise UserError(f"{url} refuses the key ({said}). {self._connection.key_remedy}")
        if status == 402:
            raise UserError(f"{url} wants payment ({said}). Add credit, and run the command again.")
        if self._answered:
            return None
        if status == UNREACHABLE:
            return f"Nothing answers at {url} ({said}). Check that the server is up."
        if status == NOT_AN_API or 300 <= (status or 0) < 400:
            return f"{url} sent no reply ({said}). Check {address}."
        if status == 404:
            listed = ", ".join(self._connection.models[:8])
            remedy = f"choose from those that it lists: {listed}" if listed else address
            return (
                f"{url} has no model {self._whole_name!r} ({said}). Check the name, and {remedy}."
            )
        if status in (400, 422) and any(name in said and name in body for name in PREFILL_FIELDS):
            return f"{url} cannot continue a reply ({said}). Drop --prefill."
        if status in (400, 422) and "token" in said and TOO_LONG.search(said):
            return f"{url} has no room for {self.budget} tokens ({said}). Lower --max-tokens."
        return None

    def _answer(self, sent: Sent, body: Mapping[str, Any], prefill: str) -> Answer:
        if sent.error:
            refused = sent.ending == "refused"
            error = f"HTTP {sent.status}: {sent.error}" if (sent.status or 0) >= 300 else sent.error
            if sent.status == 403 and not refused:
                error = f"{error.rstrip('.')}. {self._connection.key_remedy}"
            return Answer(error=error, refused=refused, model=body["model"])
        # Some proxies say "stop" of a reply that they cut off. Others count reasoning outside the
        # budget, so a count that is well past it shows nothing.
        budget = body.get("max_completion_tokens") or body.get("max_tokens")
        tokens = sent.tokens or 0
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
