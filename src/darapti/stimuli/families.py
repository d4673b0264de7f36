"""The families of items, and the choice among them that --forms makes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from darapti.errors import UserError
from darapti.lists import listed
from darapti.logic.propositions import LOGICS
from darapti.stimuli.categorical import Categorical
from darapti.stimuli.item import Item
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.triplets import Triplet

BUILT_IN: tuple[type[Categorical], ...] = (Syllogism,)
FAMILIES: dict[str, type[Item]] = {family.family: family for family in BUILT_IN}
SPANS = tuple(dict.fromkeys(span for family in BUILT_IN for span in family.spans))


@dataclass(frozen=True)
class Selection:
    chosen: Mapping[type[Categorical], Sequence[str]]
    """For each family that is asked for, the names that its `select` gave."""

    @classmethod
    def of(cls, forms: str | Sequence[str]) -> "Selection":
        chosen: dict[type[Categorical], dict[str, None]] = {family: {} for family in BUILT_IN}
        for name in listed(forms, "forms"):
            selected = {family: family.select(name) for family in BUILT_IN}
            if not any(selected.values()):
                raise UserError(
                    f"Unknown form {name!r}. Give a mood and a figure, such as AAI-3, or a name."
                )
            for family, names in selected.items():
                chosen[family] |= dict.fromkeys(names)
        return cls({family: list(names) for family, names in chosen.items() if names})

    @property
    def names(self) -> list[str]:
        """As --forms takes them, whatever the order and the spelling that were given."""
        return sorted(name for names in self.chosen.values() for name in names)

    @property
    def spans(self) -> list[str]:
        return [span for span in SPANS if any(span in family.spans for family in self.chosen)]

    def items(self, triplets: Iterable[Triplet], *, readings: bool = False) -> list[Categorical]:
        """With `readings`, each form with no existence premise is asked under each logic too."""
        items: list[Categorical] = []
        for triplet in triplets:
            plain = [i for f, names in self.chosen.items() for i in f.build(names, triplet)]
            items += plain
            for logic in LOGICS if readings else ():
                items += [replace(item, reading=logic) for item in plain if "+" not in item.pattern]
        return items


def build_items(
    triplets: Iterable[Triplet], forms: str | Sequence[str], *, readings: bool = False
) -> list[Categorical]:
    return Selection.of(forms).items(triplets, readings=readings)
