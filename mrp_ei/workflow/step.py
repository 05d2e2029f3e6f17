"""A step is one command's work. It says what it reads and writes, and checks or runs it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, cast

import pandas as pd

import mrp_ei
from mrp_ei.storage.folder import check_folder, saving
from mrp_ei.storage.record import Record
from poststrat.spec import Reading, Spec

if TYPE_CHECKING:
    from mrp_ei import ExitPoll, Opinion, Transfers, VotingRights
    from poststrat import Frame

_Job = TypeVar("_Job", bound=Reading)


@dataclass(frozen=True)
class Outcome:
    """What a project made, and where it went. `skipped` steps were as they had been."""

    folder: Path
    frame: "Frame | None" = None
    opinions: "dict[str, Opinion]" = field(default_factory=dict)
    scenarios: "dict[str, Opinion]" = field(default_factory=dict)
    transfers: "dict[str, Transfers]" = field(default_factory=dict)
    exit_poll: "ExitPoll | None" = None
    voting_rights: "VotingRights | None" = None
    compares_groups: bool = False
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def opinion(self) -> "Opinion | None":
        """The first question's."""
        return next(iter(self.opinions.values()), None)


@dataclass(frozen=True)
class Step(ABC, Generic[_Job]):
    """Its results are a dict by part, such as a question or a contest; one alone is named ""."""

    job: _Job
    name: ClassVar[str]
    spec: ClassVar[type[Spec]]
    # The attribute of the `Outcome` that its results go in.
    fills: ClassVar[str]

    @classmethod
    def of(cls, **settings: Any) -> Self:
        return cls(cast(_Job, cls.spec.parse(**settings)))

    @property
    def reads(self) -> list[str]:
        return [str(path) for _, path in self.job.files()]

    @property
    def writes(self) -> Sequence[str]:
        """Files or folders in a project's output. The first is the one that `run` is given."""
        return [self.name]

    @property
    def takes(self) -> Sequence[str]:
        """The settings that earlier steps fill, from the `Outcome`'s attribute of that name."""
        return ["opinion"] if getattr(self.job, "opinion", None) is True else []

    @property
    def gives(self) -> Sequence[str]:
        """What later steps can take from it."""
        return []

    def after(self, earlier: Outcome) -> Self:
        taken = {name: getattr(earlier, name) for name in self.takes if hasattr(self.job, name)}
        return replace(self, job=self.job.replace(**taken))

    def identity(self) -> dict[str, Any]:
        """All that its results depend on, besides what its files hold and what it takes."""
        return self.job.model_dump()

    @abstractmethod
    def check(self) -> object:
        """Prepare every model, and fit none."""

    @abstractmethod
    def run(self, out: Path) -> dict[str, Any]: ...

    def added(self, earlier: Outcome, made: dict[str, Any], folder: Path) -> Outcome:
        """The outcome with this step's results, in a project whose output goes to `folder`."""
        has_parts = isinstance(getattr(earlier, self.fills), dict)
        return replace(earlier, **{self.fills: cast(Any, made if has_parts else made[""])})

    def records(self, made: dict[str, Any]) -> dict[str, Record]:
        return {part: result.record for part, result in made.items()}

    def load(self, out: Path, notes: dict[str, list[str]]) -> dict[str, Any]:
        """What an earlier `run` wrote, given the notes on each part."""
        return {part: mrp_ei.load(out / folder_name(part)) for part in notes}

    def described(self) -> dict[str, Any]:
        """The settings as a table of project.toml, with files by name."""
        usages, keys = self.job.usages(), self.job.recorded()
        for name, path in self.job.files():
            keys[name] = [*keys.get(name, []), str(path)]
        return {usages[name].key or name: value for name, value in keys.items()}


class ModelStep(Step[_Job]):
    """Its results save themselves, in a folder that is recorded as the output of `command`."""

    command: ClassVar[str]

    @abstractmethod
    def fit(self) -> dict[str, Any]: ...

    def extras(self, result: Any) -> dict[str, pd.DataFrame]:
        """Further tables that were asked for."""
        return {}

    def together(self, made: dict[str, Any]) -> tuple[str, dict[str, pd.DataFrame]]:
        """What a run of several parts is recorded as, and its tables of them all."""
        return self.command, {}

    def run(self, out: Path) -> dict[str, Any]:
        """One result is written to `out`; several go in folders."""
        check_folder(out, self.command)
        if "" in (made := self.fit()):
            made[""].save(out, self.extras(made[""]))
            return made
        (command, tables), seed = self.together(made), getattr(self.job, "seed", 0)
        record = Record.of_parts(command, self.described(), seed, self.records(made))
        with saving(out, record, tables, self.reads) as scratch:
            for part, result in made.items():
                result.save(scratch / folder_name(part), self.extras(result))
        return made


def folder_name(label: str) -> str:
    return re.sub(r'[\\/:*?"<>|]|^\.', "_", label)
