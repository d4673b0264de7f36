"""`translate`: formulas from one notation into others."""

from collections.abc import Sequence
from pathlib import Path

from darapti.arguments.files import is_table
from darapti.arguments.translating import Translation, translate_lines, translate_table
from darapti.errors import UserError, require_choice
from darapti.files import write_new
from darapti.lists import listed
from darapti.logic.notations import NOTATIONS, notation_name
from darapti.logic.sef import RULES
from darapti.tables import ENDINGS, require_ending, write_table


def translate(
    file: str | Path,
    *,
    to: str | Sequence[str],
    out: str | Path | None = None,
    source: str = "FOL",
    sef: str = RULES[0],
) -> Translation:
    """From a table of arguments, or from a text file of one formula a line in `source`.

    `to` is one or more notations, or `all`. A table keeps its rows and columns, and gains
    `premises-X` and `conclusion-X` for each notation, and `sef`.
    """
    names = listed(to, "notations")
    everything = [name.lower() for name in names] == ["all"]
    notations = list(NOTATIONS if everything else dict.fromkeys(map(notation_name, names)))
    source = notation_name(source)
    require_choice("notation to read", source, [n.name for n in NOTATIONS.values() if n.read])
    require_choice("SEF rule", sef, RULES)
    table = is_table(file)
    if table and source != "FOL":
        raise UserError("A table's formulas are read as FOL. --from applies to a text file.")
    if out and (table or len(notations) > 1):
        require_ending(Path(out))
    translation = (
        translate_table(file, notations, sef) if table else translate_lines(file, notations, source)
    )
    if translation.failed == translation.formulas:
        cause = translation.failures[0] if translation.failures else f"{file} has no formulas."
        raise UserError(f"Nothing could be translated. {cause}")
    if out and Path(out).suffix.lower() in ENDINGS:
        write_table(Path(out), translation.rows)
    elif out:
        write_new(Path(out), (translation.text or "").encode())
    return translation
