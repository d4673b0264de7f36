"""The items of each training step, and those that are held out to test the twin."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from darapti.behaviour.kinds import kind_of
from darapti.stimuli.crossed import CELLS, Crossed, Scene
from darapti.stimuli.item import Item
from darapti.stimuli.schemas import BY_CHAIN, Schema
from darapti.stimuli.syllogisms import Syllogism

T = TypeVar("T")

# Foils that differ from the real link in one word are the soonest learnt.
_FOIL_ODDS = {"reversed": 3, "other-term": 3, "negated": 2, "mention": 1, "denial": 1}
_PAIRED_FOILS = 3
# By the number of premises.
_CHAIN_ODDS = {1: 3, 2: 4, 3: 2, 4: 1}
_ENOUGH_SCHEMAS = 12
EASY_UNTIL = 0.55
"""For this share of the steps, chains have up to two premises and most terms are cut to their last
word. These cost half as much, and what they teach carries over."""
_WHOLE_TERMS_AT_FIRST = 0.1
# Whether two terms are of one copy is a parity, in which neither alone gives a gradient. So at
# first the asserted term or the subject is often held to the first copy.
_LOPSIDED_UNTIL = 0.6


def taught_schemas(schemas: Sequence[Schema]) -> list[Schema]:
    """A quarter of those of each length are held out, unless that leaves too few."""
    taught = [schema for schema in schemas if BY_CHAIN[schema.chain].index(schema) % 4 != 3]
    return taught if len(taught) >= _ENOUGH_SCHEMAS else list(schemas)


@dataclass(frozen=True)
class CrossedStock:
    """What crossed items can be made of, in one language."""

    example: Crossed
    schemas: Sequence[Schema]
    links: Sequence[str]
    words: Sequence[str]
    paired: bool = False
    """Whether each set has the real link, and a few items of some foils on the same terms."""

    @classmethod
    def of(
        cls, items: Sequence[Crossed], schemas: Sequence[Schema], barred: Set[str]
    ) -> "CrossedStock":
        used = dict.fromkeys(word for item in items for word in item.scene.words)
        words = [word for word in used if word not in barred]
        possible = [schema for schema in schemas if _terms(schema) <= len(words)]
        return cls(items[0], possible, sorted({item.link for item in items}), words)

    @cached_property
    def last_words(self) -> Sequence[str]:
        return list(dict.fromkeys(word.split()[-1] for word in self.words))

    def sets(self, count: int, random: Generator, progress: float = 1) -> list[Crossed]:
        """Real links and foils in turn, each on terms, a schema and a layout drawn afresh."""
        schemas = self.schemas
        if progress < EASY_UNTIL:
            schemas = [schema for schema in schemas if schema.chain <= 2] or schemas
        sizes = Counter(schema.chain for schema in schemas)
        odds = [_CHAIN_ODDS[schema.chain] / sizes[schema.chain] for schema in schemas]
        foils = [link for link in self.links if link != "real"]
        items: list[Crossed] = []
        cycle = 3 if progress < EASY_UNTIL else 2
        for turn in range(first := int(random.integers(cycle)), first + count):
            schema, link = _pick(schemas, odds, random), "real"
            if foils and ((turn % cycle == 0 and not self.paired) or link not in self.links):
                link = _pick(foils, [_FOIL_ODDS[foil] for foil in foils], random)
            words = self.words
            if progress < EASY_UNTIL and random.random() > _WHOLE_TERMS_AT_FIRST:
                words = self.last_words if len(self.last_words) >= 2 * _terms(schema) else words
            chosen = random.choice(len(words), _terms(schema), replace=False)
            layout = int(random.integers(2 * (schema.chain + 1)))
            scene = Scene(schema, "", tuple(words[i] for i in chosen), layout)
            drawn = replace(self.example, scene=scene, link=link)
            cells = list(CELLS)
            if self.paired:
                items += _foiled(drawn, foils, random)
            elif random.random() < 1 - progress / _LOPSIDED_UNTIL:
                fixed = random.integers(2)
                cells = [cell for cell in cells if cell[fixed] == layout % 2]
            items += [replace(drawn, asserted=a, subject=s, predicate=p) for a, s, p in cells]
        return items


def _foiled(real: Crossed, foils: Sequence[str], random: Generator) -> Iterator[Crossed]:
    """Mostly the items whose subject would exist but for the foil, which teach the most."""
    left = list(foils)
    for _ in foils[:_PAIRED_FOILS]:
        left.remove(link := _pick(left, [_FOIL_ODDS[foil] for foil in left], random))
        for asserted in (0, 1):
            subject, predicate = asserted ^ (random.random() < 1 / 4), int(random.integers(2))
            yield replace(real, link=link, asserted=asserted, subject=subject, predicate=predicate)


def _terms(schema: Schema) -> int:
    return 2 * (len(schema.roles) + 1)


def _pick(choices: Sequence[T], odds: Sequence[float], random: Generator) -> T:
    return choices[random.choice(len(choices), p=np.divide(odds, sum(odds)))]


@dataclass(frozen=True)
class Lessons:
    by_triplet: Sequence[Sequence[Item]]
    """Every item that is not crossed."""
    stocks: Sequence[CrossedStock]
    seed: int

    @classmethod
    def of(
        cls,
        items: Sequence[Item],
        schemas: Sequence[Schema],
        languages: Sequence[str],
        barred: Set[str],
        seed: int,
    ) -> "Lessons":
        """Crossed items are made in `languages`, on `schemas`, and without the `barred` terms."""
        by_triplet: dict[tuple[str, str], list[Item]] = {}
        by_language: dict[str, list[Crossed]] = {}
        for item in items:
            if isinstance(item, Crossed):
                by_language.setdefault(item.language, []).append(item)
            else:
                by_triplet.setdefault((item.group, item.language), []).append(item)
        stocks = [
            CrossedStock.of(own, schemas, barred)
            for code, own in by_language.items()
            if code in languages
        ]
        return cls(list(by_triplet.values()), [stock for stock in stocks if stock.schemas], seed)

    def crossed(self, *, paired: bool) -> "Lessons":
        return Lessons([], [replace(stock, paired=paired) for stock in self.stocks], self.seed)

    def draw(self, step: int, batch: int, sets: int | None, progress: float = 1) -> list[Item]:
        random = np.random.default_rng([self.seed, step])
        items = self._of_one_triplet(batch, random) if self.by_triplet and batch else []
        if self.stocks and sets:
            items += self.stocks[int(random.integers(len(self.stocks)))].sets(
                sets, random, progress
            )
        return items

    def _of_one_triplet(self, size: int, random: Generator) -> list[Item]:
        """They pack into a tree, and every kind of form is among them."""
        kinds = list(map(_kind, self.by_triplet[0]))
        # The square root keeps the few forms of a small kind from being all that is learnt.
        odds = np.array([kinds.count(kind) for kind in kinds]) ** -0.5
        size = min(size, len(kinds))
        chosen = random.choice(len(kinds), size, replace=False, p=odds / odds.sum())
        items = self.by_triplet[int(random.integers(len(self.by_triplet)))]
        return [items[i] for i in chosen if i < len(items)]


def _kind(item: Item) -> str:
    return kind_of(str(item.form), item.existence) if isinstance(item, Syllogism) else item.family
