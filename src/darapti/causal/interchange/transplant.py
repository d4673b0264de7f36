"""Add the mean difference between two checkpoints' activations to one of them.

Contrasts within a model cancel constants, so a shift of logic that is one vector shows only here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.causal.interchange.asked import verdict_margins
from darapti.causal.interchange.crossed import Set, deal
from darapti.causal.interchange.plan import Choices, require_unedited
from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.restoring import Shift, Way
from darapti.causal.interchange.runner import writes
from darapti.causal.interchange.trials import Split
from darapti.engine import readout
from darapti.engine.model import Edit
from darapti.engine.scoring import Query
from darapti.errors import Unrelated, UserError
from darapti.rows import Row, digest
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.stimuli.crossed import FOILS, Crossed

SETS = 12
_VALIDATION_SETS = 5
_SETS_A_SHARD = 4
_TASKS_A_WORKER = 8
# A token's mark is its role. Any other token has the mark 0.
_ROLES = {"first": 1, "subject": 2, "predicate": 3, "answer": 4}
_MARKS = len(_ROLES) + 1


@dataclass(frozen=True)
class Task:
    shard: str
    way: Way | None = None
    """None adds nothing."""
    layer: int | None = None
    added: Tensor | None = None
    """[mark, feature]"""


@dataclass
class _Side:
    """One of the two checkpoints."""

    local: Local
    name: str
    prompts: dict[str, list[Encoded]]
    """By shard."""
    _last: dict[str, tuple[Rerun, list[Query]]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

    def id(self, shard: str, way: Way | None = None, layer: int | None = None) -> str:
        return f"{shard}/{way}/{layer}" if way else f"{shard}/{self.name}"

    def _pass(self, shard: str) -> tuple[Rerun, list[Query]]:
        """With each query's roles marked."""
        if shard not in self._last:
            self._last.clear()
            prompts = self.prompts[shard]
            queries = [Query(prompt.tokens, prompt.labels) for prompt in prompts]
            self._last[shard] = Rerun(self.local.model(), queries), [*map(_marked, prompts)]
        return self._last[shard]

    @torch.no_grad()
    def rows(self, tasks: Sequence[Task]) -> Iterator[list[Row]]:
        for task in tasks:
            rerun, marked = self._pass(task.shard)
            log_probs = rerun.clean.log_probs
            if task.added is not None and task.added.any():
                site = self.local.sites[f"blocks.{task.layer}.hook_resid_post"]
                log_probs = rerun.log_probs(marked, [Edit(site, partial(_add, task.added))])
            row = {
                "id": self.id(task.shard, task.way, task.layer),
                "shard": task.shard,
                "model": task.way or self.name,
                "layer": task.layer,
                "margins": verdict_margins(log_probs),
            }
            yield [row]

    def means(self) -> tuple[Tensor, Tensor]:
        """[layer, mark, feature] over the validation items, and how many tokens have each mark."""
        rerun, marked = self._pass("validation")
        marks = rerun.marks(marked)
        means = [
            torch.stack([own[marks == mark].float().mean(0).cpu() for mark in range(_MARKS)])
            for own in (rerun.activations[site] for site in self.local.sites.select(["resid"]))
        ]
        return torch.stack(means), torch.bincount(marks[marks >= 0], minlength=_MARKS)

    def unload(self) -> None:
        self._last.clear()
        self.local.unload()


def _marked(prompt: Encoded) -> Query:
    query = Query(prompt.tokens, prompt.labels)
    for at, mark in {prompt.positions.get(role, 0): mark for role, mark in _ROLES.items()}.items():
        query = query.marked([at], mark)
    return query


def _add(added: Tensor, activations: Tensor, marks: Tensor) -> Tensor:
    return activations + added[marks].to(activations)


@dataclass(frozen=True)
class Transplanting:
    target: _Side
    source: _Side
    shards: dict[str, list[Crossed]]
    layers: Sequence[int]

    @classmethod
    def of(cls, target: Local, source: Local, choices: Choices) -> "Transplanting":
        require_unedited(target)
        names = f"{source.checkpoint.name} and {target.checkpoint.name}"
        unrelated = Unrelated(f"{names} are unrelated. Name two checkpoints of one lineage.")
        if target.sites.by_name != source.sites.by_name:
            raise unrelated
        if target.checkpoint.revision == source.checkpoint.revision:
            raise UserError(f"{names} have the same weights. Name two checkpoints.")
        layers = choices.layers_among(range(len(target.sites.blocks)))
        shards = _shards(deal(target.options, choices.sets or SETS))
        items = shards["validation"]
        target.check(items)
        if writes(target, {items[0].language}):
            raise UserError(
                f"{target.name} gives its verdicts in replies, and this test scores the labels "
                "straight after the prompt. Name a mode that does not reason, or give --prefill."
            )
        # Both get the very text that the target does, so that the weights alone differ.
        prompts = {shard: target.encode(own) for shard, own in shards.items()}
        basis, text = target.basis().numpy(), prompts["validation"][0].text
        target.unload()
        same_tokens = source.chat.tokens(text) == target.chat.tokens(text)
        if not (same_tokens and readout.related(basis, source.basis().numpy())):
            source.unload()
            raise unrelated
        sides = _Side(target, "target", prompts), _Side(source, "source", prompts)
        return cls(*sides, shards, layers)

    @property
    def identity(self) -> Row:
        ids = [item.id for items in self.shards.values() for item in items]
        source = self.source.local.checkpoint.revision
        return {"source": source, "swept": list(self.layers), "trials": digest(ids)}

    def carry_out(self, folder: Folder) -> None:
        target, source = self.target, self.source
        tests = [shard for shard in self.shards if shard != "validation"]
        listing = {
            f"{shard}/items": {"id": f"{shard}/items", "shard": shard, "items": rows}
            for shard, items in self.shards.items()
            for rows in [[item.to_row() for item in items]]
        }
        complete(folder, listing, lambda todo: [todo], "Listing the items", unit="pass")
        plain = [Task(shard) for shard in self.shards]
        self._complete(folder, source, plain[::-1])
        source.unload()
        self._complete(folder, target, plain[::-1])
        if not Shift(folder.rows(), "test").measures:
            return
        sweep = [Task("validation", "one-vector", layer) for layer in self.layers]
        self._complete(folder, target, sweep)
        if not Shift(folder.rows(), "validation").is_restored("one-vector"):
            self._complete(folder, target, [replace(task, way="by-role") for task in sweep])
        chosen = Shift(folder.rows(), "validation").best_layers.items()
        self._complete(folder, target, [Task(shard, *own) for shard in tests for own in chosen])

    def _complete(self, folder: Folder, side: _Side, tasks: Sequence[Task]) -> None:
        def work(todo: Sequence[Task]) -> Iterator[list[Row]]:
            filled = [replace(task, added=self._added(task)) for task in todo]
            return side.local.map(side.rows, filled, _TASKS_A_WORKER)

        wanted = {side.id(task.shard, task.way, task.layer): task for task in tasks}
        complete(folder, wanted, work, f"Running the {side.name}", unit="pass")

    def _added(self, task: Task) -> Tensor | None:
        if task.layer is None:
            return None
        differences, counts = self._differences
        if task.way == "by-role":
            return differences[task.layer]
        # The first token's residual dwarfs every other, so it stays out of the mean.
        shares = counts.float().index_fill(0, torch.tensor(_ROLES["first"]), 0)
        return (shares / shares.sum() @ differences[task.layer]).expand(_MARKS, -1)

    @cached_property
    def _differences(self) -> tuple[Tensor, Tensor]:
        own, counts = self.target.local.call(self.target.means)
        self.target.unload()
        theirs, _ = self.source.local.call(self.source.means)
        self.source.unload()
        return theirs - own, counts


def _shards(sets: dict[Split, list[Set]]) -> dict[str, list[Crossed]]:
    """Half of each set's cells: those of one subject. The copies take turns."""

    def cells(number: int, own: Set, foils: Sequence[str]) -> Iterator[Crossed]:
        for link, asserted, predicate in product(("real", *foils), (0, 1), (0, 1)):
            yield own.item(link, asserted, number % 2, predicate)

    chosen = sets["validation"][::2][:_VALIDATION_SETS]
    shards = {"validation": [i for n, s in enumerate(chosen) for i in cells(n, s, [s.foil])]}
    for n, own in enumerate(sets["test"]):
        shards.setdefault(f"test/{n // _SETS_A_SHARD}", []).extend(cells(n, own, FOILS))
    return shards
