"""How people vote, from surveys and aggregate results."""

import lazy_loader

from mrp_ei.runtime import displays

# The names are listed in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
displays["text/html"] = lambda result: __getattr__("report").fragment(result)
