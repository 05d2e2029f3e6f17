"""The errors and warnings that users may catch."""

from mrp_ei.inference.newton import ConvergenceError
from poststrat.errors import DataWarning, InputError

__all__ = ["ConvergenceError", "DataWarning", "InputError"]
