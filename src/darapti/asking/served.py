"""A model behind an OpenAI-compatible server. It gives replies alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from darapti.asking.backend import Answered, Backend
from darapti.asking.edits import active
from darapti.asking.questions import Askable, Task
from darapti.asking.responses import error_fields
from darapti.asking.server import Request, Server
from darapti.asking.thinking import blocks
from darapti.engine.names import ModelName
from darapti.errors import UserError
from darapti.options import Options
from darapti.rows import Row
from darapti.stimuli.prompts import require_plain


@dataclass
class Served(Backend):
    model: ModelName

    @classmethod
    def open(cls, model: str | Path, options: Options, task: Task | None = None) -> "Served":
        if active():
            raise UserError("A server gives only replies, so no edit can apply. Leave `intervene`.")
        return cls(options, task or Task.of_items(options), ModelName.parse(model, served=True))

    @cached_property
    def server(self) -> Server:
        options = self.options
        return Server(
            str(options.server).rstrip("/"),
            self.model.name,
            self.model.mode,
            self.budget(self.model.mode),
            options.sampling,
            options.system,
            options.api_key_env,
            options.server_options,
            options.template_options,
        )

    @property
    def name(self) -> str:
        return self.server.name

    @property
    def mode(self) -> str | None:
        return self.model.mode

    @property
    def completes(self) -> bool:
        return self.mode == "base"

    @property
    def identity(self) -> Row:
        prefill = {"prefill": self.options.prefill} if self.options.prefill else {}
        return self.shared_identity | prefill | self.server.identity

    def check(self, questions: Sequence[Askable]) -> None:
        self.require_plain(questions, require_plain)

    def ask(self, questions: Sequence[Askable]) -> Iterator[Answered]:
        server, by_id = self.server, {question.id: question for question in questions}
        prompts: dict[str, str] = {}

        def requests() -> Iterator[Request]:
            for id, question in by_id.items():
                prompts[id], seed = self.text(question).string, self.stream(id).getrandbits(31)
                yield Request(id, prompts[id], seed, self.examples, self.options.prefill or "")

        for id, answer in server.ask_all(requests(), self.options.concurrency):
            row: Row = {"prompt": prompts.pop(id), "tokens": answer.tokens}
            if answer.error:
                row |= error_fields(answer.error, refused=answer.refused)
            else:
                # Thinking that a template opened has no marker until it closes.
                thought = answer.thought or not (answer.finished or blocks(answer.text))
                language = by_id[id].language
                row |= self.read(answer.text, language, finished=answer.finished, thought=thought)
                if answer.model != server.listed_name:
                    row["served_as"] = answer.model
            yield [(id, row)]
