"""The only code that opens table files."""

from poststrat.io.files import digest, read_bytes, read_text
from poststrat.io.reading import (
    Reader,
    RecodingRules,
    Settings,
    Source,
    read_chunks,
    read_numbers,
    read_recoding,
    read_table,
    reader_for,
)
from poststrat.io.statistical import read_r_objects
from poststrat.io.writing import staging, write_numbers, write_table

__all__ = [
    "Reader",
    "RecodingRules",
    "Settings",
    "Source",
    "digest",
    "read_bytes",
    "read_chunks",
    "read_numbers",
    "read_r_objects",
    "read_recoding",
    "read_table",
    "read_text",
    "reader_for",
    "staging",
    "write_numbers",
    "write_table",
]
