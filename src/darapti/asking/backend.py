"""The one way to ask a model, whether its weights are here or behind a server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random

from darapti.asking.questions import Askable, Question, Task
from darapti.asking.thinking import split_reply
from darapti.options import Options
from darapti.rows import Row
from darapti.stimuli.prompts import label_space
from darapti.stimuli.text import Text

Answered = list[tuple[str, Row]]
"""Questions that finished together: each one's id, and the fields of its answer."""


@dataclass
class Backend(ABC):
    options: Options
    task: Task

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def mode(self) -> str | None:
        """None for a server whose model is asked as it comes."""

    @property
    @abstractmethod
    def completes(self) -> bool:
        """Whether it continues a text, as a base model does, in place of taking turns."""

    @property
    @abstractmethod
    def identity(self) -> Row:
        """All that makes its answers what they are, the questions aside."""

    @property
    def facts(self) -> Row:
        """What else a manifest says of it."""
        return {}

    @abstractmethod
    def check(self, questions: Sequence[Askable]) -> None:
        """Fail now, if at all, rather than after a folder is made or weights are fetched."""

    @abstractmethod
    def ask(self, questions: Sequence[Askable]) -> Iterator[Answered]:
        """The answers, in any order, as they finish."""

    def scores_as_format_1(self) -> bool:
        """Whether its answers may join those of a run in that format."""
        return True

    def resume(self, manifest: Row) -> None:  # noqa: B027
        """Ask as the run of this manifest did, if that was a run of this model."""

    def load(self) -> None:  # noqa: B027
        """Get ready now, and not at the first question."""

    def unload(self) -> None:  # noqa: B027
        """Give up any weights. They are loaded again when next needed."""

    @property
    def reasons(self) -> bool:
        """Whether reasoning comes before the verdict, so that no label may be scored at once."""
        return self.options.prompt == "cot" or self.mode == "thinking"

    def budget(self, mode: str | None) -> int:
        plain = self.task.reply_tokens if mode in ("base", "instruct") else None
        return self.options.max_tokens or plain or self.options.budget(mode)

    def text(self, question: Askable) -> Text:
        if not isinstance(question, Question):
            return self.options.asking.question(question, completion=self.completes)
        return question.text + question.cue if self.completes else question.text

    def require_plain(
        self, questions: Sequence[Askable], require: Callable[[str], None]
    ) -> list[Askable]:
        """Refuse control tokens in any question or example. Gives each language's wordiest."""
        sentences: set[str] = set()
        wordiest: dict[str, tuple[int, Askable]] = {}
        for question in questions:
            parts = [question.text] if isinstance(question, Question) else question.sentences()
            sentences.update(own := [part.string for part in parts])
            size = len("".join(own).encode(errors="replace"))
            if size > wordiest.get(question.language, (-1,))[0]:
                wordiest[question.language] = size, question
        longest = [question for _, question in wordiest.values()]
        whole = (self.text(question).string for question in longest)
        require("\n".join([*sentences, *whole, *(turn for t in self.examples for turn in t)]))
        return longest

    @cached_property
    def examples(self) -> tuple[tuple[str, str], ...]:
        """The turns before each question: a question, and its answer."""
        asking, turns = self.options.asking, []
        for item, label, reply in self.options.worked_examples:
            word = asking.labels(item.language)["valid" if label else "invalid"][0]
            begun = self.options.prefill or ""
            answer = reply or begun + space_after(begun, item.language) + word
            turns.append((asking.question(item, completion=self.completes).string, answer))
        return tuple(turns)

    @property
    def shared_identity(self) -> Row:
        """Keys that runs of every release have, and others only where their options are used."""
        options = self.options
        optional = {
            "examples": self.examples,
            "template_options": options.template_options,
        }
        used = {key: value for key, value in optional.items() if value}
        return {"system": options.system, "seed": options.seed, **used}

    def stream(self, id: str) -> Random:
        """The same for a question in every run and under every edit, so that replies are paired."""
        return Random(f"{self.options.seed}/{id}")

    def read(self, reply: str, language: str, *, finished: bool, thought: bool = False) -> Row:
        """The fields of a reply. `thought` says that a server kept some reasoning to itself."""
        reading = self.task.read(reply, finished=finished, language=language)
        # A reply may end by itself with its thinking still open.
        status = "unclear" if finished and reading.status == "truncated" else reading.status
        fields = {
            "reply": reply,
            "finished": finished,
            "verdict": reading.verdict,
            "status": status,
        }
        if self.mode == "thinking":
            fields["thought"] = thought or bool(split_reply(reply)[0])
        return fields


def space_after(text: str, language: str, *, in_reply: bool = True) -> str:
    """What stands between a text and the next word. A reply has none after `<response>`."""
    at_marker = in_reply and text.endswith((">", "]", "▷"))
    return label_space(language) if text[-1:].strip() and not at_marker else ""


def open_backend(model: str | Path, options: Options, task: Task | None = None) -> Backend:
    """By default the task is to judge the options' items."""
    if options.server:
        from darapti.asking.served import Served

        return Served.open(model, options, task)
    from darapti.asking.local import Local  # Late, so that a server needs no torch.

    return Local.open(model, options, task)
