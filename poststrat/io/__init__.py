"""The only code that opens table files."""

from poststrat.io.files import digest as digest
from poststrat.io.files import read_bytes as read_bytes
from poststrat.io.files import read_text as read_text
from poststrat.io.reading import Reader as Reader
from poststrat.io.reading import RecodingRules as RecodingRules
from poststrat.io.reading import Settings as Settings
from poststrat.io.reading import Source as Source
from poststrat.io.reading import read_numbers as read_numbers
from poststrat.io.reading import read_recoding as read_recoding
from poststrat.io.reading import read_table as read_table
from poststrat.io.reading import reader_for as reader_for
from poststrat.io.statistical import read_r_objects as read_r_objects
from poststrat.io.writing import staging as staging
from poststrat.io.writing import write_numbers as write_numbers
from poststrat.io.writing import write_table as write_table
