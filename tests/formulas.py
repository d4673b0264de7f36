"""Random formulas, and where the public data lies."""

from pathlib import Path

import pytest

from darapti.logic.syntax import BINDING, EQUALS, Atom, Binary, Not, Quantified

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="needs the public data")
PLAIN = {"predicates": [("Owl", 1), ("Shy", 1), ("Likes", 2), ("Rain", 0)], "constants": ["a", "b"]}
ODD = {
    "predicates": [("Owl", 1), ("owl", 2), ("If", 1), ("Five-Story", 1), ("Thing", 0), (EQUALS, 2)],
    "constants": ["a", "A", "1972Games", "mrs.smith", "o'dell", "c++", "Świątek", "if", "every"],
}


def random_formula(draw, levels, names=PLAIN, bound=()):
    kind = draw.random() if levels else 1
    if kind < 0.45:
        sides = (random_formula(draw, levels - 1, names, bound) for _ in range(2))
        return Binary(draw.choice(list(BINDING)), *sides)
    if kind < 0.6:
        return Not(random_formula(draw, levels - 1, names, bound))
    if kind < 0.85:
        variable = draw.choice("xyz")
        body = random_formula(draw, levels - 1, names, (*bound, variable))
        return Quantified(draw.choice(["forall", "exists"]), variable, body)
    predicate, arity = draw.choice(names["predicates"])
    return Atom(predicate, tuple(draw.choices([*names["constants"], *bound * 3], k=arity)))


def mutated(draw, text, pieces):
    for _ in range(draw.randint(1, 4)):
        at = draw.randint(0, len(text))
        text = text[:at] + draw.choice(["", *pieces]) + text[at + draw.randint(0, 3) :]
    return text
