"""Settings, each declared once: its type, default and help.

Commands, project tables, docstrings and records are all made from a `Spec`. Nothing heavy is
imported here, so that `--help` is quick.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo

from poststrat.errors import InputError


@dataclass(frozen=True)
class Usage:
    """How users write a setting.

    `flag` and `key` are its names on the command line and in project.toml, if not its own; "" if
    it is not offered there. An `argument` has no flag. A `file` is hashed, not recorded, and if it
    is a table, `header` has the columns by which it is known.
    """

    metavar: str | None = None
    flag: str | None = None
    key: str | None = None
    argument: bool = False
    file: bool = False
    header: Sequence[str] | None = None


def setting(default: Any, text: str, metavar: str | None = None, **usage: Any) -> Any:
    """A field of a spec, with its help `text` and its `Usage`. A default of `...` requires it."""
    field: Any = Field(default, description=text)
    field.metadata.append(Usage(metavar, **usage))
    return field


def file(default: Any, text: str, metavar: str = "FILE", **usage: Any) -> Any:
    """A setting that names a file or, in Python, may be what the file would hold."""
    return setting(default, text, metavar, file=True, **usage)


def _beside_project(value: Any, info: ValidationInfo) -> Any:
    if not info.context:
        return value
    if not isinstance(value, str):
        raise ValueError("write the file's name in quotes")
    return info.context["folder"] / Path(value).expanduser()


def _listed(value: Any) -> Any:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return list(value) if several else [value] if isinstance(value, str | Path) else value


def pairs(example: str, several: bool = False) -> BeforeValidator:
    """Lets a mapping be a list of NAME=VALUE or, with `several`, of NAME=VALUE,VALUE."""

    def parsed(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        parts = [str(text).partition("=") for text in value]
        if not all(name and text for name, _, text in parts):
            raise ValueError(f"write it as {example}")
        return {name: text.split(",") if several else text for name, _, text in parts}

    return BeforeValidator(parsed)


if TYPE_CHECKING:
    from poststrat.io import Source as Source
else:
    Source = Annotated[Any, BeforeValidator(_beside_project)]
Sources = Annotated[list[Source], BeforeValidator(_listed), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(_listed)]


class Spec(BaseModel):
    """Frozen, checked settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, folder: Path | None = None, /, **values: Any) -> Self:
        """From values as users write them: None is the default, and files are in `folder`."""
        values = {k: v for k, v in values.items() if v is not None or k not in cls.model_fields}
        try:
            return cls.model_validate(values, context=folder and {"folder": folder})
        except ValidationError as errors:
            # A misspelt name is also a missing one; the misspelling is the cause.
            error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        name = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise unknown(name, list(cls.model_fields))
        if error["type"] == "missing":
            raise InputError(name, "is missing", "Add it.")
        if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
            raise cause
        remedy = str(cause or error["msg"])
        raise InputError(name, f"cannot be {error['input']!r}", f"{remedy[0].upper()}{remedy[1:]}.")

    @classmethod
    def taken_from(cls, other: "Spec", **changes: Any) -> Self:
        """With the settings that it has in common with `other`."""
        return cls.parse(**{k: v for k, v in other if k in cls.model_fields} | changes)

    @classmethod
    def usages(cls) -> dict[str, Usage]:
        fields = cls.model_fields.items()
        return {name: u for name, field in fields for u in field.metadata if isinstance(u, Usage)}

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def without(self, names: Iterable[str]) -> Self:
        """With these settings back at their defaults."""
        return self.replace(**{name: type(self).model_fields[name].get_default() for name in names})

    def changed(self) -> list[str]:
        """The settings that are not at their defaults."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        return [k for k, v in self if (v is not None if defaults[k] is None else v != defaults[k])]

    def files(self) -> list[tuple[str, Path]]:
        """Each path, with its setting's name."""
        found = ((k, item) for k, v in self for item in (v if isinstance(v, list) else [v]))
        return [(name, item) for name, item in found if isinstance(item, Path)]

    def recorded(self) -> dict[str, Any]:
        """What run.json holds: every setting but the files."""
        files = {name for name, usage in self.usages().items() if usage.file}
        return self.model_dump(mode="json", exclude=files)


def unknown(name: str, known: Sequence[str]) -> InputError:
    from poststrat.labels import hint

    remedy = f"{hint(name, known)}The settings here are {', '.join(known)}."
    return InputError(name, "is not a setting", remedy)


class Reading(Spec):
    """How tables are read. Every verb's spec extends this, and so is one."""

    columns: Annotated[dict[str, str], pairs("unit=precinct")] = setting(
        {}, "Your name for a standard column: unit=precinct.", "OURS=YOURS", flag="--column"
    )

    @staticmethod
    def of(given: "Reading | Mapping[str, str] | None") -> "Reading":
        """A mapping stands for `columns`."""
        return given if isinstance(given, Reading) else Reading.parse(columns=given)


class ReadingArguments(TypedDict, total=False):
    """The settings of `Reading`, as the keywords of a function."""

    columns: Mapping[str, str] | None
