"""A row of a table, and the names of its columns."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from darapti.errors import UserError

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "是"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "否"), False
)
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LIST = re.compile(rf"\[\s*(?:{_QUOTED}[,\s]*)*\]")


@dataclass(frozen=True)
class Record:
    """One row, under folded column names.

    Cells of JSON and Parquet keep their types. Others are text, in which `NA` and `null` are words.
    """

    where: str
    cells: Mapping[str, Any]
    given: Mapping[str, Any] = field(default_factory=dict)
    """The same, under the names as the file spells them."""

    @classmethod
    def of(cls, where: str, given: Mapping[str, Any]) -> "Record":
        return cls(where, {column_name(name): cell for name, cell in given.items()}, given)

    def error(self, problem: object) -> UserError:
        return UserError(f"{self.where}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Within this scope, an error says which row it is about."""
        try:
            yield
        except UserError as error:
            if str(error).startswith(self.where):
                raise
            raise self.error(error) from None

    def text(self, column: str, default: str | None = None) -> str:
        """The cell with its white space folded. Without a default it must not be blank."""
        if text := " ".join(self._plain(column, self.cells.get(column)).split()):
            return text
        if default is None:
            raise self.error(f"'{column}' is blank. Fill it in or remove the row.")
        return default

    def flag(self, column: str) -> bool:
        text = self.text(column)
        if text.lower() not in _FLAGS:
            raise self.error(f"'{column}' is {text!r}. Write true or false.")
        return _FLAGS[text.lower()]

    def lines(self, column: str) -> str:
        """The cell as it is; but a list, or the text of one, becomes an entry a line."""
        value = self.cells.get(column)
        if isinstance(value, str) and _LIST.fullmatch(value.strip()):
            # Entry by entry, since numpy prints a list without its commas.
            with suppress(ValueError, SyntaxError):
                value = list(map(ast.literal_eval, re.findall(_QUOTED, value)))
        entries = value if isinstance(value, list) else [value]
        return "\n".join(self._plain(column, entry) for entry in entries)

    def sentences(self, column: str) -> list[str]:
        """The lines that are not blank, with their white space folded."""
        return [" ".join(line.split()) for line in self.lines(column).split("\n") if line.strip()]

    def _plain(self, column: str, value: object) -> str:
        if isinstance(value, list | dict):
            kind = "a list" if isinstance(value, list) else "an object"
            raise self.error(f"'{column}' holds {kind}. Write text in its place.")
        return "" if value is None else str(value)


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    """`premises_fol` for `Premises - FOL`."""
    return "_".join(re.findall(r"[^\s_-]+", name.lower()))


def column_names(columns: str | Mapping[str, str] | None) -> dict[str, str]:
    """For each of our names the file's, from text such as `argument=syllogism,label=validity`."""
    if isinstance(columns, str):
        pairs = [part.partition("=")[::2] for part in columns.split(",") if part.strip()]
    else:
        pairs = list((columns or {}).items())
    names = {column_name(ours): theirs.strip() for ours, theirs in pairs}
    if len(names) < len(pairs) or not all([*names, *names.values()]):
        raise UserError(
            f"Cannot read the columns {columns!r}. Give each name once, with the file's name for "
            "it: argument=syllogism,label=validity."
        )
    return names
