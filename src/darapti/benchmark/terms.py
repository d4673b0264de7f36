"""Triplets of terms: the packaged, model-written ones or a user's own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from darapti.benchmark.languages import DATA, language_code
from darapti.errors import UserError
from darapti.logic.propositions import TERMS
from darapti.tables import read_table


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


def read_triplets(path: str | Path | None = None) -> list[Triplet]:
    """Without a `triplet` column, the nth rows of each language and half count as translations."""
    triplets: dict[tuple[str, str], Triplet] = {}
    seen: dict[tuple[str, ...], str] = {}
    counts: Counter[tuple[str, bool]] = Counter()
    for record in read_table(path or DATA / "terms.csv", (*TERMS, "language", "empty")):
        terms = [record.text(term) for term in TERMS]
        with record.blamed():
            language, empty = language_code(record.text("language")), record.flag("empty")
        counts[language, empty] += 1
        id = record.text("triplet", f"{'e' if empty else 'r'}{counts[language, empty]:03}")
        folded = [term.casefold() for term in terms]
        if len(set(folded)) < 3:
            raise record.error("the three terms of a triplet must differ.")
        if (first := seen.setdefault((language, *folded), record.where)) != record.where:
            raise record.error(f"this triplet repeats {first}. Remove one.")
        if (id, language) in triplets:
            raise record.error(f"the id {id!r} is used twice in one language. Rename one.")
        triplets[id, language] = Triplet(id, language, empty, *terms)
    return list(triplets.values())


def balanced_sample(
    triplets: Sequence[Triplet], languages: Sequence[str], count: int | None
) -> list[Triplet]:
    """The first `count` of each language, non-empty and empty in turn.

    A smaller sample is always the start of a larger one, which is what lets a run be extended.
    """
    columns = []
    for language in languages:
        halves = [
            [triplet for triplet in triplets if (triplet.language, triplet.empty) == (language, e)]
            for e in (False, True)
        ]
        if not any(halves):
            raise UserError(f"The terms have no rows in {language!r}. Change --languages.")
        columns.append([t for t in chain(*zip_longest(*halves)) if t][:count])
    return [triplet for triplet in chain(*zip_longest(*columns)) if triplet]
