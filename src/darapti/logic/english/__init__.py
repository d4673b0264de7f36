"""Read a categorical argument written in English, or refuse it."""

from darapti.logic.english.reading import LONGEST, Argument, read, read_argument

__all__ = ["LONGEST", "Argument", "read", "read_argument"]
