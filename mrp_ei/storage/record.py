"""run.json: how a result was made."""

import json
import platform
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mrp_ei.storage.migrations import FORMAT_VERSION, migrated
from poststrat import DataWarning, InputError
from poststrat.frozen import Frozen
from poststrat.io import digest, staging
from poststrat.table import Table

RECORD_FILE = "run.json"
PACKAGES = ("mrp-ei", "numpy", "scipy", "pandas", "numba", "pymc", "nutpie")


@cache
def package_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}


@dataclass(frozen=True)
class Record(Frozen):
    """How a result was made. `notes` say what was done to the data; `warnings` need a look.

    `kind` is the type of result; the record of several has none.
    """

    command: str
    settings: dict[str, Any]
    seed: int
    inputs: dict[str, dict[str, str]]
    diagnostics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=package_versions)
    kind: str | None = None

    @classmethod
    def of_parts(
        cls,
        command: str,
        settings: dict[str, Any],
        seed: int,
        parts: Mapping[str, "Record"],
        inputs: dict[str, dict[str, str]] | None = None,
    ) -> "Record":
        """One record for a run of several named parts."""
        named = parts.items()
        return cls(
            command,
            settings,
            seed,
            inputs or {f"{n} {role}": file for n, p in named for role, file in p.inputs.items()},
            {name: part.diagnostics for name, part in named},
            [f"{name}: {note}" for name, part in named for note in part.notes],
            [f"{name}: {warning}" for name, part in named for warning in part.warnings],
        )

    def adding(self, **more: Any) -> "Record":
        """With more in these fields: lists are extended, and dicts updated."""
        for name, added in more.items():
            own = getattr(self, name)
            more[name] = own | added if isinstance(own, dict) else [*own, *added]
        return replace(self, **more)

    def warn(self) -> None:
        """Pass the warnings to whoever called the public function that calls this."""
        for warning in self.warnings:
            warnings.warn(warning, DataWarning, stacklevel=3)

    @classmethod
    def read(cls, folder: Path) -> "Record":
        path = folder / RECORD_FILE
        try:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] <= FORMAT_VERSION:
                saved = migrated(saved)
                return cls(**{item.name: saved[item.name] for item in fields(cls)})
        except (OSError, ValueError, KeyError, TypeError) as error:
            remedy = "Give a folder that mrp-ei wrote."
            raise InputError(str(path), f"cannot be read ({error})", remedy) from None
        problem = f"its format, {saved['format_version']}, is newer than this release reads"
        raise InputError(str(path), problem, "Upgrade mrp-ei.")

    @staticmethod
    def files(folder: Path) -> dict[str, str]:
        """The hash of each file that was written with the folder's record."""
        return dict(json.loads((folder / RECORD_FILE).read_bytes()).get("files", {}))

    @classmethod
    def add_file(cls, path: Path) -> None:
        """List one more file as an output of its folder, so that a rerun replaces it."""
        files = cls.files(path.parent) | {path.name: digest(path)}
        with staging(path.parent) as scratch:
            cls.read(path.parent)._write(scratch, files)
            (scratch / RECORD_FILE).replace(path.parent / RECORD_FILE)

    def write(self, folder: Path) -> None:
        """Describe the files that are now in `folder`."""
        files = {
            p.relative_to(folder).as_posix(): digest(p)
            for p in sorted(folder.rglob("*"))
            if p.is_file()
        }
        self._write(folder, files)

    def _write(self, folder: Path, files: dict[str, str]) -> None:
        saved = {"format_version": FORMAT_VERSION, **vars(self), "files": files}
        text = json.dumps(saved, indent=2, ensure_ascii=False, default=lambda number: number.item())
        (folder / RECORD_FILE).write_text(text + "\n", encoding="utf-8")


def fingerprints(**tables: Any) -> dict[str, dict[str, str]]:
    """The `name` and `sha256` of each input that is given, or the same of a path."""
    given = {role: own for role, own in tables.items() if own is not None}
    named = (
        (str(t), digest(t)) if isinstance(t, Path) else (t.name, t.sha256) for t in given.values()
    )
    return {r: {"name": name, "sha256": sha} for r, (name, sha) in zip(given, named, strict=True)}


def notes_of(*tables: Table | None) -> list[str]:
    return [note for table in tables if table is not None for note in table.notes]
