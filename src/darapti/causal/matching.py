"""Pair a user's items that differ in a column and are otherwise as alike as can be."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain, zip_longest

from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import TfidfVectorizer

from darapti.stimuli.item import Item

# Matching takes time by the product of the two sides, so one of them is thinned to this many.
_MOST_SOURCES = 256


def closest_pairs(
    items: Sequence[Item], labels: Mapping[str, bool], block: Callable[[Item], Hashable]
) -> list[tuple[Item, Item]]:
    """True items with false ones of their block, each at most once, by the cosine of their
    character n-grams. Each group's closest pair comes before any group's second."""
    items = [item for item in items if item.id in labels]
    blocks: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for i, item in enumerate(items):
        blocks[block(item)][not labels[item.id]].append(i)
    if not (mixed := [sides for sides in blocks.values() if all(sides)]):
        return []
    texts = ["\n".join([*item.premises, item.conclusion]) for item in items]
    vectors = TfidfVectorizer(analyzer="char", ngram_range=(2, 4)).fit_transform(texts)
    matches = []
    for true, false in mixed:
        true = true[:: -(-len(true) // _MOST_SOURCES)]
        cosines = (vectors[true] @ vectors[false].T).toarray()
        for row, column in zip(*linear_sum_assignment(cosines, maximize=True), strict=True):
            matches.append((-round(cosines[row, column], 6), true[row], false[column]))
    by_group = defaultdict(list)
    for _, source, base in sorted(matches):
        by_group[items[source].group].append((items[source], items[base]))
    return [pair for pair in chain(*zip_longest(*by_group.values())) if pair]
