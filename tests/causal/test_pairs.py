from pathlib import Path

import pytest

from darapti.causal.pairs import built_in_pairs, matched_pairs
from darapti.options import Options


@pytest.mark.parametrize(
    ("kind", "source", "base"),
    [
        ("existence", (True, True), (True, False)),
        ("crossed", (True, True), (True, False)),
        ("control", (True, False), (False, False)),
        ("valid", (True, True), (True, False)),
        ("emptiness", (True, False), (True, False)),
        ("reading", (True, False), (True, False)),
    ],
)
def test_each_kind_of_pair_has_its_labels(kind, source, base):
    options = Options(languages="en", triplets=2, forms="controls")
    pairs = built_in_pairs(kind, options, None)
    labels = {tuple(tuple(side.labels.values()) for side in (p.source, p.base)) for p in pairs}
    assert labels == {(source, base)}
    question = options.asking.question
    assert all(question(pair.source).string != question(pair.base).string for pair in pairs)


def test_crossed_pairs_differ_in_the_existence_premise_alone():
    for pair in built_in_pairs("crossed", Options(languages="zh", triplets=2), None):
        source, base = (side.sentences() for side in (pair.source, pair.base))
        assert [i for i in range(len(base)) if source[i] != base[i]] == [len(base) - 2]


def paired(*lines):
    Path("mine.csv").write_text("\n".join(["id,group,premises,conclusion,kept", *lines]))
    options = Options(items=Path("mine.csv"))
    return sorted(pair.id for pair in matched_pairs(options, "kept", None))


def test_items_are_paired_with_the_closest_of_their_group():
    assert paired(
        "owl,1,All owls hoot.,Some owls hoot.,true",
        "cat,1,All cats purr.,Some cats purr.,true",
        "cats,1,All cats purr.,No cats purr.,false",
        "owls,1,All owls hoot.,No owls hoot.,false",
        "closer,2,All owls hoot.,Some owls hoots.,false",
        "blank,1,All owls hoot.,Some owl hoots.,",
    ) == ["cat>cats", "owl>owls"]


def test_a_file_without_groups_is_paired_throughout():
    assert paired(
        "owl,,All owls hoot.,Some owls hoot.,true",
        "same,,All owls hoot.,Some owls hoot.,false",
        "cat,,All cats purr.,Some cats purr.,true",
        "cats,,No cats purr.,Some cats purr.,false",
    ) == ["cat>cats", "owl>same"]


def test_where_no_group_has_both_classes_they_are_paired_across_groups():
    assert paired(
        "owl,1,All owls hoot.,Some owls hoot.,true",
        "cats,2,No cats purr.,Some cats purr.,false",
        "owls,3,No owls hoot.,Some owls hoot.,false",
    ) == ["owl>owls"]
