"""Pairs of prompts that differ in one thing: built in, from a user's items, or from a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from darapti.asking.questions import Askable, Question
from darapti.causal.held_out import in_fresh_groups, on_fresh_triplets
from darapti.causal.matching import closest_pairs
from darapti.errors import UserError, require_choice
from darapti.logic.forms import Form, Group, forms_in
from darapti.options import Options
from darapti.probing.columns import contrasts_named
from darapti.probing.contrasts import Own
from darapti.probing.probed import Probed
from darapti.rows import digest
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item
from darapti.stimuli.languages import language_code
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.text import read_marks
from darapti.stimuli.triplets import Triplet
from darapti.tables import Record, read_table

KINDS = ("existence", "crossed", "control", "valid", "emptiness", "reading")


@dataclass(frozen=True)
class Pair:
    """Denoising patches the source's activations into the base, and noising does the reverse."""

    source: Askable
    base: Askable

    @property
    def id(self) -> str:
        return f"{self.source.id}>{self.base.id}"

    @property
    def cluster(self) -> str:
        """What an interval resamples."""
        return self.source.group if isinstance(self.source, Item) else self.id


def contested_forms(options: Options) -> list[Form]:
    return [form for form, term in options.patterns if form.group == "contested" and not term]


def contested_syllogisms(options: Options, probed: Probed | None) -> list[Syllogism]:
    if not (forms := contested_forms(options)):
        raise UserError("These pairs need a contested form, such as AAI-3. Add one to --forms.")
    return on_fresh_triplets(options, probed, lambda t: [Syllogism(t, form) for form in forms])


def built_in_pairs(kind: str, options: Options, probed: Probed | None) -> list[Pair]:
    """The source is the side that modern logic is readier to accept."""
    require_choice("kind of pair", kind, KINDS)
    if kind == "crossed":
        return _crossed_pairs(options, probed)
    items = contested_syllogisms(options, probed)
    if kind != "emptiness":
        return [_pair(kind, item) for item in items]
    twins = _twins(list(dict.fromkeys(item.triplet for item in items)))
    forms = contested_forms(options)
    if not (pairs := [Pair(Syllogism(a, f), Syllogism(b, f)) for a, b in twins for f in forms]):
        raise UserError("These pairs need an empty and a non-empty triplet. Raise --triplets.")
    return pairs


def _crossed_pairs(options: Options, probed: Probed | None) -> list[Pair]:
    """An intact chain with its own copy's term asserted, and the same with the other copy's."""
    if Crossed not in options.selection.chosen:
        options = replace(options, forms="crossed:real")

    def sources(triplet: Triplet) -> list[Crossed]:
        sets = {i.scene: i for i in options.items_of([triplet]) if isinstance(i, Crossed)}
        return [
            replace(item, link="real", asserted=copy, subject=copy, predicate=copy)
            for item in sets.values()
            for copy in (0, 1)
        ]

    items = on_fresh_triplets(options, probed, sources)
    if not items:
        raise UserError("These terms are too few for crossed items. Add triplets to --terms.")
    return [Pair(item, replace(item, asserted=1 - item.asserted)) for item in items]


def _pair(kind: str, item: Syllogism) -> Pair:
    form = item.form
    if kind == "existence":
        other = "middle" if form.needs == "minor" else "minor"
        return Pair(replace(item, existence=form.needs), replace(item, existence=other))
    if kind == "reading":
        return Pair(replace(item, reading="traditional"), replace(item, reading="modern"))
    if kind == "control":
        return Pair(item, replace(item, form=_nearest(form, "control")))
    return Pair(replace(item, form=_nearest(form, "valid")), item)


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


def matched_pairs(options: Options, column: str, probed: Probed | None) -> list[Pair]:
    """Within groups; or across them, if the file names none or none has both values."""
    items = options.build_items()
    (contrast,) = contrasts_named([column], [item.to_row() for item in items], None, options)
    assert isinstance(contrast, Own)
    labels, fresh = contrast.labels, in_fresh_groups(items, probed)
    # Without a column for them, each group is named for its first item.
    is_grouped = bool({item.group for item in items} - {i.id for i in items if i.id == i.group})
    pairs = closest_pairs(fresh, labels, lambda i: (i.language, i.group)) if is_grouped else []
    if not (pairs := pairs or closest_pairs(fresh, labels, lambda item: item.language)):
        which = "held-out items" if len(fresh) < len(items) else "items"
        raise UserError(
            f"No two {which} of one language differ in {column!r}, so there are no pairs. Name "
            "another column with --contrast, or give --pairs FILE."
        )
    return [Pair(*pair) for pair in pairs]


def read_pairs(path: str | Path, options: Options) -> list[Pair]:
    """The columns `source` and `base` (or `target`) hold item ids or whole questions."""

    def side(record: Record, column: str) -> Askable:
        if item := options.item(record.text(column)):
            return item
        text = str(record.cells[column]).strip()
        language = language_code(record.text("language", "en"))
        return Question(digest([text, language]), read_marks(text), language)

    pairs = {}
    for record in read_table(path, ("source", "target"), ("source", "base")):
        with record.blamed():
            base = "target" if "target" in record.cells else "base"
            pair = Pair(side(record, "source"), side(record, base))
        pairs[pair.id] = pair
    return list(pairs.values())
