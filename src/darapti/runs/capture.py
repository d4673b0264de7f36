"""Keep a model's activations on items, in the pass that answers them where there is one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file
from safetensors.torch import save

from darapti.asking.backend import Answered
from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.asking.questions import concluded
from darapti.asking.traces import STEPS, up_to_answer
from darapti.engine.readout import answer_direction, basis, lens_margins
from darapti.engine.scoring import Scores, score
from darapti.engine.sites import Site
from darapti.errors import require_choice
from darapti.files import write_whole
from darapti.lists import listed
from darapti.progress import progress
from darapti.rows import Row
from darapti.runs.activations import Activations, Array, key
from darapti.runs.answers import answer, as_rows
from darapti.runs.folder import Folder, damaged
from darapti.runs.resuming import complete
from darapti.stimuli.item import Item

_SHARD_BYTES = 1 << 29
_TRACES_TOGETHER = 8


def chosen_positions(local: Local, names: str | Sequence[str] | None) -> list[str]:
    """By default the token before the answer; for a model that reasons, each step too."""
    spans = [name for name in local.options.positions if name != "answer"]
    given = None if names is None else listed(names, "positions")
    for name in given or ():  # Before any weights are loaded to see whether the model thinks.
        require_choice("position", name, ("all", *spans, *STEPS))
    steps = STEPS if local.reasons else STEPS[-1:]
    for name in given or ():
        require_choice("position", name, ("all", *spans, *steps))
    chosen = given or steps
    return [name for name in (*spans, *steps) if name in chosen or "all" in chosen]


def lens_key(layer: int) -> str:
    return key(f"blocks.{layer}.lens", "answer")


@dataclass(frozen=True)
class Capture:
    folder: Folder
    local: Local
    sites: Sequence[Site]
    positions: Sequence[str]

    @cached_property
    def store(self) -> Activations:
        return Activations(self.folder.path / "activations" / self.local.hardware().dtype)

    def answer(self, items: Sequence[Item], unanswered: Sequence[Item] = ()) -> None:
        """Add the rows and the activations that the folder lacks; of the `unanswered`, only the
        activations in their prompts.

        Reasoning is replayed, and counts only if it reached a verdict.
        """
        local, lacking = self.local, self._lacking([*items, *unanswered])
        if not local.generates:
            extra = [item for item in unanswered if item.id in lacking]
            wanted = {item.id: item for item in items}
            work = partial(self._scored, extra)
            complete(self.folder, wanted, work, local.name, again=lacking)
            self.read(extra)  # If no item lacked anything, they are still to do.
            return
        answer(self.folder, local, items)
        self.read(unanswered)
        replies = None
        if local.reasons:
            replies = {row["id"]: row["reply"] for row in self.folder.rows() if concluded(row)}
            items = [item for item in items if item.id in replies]
        self.read(items, replies)

    def read(self, items: Sequence[Item], replies: Mapping[str, str] | None = None) -> None:
        """Add activations alone: in the prompts, or in them and then in the `replies`."""
        lacking = self._lacking(items)
        todo = [item for item in items if item.id in lacking]
        job = _Job(self.local, self.sites, self.positions)
        with progress(f"Reading {self.local.name}", len(todo)) as bar:
            for ids, _ in self._run(job.read, todo, replies):
                bar.update(len(ids))

    def _scored(self, unanswered: Sequence[Item], items: list[Item]) -> Iterator[list[Row]]:
        """Those that are only read go in the passes of their group, whose premises they share."""
        wanted = frozenset(item.id for item in items)
        groups: dict[tuple[str, str], list[Item]] = {}
        for item in (*items, *(item for item in unanswered if item.id not in wanted)):
            groups.setdefault((item.language, item.group), []).append(item)
        job = _Job(self.local, self.sites, self.positions)
        together = [item for group in groups.values() for item in group]
        done = self._run(job.score, together, None, wanted)
        return as_rows((answered for _, answered in done), items)

    def readout(self) -> dict[str, Array]:
        """A sample of the embedding, as `basis`, and the `answer` tokens' direction."""
        file = self.folder.path / "readout.safetensors"
        if not file.exists():
            write_whole(file, self.local.call(partial(_readout, self.local)))
        try:
            return load_file(file)
        except SafetensorError:
            raise damaged(str(file)) from None

    @property
    def _item_bytes(self) -> int:
        return 4 * len(self.positions) * sum(math.prod(site.shape) for site in self.sites)

    def _lacking(self, items: Sequence[Item]) -> dict[str, frozenset[str]]:
        keys = frozenset(key(site.name, at) for site in self.sites for at in self.positions)
        lacking = {item.id: lack for item in items if (lack := self.store.lacks(item.id, keys))}
        self.store.require_room(self._item_bytes * len(lacking))
        return lacking

    def _run(
        self,
        job: Callable[[Sequence["_Batch"]], Iterator["_Done"]],
        items: Sequence[Item],
        replies: Mapping[str, str] | None,
        answered_ids: frozenset[str] = frozenset(),
    ) -> Iterator[tuple[list[str], Answered]]:
        local, lacking = self.local, self._lacking(items)
        if items:
            self.readout()
        most = max(1, _SHARD_BYTES // self._item_bytes)
        batches = [
            _Batch(
                batch,
                frozenset().union(*(lacking.get(item.id, ()) for item in batch)),
                [replies[item.id] for item in batch] if replies else None,
                [item.id in answered_ids for item in batch],
            )
            for batch in local.batches(items, min(most, _TRACES_TOGETHER) if replies else most)
        ]
        for ids, answered, tensors in local.map(job, batches, 1):
            if tensors:
                self.store.write(ids, tensors)
            yield ids, answered


@dataclass(frozen=True)
class _Batch:
    items: Sequence[Item]
    keys: frozenset[str]
    """Of the activations to keep."""
    replies: Sequence[str] | None
    answered: Sequence[bool]


_Done = tuple[list[str], Answered, dict[str, Array]]


@dataclass(frozen=True)
class _Job:
    """The part of a capture that a worker does."""

    local: Local
    sites: Sequence[Site]
    positions: Sequence[str]

    def score(self, batches: Sequence[_Batch]) -> Iterator[_Done]:
        for batch in batches:
            prompts = self.local.encode(batch.items)
            answered, scores = self.local.score(prompts, self.sites, self.positions, batch.answered)
            yield [p.id for p in prompts], answered, self._tensors(batch, prompts, scores)

    def read(self, batches: Sequence[_Batch]) -> Iterator[_Done]:
        local = self.local
        for batch in batches:
            asked = prompts = local.encode(batch.items)
            if batch.replies:
                prompts = [
                    local.continued(prompt, up_to_answer(reply, prompt.language))
                    for prompt, reply in zip(asked, batch.replies, strict=True)
                ]
            queries = [
                local.query(prompt, self.positions, asked=own).until_last_read()
                for prompt, own in zip(prompts, asked, strict=True)
            ]
            scores = score(local.model(), queries, sites=self.sites, edits=local.edits)
            yield [p.id for p in prompts], [], self._tensors(batch, prompts, scores)

    def _tensors(
        self, batch: _Batch, prompts: Sequence[Encoded], scores: Scores
    ) -> dict[str, Array]:
        tensors = {}
        for site, tensor in scores.activations.items():
            for i, position in enumerate(self.positions):
                if (name := key(site.name, position)) not in batch.keys:
                    continue
                tensors[name] = tensor[:, i]
                if name.endswith("resid_post|answer"):
                    tensors[lens_key(site.layer)] = self._lens(tensor[:, i], prompts)
        return {name: tensor.float().numpy() for name, tensor in tensors.items()}

    def _lens(self, residuals: torch.Tensor, prompts: Sequence[Encoded]) -> torch.Tensor:
        margins = torch.empty(len(prompts))
        for labels in {prompt.labels for prompt in prompts}:
            rows = [row for row, prompt in enumerate(prompts) if prompt.labels == labels]
            margins[rows] = lens_margins(self.local.model(), residuals[rows], labels).float()
        return margins


def _readout(local: Local) -> bytes:
    model = local.model()
    labels = {prompt.language: prompt.labels for prompt in local.encode(local.task.trials)}
    answers = torch.stack([answer_direction(model, own) for own in labels.values()])
    return save({"basis": basis(model), "answer": answers.mean(0)})
