"""Boundaries, and what is worked out from them. geopandas is loaded when shapes are read."""

from poststrat.geography.boundaries import read_boundaries
from poststrat.geography.neighbours import adjacency

__all__ = ["adjacency", "read_boundaries"]
