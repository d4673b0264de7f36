"""Triplets of terms: the packaged, model-written ones or a user's own."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from darapti.errors import UserError
from darapti.logic.propositions import TERMS
from darapti.stimuli.languages import DATA, language_code, languages
from darapti.tables import read_table

LONGEST = 10_000


@dataclass(frozen=True)
class Triplet:
    id: str
    """Shared by the translations of a triplet."""
    language: str
    empty: bool
    """Whether nothing in the world falls under the minor term."""
    minor: str
    middle: str
    major: str

    @property
    def terms(self) -> dict[str, str]:
        return {"minor": self.minor, "middle": self.middle, "major": self.major}


def located_triplets(path: str | Path | None = None) -> Iterator[tuple[str, Triplet]]:
    """Without a `triplet` column, the nth rows of each language and half count as translations."""
    counts: Counter[tuple[str, bool]] = Counter()
    for record in read_table(path or DATA / "terms.csv", (*TERMS, "language", "empty")):
        terms = [record.text(term) for term in TERMS]
        if max(map(len, terms)) > LONGEST:
            raise record.error(f"a term passes the limit of {LONGEST:,} characters.")
        with record.blamed():
            language, empty = language_code(record.text("language")), record.flag("empty")
        counts[language, empty] += 1
        id = record.text("triplet", f"{'e' if empty else 'r'}{counts[language, empty]:03}")
        yield record.where, Triplet(id, language, empty, *terms)


def duplicates(located: Iterable[tuple[str, Triplet]]) -> Iterator[tuple[str, str]]:
    """Where each duplicate is that no run can use, and what is wrong."""
    seen: dict[tuple[str, ...], str] = {}
    for where, triplet in located:
        folded = [term.casefold() for term in triplet.terms.values()]
        if len(set(folded)) < 3:
            yield where, "the three terms of a triplet must differ."
        if (first := seen.setdefault((triplet.language, *folded), where)) != where:
            yield where, f"this triplet repeats {first}. Remove one."
        elif seen.setdefault((triplet.id, triplet.language), where) != where:
            yield where, f"the id {triplet.id!r} is used twice in one language. Rename one."


def read_triplets(path: str | Path | None = None) -> list[Triplet]:
    located = list(located_triplets(path))
    for where, problem in duplicates(located):
        raise UserError(f"{where}: {problem}")
    return [triplet for _, triplet in located]


def triplets_of_languages(codes: Iterable[str]) -> list[Triplet]:
    """Those that a language's own file brings. An id that starts with `e` is an empty one's."""
    return [
        Triplet(id, code, id.startswith("e"), *terms)
        for code in codes
        for id, terms in languages()[code].get("triplets", {}).items()
    ]


def balanced_sample(
    triplets: Sequence[Triplet], codes: Sequence[str], count: int | None
) -> list[Triplet]:
    """The first `count` of each language, non-empty and empty in turn.

    A smaller sample is always the start of a larger one, which is what lets a run be extended.
    """
    columns = []
    for language in codes:
        halves = [
            [triplet for triplet in triplets if (triplet.language, triplet.empty) == (language, e)]
            for e in (False, True)
        ]
        if not any(halves):
            raise UserError(f"The terms have no rows in {language!r}. Change --languages.")
        columns.append([t for t in chain(*zip_longest(*halves)) if t][:count])
    return [triplet for triplet in chain(*zip_longest(*columns)) if triplet]
