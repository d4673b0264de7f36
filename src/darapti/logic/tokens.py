"""The symbols of a formula, as textbooks, NLTK and Prover9 spell them."""

import re
from typing import NamedTuple

from darapti.errors import UserError
from darapti.logic.syntax import DEEPEST

LONGEST = 20_000

# The first spelling is the proper one.
SPELLINGS = {
    "forall": ("∀", "forall", "all"),
    "exists": ("∃", "exists", "exist", "some"),
    "not": ("¬", "~", "not", "-", "!"),
    "and": ("∧", "&", "&&", "^", ",", "and"),
    "or": ("∨", "|", "||", "v", "or"),
    "xor": ("⊕", "xor"),
    "implies": ("→", "⟶", "⇒", "->", "—>", "=>", "implies"),
    "if": ("←", "<-"),
    "iff": ("↔", "⟷", "⇔", "<->", "<=>", "iff"),
    "equals": ("=", "=="),
    "differs": ("≠", "!="),
}
MEANING = {spelling: word for word, spellings in SPELLINGS.items() for spelling in spellings}
_NAME = r"\$?\w(?:[\w'’+#%/]|-(?!>)|\.(?!\s*$))*"
# A variable may run straight into what it binds, as in ∀xOwl(x). NLTK writes "all x y.Likes(x,y)".
_QUANTIFIER = (
    r"(?P<quantifier>[∀∃]|(?:forall|all|exists?|some)(?=\s))\s*"
    r"(?P<variables>(?:[a-z]\d*(?=[A-Z])|\w+'*)"
    r"(?:(?:\s+[a-z]\d*)+(?=\s*\.\s*\S)|(?:\s*,\s*\w+)*))(?:\s*(?P<dot>[.:])(?=\s*\S))?"
)
# With spaces round it, |- is as likely a turnstile as "or not".
_TOKEN = re.compile(
    rf"{_QUANTIFIER}|(?P<name>{_NAME})|<[-=]>|[-—=]>|<-|[!=]=|&&|\|\||(?<=\s)\|-(?=\s)|\S"
)


class FormulaError(UserError):
    def __init__(self, problem: str, position: int) -> None:
        super().__init__(f"at character {position}, {problem}")
        self.position = position
        """From 1."""


class Token(NamedTuple):
    text: str
    position: int
    is_name: bool = False
    variables: tuple[str, ...] = ()
    """Those that a quantifier binds."""
    may_be_wide: bool = False
    """Many authors let a dot carry a quantifier as far as it can go. NLTK does not."""


def tokens(text: str) -> list[Token]:
    require_length(text)
    return [_token(found) for found in _TOKEN.finditer(text)]


def _token(found: re.Match[str]) -> Token:
    if not (quantifier := found["quantifier"]):
        return Token(found[0], found.start() + 1, bool(found["name"]))
    after = found.string[found.end() : found.end() + 2]
    as_nltk = quantifier.isascii() and quantifier != "forall" and found["dot"] == "."
    as_nltk = as_nltk and (after == " (" or not after.startswith(" "))
    variables = tuple(re.findall(r"[\w']+", found["variables"]))
    return Token(
        quantifier, found.start() + 1, False, variables, bool(found["dot"]) and not as_nltk
    )


def require_length(text: str) -> None:
    if len(text) > LONGEST:
        raise FormulaError(f"the formula passes the limit of {LONGEST:,} characters.", LONGEST + 1)


def require_depth(levels: int, position: int) -> None:
    if levels > DEEPEST:
        raise FormulaError(f"the formula nests past the limit of {DEEPEST} levels.", position)
