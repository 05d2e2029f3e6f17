"""Poststratification frames: build them from census tables, recode them, and move them on maps."""

from poststrat import geography
from poststrat.bands import band
from poststrat.comparing import mismatches
from poststrat.errors import DataWarning, InputError
from poststrat.frame import Frame
from poststrat.raking import rake
from poststrat.recoding import recode

__all__ = [
    "DataWarning",
    "Frame",
    "InputError",
    "band",
    "geography",
    "mismatches",
    "rake",
    "recode",
]
