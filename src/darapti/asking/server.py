"""Replies from an OpenAI-compatible server."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import openai

from darapti.errors import UserError

_GIVE_UP_AFTER = 32


@dataclass(frozen=True)
class Answer:
    text: str = ""
    """Any reasoning that the server sent apart is put back in think tags."""
    finished: bool = False
    tokens: int | None = None
    thought: bool = False
    error: str | None = None


@dataclass
class Server:
    url: str
    model: str
    mode: str | None
    budget: int
    sampling: Mapping[str, float]
    system: str | None = None
    key_variable: str = "OPENAI_API_KEY"
    _budget_name: str = "max_tokens"

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UserError("--server needs an address such as http://localhost:8000/v1.")
        if parts.username or parts.password or parts.query:
            raise UserError(f"Keep keys out of the server's address: set {self.key_variable}.")

    @property
    def name(self) -> str:
        return self.model.rpartition("/")[2] + (f":{self.mode}" if self.mode else "")

    @property
    def identity(self) -> dict[str, Any]:
        generation = {"max_tokens": self.budget, **self.sampling}
        return {
            "model": self.model,
            "mode": self.mode,
            "server": self.url,
            "generation": generation,
        }

    @cached_property
    def _client(self) -> Any:
        key = os.environ.get(self.key_variable, "").strip()
        return openai.OpenAI(base_url=self.url, api_key=key or "no-key-was-set")

    def ask_all(
        self, questions: Iterable[tuple[str, str, int]], concurrency: int
    ) -> Iterator[tuple[str, Answer]]:
        """From (id, text, seed) to (id, answer), in the order that they finish."""
        waiting = iter(questions)
        failures = 0
        pool = ThreadPoolExecutor(concurrency)
        running: dict[Any, str] = {}
        try:
            while True:
                for id, text, seed in islice(waiting, concurrency - len(running)):
                    running[pool.submit(self._ask, text, seed)] = id
                if not running:
                    return
                # Answers go out before any refusal is raised, so that none is lost.
                done = wait(running, return_when=FIRST_COMPLETED).done
                for future in sorted(done, key=lambda future: bool(future.exception())):
                    answer = future.result()
                    yield running.pop(future), answer
                    failures = failures + 1 if answer.error else 0
                if failures >= _GIVE_UP_AFTER:
                    raise UserError(
                        f"{failures} requests in a row failed at {self.url} ({answer.error}). "
                        "Check the server, then run the same command to retry them."
                    )
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, text: str, seed: int) -> Answer:
        budget_name = self._budget_name
        try:
            return self._read(self._request(text, seed, budget_name))
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise UserError(f"{self.url} refuses the key. Check {self.key_variable}.") from None
        except openai.NotFoundError:
            raise UserError(
                f"{self.url} has no model {self.model!r}. Check the name, and that the address "
                "ends as the server's documentation says, usually in /v1."
            ) from None
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
            if budget_name == "max_tokens" and "max_completion_tokens" in str(error):
                self._budget_name = "max_completion_tokens"  # As OpenAI's reasoning models want.
                return self._ask(text, seed)
            message = " ".join(str(error).replace(self._client.api_key, "[key]").split())
            return Answer(error=f"{type(error).__name__}: {message[:300]}")

    def _request(self, text: str, seed: int, budget_name: str) -> Any:
        body: dict[str, Any] = {budget_name: self.budget, "seed": seed, **self.sampling}
        if self.mode == "base":
            prompt = f"{self.system}\n\n{text}" if self.system else text
            return self._client.completions.create(model=self.model, prompt=prompt, extra_body=body)
        if self.mode:
            body["chat_template_kwargs"] = {"enable_thinking": self.mode == "thinking"}
        system = [{"role": "system", "content": self.system}] if self.system else []
        messages = [*system, {"role": "user", "content": text}]
        chat = self._client.chat.completions
        return chat.create(model=self.model, messages=messages, extra_body=body)

    def _read(self, response: Any) -> Answer:
        choice = response.choices[0]
        if choice.finish_reason not in ("stop", "length", "eos", None):
            return Answer(error=f"The server ended the reply with {choice.finish_reason!r}")
        tokens = getattr(response.usage, "completion_tokens", None)
        # Some proxies say "stop" of a reply that they cut off.
        finished = choice.finish_reason != "length" and (tokens or 0) < self.budget
        if self.mode == "base":
            return Answer(choice.text or "", finished, tokens)
        message = choice.message
        text = message.content or ""
        reasoning = getattr(message, "reasoning", None) or getattr(message, "reasoning_content", "")
        if reasoning and reasoning.strip():
            closing = f"\n</think>\n\n{text.lstrip()}" if text or finished else ""
            text = "<think>\n" + reasoning.strip("\n") + closing
        details = getattr(response.usage, "completion_tokens_details", None)
        return Answer(text, finished, tokens, bool(getattr(details, "reasoning_tokens", 0)))
