"""A checkpoint in a mode, under a prompt: from benchmark items to queries for its model."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from darapti.benchmark.items import Item
from darapti.benchmark.prompts import labels
from darapti.engine.chat import Chat, Encoded
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.edits import Intervention, active
from darapti.engine.hardware import Hardware
from darapti.engine.model import Edit, Model
from darapti.engine.names import ModelName
from darapti.engine.scoring import Labels, Query
from darapti.engine.sites import Sites
from darapti.errors import UserError
from darapti.options import ModelOptions


@dataclass
class Subject:
    checkpoint: Checkpoint
    chat: Chat
    options: ModelOptions
    interventions: tuple[Intervention, ...] = ()
    _loaded: dict[tuple[Hardware, int | None], Model] = field(default_factory=dict)
    _labels: dict[tuple[str, bool], Labels] = field(default_factory=dict)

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

    def hardware(self, *, generates: bool = False) -> Hardware:
        options = self.options
        return Hardware.choose(self.checkpoint, options.device, options.dtype, generates=generates)

    def model(self, *, generates: bool = False, random: bool = False) -> Model:
        """Loaded when first needed. Another dtype, or random weights, take its place."""
        hardware, seed = self.hardware(generates=generates), self.options.seed if random else None
        if (hardware, seed) not in self._loaded:
            self.unload()
            self._loaded[hardware, seed] = Model.load(self.checkpoint, hardware, random_seed=seed)
        return self._loaded[hardware, seed]

    def unload(self) -> None:
        self._loaded.clear()
        gc.collect()

    @property
    def edits(self) -> list[Edit]:
        return [edit.bind(self.sites, bit) for bit, edit in enumerate(self.interventions)]

    def identity(self, *, generates: bool = False) -> dict[str, Any]:
        hardware = self.hardware(generates=generates)
        return {
            "revision": self.checkpoint.revision,
            "mode": self.chat.mode,
            "dtype": hardware.dtype,
            "edits": [edit.identity(self.sites, hardware.device) for edit in self.interventions],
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
            self.require_context(item.id, len(prompt.tokens), item.triplet.language)
        return encoded

    def require_context(self, id: str, length: int, language: str) -> None:
        length += max(map(len, Query((), self.labels(language)).stems))
        if length > self.checkpoint.context:
            raise UserError(
                f"The prompt for {id} takes {length:,} tokens, past the model's context of "
                f"{self.checkpoint.context:,}. Shorten the terms or the prompt."
            )

    def longest(self, items: Sequence[Item]) -> int:
        """The tokens of the wordiest triplet's longest prompt, which must fit the context."""
        sizes = {t: len("".join(t.terms.values()).encode()) for t in {i.triplet for i in items}}
        wordiest = max(sizes, key=lambda triplet: (sizes[triplet], triplet.id))
        return max(len(e.tokens) for e in self.encode([i for i in items if i.triplet == wordiest]))

    def label_strings(self, language: str) -> dict[str, list[str]]:
        return labels(language, completion=self.chat.mode == "base")

    def labels(self, language: str, *, cued: bool = False) -> Labels:
        """`cued` labels follow "Answer:", as a base model's always do."""
        completion = cued or self.chat.mode == "base"
        if (language, completion) not in self._labels:
            valid, invalid = (
                tuple(dict.fromkeys(map(self.chat.tokens, strings)))
                for strings in labels(language, completion=completion).values()
            )
            if set(valid) & set(invalid) or () in valid + invalid:
                raise UserError(
                    f"{self.checkpoint.name} cannot spell the labels in {language!r}. "
                    "Change --languages."
                )
            self._labels[language, completion] = valid, invalid
        return self._labels[language, completion]

    def query(self, item: Item, encoded: Encoded, positions: Sequence[str] = ()) -> Query:
        """With the tokens marked that each intervention applies to."""
        at = tuple(encoded.positions.get(position) for position in positions)
        query = Query(encoded.tokens, self.labels(item.triplet.language), at)
        for bit, intervention in enumerate(self.interventions):
            query = query.marked(encoded.tokens_at(intervention.position), 1 << bit)
        return query
