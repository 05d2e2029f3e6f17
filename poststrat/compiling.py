"""numba's cache on disk, made quick to open."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own first imports everything that it can compile, which takes as long as pandas.

    Code that is already compiled needs only the runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
