"""The process behind `mrp-ei` and `python -m mrp_ei`."""

import gc
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from typing import Any

# Libraries read these as they load. Our own threads fill the cores, so those of BLAS would only
# spin; Arrow's allocator claims far more than it uses; and pydantic would search every package.
_QUICK = {
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",
}


class _WhenUsed:
    """Defers the modules that scipy and numba import, but that no command uses."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        unused = name in ("numpy.f2py", "numpy.testing", "yaml")
        if (spec := PathFinder.find_spec(name, path) if unused else None) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def start() -> None:
    # Imports make many objects and no garbage. Searching them, and freeing them one by one at the
    # end, would take a fifth of a small job's time.
    gc.set_threshold(1_000_000)
    os.environ.update(_QUICK | dict(os.environ))
    sys.meta_path.insert(0, _WhenUsed)
    from mrp_ei.cli import main
    from mrp_ei.cli.stopping import leave, watch_signals

    watch_signals()
    try:
        main()
    except SystemExit as stopped:
        if not isinstance(stopped.code, int):
            raise
        sys.stdout.flush()
        leave(stopped.code)


if __name__ == "__main__":
    start()
