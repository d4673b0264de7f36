"""Trials for any labelled contrast, such as a column of the user's own file.

No prover says what such a variable does to an argument, so the file must: an item's counterpart
is the likest item of its group with the other value, and a swap must give it that item's label.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from darapti.causal.interchange.trials import Design, Kind, Split, Trial
from darapti.errors import UserError
from darapti.stimuli.item import Item

_OF_A_KIND = 24
"""The most trials of one kind in a shard."""
_SOURCES = 8
_GROUPS_A_SHARD = 24
_TEST_SHARDS = 4
_COMPARED = 64


@dataclass(frozen=True)
class Example:
    item: Item
    value: bool
    valid: bool


def labelled_design(name: str, examples: Sequence[Example], seen: Callable[[Item], bool]) -> Design:
    """The test takes groups that the probe never saw, and the rest are halved."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        groups[example.item.group].append(example)
    labels = {value: {e.valid for e in examples if e.value == value} for value in (False, True)}
    if labels[False] | labels[True] != {False, True}:
        raise UserError(
            f"Nothing says what a swap of {name} must do to the verdict: that takes single items "
            "that have it or not, some valid and some invalid. Name another --contrast, or give "
            "your items a label column."
        )
    fresh = [own for own in groups.values() if not any(seen(e.item) for e in own)]
    used = [own for own in groups.values() if any(seen(e.item) for e in own)]
    fresh = fresh[: _TEST_SHARDS * _GROUPS_A_SHARD]
    count = -(-len(fresh) // _GROUPS_A_SHARD)
    parts: dict[Split, list[list[list[Example]]]] = {
        "train": [used[0::2][:_GROUPS_A_SHARD]],
        "validation": [used[1::2][:_GROUPS_A_SHARD]],
        "test": [fresh[i::count] for i in range(count)],
    }
    shards = {split: [_trials(part, labels) for part in own] for split, own in parts.items()}
    design = Design(shards, "group")
    for split in parts:
        if not {"rescue", "removal"} <= {trial.kind for trial in design.trials(split)}:
            raise UserError(
                f"Among the {split} items, none shows {name} changing a label. Probe more groups, "
                f"each with a valid and an invalid item that differ in {name} alone."
            )
    return design


def _trials(groups: Sequence[Sequence[Example]], labels: Mapping[bool, set[bool]]) -> list[Trial]:
    # Groups take turns, each from a place of its own, so that the first few examples vary.
    pool = [
        (group[(turn + number * len(group) // len(groups)) % len(group)], group)
        for turn in range(max(map(len, groups), default=0))
        for number, group in enumerate(groups)
        if turn < len(group)
    ]
    sources: dict[tuple[bool, bool], list[Example]] = defaultdict(list)
    for example, _ in pool:
        own = sources[example.value, example.valid]
        if len(own) < _SOURCES and all(e.item.group != example.item.group for e in own):
            own.append(example)
    drawn: Counter[bool] = Counter()

    def source(base: Example, value: bool) -> Example | None:
        """From another group, in turn, and invalid if any is."""
        drawn[value] += 1
        for valid in (False, True):
            if fitting := [e for e in sources[value, valid] if e.item.group != base.item.group]:
                return fitting[drawn[value] % len(fitting)]
        return None

    trials: list[Trial] = []
    made: Counter[Kind] = Counter()

    def add(kind: Kind, base: Example, given: Example | None, counterpart: Example) -> None:
        if given and made[kind] < _OF_A_KIND:
            made[kind] += 1
            brief = kind != "sham" and made[kind] <= _OF_A_KIND // 2
            sides = (base.item, base.valid, given.item, given.valid, given.item, counterpart.item)
            trials.append(Trial(kind, base.item.group, *sides, brief=brief))

    for base, group in pool[: 16 * _OF_A_KIND]:
        other = _counterpart(base, group)
        if other is None and len(labels[not base.value]) == 1:
            other = source(base, not base.value)
        if other is None or (base.valid and other.valid):
            continue
        kind: Kind = "removal" if base.valid else "rescue" if other.valid else "leak"
        add(kind, base, source(base, other.value), other)
        if kind != "leak":
            add("sham", base, source(base, base.value), other)
    return trials


def _counterpart(base: Example, group: Sequence[Example]) -> Example | None:
    """It has the same conclusion if any has, and then the likest words."""
    others = [example for example in group if example.value != base.value]
    others = [e for e in others if e.item.conclusion == base.item.conclusion] or others
    matcher = SequenceMatcher(None, b=_text(base), autojunk=False)

    def likeness(example: Example) -> float:
        matcher.set_seq1(_text(example))
        return matcher.ratio()

    return max(others[:_COMPARED], key=likeness, default=None)


def _text(example: Example) -> Sequence[str]:
    text = " ".join([*example.item.premises, example.item.conclusion])
    return text.split() if text.isascii() else text
