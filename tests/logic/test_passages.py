import pytest

from darapti import UserError
from darapti.logic.passages import part

OWLS = (("Owls hoot.", "Dr. Pip is one."), "Pip hoots.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Owls hoot. Dr. Pip is one. Pip hoots.", OWLS),
        ("Owls hoot.Dr. Pip is one. From this, it follows that Pip hoots.", OWLS),
        ("Owls hoot. Dr. Pip is one. Consequently, Pip hoots.", OWLS),
        ("Premise 1: Owls hoot. Premise 2: Dr. Pip is one. Conclusion: Pip hoots.", OWLS),
        ("Conclusion:\nPip hoots.\nPremises:\n1. Owls hoot.\n2. Dr. Pip is one.", OWLS),
        (
            "So-called owls hoot. So many do. Pip does.",
            (("So-called owls hoot.", "So many do."), "Pip does."),
        ),
        ("It rains, so the street is wet.", (("It rains",), "The street is wet.")),
        ("The street is wet because it rains.", (("It rains.",), "The street is wet")),
        ("If all sing, all hear. So pi is 3.14.", (("If all sing, all hear.",), "Pi is 3.14.")),
        ("A holds. So B holds. So C holds.", (("A holds.", "So B holds."), "C holds.")),
        (
            "所有甲都是乙，所有乙都是丙。所以，所有甲都是丙。",
            (("所有甲都是乙", "所有乙都是丙。"), "所有甲都是丙。"),
        ),
        ("前提：\n存在甲。\n结论：存在乙。", (("存在甲。",), "存在乙。")),
        ("雨が降る。したがって、道が濡れる。", (("雨が降る。",), "道が濡れる。")),
        ("all x. shy(x); so shy(pip)", (("all x. shy(x)",), "shy(pip)")),
        ("p -> q. p. q.", (("p -> q", "p"), "q")),
    ],
)
def test_an_argument_is_parted(text, expected):
    assert part(text) == expected


@pytest.mark.parametrize("text", ["", "Owls hoot.", "Owls hoot. Pip is one. Therefore,", "So 1."])
def test_a_text_without_both_parts_is_refused(text):
    with pytest.raises(UserError, match="at least one premise"):
        part(text)
