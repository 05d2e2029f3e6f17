"""A fit's inputs, settings and software, in words."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath

from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.specs.exit_poll import ExitPollSpec
from mrp_ei.specs.frame import FrameJob
from mrp_ei.specs.transfers import TransfersSpec
from mrp_ei.specs.voting_rights import VotingRightsSpec
from mrp_ei.storage.record import Record
from poststrat.spec import Spec

_SPECS: dict[str, type[Spec]] = {
    "frame": FrameJob,
    "estimate": EstimateSpec,
    "transfers": TransfersSpec,
    "exit-poll": ExitPollSpec,
    "voting-rights": VotingRightsSpec,
}
# A published report should not give away the folders of the machine that made it.
_PRIVATE = ("scratch",)
_SEEDS = ("seed", "random_seed")


@dataclass(frozen=True)
class Provenance:
    """`inputs` are a role, a file and its hash; `settings` a name, a value and its meaning."""

    inputs: list[tuple[str, str, str]]
    settings: list[tuple[str, str, str]]
    assumptions: list[tuple[str, str]]
    versions: str


def describe(record: Record) -> Provenance:
    settings, assumptions, fields = [], [], _SPECS[record.command].model_fields
    for key, value in record.settings.items():
        if key in ("constants", "assumptions"):
            assumptions = [(_named(name), _worded(number)) for name, number in value.items()]
        elif key not in (*_PRIVATE, *_SEEDS) and (words := _worded(value)):
            field = fields.get(key)
            # A switch that is off, as it usually is, says nothing.
            if not (field and value is field.default is False):
                # The formula's help is an example, which could be taken for the setting.
                meaning = (key != "formula" and field and field.description) or ""
                settings.append((_named(key), without_folders(words, record), meaning))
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
