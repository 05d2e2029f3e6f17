"""Boundaries, and what is worked out from them. geopandas is loaded when shapes are read."""

from poststrat.geography.boundaries import read_boundaries
from poststrat.geography.moving import move
from poststrat.geography.neighbours import adjacency
from poststrat.geography.overlay import assign, overlaps

__all__ = ["adjacency", "assign", "move", "overlaps", "read_boundaries"]
