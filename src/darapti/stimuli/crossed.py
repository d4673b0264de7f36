"""Crossed items, whose variable is whether the conclusion's subject is known to exist.

A schema is written twice, on two sets of terms, and each copy gets a link from a further term U.
One of the two further terms is asserted to exist. It, the conclusion's subject and its predicate
each come from either copy, which gives 8 cells for each of 6 links.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product
from typing import Any, Self

from darapti.logic.notations import NOTATIONS, components, losses
from darapti.logic.propositions import Logic, Proposition, predicate_names, there_are
from darapti.stimuli.categorical import Categorical, Sentence
from darapti.stimuli.crossed_choice import CELLS, LINKS, SETS, read_choice
from darapti.stimuli.schemas import BY_CHAIN, SCHEMAS, Schema
from darapti.stimuli.stock import Draw
from darapti.stimuli.triplets import Triplet

__all__ = ["CELLS", "FOILS", "LINKS", "Crossed", "Scene"]

FOILS = LINKS[1:]
_ASSERTIONS = {"mention": "M", "denial": "N"}


@dataclass(frozen=True)
class Scene:
    """What the items of a set share."""

    schema: Schema
    group: str
    words: tuple[str, ...]
    """For S, the middle terms, P and U of copy 0; and then of copy 1."""
    layout: int
    """Twice the number of a copy's premises before its link, plus the copy that comes first."""

    @classmethod
    def of(cls, schema: Schema, draw: Draw) -> "Scene":
        rank, size = BY_CHAIN[schema.chain].index(schema), len(schema.roles) + 1
        turn = (rank + schema.chain + draw.index) % max(1, len(draw.others))
        stock = (*draw.minors[:2], *draw.others[turn:], *draw.others[:turn], *draw.minors[2:])
        words = (*stock[0 : 2 * size : 2], *stock[1 : 2 * size : 2])
        # The layouts take turns among the schemas of a length, as the rotation first reaches them,
        # and among the triplets of a schema: two at a time, one non-empty and one empty.
        first_reached = list(SCHEMAS).index(schema.name) // SETS
        layout = (rank + (draw.index - first_reached) // 2) % (2 * (schema.chain + 1))
        return cls(schema, draw.group, words, layout)


@dataclass(frozen=True)
class Crossed(Categorical):
    family = "crossed"
    spans = (
        "first-link", "second-link", "asserted", "existence-premise", "subject", "predicate",
        "conclusion",
    )  # fmt: skip
    scene: Scene
    link: str
    asserted: int
    subject: int
    predicate: int

    @classmethod
    def of(cls, draw: Draw, schema: Schema, link: str = "real", *cell: int) -> Self:
        """One item, by default the real link's with all from copy 0."""
        # Its terms are the scene's, and need not hold the triplet's.
        triplet = replace(draw.triplet, minor="", middle="", major="")
        asserted, subject, predicate = cell or CELLS[0]
        return cls(triplet, Scene.of(schema, draw), link, asserted, subject, predicate)

    @classmethod
    def select(cls, name: str) -> list[str]:
        choice = read_choice(name)
        return [choice.name] if choice else []

    @classmethod
    def build(cls, names: Sequence[str], draw: Draw) -> Iterable[Self]:
        wanted: dict[Schema, set[tuple[str, tuple[int, ...]]]] = {}
        for choice in filter(None, map(read_choice, names)):
            for schema, link, cell in choice.of(draw):
                wanted.setdefault(schema, set()).add((link, cell))
        for schema, cells in wanted.items():
            first = cls.of(draw, schema)
            for link, cell in product(LINKS, CELLS):
                if (link, cell) in cells:
                    yield cls(first.triplet, first.scene, link, *cell)

    @classmethod
    def restore(cls, row: Mapping[str, Any]) -> Self:
        triplet = Triplet(row["triplet"], row["language"], row["empty"], "", "", "")
        scene = Scene(SCHEMAS[row["schema"]], row["group"], tuple(row["terms"]), int(row["layout"]))
        cell = (int(row[factor]) for factor in ("asserted", "subject", "predicate"))
        return cls(triplet, scene, row["link"], *cell)

    def whole_set(self) -> list[Self]:
        """All 48 items of its triplet, language and schema."""
        kind = type(self)
        return [kind(self.triplet, self.scene, link, *cell) for link in LINKS for cell in CELLS]

    @property
    def schema(self) -> Schema:
        return self.scene.schema

    @property
    def cell(self) -> tuple[int, int, int]:
        return self.asserted, self.subject, self.predicate

    @property
    def intact(self) -> bool:
        return self.subject == self.predicate

    @property
    def exists(self) -> bool:
        return self.link == "real" and self.asserted == self.subject

    @property
    def pattern(self) -> str:
        return f"{self.schema.name}:{self.link}:{self.asserted}{self.subject}{self.predicate}"

    @property
    def group(self) -> str:
        return self.scene.group

    @property
    def argument(self) -> Sequence[Sentence]:
        return _argument(self.schema, self.scene.layout, self.link, *self.cell)

    @property
    def labels(self) -> Mapping[Logic, bool | None]:
        """Traditional logic has no place for an empty term, so it gives a denial no label."""
        labels = super().labels
        return {**labels, "traditional": None} if self.link == "denial" else labels

    @property
    def terms(self) -> Mapping[str, str]:
        return dict(zip(_roles(self.schema), self.scene.words, strict=False))

    @property
    def mentions(self) -> Mapping[str, Sequence[str]]:
        """Of both copies, so that the question is the same in every cell."""
        words, size = self.scene.words, len(self.schema.roles) + 1
        minor, major = words[::size], words[size - 2 :: size]
        middle = [word for word in words if word not in minor + major]
        return {"minor": minor, "middle": middle, "major": major}

    @property
    def factors(self) -> dict[str, Any]:
        return super().factors | {
            "schema": self.schema.name,
            "chain": self.schema.chain,
            "link": self.link,
            "asserted": self.asserted,
            "subject": self.subject,
            "predicate": self.predicate,
            "intact": self.intact,
            "exists": self.exists,
            "layout": self.scene.layout,
            "terms": list(self.scene.words),
        }

    def lacks(self, notation: str) -> str | None:
        if len(self.scene.words) < len(_roles(self.schema)):
            return (
                "chains of 1 to 4 premises need 6 to 12 different terms, so add triplets to --terms"
            )
        return super().lacks(notation) or _blurred(self.scene.words, notation)


@cache
def _roles(schema: Schema) -> list[str]:
    return [f"{role}{copy}" for copy in (0, 1) for role in (*schema.roles, "U")]


def _link(schema: Schema, link: str) -> Proposition:
    if link == "negated":
        return Proposition("E", "U", schema.needs)
    if link == "other-term" and schema.bystander:
        return Proposition("A", "U", schema.bystander)
    if link in ("reversed", "other-term"):
        return Proposition("A", schema.needs, "U")
    return Proposition("A", "U", schema.needs)


@cache
def _premises(schema: Schema, layout: int, link: str) -> list[Sentence]:
    place, first = divmod(layout, 2)
    sentences = []
    for copy, span in ((first, "first-link"), (1 - first, "second-link")):
        names = {role: f"{role}{copy}" for role in (*schema.roles, "U")}
        premises = [Sentence(premise.renamed(names)) for premise in schema.premises]
        premises.insert(place, Sentence(_link(schema, link).renamed(names), span))
        sentences += premises
    return sentences


@cache
def _argument(
    schema: Schema, layout: int, link: str, asserted: int, subject: int, predicate: int
) -> list[Sentence]:
    assertion = Proposition(_ASSERTIONS.get(link, "X"), f"U{asserted}")
    conclusion = Proposition(schema.conclusion.kind, f"S{subject}", f"P{predicate}")
    return [
        *_premises(schema, layout, link),
        Sentence(assertion, "existence-premise", "asserted"),
        Sentence(conclusion, "conclusion", "subject", "predicate"),
    ]


@lru_cache(maxsize=64)
def _blurred(words: tuple[str, ...], notation: str) -> str | None:
    """A notation that writes two of the terms alike would make another argument of it."""
    if not losses(notation):
        return None
    formulas = [there_are(name).formula for name in predicate_names(words).values()]
    written = {tuple(NOTATIONS[n].write(f) for n in components(notation)) for f in formulas}
    if len(written) == len(words):
        return None
    return f"{notation} writes some of their terms alike, so use another notation"
