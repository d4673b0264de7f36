"""The body of a request, in the fields that one server has been found to take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from darapti.asking.responses import Sent
from darapti.asking.thinking import SWITCHES
from darapti.errors import UserError

TOO_LONG = re.compile(r"context|too (?:large|long)|exceed|at most|less than|maximum", re.IGNORECASE)
PREFILL_FIELDS = {"continue_final_message": True, "add_generation_prompt": False}
# What a server may refuse without changing what is measured. The replies show the mode anyway.
_DISPENSABLE = ("seed", "stream_options", "stream", "chat_template_kwargs", "reasoning_effort")


@dataclass(frozen=True)
class Request:
    id: str
    question: str
    seed: int
    examples: tuple[tuple[str, str], ...] = ()
    """Earlier turns: a question and its answer."""
    prefill: str = ""


@dataclass
class Dialect:
    mode: str | None
    budget: int
    sampling: Mapping[str, float]
    system: str | None
    options: Mapping[str, Any]
    """Merged into each body last. None removes a field."""
    template_options: Mapping[str, Any]
    refused: set[str] = field(default_factory=set)
    by_effort: bool = False
    """Whether it takes `reasoning_effort` to turn the thinking off, as on Ollama."""

    def __post_init__(self) -> None:
        if taken := sorted({"model", "messages", "prompt", "n"} & self.options.keys()):
            raise UserError(f"--server-option cannot set {taken[0]}, which darapti sets. Drop it.")

    def body(self, model: str, request: Request) -> dict[str, Any]:
        renamed = "max_tokens" in self.refused or self.options.get("max_completion_tokens")
        ours: dict[str, Any] = {
            "max_completion_tokens" if renamed else "max_tokens": self.budget,
            "seed": request.seed,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self.mode in ("instruct", "thinking"):
            ours["chat_template_kwargs"] = dict.fromkeys(SWITCHES, self.mode == "thinking")
        if self.by_effort:
            ours["reasoning_effort"] = "none"
        body = {name: value for name, value in ours.items() if name not in self.refused}
        body |= {"model": model, **self.sampling, **self._conversation(request)}
        if self.template_options:
            body = _merged(body, {"chat_template_kwargs": self.template_options})
        body = _merged(body, self.options)
        if not body.get("stream"):
            body.pop("stream_options", None)
        return body

    def _conversation(self, request: Request) -> dict[str, Any]:
        if self.mode == "base":
            shown = [continued(question, answer) for question, answer in request.examples]
            parts = [self.system, *shown, continued(request.question, request.prefill)]
            return {"prompt": "\n\n".join(filter(None, parts))}
        turns = [("system", self.system)] if self.system else []
        for question, answer in request.examples:
            turns += [("user", question), ("assistant", answer)]
        turns.append(("user", request.question))
        if request.prefill:
            turns.append(("assistant", request.prefill))
        messages = [{"role": role, "content": content} for role, content in turns]
        return {"messages": messages, **(PREFILL_FIELDS if request.prefill else {})}

    def learn(self, body: Mapping[str, Any], failed: Sent) -> None:
        """Stop sending a field of ours that this failure names."""
        if failed.status not in (400, 422) or failed.ending == "refused":
            return
        message = failed.error or ""
        words = set(re.findall(r"\w+", message.lower()))
        self.refused |= {name for name in _DISPENSABLE if name in body and name in words}
        if "max_completion_tokens" in words and not TOO_LONG.search(message):
            self.refused.add("max_tokens")


def continued(text: str, more: str) -> str:
    """The two joined, with a space where words would otherwise run together."""
    run_together = re.match(r"[A-Za-z0-9:,.][A-Za-z0-9]", text[-1:] + more[:1])
    return f"{text} {more}" if run_together else text + more


def _merged(body: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(body)
    for name, value in changes.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
            merged[name] = _merged(merged[name], value)
        else:
            merged[name] = value
    return merged
