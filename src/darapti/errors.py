"""The errors that mean the caller can mend something."""

from collections.abc import Collection
from difflib import get_close_matches


class UserError(ValueError):
    """Bad input. The message is one line that names the cause and what to do."""


class Unrelated(UserError):
    """Two models share no basis, so the activations of one mean nothing in the other."""


class OutOfMemory(UserError):
    """Less at once may still fit."""


def require_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        near = get_close_matches(value, choices, n=1)
        hint = f"Did you mean {near[0]!r}? " if near else ""
        raise UserError(f"Unknown {what} {value!r}. {hint}Choose from: {', '.join(choices)}.")


def require_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise UserError(f"{name.replace('_', '-')} must be at least 1, not {count}.")
