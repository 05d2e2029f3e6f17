"""numba's cache on disk, made quick to open.

Before numba loads compiled code it imports all that it can compile and every extension, which
takes as long as pandas. The short cut uses private names, so it is taken only in releases where
it has been tried. Later ones use numba's own way, and just start more slowly.
"""

import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import numba

LAST_TRIED = (0, 68)
# Compiled code names the modules that it came from, but reads nothing in them.
_NO_IMPORTS = SimpleNamespace(import_module=lambda name: sys.modules.get(name) or ModuleType(name))


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled = numba.njit(cache=True, **options)(function)
    if numba.version_info.short > LAST_TRIED or numba.config.DISABLE_JIT:
        return compiled
    from numba.core import environment
    from numba.core.runtime import rtsys

    cache = compiled._cache

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        # numba holds its lock meanwhile, so nothing else sees the change.
        real, environment.importlib = environment.importlib, _NO_IMPORTS
        try:
            with cache._guard_against_spurious_io_errors():
                return cache._load_overload(signature, context)
        finally:
            environment.importlib = real

    # If there is nothing to load, compiling does the imports for itself.
    cache.load_overload, compiled._compilation_chain_init_hook = load, lambda: None
    return compiled
