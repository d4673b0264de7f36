"""Options that name several things."""

from collections.abc import Sequence

from darapti.errors import UserError


def listed(names: str | Sequence[str], what: str = "") -> list[str]:
    """A list of names, or one string with commas. If `what` is given it may not be empty."""
    parts = names.split(",") if isinstance(names, str) else names
    found = list(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if what and not found:
        raise UserError(f"No {what} were named. Name at least one.")
    return found


def numbers(what: str, given: str | Sequence[int], possible: Sequence[int]) -> list[int]:
    """From a list, or from text such as 1,4-6."""
    chosen: set[int] = set()
    for part in listed(given if isinstance(given, str) else [*map(str, given)], what):
        ends = [int(end) if end.strip().isdecimal() else -1 for end in part.split("-", 1)]
        if not set(ends) <= set(possible) or ends[0] > ends[-1]:
            raise UserError(
                f"{what} must be from {possible[0]} to {possible[-1]}, as in "
                f"{possible[0]},{possible[-1]} or {possible[0]}-{possible[-1]}, not {part!r}."
            )
        chosen |= {number for number in possible if ends[0] <= number <= ends[-1]}
    return sorted(chosen)
