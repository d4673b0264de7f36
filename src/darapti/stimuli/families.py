"""The families of items, and the choice among them that --forms makes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from darapti.errors import UserError
from darapti.lists import listed
from darapti.logic.notations import NATURAL
from darapti.logic.propositions import LOGICS
from darapti.progress import note_once
from darapti.stimuli import default_set
from darapti.stimuli.categorical import Categorical
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item
from darapti.stimuli.one_premise import OnePremise
from darapti.stimuli.own import Own
from darapti.stimuli.stock import Draw, draws
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.triplets import Triplet

BUILT_IN: tuple[type[Categorical], ...] = (Syllogism, OnePremise, Crossed)
FAMILIES: dict[str, type[Item]] = {Own.family: Own, **{kind.family: kind for kind in BUILT_IN}}
SPANS = (
    *dict.fromkeys(span for family in BUILT_IN for span in family.spans if span != "conclusion"),
    "conclusion",
)


@dataclass(frozen=True)
class Selection:
    chosen: Mapping[type[Categorical], Sequence[str]]
    """For each family that is asked for, the names that its `select` gave."""

    @classmethod
    def of(cls, forms: str | Sequence[str]) -> "Selection":
        chosen: dict[type[Categorical], dict[str, None]] = {family: {} for family in BUILT_IN}
        for given in listed(forms, "forms"):
            for name in (*default_set.FORMS, "crossed:default") if given == "default" else [given]:
                selected = {family: family.select(name) for family in BUILT_IN}
                if not any(selected.values()):
                    raise UserError(
                        f"Unknown form {name!r}. Give a mood and a figure, such as AAI-3; a name, "
                        "such as Darapti; or a set: default, paper, bare, controls, all, "
                        "same-mood, one-premise or crossed."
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

    def items(
        self, drawn: Iterable[Draw], *, readings: bool = False, notation: str = NATURAL
    ) -> list[Categorical]:
        """With `readings`, each form with no existence premise is asked under each logic too.

        Items that cannot be written are left out, with a note that says why.
        """
        items: list[Categorical] = []
        causes: dict[str, None] = {}
        for draw in drawn:
            plain = []
            for family, names in self.chosen.items():
                for item in family.build(names, draw):
                    if cause := item.lacks(notation):
                        causes[f"{item.family} items cannot be made: {cause}."] = None
                    else:
                        plain.append(item)
            items += plain
            for logic in LOGICS if readings else ():
                items += [replace(i, reading=logic) for i in plain if not i.states_existence]
        for cause in causes:
            if not items:
                raise UserError(f"These {cause}")
            note_once(f"Some {cause}")
        return items


def build_items(
    triplets: Iterable[Triplet], forms: str | Sequence[str], *, readings: bool = False
) -> list[Categorical]:
    """From these triplets' terms alone."""
    given = list(triplets)
    drawn = draws(given)
    return Selection.of(forms).items((drawn[triplet] for triplet in given), readings=readings)
