"""What would weaken a study on a set of triplets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from statistics import mean

from darapti.logic.nouns import head_and_tail, spellings
from darapti.stimuli.triplets import Triplet, duplicates

Located = Sequence[tuple[str, Triplet]]
# Beyond this, a probe could tell the halves apart by their size or their length.
_TOLERANCE = 0.2
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def subclass(terms: Sequence[str]) -> tuple[str, str] | None:
    """A term that its wording puts inside another, as "black cats" is inside "cats"; and that."""
    for narrow, wide in permutations(terms, 2):
        if _UNSPACED.search(wide):
            if narrow.endswith(wide):
                return narrow, wide
            continue
        (head, tail), (wide_head, wide_tail) = head_and_tail(narrow), head_and_tail(wide)
        nouns = [" ".join(head.split()[-len(wide_head.split()) :]), wide_head]
        if wide_tail in ("", tail) and len(set(spellings(nouns, nouns, ()).values())) == 1:
            return narrow, wide
    return None


def findings(located: Located) -> Iterator[dict[str, str]]:
    """Each has a `kind`, a `where` and a `message`. Kind `duplicate` stops a run."""
    checks = {
        "duplicate": duplicates,
        "reused": _reused,
        "subclass": _subclasses,
        "imbalance": _imbalance,
        "translation": _translations,
    }
    for kind, check in checks.items():
        for where, message in check(located):
            yield {"kind": kind, "where": where, "message": message}


def _reused(located: Located) -> Iterator[tuple[str, str]]:
    first: dict[tuple[str, str], str] = {}
    for where, triplet in located:
        for term in triplet.terms.values():
            if (other := first.setdefault((triplet.language, term.casefold()), where)) != where:
                yield where, f"{term!r} is also in {other}, so probing keeps the two in one split."


def _subclasses(located: Located) -> Iterator[tuple[str, str]]:
    for where, triplet in located:
        if pair := subclass(list(triplet.terms.values())):
            yield where, f"by their wording, {pair[0]!r} are all {pair[1]!r}."


def _imbalance(located: Located) -> Iterator[tuple[str, str]]:
    lengths: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for _, triplet in located:
        lengths[triplet.language][triplet.empty].append(len(triplet.minor))
    for language, (real, empty) in lengths.items():
        if abs(len(real) - len(empty)) > max(1, _TOLERANCE * max(len(real), len(empty))):
            yield language, f"{len(real):,} triplets are non-empty and {len(empty):,} are empty."
        if real and empty and abs(mean(empty) / mean(real) - 1) > _TOLERANCE:
            sizes = f"{mean(real):.1f} characters if non-empty and {mean(empty):.1f} if empty"
            yield language, f"a minor term averages {sizes}."


def _translations(located: Located) -> Iterator[tuple[str, str]]:
    codes = {triplet.language for _, triplet in located}
    by_id = defaultdict(list)
    for where, triplet in located:
        by_id[triplet.id].append((where, triplet))
    for id, versions in by_id.items():
        where = versions[0][0]
        if missing := codes - {triplet.language for _, triplet in versions}:
            yield where, f"triplet {id} has no row in {', '.join(sorted(missing))}."
        if len({triplet.empty for _, triplet in versions}) > 1:
            yield where, f"triplet {id} is empty in one language and not in another."
