"""numba's cache on disk, made quick to open.

Before numba loads compiled code it imports all that it can compile and every extension, which
takes as long as pandas. The short cut uses private names, so it is taken only in releases where
it has been tried. Later ones use numba's own way, and just start more slowly.
"""

from collections.abc import Callable
from typing import Any

import numba

LAST_TRIED = (0, 68)


def cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled = numba.njit(cache=True, **options)(function)
    if numba.version_info.short > LAST_TRIED or numba.config.DISABLE_JIT:
        return compiled
    from numba.core.runtime import rtsys

    cache = compiled._cache

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    # If there is nothing to load, compiling does the imports for itself.
    cache.load_overload, compiled._compilation_chain_init_hook = load, lambda: None
    return compiled
