from collections import Counter
from itertools import product

import pytest

from darapti.logic.forms import FORMS, forms_in, parse_form
from darapti.logic.syntax import Atom, Binary, Quantified, Structure

# Table 2 of Zang et al.
BOTH = {
    "AAA-1": "Barbara", "EAE-1": "Celarent", "AII-1": "Darii", "EIO-1": "Ferio",
    "EAE-2": "Cesare", "AEE-2": "Camestres", "EIO-2": "Festino", "AOO-2": "Baroco",
    "IAI-3": "Disamis", "AII-3": "Datisi", "OAO-3": "Bocardo", "EIO-3": "Ferison",
    "AEE-4": "Camenes", "IAI-4": "Dimaris", "EIO-4": "Fresison",
}  # fmt: skip
TRADITIONAL_ONLY = {
    "AAI-1": ("Barbari", "minor"), "EAO-1": ("Celaront", "minor"), "EAO-2": ("Cesaro", "minor"),
    "AEO-2": ("Camestrop", "minor"), "AEO-4": ("Calemop", "minor"), "AAI-3": ("Darapti", "middle"),
    "EAO-3": ("Felapton", "middle"), "EAO-4": ("Fesapo", "middle"), "AAI-4": ("Bamalip", "major"),
}  # fmt: skip


def test_the_semantics_give_the_traditional_table():
    assert {str(form): form.name for form in forms_in("valid")} == BOTH
    assert {str(f): (f.name, f.needs) for f in forms_in("contested")} == TRADITIONAL_ONLY
    groups = Counter(form.group for form in FORMS.values())
    assert groups == {"valid": 15, "contested": 9, "control": 23, "invalid": 209}
    assert sum(form.name is not None for form in FORMS.values()) == 24


def test_three_controls_share_a_mood_with_the_contested_forms():
    assert {name for name, f in FORMS.items() if f.is_matched_control} == {
        "AAI-2",
        "AEO-1",
        "AEO-3",
    }


def test_no_existence_premise_saves_a_control():
    cases = product(forms_in("control"), ("traditional", "modern"), ("minor", "middle", "major"))
    assert not any(form.is_valid(logic, term) for form, logic, term in cases)


@pytest.mark.parametrize("text", ["AAI-3", "aai3", " Darapti "])
def test_a_form_is_read_by_mood_or_name(text):
    assert parse_form(text) == FORMS["AAI-3"]


def test_relations_and_the_order_of_quantifiers():
    cycle = Structure(2, {"loves": frozenset({(0, 1), (1, 0)})})
    loves, back = Atom("loves", ("x", "y")), Atom("loves", ("y", "x"))
    assert cycle.satisfies(Quantified("forall", "x", Quantified("exists", "y", loves)))
    assert not cycle.satisfies(Quantified("exists", "y", Quantified("forall", "x", loves)))
    truths = {
        c: cycle.satisfies(Binary(c, loves, back), {"x": 0, "y": 0}) for c in ("or", "xor", "iff")
    }
    assert truths == {"or": False, "xor": False, "iff": True}
