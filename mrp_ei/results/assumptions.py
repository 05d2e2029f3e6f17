"""The numbers that move estimates when a result is used. They are recorded with the model's own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    # A unit's odds stray from its district's by this much, plus a multiple of the dispersion: rows
    # that stray separately partly cancel in the totals, from which the dispersion is measured.
    unit_discrepancy: float = 0.3
    unit_dispersion_multiple: float = 1.5
    # People misremember and misreport, so as a prior no estimate is worth more respondents.
    most_respondents: float = 10_000


SHARED = Assumptions()
