"""Pairs of prompts that differ in one thing, and which of their tokens correspond."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from darapti.asking.chat import Encoded
from darapti.errors import UserError, require_choice
from darapti.logic.forms import Form, Group, forms_in
from darapti.logic.propositions import LOGICS
from darapti.runs.folder import digest
from darapti.stimuli.item import Item
from darapti.stimuli.languages import language_code
from darapti.stimuli.syllogisms import PREMISES, Syllogism, select_patterns
from darapti.stimuli.triplets import Triplet
from darapti.tables import Record, read_table

PAIRS = ("existence", "control", "valid", "emptiness", "reading")
# The middle term is left out: its last mention may be in either premise.
_ROLES = (*PREMISES, "minor-term", "major-term", "conclusion", "answer")

Links = tuple[tuple[int, int], ...]
"""Positions that correspond: one in the prompt that gives, one in the prompt that takes."""


@dataclass(frozen=True)
class OwnText:
    """A user's own question, in place of an item."""

    text: str
    language: str

    @property
    def id(self) -> str:
        return digest([self.text, self.language])


@dataclass(frozen=True)
class Pair:
    source: Item | OwnText
    target: Item | OwnText

    @property
    def id(self) -> str:
        return f"{self.source.id}>{self.target.id}"

    @property
    def cluster(self) -> str:
        """What an interval resamples."""
        return self.source.group if isinstance(self.source, Item) else self.id


def build_pairs(kind: str, triplets: Sequence[Triplet], forms: Sequence[Form]) -> list[Pair]:
    """For each contested form. The source is the side that modern logic is readier to accept."""
    require_choice("kind of pair", kind, PAIRS)
    contested = [form for form in forms if form.group == "contested"]
    if kind == "emptiness":
        return [
            Pair(Syllogism(a, form), Syllogism(b, form))
            for a, b in _twins(triplets)
            for form in contested
        ]
    return [_pair(kind, triplet, form) for triplet in triplets for form in contested]


def _pair(kind: str, triplet: Triplet, form: Form) -> Pair:
    item = Syllogism(triplet, form)
    if kind == "existence":
        other = "middle" if form.needs == "minor" else "minor"
        return Pair(replace(item, existence=form.needs), replace(item, existence=other))
    if kind == "reading":
        return Pair(replace(item, reading="traditional"), replace(item, reading="modern"))
    if kind == "control":
        return Pair(item, Syllogism(triplet, _nearest(form, "control")))
    return Pair(Syllogism(triplet, _nearest(form, "valid")), item)


def _nearest(form: Form, group: Group) -> Form:
    """The form that differs in the fewest quantifiers, in the same figure where that ties."""

    def distance(other: Form) -> float:
        quantifiers = sum(a != b for a, b in zip(form.mood, other.mood, strict=True))
        return quantifiers + 1.5 * (form.figure != other.figure)

    return min(forms_in(group), key=distance)


def _twins(triplets: Sequence[Triplet]) -> Iterator[tuple[Triplet, Triplet]]:
    """A non-empty triplet, and the same with an empty triplet's minor term."""
    for language in sorted({triplet.language for triplet in triplets}):
        real, empty = (
            [t for t in triplets if (t.language, t.empty) == (language, e)] for e in (0, 1)
        )
        for one, other in zip(real, empty, strict=False):
            yield one, replace(one, id=f"{one.id}+{other.id}", empty=True, minor=other.minor)


def read_pairs(path: str | Path, triplets: Sequence[Triplet]) -> list[Pair]:
    """The columns `source` and `target` hold item ids or whole questions."""
    known = {f"{triplet.id}/{triplet.language}": triplet for triplet in triplets}

    def side(record: Record, column: str) -> Item | OwnText:
        text = record.text(column)
        head, _, tail = text.rpartition("/")
        if " " in text or text.count("/") < 2:
            return OwnText(
                str(record.cells[column]).strip(), language_code(record.text("language", "en"))
            )
        if head not in known:
            raise UserError(f"the terms have no triplet {head!r}.")
        pattern, _, reading = tail.partition("@")
        if reading:
            require_choice("reading", reading, LOGICS)
        return Syllogism(known[head], *select_patterns([pattern])[0], reading=reading or None)

    pairs = []
    for record in read_table(path, ("source", "target")):
        with record.blamed():
            pairs.append(Pair(side(record, "source"), side(record, "target")))
    return list(dict.fromkeys(pairs))


def align(giver: Encoded, taker: Encoded, by: str) -> dict[str, Links]:
    """The columns of a sweep. `token` and `all` need prompts of one length, or give nothing."""
    length = len(taker.tokens)
    same_length = len(giver.tokens) == length
    if by == "token":
        return {str(at - length): ((at, at),) for at in range(length * same_length)}
    if by == "all":
        return {"all": tuple((at, at) for at in range(length))} if same_length else {}
    roles = [role for role in _ROLES if role in giver.positions and role in taker.positions]
    columns: dict[str, Links] = {r: ((giver.positions[r], taker.positions[r]),) for r in roles}
    shift, ending = len(giver.tokens) - length, length
    while ending > max(0, -shift) and giver.tokens[ending - 1 + shift] == taker.tokens[ending - 1]:
        ending -= 1
    if ending < length:
        columns["shared-ending"] = tuple((at + shift, at) for at in range(ending, length))
    return columns
