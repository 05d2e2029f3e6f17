"""A fit's inputs, settings and software, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath

from mrp_ei.storage.record import Record

# A published report should not give away the folders of the machine that made it.
_PRIVATE = ("scratch",)


@dataclass(frozen=True)
class Provenance:
    """`inputs` are a role, a file and its hash; `settings` a name, a value and its meaning."""

    inputs: list[tuple[str, str, str]]
    settings: list[tuple[str, str, str]]
    assumptions: list[tuple[str, str]]
    versions: str


def describe(record: Record) -> Provenance:
    settings, assumptions = [], []
    for key, value in record.settings.items():
        if key in ("constants", "assumptions"):
            assumptions = [(_named(name), _worded(number)) for name, number in value.items()]
        elif key not in _PRIVATE and (words := _worded(value)):
            settings.append((_named(key), without_folders(words, record), ""))
    settings.append(("Seed", str(record.seed), "Seed of the random draws."))
    inputs = [
        (_named(role), PureWindowsPath(file["name"]).name, file["sha256"])
        for role, file in record.inputs.items()
    ]
    versions = ", ".join(f"{package} {number}" for package, number in record.versions.items())
    return Provenance(inputs, settings, assumptions, versions)


def without_folders(words: str, record: Record) -> str:
    for file in record.inputs.values():
        words = words.replace(file["name"], PureWindowsPath(file["name"]).name)
    return words


def _named(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _worded(value: object) -> str:
    """Nothing, for a setting that was not used."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_worded(v)}" for key, v in value.items() if _worded(v))
    if isinstance(value, list | tuple):
        return ", ".join(map(_worded, value))
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
