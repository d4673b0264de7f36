import pytest

from darapti import check
from darapti.logic.forms import FORMS
from darapti.logic.propositions import LOGICS
from darapti.logic.prover import prove

# Only an infinite structure satisfies these.
ENDLESS = "∀x ∃y R(x, y); ∀x ¬R(x, x); ∀x ∀y ∀z (R(x, y) ∧ R(y, z) → R(x, z)); A(a)"


@pytest.mark.parametrize("logic", LOGICS)
def test_it_agrees_with_the_form_checker(logic):
    for form in FORMS.values():
        found = prove([p.formula for p in form.premises()], form.conclusion.formula, logic)
        assert (found == "True") == form.is_valid(logic), form


@pytest.mark.parametrize(
    ("text", "traditional", "modern"),
    [
        ("∀x (M(x) → P(x)); ∀x (M(x) → S(x)); ∃x (S(x) ∧ P(x))", "True", "Unknown"),
        ("∴ ¬Shy(ann)\n∀x (Owl(x) → Shy(x))\nOwl(ann)", "False", "False"),
        ("Owl(ann). ¬Owl(ann). So Shy(bob).", "Inconsistent", "Inconsistent"),
        ("∀x ¬Owl(x); Shy(ann)", "Inconsistent", "Unknown"),
        ("a=b; Owl(a); Owl(b)", "True", "True"),
        ("Owl(a); Owl(a, a)", "Unknown", "Unknown"),
        ("Polish(a); polish(a)", "Unknown", "Unknown"),
        ("⊢ ∃x Owl(x)", "True", "Unknown"),
        (ENDLESS, "Timeout", "Timeout"),
    ],
)
def test_each_outcome(cli, text, traditional, modern):
    found = cli("check", text, "--timeout", 0.3 if text == ENDLESS else 10, "--json")
    assert found["outcomes"] == {"traditional": traditional, "modern": modern}
    assert found["modern"] == {"True": True, "Inconsistent": True, "Timeout": None}.get(
        modern, False
    )


def test_it_says_what_was_repaired_and_what_must_exist():
    found = check("∀x (M(x) → P(x); ∀x (M(x) → S(x)); ∃x (S(x) ∧ P(x))")
    assert (found.needs, found.repairs) == (["M"], ["premise 1: balanced the brackets"])


def test_a_formula_that_cannot_be_read_is_named(refusal):
    assert "premise 2: at character 7" in refusal("check", "A(a); A(a) ∧; B(a)")
