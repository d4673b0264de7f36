"""The loss and the accuracy of a model on one logic's labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from numpy.random import Generator
from torch import Tensor

from darapti.asking.local import Local
from darapti.engine.model import Edit, Model
from darapti.engine.scoring import Query, Scores, score, score_together
from darapti.engine.sites import Site
from darapti.logic.propositions import Logic
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item
from darapti.training.loop import half_precision, save_model


@dataclass(frozen=True)
class Example:
    query: Query
    valid: bool
    hints: tuple[bool, ...] = ()


@dataclass
class Teacher:
    """A planted variable and a switch are taught by subclasses."""

    local: Local
    model: Model
    logic: Logic

    @property
    def edits(self) -> list[Edit]:
        return []

    def queries(self, items: Sequence[Item], positions: Sequence[str] = ("answer",)) -> list[Query]:
        prompts = self.local.encode(items) if items else []
        return [self.local.query(prompt, positions) for prompt in prompts]

    def examples(self, items: Sequence[Item], random: Generator) -> list[Example]:
        return self.labelled(items, self.logic)

    def labelled(self, items: Sequence[Item], logic: Logic) -> list[Example]:
        items = [item for item in items if item.labels[logic] is not None]
        return list(map(Example, self.queries(items), (bool(item.labels[logic]) for item in items)))

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """Their sum. It is over the whole vocabulary, so that the labels come to hold it all."""
        return -self.right_labels(examples).log_probs[:, 0].sum()

    def right_labels(self, examples: Sequence[Example], sites: Sequence[Site] = ()) -> Scores:
        queries = [replace(e.query, labels=(e.query.labels[not e.valid][:1],)) for e in examples]
        with half_precision(self.model.module):
            return score_together(self.model, queries, sites=sites, edits=self.edits)

    def accepts(self, queries: Sequence[Query], edits: Sequence[Edit] = ()) -> list[bool]:
        firsts = [replace(q, labels=tuple(own[:1] for own in q.labels)) for q in queries]
        with half_precision(self.model.module):
            return (score(self.model, firsts, edits=edits).margins > 0).tolist()

    def accuracy(self, items: Sequence[Item]) -> float | None:
        """In percent, on the worst kind: valid in both logics, in one, or in neither; and with a
        real link or without. So a constant answer gets 0, and so does the other logic."""
        items = [item for item in items if None not in item.labels.values()]
        examples, right = self.labelled(items, self.logic), defaultdict(list)
        if not examples:
            return None
        accepted = self.accepts([example.query for example in examples], self.edits)
        for item, example, verdict in zip(items, examples, accepted, strict=True):
            kind = *item.labels.values(), item.factors.get("link") == "real"
            right[kind].append(verdict == example.valid)
        return 100 * min(map(fmean, right.values()))

    def save(self, folder: Folder) -> None:
        save_model(self.model.module, self.local.checkpoint.tokenizer, folder.path)
