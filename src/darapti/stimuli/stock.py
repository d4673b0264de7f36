"""Terms for items that need more than a triplet's three, in groups that share none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from darapti.stimuli.triplets import Triplet, balanced_sample

TERMS_IN_GROUP = 12


@dataclass(frozen=True)
class Draw:
    """What a triplet's items are made from."""

    triplet: Triplet
    index: int
    """Its place among its language's triplets, in the order in which samples take them."""
    group: str
    """The id of the first triplet that draws on the same terms."""
    minors: tuple[str, ...]
    """The group's minor terms: the triplet's own, then those that are as empty, then the rest."""
    others: tuple[str, ...]


def draws(triplets: Sequence[Triplet]) -> dict[Triplet, Draw]:
    """Triplets are dealt to groups like cards, so that a small sample has a group for each.

    The two halves are dealt apart, as `finetune` trains on the second. A term that is in several
    triplets belongs to the first.
    """
    dealt = {}
    for language in dict.fromkeys(triplet.language for triplet in triplets):
        ordered = balanced_sample(triplets, [language], None)
        places = {triplet: index for index, triplet in enumerate(ordered)}
        owned = _owned(ordered)
        halves = [ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]]
        sizes = [sum(len(owned[triplet]) for triplet in half) for half in halves]
        if min(sizes) < TERMS_IN_GROUP:
            halves, sizes = [ordered], [sum(sizes)]
        for half, size in zip(halves, sizes, strict=True):
            count = max(1, size // TERMS_IN_GROUP)
            for members in (half[first::count] for first in range(count)):
                lenders = _lenders(members, owned)
                for triplet in members:
                    terms = _terms_for(triplet, lenders, owned)
                    dealt[triplet] = Draw(triplet, places[triplet], members[0].id, *terms)
    return dealt


def _owned(triplets: Iterable[Triplet]) -> dict[Triplet, list[str]]:
    owned, seen = defaultdict(list), set()
    for triplet in triplets:
        for term in triplet.terms.values():
            if term.casefold() not in seen:
                seen.add(term.casefold())
                owned[triplet].append(term)
    return owned


def _lenders(members: Sequence[Triplet], owned: dict[Triplet, list[str]]) -> list[Triplet]:
    return [triplet for triplet in members if owned[triplet]][:TERMS_IN_GROUP]


def _terms_for(
    triplet: Triplet, lenders: Sequence[Triplet], owned: dict[Triplet, list[str]]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    ranked = sorted(lenders, key=lambda other: (other != triplet, other.empty != triplet.empty))
    minors = tuple(other.minor for other in ranked if other.minor in owned[other])
    others = tuple(term for other in ranked for term in owned[other] if term != other.minor)
    return minors, others
