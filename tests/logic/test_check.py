import subprocess
import sys

import pytest

from darapti import UserError, check
from darapti.logic.forms import FORMS

WORDS = {"minor": "cats and dogs", "middle": "things that are red", "major": "St Kilda wrens"}
SENTENCES = {
    "A": "All {} are {}",
    "E": "No {} are {}",
    "I": "Some {} are {}",
    "O": "Some {} are not {}",
}


def english(proposition):
    return SENTENCES[proposition.kind].format(
        WORDS[proposition.subject], WORDS[proposition.predicate]
    )


def holds(proposition, members):
    s, p = (set(members[WORDS[term]]) for term in (proposition.subject, proposition.predicate))
    return {"A": s <= p, "E": not s & p, "I": bool(s & p), "O": bool(s - p)}[proposition.kind]


@pytest.mark.parametrize("order", [1, -1])
def test_every_form_is_recognised_and_every_counter_model_is_one(order):
    for name, form in FORMS.items():
        found = check(". ".join(map(english, (*form.premises()[::order], form.conclusion))))
        assert (found.form, found.modern) == (name, form.group == "valid")
        assert found.traditional == (form.group in ("valid", "contested"))
        assert len(found.counter_models) == 2 - found.modern - found.traditional
        for logic, members in found.counter_models.items():
            assert all(holds(premise, members) for premise in form.premises())
            assert not holds(form.conclusion, members)
            assert logic == "modern" or all(members.values())


@pytest.mark.parametrize(
    "text",
    [
        "All M are P, all M are S, so some S are P",
        "all m are p; ALL M ARE S; Therefore, some S are P.",
        "All M are P and all M are S so some S are P",
        "Premises:\n1. All M are P.\n2. All M are S.\nConclusion:\nSome S are P.",
        "Conclusion: Some S are P. Premise 1: All M are P. Premise 2: All M are S.",
        "All M are P.\r\nAll M are S.\r\nThere are S.\r\n∴ Some S are P.",
    ],
)
def test_ways_to_write_darapti(text):
    found = check(text)
    assert (found.name, found.traditional, found.modern) == ("Darapti", True, False)
    assert [term.upper() for term in found.needs] == ["M"]


def test_the_needed_premise_makes_it_valid(cli):
    found = cli("check", "All M are P. All M are S. There are M. Some S are P.", "--json")
    assert (found["traditional"], found["modern"], found["form"]) == (True, True, "AAI-3")


def test_an_argument_of_two_terms_has_verdicts_but_no_form():
    found = check("All unicorns are shy. So some unicorns are shy.")
    assert (found.traditional, found.modern, found.form) == (True, False, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least one premise"),
        ("All A are B. All B are C. Therefore", "at least one premise"),
        ("All A are not B. Some A are B.", "Cannot read"),
        ("Most A are B. Some A are B.", "Cannot read"),
        ("There are no A. All A are B.", "Cannot read"),
        ("All dogs are pets. All hounds are shy. Some pets are shy.", "4 terms"),
        ("All A are B. So all A are B or C.", "built from"),
        ("No A are B. So all A are non-B.", "built from"),
        ("All A are B. So all B are C. So all A are C.", "More than one"),
        ("All A are B. " * 1000, "limit"),
    ],
)
def test_what_is_not_understood_is_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        check(text)


def test_the_commands_without_a_model_import_nothing_heavy():
    script = (
        "import sys; from darapti.cli import main\n"
        "main(['check', 'All A are B. Some A are B.']); main(['--help'])\n"
        "main(['check', 'A(a); ∃x A(x)']); main(['terms', 'check'])\n"
        "main(['items', '--triplets', '1'])\n"
        "sys.exit(bool({'torch', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
