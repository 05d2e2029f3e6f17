"""Plots of results. Each draws on the Axes it is given, or on a new figure, and returns it."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
