from random import Random

import pytest

from darapti import check
from darapti.logic.labelling import labels
from darapti.logic.propositions import LOGICS, Proposition, counter_model, outcome
from darapti.logic.prover import prove
from darapti.logic.syntax import Structure
from darapti.stimuli.families import build_items
from darapti.stimuli.triplets import read_triplets

KINDS = ["A", "A", "A", "E", "I", "O", "X", "N", "is", "is not"]


def random_proposition(draw):
    kind = draw.choice(KINDS)
    subject = draw.choice(["ann", "bob"] if kind.startswith("is") else "PQRST")
    return Proposition(kind, subject, "" if kind in "XN" else draw.choice("PQRST"))


@pytest.mark.parametrize("logic", LOGICS)
def test_propositions_are_decided_as_z3_decides_them(logic):
    draw, seen = Random(0), []
    for _ in range(150):
        *premises, conclusion = (random_proposition(draw) for _ in range(draw.randint(2, 7)))
        seen.append(outcome(premises, conclusion, logic))
        assert seen[-1] == prove([p.formula for p in premises], conclusion.formula, logic)
        members = counter_model(premises, conclusion, logic)
        assert (members is None) == (seen[-1] in ("True", "Inconsistent"))
        if members:
            cast = sorted(
                {p.name for p in (*premises, conclusion) if p.name}.union(*members.values())
            )
            sets = {t: frozenset((cast.index(n),) for n in names) for t, names in members.items()}
            world, names = Structure(len(cast), sets), {n: i for i, n in enumerate(cast)}
            assert all(world.satisfies(premise.formula, names) for premise in premises)
            assert not world.satisfies(conclusion.formula, names)
    assert len(set(seen)) == 4


@pytest.mark.parametrize(
    ("premises", "conclusion", "expected"),
    [
        (["All unicorns are white."], "Some unicorns are white.", (True, False)),
        (["All men die. Socrates is a man."], "Therefore, Socrates dies.", (True, True)),
        (["There are no owls."], "No owls fly.", (None, True)),
        (["all x.(Owl(x) -> Shy(x))"], "exists x.Shy(x)", (True, False)),
        (["Most owls are shy."], "Some owls are shy.", None),
        (["All dogs are pets.", "All hounds are shy."], "Some pets are shy.", None),
        (["所有甲都是乙。"], "有些甲是乙。", None),
    ],
)
def test_labels_are_given_only_where_the_reading_is_sure(premises, conclusion, expected):
    assert labels(premises, conclusion) == (expected and dict(zip(LOGICS, expected, strict=True)))


def test_our_own_items_read_back_with_their_labels():
    triplets = [triplet for triplet in read_triplets() if triplet.language == "en"]
    items = build_items(triplets, "paper") + build_items(triplets[::8], "crossed")
    for item in Random(0).sample(items, 1500):
        judged = check(" ".join([*item.premises, item.conclusion])).to_dict()
        labelled = {logic: label for logic, label in item.labels.items() if label is not None}
        assert labelled.items() <= judged.items(), item.id
