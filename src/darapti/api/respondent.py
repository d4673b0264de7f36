"""A local or served model that is asked questions from outside the benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from darapti.api.evaluate import Benchmark
from darapti.api.replies import Reader, Request, answers, connect, served_answers
from darapti.asking.chat import Encoded
from darapti.asking.subject import Subject
from darapti.engine.names import ModelName
from darapti.engine.scoring import Labels
from darapti.options import Options
from darapti.runs.folder import Row
from darapti.stimuli.prompts import require_plain
from darapti.stimuli.text import Text

if TYPE_CHECKING:
    from darapti.asking.server import Server

Questions = Sequence[tuple[str, str]]
"""Each with its id before it."""


def encoded(subject: Subject, questions: Questions, labels: Labels = ()) -> dict[str, Encoded]:
    prompts = subject.chat.encode([subject.chat.render(Text(text, {})) for _, text in questions])
    by_id = dict(zip(dict(questions), prompts, strict=True))
    for id, prompt in by_id.items():
        subject.require_context(id, len(prompt.tokens) + (not labels), labels)
    return by_id


@dataclass(frozen=True)
class Respondent:
    model: str | Path
    options: Options
    mode: str | None
    subject: Subject | None
    """None for a server."""

    @classmethod
    def find(cls, model: str | Path, options: Options, *, reply_tokens: int) -> "Respondent":
        """`reply_tokens` is the usual budget of a reply, where the model does not think."""
        subject = None if options.server else Subject.find(model, options)
        mode = subject.chat.mode if subject else ModelName.parse(model, served=True).mode
        if mode in ("instruct", "base") and (options.generate or options.server):
            options = replace(options, max_tokens=options.max_tokens or reply_tokens)
        return cls(model, options, mode, subject)

    @cached_property
    def server(self) -> "Server":
        return connect(self.model, self.options)

    @property
    def name(self) -> str:
        return (self.subject or self.server).name

    @property
    def generates(self) -> bool:
        return not self.subject or Benchmark(self.subject, self.options).generates

    @property
    def identity(self) -> Row:
        if not self.subject:
            return self.server.identity
        generation = Benchmark(self.subject, self.options).generation
        return {**self.subject.identity(generates=self.generates), "generation": generation}

    def require_plain(self, text: str) -> None:
        (self.subject.chat.require_plain if self.subject else require_plain)(text)

    def replies(self, questions: Questions, read: Reader) -> Iterator[tuple[str, Row]]:
        """Each question's id and reply, as it finishes."""
        if not self.subject:
            requests = [Request(id, "en", text) for id, text in questions]
            yield from served_answers(self.server, self.options, requests, read)
            return
        prompts = encoded(self.subject, questions)
        requests = [Request(id, "en", prompt.text, prompt.tokens) for id, prompt in prompts.items()]
        longest = max(len(request.tokens) for request in requests)
        for i, fields in answers(self.subject, self.options, requests, longest, (), read):
            yield requests[i].id, fields | {"prompt_tokens": len(requests[i].tokens)}

    def unload(self) -> None:
        if self.subject:
            self.subject.unload()
