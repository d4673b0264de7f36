"""Read and write tables, as people really save them."""

from darapti.tables.reading import READ_ENDINGS, has_header, read_table
from darapti.tables.records import Record, column_name, column_names
from darapti.tables.writing import ENDINGS, delimited_text, require_ending, write_table

__all__ = [
    "ENDINGS",
    "READ_ENDINGS",
    "Record",
    "column_name",
    "column_names",
    "delimited_text",
    "has_header",
    "read_table",
    "require_ending",
    "write_table",
]
