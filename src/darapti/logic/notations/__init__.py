"""The notations that an argument can be written in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from darapti.errors import require_choice
from darapti.logic.notations import asp, common_logic, infix
from darapti.logic.parsing import Parsed, parse
from darapti.logic.syntax import Formula

NATURAL = "NL"


@dataclass(frozen=True)
class Notation:
    name: str
    write: Callable[[Formula], str]
    """Raises UserError for a formula that the notation cannot say."""
    grammar: str
    """In BNF. <name>, <initial> and <string> are left undefined."""
    loses: str | None = None
    read: Callable[[str], Parsed] | None = None


def _dialect(name: str, loses: str) -> Notation:
    dialect = getattr(infix, name)
    return Notation(name, dialect.write, dialect.grammar, loses)


NOTATIONS = {
    notation.name: notation
    for notation in (
        Notation("FOL", infix.FOL.write, infix.FOL.grammar, read=parse),
        _dialect("CLIF", "letter case"),
        _dialect("CGIF", "letter case and every binary connective"),
        _dialect("CLINGO", "letter case, ∃ and which variable is bound"),
        _dialect("TFLPLUS", "all but the initials of names, arguments, and most connectives"),
        _dialect("MINIFOL", "letter case"),
        _dialect("MINIFOL2", "letter case and the sign of ∃"),
        _dialect("MINIFOL3", "letter case, and ¬Able against Notable"),
        _dialect("MINIFOL4", "letter case"),
        Notation(
            "ISO-CLIF",
            common_logic.write_clif,
            common_logic.CLIF_GRAMMAR,
            read=common_logic.read_clif,
        ),
        Notation(
            "ISO-CGIF",
            common_logic.write_cgif,
            common_logic.CGIF_GRAMMAR,
            read=common_logic.read_cgif,
        ),
        Notation("ASP", asp.write_asp, asp.GRAMMAR),
    )
}


def notation_name(text: str) -> str:
    """`NL+CLIF` for `nl + clif`."""
    return "+".join(components(text))


@cache
def components(text: str) -> tuple[str, ...]:
    spelt = re.sub(r"TFL\+(?=\s*(\+|$))", "TFLPLUS", text.upper().replace("_", "-"))
    names = [part.strip().replace("MINIFOL1", "MINIFOL") for part in spelt.split("+")]
    for name in names:
        require_choice("notation", name, (NATURAL, *NOTATIONS))
    return tuple(dict.fromkeys(names))


def losses(text: str) -> str | None:
    """What a notation loses. A combination loses nothing if one of its parts does not."""
    lost = [NOTATIONS[name].loses if name != NATURAL else None for name in components(text)]
    return lost[0] if all(lost) else None
