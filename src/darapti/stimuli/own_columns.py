"""What the columns of a user's table of items mean."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from darapti.errors import UserError
from darapti.tables import Record

_NUMBERED = re.compile(r"(?:premise|p)_?(\d{1,3})")
_PREMISES = (
    ("premises",), ("premise",), ("premises_en",), ("premises_nl",),
    ("major_premise", "minor_premise"), ("premise1",), ("premise_1",), ("p1",),
)  # fmt: skip
_CONCLUSIONS = ("conclusion", "hypothesis", "hypothesis_en", "conclusions_nl")
_ARGUMENTS = ("argument", "syllogism")
LAYOUTS = (
    ("premises", "conclusion"),
    *((name,) for name in _ARGUMENTS),
    *((*premises, conclusion) for premises in _PREMISES for conclusion in _CONCLUSIONS),
)
"""The columns that hold the text, most usual first."""
_LABELS = ("validity", "valid", "is_valid", "gold", "gold_label", "truth_values")
_TRUE_OR_FALSE = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "valid", "是", "有效", "有効"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "invalid", "否", "无效", "無効"), False),
}
# Of three outcomes, only the one in which the conclusion follows is valid.
_VALID = _TRUE_OR_FALSE | {
    **dict.fromkeys(("entailment", "entails", "entailed", "follows"), True),
    **dict.fromkeys(("contradiction", "neutral", "unknown", "uncertain", "u"), False),
    **dict.fromkeys(("non entailment", "not entailment", "not valid", "does not follow"), False),
}


def text_columns(names: Collection[str], language: str | None) -> tuple[list[str], list[str]]:
    """The columns of the premises and then the conclusion; and that of a whole argument."""
    whole = [name for name in _ARGUMENTS if name in names][:1]
    parted = (layout for layout in LAYOUTS if len(layout) > 1 and set(layout) <= set(names))
    columns = list(next(parted, ()))
    if columns and _NUMBERED.fullmatch(columns[0]):
        numbered = {int(found[1]): name for name in names if (found := _NUMBERED.fullmatch(name))}
        columns = [*(numbered[number] for number in sorted(numbered)), columns[-1]]
    translated = [re.sub("_en$", f"_{language}", column) for column in columns]
    return translated if set(translated) <= set(names) else columns, whole


def label_column(names: Collection[str], where: object) -> str | None:
    found = ["label"] if "label" in names else [name for name in _LABELS if name in names]
    if len(found) > 1:
        raise UserError(
            f"{where} has both {found[0]!r} and {found[1]!r}. Name the label, as in --columns "
            f"label={found[0]}."
        )
    return found[0] if found else None


def read_label(record: Record, column: str | None) -> bool | None:
    if not (text := record.text(column, "") if column else ""):
        return None
    if (label := _VALID.get(re.sub("[_-]", " ", text.lower()))) is None:
        raise record.error(
            f"{column!r} is {text[:40]!r}. Write valid or invalid, or name another column with "
            "--columns label=NAME."
        )
    return label


def read_factor(cells: Sequence[Any]) -> list[Any]:
    """A column's values: bools if it is a true-or-false one, and None where it is blank."""
    values = [None if _is_blank(cell) else cell for cell in cells]
    words = {str(value).strip().lower() for value in values if value is not None}
    # A column of nothing but 1 is as likely a count.
    if words <= _TRUE_OR_FALSE.keys() and not (len(words) == 1 and min(words)[0].isdigit()):
        return list(map(as_flag, values))
    return values


def as_flag(cell: object) -> bool | None:
    return _TRUE_OR_FALSE.get(str(cell).strip().lower())


def _is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())
