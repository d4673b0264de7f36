import subprocess
import sys
from pathlib import Path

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
        ("Some cooks are men. All men are shy. So some chefs are shy.", "'cooks' and 'chefs'"),
        ("All A are B. So all A are B or C.", "are related"),
        ("No A are B. So all A are non-B.", "are related"),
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


@pytest.mark.parametrize(
    ("traditional", "modern", "text"),
    [
        ("True", "Unknown", "All unicorns have horns. So some unicorns have horns."),
        ("True", "True", "All men are mortal and Socrates is a man, so Socrates is mortal."),
        ("Unknown", "Unknown", "All men are mortal. Socrates is mortal. So Socrates is a man."),
        ("False", "False", "No owl flies. Pip is an owl. So Pip flies."),
        ("True", "True", "Some elves do not fly. All birds fly. So some elves are not birds."),
        (
            "Unknown",
            "Unknown",
            "Some elves do not fly. All birds fly. So some birds are not elves.",
        ),
        ("True", "True", "All bats fly. Everything that flies has wings. So every bat has wings."),
        ("True", "True", "No night owls hunt. Some birds are night owls. So not all birds hunt."),
        ("True", "True", "Some cows do not have horns. So not every cow has horns."),
        ("True", "True", "All birds can fly. Tweety cannot fly. So Tweety isn't a bird."),
        ("True", "True", "All blickets glorp. Some wugs are blickets. So some wugs glorp."),
        ("True", "True", "Every single owl is a bird. So all owls are birds."),
        ("Inconsistent", "False", "There are no unicorns. So some unicorns are white."),
        ("True", "Unknown", "All A are B. All B are C. All C are D. All D are E. So some E are A."),
        ("Unknown", "Unknown", "All A are B. All C are B. All C are D. So all A are D."),
        (
            "True",
            "True",
            "Elves exist. If something is an elf, then it is tall. So some elves are tall.",
        ),
    ],
)
def test_names_verbs_and_any_number_of_terms(traditional, modern, text):
    assert check(text).outcomes == {"traditional": traditional, "modern": modern}
    Path("one.txt").write_text(text)
    (row,) = check("one.txt").rows
    assert (row["traditional"], row["modern"]) == (traditional, modern)


@pytest.mark.parametrize(
    "text",
    [
        "Every single parent is tired. So all parents are tired.",
        "All birds fly. All flying things are light. So all birds are light.",
        "All owls eat mice. All mice are rodents. So all owls eat rodents.",
        "All X are white. All X are elves. So all X are white elves.",
        "Every A is a B. All Bs are Cs. So every A is a C.",
        "No gods are mortal. So all gods are immortal.",
        "Man is mortal. Socrates is a man. So Socrates is mortal.",
        "All men die. Socrates is a man. So Sokrates dies.",
        "Everything is physical. Pip is an owl. So Pip is physical.",
        "All owls are reptiles. All reptlies are shy. So all owls are shy.",
        "All owls are a kind of bird. All birds fly. So all owls fly.",
    ],
)
def test_a_variant_of_a_term_is_refused_where_it_could_matter(text):
    with pytest.raises(UserError, match="are related"):
        check(text)


def test_a_variant_is_read_where_it_could_not_matter():
    assert check("All owls are birds. All snowy owls are owls. So all snowy owls are birds.").modern
    assert not check("All owls are birds. Some birds are snowy owls. So all birds are owls.").modern


def test_a_possible_synonym_is_named():
    judged = check("All dogs are pets. All hounds are shy. So some pets are shy.")
    assert not judged.traditional and "means the same as 'dogs' or 'hounds'" in str(judged)
    assert check("All men die. Socrates is a man. So Socrates is wise.").assumptions
    assert not check("All dogs are pets. All dogs are shy. So all pets are shy.").assumptions
