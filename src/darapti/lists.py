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
