"""A model behind an OpenAI-compatible server. It gives replies alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from darapti.asking.backend import Answered, Backend
from darapti.asking.edits import active
from darapti.asking.questions import Askable, Task
from darapti.asking.server import Server
from darapti.asking.thinking import split_reply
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
        options, name = self.options, self.model
        url, key = str(options.server).rstrip("/"), options.api_key_env or "OPENAI_API_KEY"
        budget = self.budget(name.mode)
        return Server(url, name.name, name.mode, budget, options.sampling, options.system, key)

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
        return self.server.identity | self.shared_identity | prefill

    def check(self, questions: Sequence[Askable]) -> None:
        require_plain("\n".join(self.text(question).string for question in questions))

    def ask(self, questions: Sequence[Askable]) -> Iterator[Answered]:
        server, by_id = self.server, {question.id: question for question in questions}
        texts = {id: self.text(question).string for id, question in by_id.items()}
        asked = ((id, text, self.stream(id).getrandbits(31)) for id, text in texts.items())
        for id, answer in server.ask_all(asked, self.options.concurrency):
            row: Row = {"prompt": texts[id], "tokens": answer.tokens}
            if answer.error:
                row |= {"reply": "", "verdict": None, "status": "error", "error": answer.error}
            elif self.mode == "instruct" and (answer.thought or split_reply(answer.text)[0]):
                raise UserError(f"{self.name} thinks, although :instruct was asked. Drop the mode.")
            else:
                language, thought = by_id[id].language, answer.thought
                row |= self.read(answer.text, language, finished=answer.finished, thought=thought)
            yield [(id, row)]
