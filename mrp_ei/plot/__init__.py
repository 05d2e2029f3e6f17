"""Plots of results. Each draws on the Axes it is given, or on a new figure, and returns it."""

from mrp_ei.plot.accuracy import against_truth, coverage, rank
from mrp_ei.plot.areas import ranked, raw_against_modelled, seats
from mrp_ei.plot.cells import densities, intervals, methods, polarisation
from mrp_ei.plot.colours import palette
from mrp_ei.plot.diagrams import flows, matrix
from mrp_ei.plot.groups import coefficients, group_bars, subgroups
from mrp_ei.plot.hexes import hexagons
from mrp_ei.plot.layout import outlines
from mrp_ei.plot.maps import choropleth, hex_map, winners
from mrp_ei.plot.rights import support_across_contests, vote_against_share
from mrp_ei.plot.trends import trend
from mrp_ei.plot.units import tomography, unit_bounds, unit_estimates

__all__ = [
    "against_truth",
    "choropleth",
    "coefficients",
    "coverage",
    "densities",
    "flows",
    "group_bars",
    "hex_map",
    "hexagons",
    "intervals",
    "matrix",
    "methods",
    "outlines",
    "palette",
    "polarisation",
    "rank",
    "ranked",
    "raw_against_modelled",
    "seats",
    "subgroups",
    "support_across_contests",
    "tomography",
    "trend",
    "unit_bounds",
    "unit_estimates",
    "vote_against_share",
    "winners",
]
