"""A trial: two items, and the verdict that the base must get once it has the source's variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from darapti.stimuli.item import Item

Kind = Literal["rescue", "removal", "leak", "sham"]
Split = Literal["train", "validation", "test"]


@dataclass(frozen=True)
class Trial:
    kind: Kind
    """A rescue must turn the verdict valid and a removal invalid. A leak gives the variable to
    an item that is invalid either way, and a sham gives the base the value that it has."""
    cluster: str
    """Trials of different clusters are independent."""
    base: Item
    base_valid: bool
    source: Item
    source_valid: bool
    early_source: Item
    """For tokens before the conclusion's subject. They can hold which terms exist, and not
    whether the subject does, so this source has its subject where the base has."""
    counterpart: Item
    """The base with the other value of the variable, from which a sweep patches."""
    brief: bool = False
    """Whether it is among the few that a sweep runs at every place."""

    @property
    def valid_after(self) -> bool:
        return self.base_valid != (self.kind in ("rescue", "removal"))


@dataclass(frozen=True)
class Design:
    shards: Mapping[Split, Sequence[Sequence[Trial]]]
    """The items of a shard are run in one pass."""
    unit: Literal["schema", "group"]
    """What a cluster is."""

    def trials(self, split: Split) -> list[Trial]:
        return [trial for shard in self.shards[split] for trial in shard]


def items_of(trials: Sequence[Trial]) -> list[Item]:
    used = [item for trial in trials for item in (trial.base, trial.source, trial.early_source)]
    used += [trial.counterpart for trial in trials if trial.brief]
    return list({item.id: item for item in used}.values())
