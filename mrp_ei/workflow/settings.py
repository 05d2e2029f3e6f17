"""What the steps of a project share. Each step holds the settings of its command, and runs it."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from mrp_ei.runtime import DEFAULT_LEVEL, DEFAULT_SEED


def _beside_project(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


File = Annotated[Path, AfterValidator(_beside_project)]
_AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str | Path) else value or [])
Files = Annotated[list[File], _AS_LIST, Field(min_length=1)]
Names = Annotated[list[str], _AS_LIST]


def chosen_opinion(setting: bool | Path, estimated: Any) -> dict[str, Any]:
    """A step's `opinion` is a saved estimate, or true for the project's own."""
    return {"opinion": estimated if setting is True else setting} if setting else {}


def folder_name(label: str) -> str:
    return re.sub(r'[\\/:*?"<>|]|^\.', "_", label)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def files(self) -> list[str]:
        values = (
            item for _, value in self for item in (value if isinstance(value, list) else [value])
        )
        return [str(value) for value in values if isinstance(value, Path)]

    def recorded(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def _options(self, *apart: str) -> dict[str, Any]:
        return {name: value for name, value in self if name not in apart and value is not None}


class Shared(Settings):
    """What every step takes."""

    seed: int = DEFAULT_SEED
    level: float = DEFAULT_LEVEL
    columns: dict[str, str] = Field(default_factory=dict)
