"""What every intervention shares: its model, its run folder, and how it treats reasoning."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.asking.questions import Askable, concluded
from darapti.asking.traces import before_verdict
from darapti.causal.support import TRACE
from darapti.errors import UserError, require_choice
from darapti.rows import Row
from darapti.runs.answers import claim
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.runs.settings import held_run, local_like, settings
from darapti.runs.traces import Traces
from darapti.stimuli.item import Item

WAYS = ("replay", "regenerate")
_OF_A_TRACE = ("prompt", "reply", "verdict", "status", "thought")


@dataclass(frozen=True)
class Thinking:
    """`replay` scores the labels after one trace that is cut before its verdict. `regenerate`
    samples a new reply under each edit."""

    way: str = "replay"
    saved: Traces | None = None

    def __post_init__(self) -> None:
        require_choice("way to treat thinking", self.way, WAYS)
        if self.saved and self.way != "replay":
            raise UserError("--traces applies to --thinking replay. Drop one of them.")

    @classmethod
    def of(cls, way: str, traces: str | Path | None) -> "Thinking":
        return cls(way, Traces.at(traces) if traces else None)

    def saved_rows(self, prompts: Sequence[Askable], template: str = "") -> dict[str, Row]:
        """By id, the saved traces that reached a verdict."""
        items = [prompt for prompt in prompts if isinstance(prompt, Item)]
        rows = self.saved.rows(items, template) if self.saved else []
        return {row["id"]: row for row in rows if concluded(row)}

    def available(self, prompts: Sequence[Askable]) -> set[str]:
        """The ids of those that can be run."""
        ids = {prompt.id for prompt in prompts}
        if self.saved and not (ids := ids & self.saved_rows(prompts).keys()):
            raise UserError(
                f"No trace of these items in {self.saved.folder.path} gave a verdict. Run it again "
                "with a larger --max-tokens."
            )
        return ids


def open_model(
    model: str | Path,
    given: Mapping[str, object],
    out: str | Path | None,
    thinking: Thinking,
    like: Folder | None,
) -> Local:
    """Under the settings of the saved traces, or else of the run `like`, but for those `given`."""
    if thinking.saved:
        return Local.open(model, thinking.saved.as_asked(given))
    if like and held_run(out).get("format") != 1:  # That format took no settings from a run.
        return local_like(like, model, given)
    return Local.open(model, settings(given, out))


@dataclass(frozen=True)
class Experiment(ABC):
    """A subclass says what makes its run what it is, and adds the rows. Making one loads no
    weights, so that what can be refused is refused at once."""

    kind: ClassVar[str]
    local: Local
    thinking: Thinking

    def __post_init__(self) -> None:
        if self.local.options.samples > 1:
            raise UserError("Interventions take one sample of each item. Drop --samples.")
        if self.local.interventions:
            raise UserError("`patch` and `steer` make their own edits. Leave `intervene` first.")

    @property
    @abstractmethod
    def title(self) -> str:
        """What stands before the model's name in the run's."""

    @property
    @abstractmethod
    def identity(self) -> Row: ...

    @property
    def facts(self) -> Row:
        return {}

    @abstractmethod
    def add_rows(self, folder: Folder) -> None:
        """Those that the folder lacks, through `runs.resuming.complete`."""

    def check(self) -> None:
        """The refusals that need the weights."""
        if self.thinking.saved and not self.local.reasons:
            raise UserError("--traces applies to a model that reasons. Drop it.")

    def unload(self) -> None:
        self.local.unload()

    @property
    def regenerates(self) -> bool:
        local = self.local
        return self.thinking.way == "regenerate" if local.reasons else local.options.generate

    @contextmanager
    def run(self, out: str | Path | None) -> Iterator[Folder]:
        """The folder with all its rows, while it is still locked."""
        local, saved = self.local, self.thinking.saved
        try:
            local.resume(held_run(out))
            self.check()
            identity = {
                "kind": self.kind,
                **(saved.identity(local) if saved else {}),
                "thinking": "regenerate" if self.regenerates else "replay",
                "dtype": local.hardware(generates=self.regenerates).dtype,
                **self.identity,
            }
            with claim(local, out, identity, self.facts, title=self.title) as folder:
                self.add_rows(folder)
                self.unload()
                yield folder
        finally:
            self.unload()

    def encoded(self, prompt: Askable, trace: str | None = None) -> Encoded:
        """With a trace, it goes on until just before that trace's verdict."""
        (encoded,) = self.local.encode([prompt])
        if trace is None:
            return encoded
        answers = self.local.options.asking.answers
        return self.local.continued(encoded, before_verdict(trace, prompt.language, answers))

    def traces(self, folder: Folder, prompts: Sequence[Askable]) -> dict[str, str]:
        """By id, the unedited reasoning that is to be replayed. It is made once, and kept."""
        if self.regenerates or not self.local.reasons:
            return {}
        wanted = {TRACE + prompt.id: prompt for prompt in prompts}
        complete(folder, wanted, self._trace_rows, "Traces")
        rows = (row for row in folder.rows() if row["id"] in wanted)
        return {row["id"].removeprefix(TRACE): row["reply"] for row in rows}

    def _trace_rows(self, prompts: Sequence[Askable]) -> Iterator[list[Row]]:
        if self.thinking.saved:
            rows = self.thinking.saved_rows(prompts, self.local.chat.template)
            kept = ({k: v for k, v in rows[p.id].items() if k in _OF_A_TRACE} for p in prompts)
            batches = iter([list(zip((prompt.id for prompt in prompts), kept, strict=True))])
        else:
            batches = self.local.ask(prompts)
        for batch in batches:
            yield [{"id": TRACE + id, "stage": "trace", **fields} for id, fields in batch]
