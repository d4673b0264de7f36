"""A checkpoint in a mode, under a prompt: from benchmark items to queries for its model."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor

from darapti.asking.chat import Chat, Encoded
from darapti.asking.edits import Intervention, active
from darapti.engine import readout
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.cluster import Cluster, Pool
from darapti.engine.hardware import Hardware, Machine
from darapti.engine.memory import release_memory
from darapti.engine.model import Edit, Model
from darapti.engine.names import ModelName
from darapti.engine.scoring import Labels, Query
from darapti.engine.sites import Sites
from darapti.errors import UserError
from darapti.options import ModelOptions, Options
from darapti.stimuli.item import Item
from darapti.stimuli.prompts import label_space

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class Subject:
    checkpoint: Checkpoint
    chat: Chat
    options: ModelOptions
    interventions: tuple[Intervention, ...] = ()
    _loaded: dict[tuple[Hardware, int | None], Model] = field(default_factory=dict)
    _labels: dict[tuple[str, bool], Labels] = field(default_factory=dict)
    _pool: Pool | None = None

    @classmethod
    def find(cls, model: str | Path, options: ModelOptions) -> "Subject":
        name = ModelName.parse(model)
        checkpoint = Checkpoint.find(name)
        _ = checkpoint.config
        return cls(checkpoint, Chat.of(checkpoint, name.mode, options.system), options, active())

    @property
    def name(self) -> str:
        edits = "".join(f" +{intervention.name}" for intervention in self.interventions)
        return f"{self.checkpoint.short_name}:{self.chat.mode}{edits}"

    @property
    def reasons(self) -> bool:
        """Whether reasoning comes before the verdict, so that no label may be scored at once."""
        return self.chat.mode == "thinking" or self.options.prompt == "cot"

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.checkpoint.skeleton)

    @cached_property
    def cluster(self) -> Cluster | None:
        options = self.options
        if not (isinstance(options, Options) and options.ray):
            return None
        return Cluster(options.ray, options.device, options.workers, options.gpus)

    @cached_property
    def machine(self) -> Machine:
        return self.cluster.machine() if self.cluster else Machine.find(self.options.device)

    def hardware(self, *, generates: bool = False) -> Hardware:
        dtype = self.options.dtype
        return Hardware.choose(self.checkpoint, self.machine, dtype, generates=generates)

    def map(
        self, job: Callable[[Sequence[T]], Iterable[R]], inputs: Sequence[T], size: int
    ) -> Iterator[R]:
        """All work that needs the weights goes through here, so that a cluster can do it.

        There the inputs go in shards of `size`, and the results come in any order.
        """
        if not (self.cluster and inputs):
            return iter(job(inputs) if inputs else ())
        self._pool = self._pool or self.cluster.start()
        return self._pool.map(job, (inputs[i : i + size] for i in range(0, len(inputs), size)))

    def call(self, job: Callable[[], R]) -> R:
        return next(self.map(lambda _: [job()], [None], 1))

    @property
    def batch_scale(self) -> int:
        """A GPU is given this many times what a CPU is, between two writes to the run."""
        return 1 if self.machine.device == "cpu" else 4

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets the subject's name, and keeps the one copy that it makes from that."""
        checkpoint = self.checkpoint
        name = str(Path(checkpoint.name).resolve()) if checkpoint.local else checkpoint.name
        given = ModelName(name, checkpoint.revision, self.chat.mode)
        return _on_worker, (given, self.options, self.machine, self.interventions)

    def model(self, *, generates: bool = False, random: bool = False) -> Model:
        """Loaded when first needed. Another dtype, or random weights, take its place."""
        hardware, seed = self.hardware(generates=generates), self.options.seed if random else None
        if (hardware, seed) not in self._loaded:
            self.unload()
            self._loaded[hardware, seed] = Model.load(self.checkpoint, hardware, random_seed=seed)
        return self._loaded[hardware, seed]

    def unload(self) -> None:
        if self._pool:
            self._pool.stop()
            self._pool = None
        if self._loaded:
            self._loaded.clear()
            release_memory()

    def basis(self, *, generates: bool = False) -> Tensor:
        return self.call(lambda: readout.basis(self.model(generates=generates)))

    @property
    def edits(self) -> list[Edit]:
        return [edit.bind(self.sites, bit) for bit, edit in enumerate(self.interventions)]

    def identity(self, *, generates: bool = False) -> dict[str, Any]:
        hardware = self.hardware(generates=generates)
        device = "cpu" if self.cluster else hardware.device
        return {
            "revision": self.checkpoint.revision,
            "mode": self.chat.mode,
            "dtype": hardware.dtype,
            "edits": [edit.identity(self.sites, device) for edit in self.interventions],
        }

    @property
    def facts(self) -> dict[str, Any]:
        return {
            "model": self.checkpoint.name,
            "parameters": self.checkpoint.parameters,
            "device": self.hardware().device,
        }

    def encode(self, items: Sequence[Item]) -> list[Encoded]:
        completion = self.chat.mode == "base"
        questions = (self.options.asking.question(item, completion=completion) for item in items)
        encoded = self.chat.encode([self.chat.render(question) for question in questions])
        for item, prompt in zip(items, encoded, strict=True):
            self.require_context(item.id, len(prompt.tokens), self.labels(item.language))
        return encoded

    def require_context(self, id: str, length: int, labels: Labels) -> None:
        length += max(map(len, Query((), labels).stems))
        if length > self.checkpoint.context:
            raise UserError(
                f"The prompt for {id} takes {length:,} tokens, past the model's context of "
                f"{self.checkpoint.context:,}. Shorten the terms or the prompt."
            )

    def longest(self, items: Sequence[Item]) -> int:
        """The tokens of the wordiest triplet's longest prompt, which must fit the context."""
        wordiest = max(items, key=lambda i: len("".join(i.premises).encode())).group
        return max(len(e.tokens) for e in self.encode([i for i in items if i.group == wordiest]))

    def label_strings(self, language: str, *, cued: bool = False) -> dict[str, list[str]]:
        space = label_space(language) if cued or self.chat.mode == "base" else ""
        labels = self.options.asking.labels(language)
        return {verdict: [space + word for word in words] for verdict, words in labels.items()}

    def labels(self, language: str, *, cued: bool = False) -> Labels:
        """`cued` labels follow "Answer:", as a base model's always do."""
        completion = cued or self.chat.mode == "base"
        if (language, completion) not in self._labels:
            self._labels[language, completion] = self.spell(self.label_strings(language, cued=cued))
        return self._labels[language, completion]

    def spell(self, strings: Mapping[str, Sequence[str]]) -> Labels:
        spelt = tuple(tuple(dict.fromkeys(map(self.chat.tokens, s))) for s in strings.values())
        every = [label for verdict in spelt for label in verdict]
        if len(set(every)) < len(every) or () in every:
            words = ", ".join(words[0].strip() for words in strings.values())
            raise UserError(
                f"{self.checkpoint.name} cannot spell the labels {words}. Change --languages."
            )
        return spelt

    def query(self, item: Item, encoded: Encoded, positions: Sequence[str] = ()) -> Query:
        """With the tokens marked that each intervention applies to."""
        at = tuple(encoded.positions.get(position) for position in positions)
        query = Query(encoded.tokens, self.labels(item.language), at)
        for bit, intervention in enumerate(self.interventions):
            query = query.marked(encoded.tokens_at(intervention.position), 1 << bit)
        return query


_ON_WORKER: dict[ModelName, Subject] = {}


def _on_worker(
    name: ModelName, options: Options, machine: Machine, interventions: tuple[Intervention, ...]
) -> Subject:
    if name not in _ON_WORKER:
        checkpoint = Checkpoint.find(name)
        if checkpoint.revision != name.revision:
            raise UserError(f"A worker has other files at {name.name}. Use a shared file system.")
        chat = Chat.of(checkpoint, name.mode, options.system)
        subject = _ON_WORKER[name] = Subject(checkpoint, chat, options, interventions)
        # The driver's machine, so that every worker chooses one dtype.
        subject.cluster, subject.machine = None, machine
    return _ON_WORKER[name]
