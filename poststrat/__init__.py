"""Poststratification frames: read them, and rake a seed to each area's margins."""

from poststrat.errors import DataWarning, InputError
from poststrat.frame import Frame
from poststrat.raking import rake

__all__ = ["DataWarning", "Frame", "InputError", "rake"]
