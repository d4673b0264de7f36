"""Trials of whether the subject exists, on schemas and terms that a probe never saw."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice, product, zip_longest
from typing import TypeVar

from darapti.causal.interchange.trials import Design, Kind, Split, Trial
from darapti.causal.interchange.verdict import CLUSTERS
from darapti.errors import UserError
from darapti.stimuli.crossed import FOILS, Crossed
from darapti.stimuli.item import Item
from darapti.stimuli.options import ItemOptions
from darapti.stimuli.schemas import CHAINS, SCHEMAS, Schema
from darapti.stimuli.stock import Draw

T = TypeVar("T")
_SCHEMAS = 6
"""For training, and for validation."""
_PAIRS_A_SHARD = 5
_TRAINING_PARTNERS = 3


@dataclass(frozen=True)
class Set:
    """A schema on some terms, with the real link and one foil."""

    first: Crossed
    foil: str

    def item(self, link: str, asserted: int, subject: int, predicate: int) -> Crossed:
        return replace(
            self.first, link=link, asserted=asserted, subject=subject, predicate=predicate
        )

    def having(self, subject: int, *, intact: bool) -> Crossed:
        """The item whose subject exists."""
        return self.item("real", subject, subject, subject if intact else 1 - subject)

    def lacking(self, subject: int, by_foil: bool, *, intact: bool) -> Crossed:
        """Its subject is not known to exist: the link is a foil, or the other copy is asserted."""
        link, asserted = (self.foil, subject) if by_foil else ("real", 1 - subject)
        return self.item(link, asserted, subject, subject if intact else 1 - subject)


def deal(
    options: ItemOptions,
    tested: int,
    seen_schemas: Collection[str] = (),
    seen_terms: Callable[[Draw], bool] = lambda _: False,
) -> dict[Split, list[Set]]:
    """Two sets of each schema in turn, in the options' first language. `tested` counts sets.

    The test shares no schema and no term with the other splits, nor with what was seen. Nor does
    validation, if there is enough left. Short chains come first, as more models can do them,
    and those that are longer than any seen are left out if they can be.
    """
    language = options.language_codes[0]
    groups: dict[str, list[Draw]] = {}
    for triplet, draw in options.draws.items():
        if triplet.language == language:
            groups.setdefault(draw.group, []).append(draw)
    stocks = sorted(groups.values(), key=lambda own: own[0].index)
    fresh = [own for own in stocks if not any(map(seen_terms, own))]
    schemas = sorted(SCHEMAS.values(), key=lambda schema: schema.chain)
    schemas = [s for s in schemas if all(_suffices(own[0], s, options) for own in stocks)]
    unseen = [schema for schema in schemas if schema.name not in seen_schemas]
    longest = max((SCHEMAS[name].chain for name in seen_schemas), default=max(CHAINS))
    unseen = [s for n, s in enumerate(unseen) if s.chain <= longest or n < CLUSTERS]
    schemas = [schema for schema in schemas if schema.chain <= longest or schema in unseen]
    if not fresh or len(stocks) < 2 or len(unseen) < CLUSTERS:
        raise UserError(
            f"The test needs crossed items of {CLUSTERS} schemas, on terms that it alone has, "
            f"and there are {len(unseen)} schemas and {len(fresh)} groups of terms to spare. Give "
            "--terms more triplets, or use another --notation."
        )
    pairs = max(CLUSTERS, -(-tested // 2))
    by_schema = _three_ways(schemas, unseen, pairs, _SCHEMAS)
    by_terms = _three_ways(stocks, fresh, 2 * pairs, 2 * _SCHEMAS)
    sizes: dict[Split, int] = {"train": _SCHEMAS, "validation": _SCHEMAS, "test": pairs}
    dealt = {}
    for split, size in sizes.items():
        # Groups take turns, so that the two sets of a schema share no term.
        turns = filter(None, chain.from_iterable(zip_longest(*by_terms[split])))
        twice = (schema for schema in islice(cycle(by_schema[split]), size) for _ in range(2))
        dealt[split] = [
            Set(Crossed.of(draw, schema), foil)
            for schema, draw, foil in zip(twice, cycle(turns), cycle(FOILS))
        ]
    return dealt


def _suffices(draw: Draw, schema: Schema, options: ItemOptions) -> bool:
    return not Crossed.of(draw, schema).lacks(options.notations[0])


def _three_ways(
    every: Sequence[T], unseen: Sequence[T], tested: int, others: int
) -> dict[Split, list[T]]:
    spare = unseen[: tested + others]
    validation = list(spare[::-2][:others]) if len(spare) == tested + others else []
    test = [one for one in spare if one not in validation][: min(tested, max(1, len(every) - 2))]
    rest = [one for one in every if one not in test and one not in validation]
    validation = validation or rest[1::2] or rest
    train = [one for one in rest if one not in validation] or validation
    return {"train": train, "validation": validation, "test": test}


def crossed_design(sets: dict[Split, list[Set]]) -> Design:
    """A source is from the schema's other set, so that no word can carry over to the base."""

    def paired(own: Sequence[Set]) -> list[Trial]:
        return [trial for n, base in enumerate(own) for trial in _trials(base, own[n ^ 1], n)]

    train, test, size = sets["train"], sets["test"], 2 * _PAIRS_A_SHARD
    mixed = [
        trial
        for (n, base), step in product(enumerate(train), range(1, _TRAINING_PARTNERS + 1))
        for trial in _trials(base, train[(n + step) % len(train)], n + 4 * step)
    ]
    shards = [paired(test[start : start + size]) for start in range(0, len(test), size)]
    return Design(
        {"train": [mixed], "validation": [paired(sets["validation"])], "test": shards}, "schema"
    )


def _trials(own: Set, other: Set, number: int) -> Iterator[Trial]:
    """Every source is a broken chain, which is invalid whether or not its subject exists."""
    for turn, (subject, by_foil) in enumerate(product((0, 1), (False, True))):
        # For half of the trials, the source's subject is from the other copy.
        copies = (subject ^ by_foil ^ (number // 4 % 2), subject)
        having = [other.having(copy, intact=False) for copy in copies]
        lacking = [other.lacking(copy, by_foil, intact=False) for copy in copies]
        valid, empty = own.having(subject, intact=True), own.lacking(subject, by_foil, intact=True)
        broken = own.lacking(subject, by_foil, intact=False)
        cases: list[tuple[Kind, Item, Sequence[Item], Item]] = [
            ("rescue", empty, having, valid),
            ("removal", valid, lacking, empty),
            ("leak", broken, having, own.having(subject, intact=False)),
            ("sham", valid, having, empty)
            if (turn + number) % 2
            else ("sham", empty, lacking, valid),
        ]
        for kind, base, (source, early_source), counterpart in cases:
            yield Trial(
                kind=kind,
                cluster=own.first.schema.name,
                base=base,
                base_valid=base is valid,
                source=source,
                source_valid=False,
                early_source=early_source,
                counterpart=counterpart,
                brief=kind != "sham" and turn == number % 4,
            )
