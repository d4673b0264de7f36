"""Check triplets of terms, make meaningless ones, or have a model build them."""

from darapti.terms.verbs import build, check, letters, nonsense

__all__ = ["build", "check", "letters", "nonsense"]
