"""Output folders, which change whole or not at all and never lose a user's own files."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mrp_ei.results.record import RECORD_FILE, Record
from poststrat import InputError
from poststrat.io import digest, staging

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
    listed = json.loads((folder / RECORD_FILE).read_bytes()).get("files", {})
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
    earlier = {path for path, unchanged in earlier_outputs(folder, command).items() if unchanged}
    existed, protected = folder.exists(), {Path(name).resolve() for name in inputs}
    try:
        with staging(folder) as scratch:
            yield scratch
            made = [path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file()]
            for name in (name for name in made if (folder / name).resolve() in protected):
                problem = "is an input, and an output of this name would overwrite it"
                raise InputError(str(folder / name), problem, "Rename it, or use another folder.")
            (folder / RECORD_FILE).unlink(missing_ok=True)
            for path in earlier - protected - {(folder / name).resolve() for name in made}:
                path.unlink(missing_ok=True)
            for name in sorted(made, key=lambda name: (name.name == RECORD_FILE, -len(name.parts))):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).replace(folder / name)
    except BaseException:
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        raise
