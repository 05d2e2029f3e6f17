"""Output folders, which change whole or not at all and never lose a user's own files."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pandas as pd

from mrp_ei.storage.record import RECORD_FILE, Record
from poststrat import Frame, InputError
from poststrat.io import Reader, digest, staging, write_table

# These are all outputs of the command `transfers`.
_SAME_COMMAND = {"polarisation": "transfers", "comparison": "transfers"}


def check_folder(folder: Path, command: str) -> bool:
    """Whether this command last wrote `folder`. Refuses one with another command's results."""
    if folder.exists() and not folder.is_dir():
        raise InputError(str(folder), "is a file", "Name a folder for the output.")
    if not (folder / RECORD_FILE).exists():
        return False
    earlier = Record.read(folder).command
    if _SAME_COMMAND.get(earlier, earlier) != _SAME_COMMAND.get(command, command):
        # The demo's files are inputs, and results may sit beside them.
        if earlier == "demo":
            return False
        problem = f"it holds the results of '{earlier}', which '{command}' would overwrite"
        raise InputError(str(folder), problem, "Choose another folder, or delete that one.")
    return True


def earlier_outputs(folder: Path, command: str) -> dict[Path, bool]:
    """The files that this command last wrote in `folder`, and whether each is unchanged."""
    if not check_folder(folder, command):
        return {}
    listed = Record.files(folder)
    paths = {(folder / name).resolve(): sha256 for name, sha256 in listed.items()}
    inside = (p for p in paths if p.is_relative_to(folder.resolve()) and p.is_file())
    return {path: digest(path) == paths[path] for path in inside}


@contextmanager
def publishing(
    folder: str | os.PathLike[str], command: str, inputs: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a scratch folder whose files replace the last run's in `folder` only on success.

    run.json goes first and comes back last, so a folder that has one is complete. Of the last
    run's other files, those that nobody has edited are deleted. `inputs` are never touched.
    """
    folder = Path(folder)
    ours = earlier_outputs(folder, command)
    earlier = {path for path, unchanged in ours.items() if unchanged}
    existed, protected = folder.exists(), {Path(name).resolve() for name in inputs}
    try:
        with staging(folder) as scratch:
            yield scratch
            made = [path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file()]
            for name in (name for name in made if (folder / name).resolve() in protected):
                problem = "is an input, and an output of this name would overwrite it"
                raise InputError(str(folder / name), problem, "Rename it, or use another folder.")
            for name in (name for name in made if (folder / name).is_dir()):
                problem = "is a folder, and an output of this name must be written"
                raise InputError(str(folder / name), problem, "Rename it, or use another folder.")
            for name in (name for name in made if name.name != RECORD_FILE):
                if (folder / name).exists() and (folder / name).resolve() not in ours:
                    _keep_copy(folder / name, scratch / name)
            stale = [path.relative_to(folder.resolve()) for path in earlier - protected]
            _swap(folder, scratch, made, stale)
    except BaseException as error:
        if isinstance(error, OSError):
            error.add_note(f"The results were not saved to {folder}.")
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def saving(
    folder: str | os.PathLike[str],
    record: Record,
    tables: Mapping[str, pd.DataFrame],
    inputs: Iterable[str] = (),
) -> Iterator[Path]:
    """`publishing`, of `tables` by file name and then the record, after what the block writes."""
    inputs = [*inputs, *(file["name"] for file in record.inputs.values())]
    with publishing(folder, record.command, inputs) as scratch:
        yield scratch
        for name, table in tables.items():
            write_table(table, scratch / name)
        record.write(scratch)


def refuse_overwriting(paths: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Call this before any work, so that a refusal leaves nothing half written."""
    given = {Path(name).resolve() for name in inputs}
    for path in (path for path in paths if path.resolve() in given):
        raise InputError(str(path), "is an input, and would be overwritten", "Name another file.")


def save_table(table: pd.DataFrame | Frame, path: Path) -> None:
    """Write one table, in place of an earlier one with its columns. Any other file is kept."""
    ours = (
        [*table.areas, *table.cells, "count"] if isinstance(table, Frame) else list(table.columns)
    )
    if path.is_file() and path.stat().st_size:
        theirs = []
        with suppress(InputError):
            theirs = next(Reader.of(None).chunks(path, "", [], [], 1, every=True)).columns
        if theirs != ours:
            _keep_copy(path)
    table.save(path) if isinstance(table, Frame) else write_table(table, path)


def _keep_copy(path: Path, replacement: Path | None = None) -> None:
    """Copy aside a file that no run wrote, and that is about to be replaced."""
    if not replacement or digest(path) != digest(replacement):
        names = (path.with_name(f"{path.stem}.kept-{i}{path.suffix}") for i in count(1))
        copy = shutil.copy2(path, next(name for name in names if not name.exists()))
        logging.getLogger("mrp_ei").warning("Your own %s is now %s.", path, copy)


def _swap(folder: Path, scratch: Path, made: list[Path], stale: list[Path]) -> None:
    """Move the old files aside and the new ones in. If that is cut short, move them all back."""

    def record_last(name: Path) -> tuple[bool, int]:
        return name.name == RECORD_FILE, -len(name.parts)

    old = sorted({Path(RECORD_FILE), *made, *stale}, key=record_last, reverse=True)
    # Not a temporary folder: if the files cannot be moved back, they must not be deleted.
    aside = Path(tempfile.mkdtemp(dir=folder, prefix=".earlier-"))
    moves = [(folder / name, aside / name) for name in old]
    moves = [move for move in moves if os.path.lexists(move[0])]
    moves += [(scratch / name, folder / name) for name in sorted(made, key=record_last)]
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        shutil.rmtree(aside)
        raise
    finally:
        for inner in sorted({p for name in old for p in name.parents[:-1]}, reverse=True):
            with suppress(OSError):
                (folder / inner).rmdir()
    shutil.rmtree(aside)
