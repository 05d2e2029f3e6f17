"""The only code that opens table files."""

from poststrat.io.chunks import read_chunks
from poststrat.io.reading import (
    Source,
    digest,
    read_bytes,
    read_numbers,
    read_r_objects,
    read_table,
    read_text,
)
from poststrat.io.writing import staging, write_numbers, write_table

__all__ = [
    "Source",
    "digest",
    "read_bytes",
    "read_chunks",
    "read_numbers",
    "read_r_objects",
    "read_table",
    "read_text",
    "staging",
    "write_numbers",
    "write_table",
]
