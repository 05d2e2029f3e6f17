"""Threads, random streams, scratch folders, progress bars and the shared defaults."""

import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import numpy

DEFAULT_SEED = 0
DEFAULT_LEVEL = 0.95

# How a notebook shows a result, by media type. The package fills this in from above.
displays: dict[str, Callable[[object], str]] = {}

_Item = TypeVar("_Item")
_Out = TypeVar("_Out")


def stream(seed: int, *names: str) -> "numpy.random.Generator":
    """Random numbers that depend on the seed and these names, and on nothing else in the run."""
    import numpy

    return numpy.random.default_rng([seed, *(zlib.crc32(name.encode()) for name in names)])


def paired_normals(
    shape: tuple[int, ...], draws: slice, seed: int, *names: str
) -> "numpy.typing.NDArray[numpy.float64]":
    """(..., draw) for a run of draws, in opposite pairs so that they leave the means alone."""
    import numpy

    count = draws.stop - draws.start
    half = stream(seed, *names, str(draws.start)).standard_normal((*shape, -(-count // 2)))
    return numpy.concatenate([half, -half], axis=-1)[..., :count]


class Scratch:
    """A temporary folder, deleted at the end of a `with` block or when nothing refers to it."""

    def __init__(self, inside: str | os.PathLike[str] | None = None) -> None:
        if inside:
            Path(inside).mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix="mrp-ei-", dir=inside)).resolve()
        self._delete = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __getstate__(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in self.path.iterdir()}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        Scratch.__init__(self)
        for name, content in files.items():
            (self.path / name).write_bytes(content)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self._delete()


def thread_count() -> int:
    """`MRP_EI_THREADS`, or every core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    chosen = os.environ.get("MRP_EI_THREADS", "")
    return max(1, int(chosen) if chosen.isdigit() else cores or 1)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  Only a BLAS that is already loaded can be limited.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our own threads fill the cores, and sums then come out the same on any number of them."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a bar while the block runs, if anyone is watching. Yields a function to advance it."""
    if not (description and sys.stderr.isatty()):
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1: bar.advance(task, steps)


def parallel_map(
    function: Callable[[_Item], _Out],
    items: Sequence[_Item],
    description: str = "",
    threads: int | None = None,
) -> list[_Out]:
    """Apply `function` on threads, in order, with a progress bar if the work is described."""
    threads = min(threads or thread_count(), len(items))
    pool = ThreadPoolExecutor(max(threads, 1))
    try:
        results = pool.map(function, items) if threads > 1 else map(function, items)
        done = []
        with progress(description, len(items)) as advance:
            for result in results:
                done.append(result)
                advance()
        return done
    finally:
        pool.shutdown(cancel_futures=True)
