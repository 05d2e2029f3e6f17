"""Settings, each declared once: its type, default and help.

Commands, project tables, docstrings and records are all made from a `Spec`. Nothing heavy is
imported here, so that `--help` is quick.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
)

from poststrat import notation
from poststrat.errors import InputError


@dataclass(frozen=True)
class Usage:
    """How users write a setting.

    `flag` and `key` are its names on the command line and in project.toml, if not its own; "" if
    it is not offered there. A flag that `repeats` does so whatever its type. A `file` is hashed,
    not recorded, and if it is a table, `header` has the columns by which it is known.
    """

    metavar: str | None = None
    flag: str | None = None
    key: str | None = None
    repeats: bool = False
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
    from poststrat.table import Source as Source
else:
    Source = Annotated[Any, BeforeValidator(_beside_project)]
Sources = Annotated[list[Source], BeforeValidator(notation.as_list), Field(min_length=1)]
Names = Annotated[list[str], BeforeValidator(notation.as_list)]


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
            raise TypeError(str(unknown(name, list(cls.model_fields))))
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
        defaults = {k: f.default for k, f in type(self).model_fields.items() if not f.is_required()}
        given = ((k, v) for k, v in self if k in defaults)
        return [k for k, v in given if (v is not None if defaults[k] is None else v != defaults[k])]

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


def _rules(value: Any, info: ValidationInfo) -> Any:
    """A table, `{variable: {from: to}}`, or a list of VARIABLE:FROM=TO."""
    if isinstance(value, list) and len(value) == 1 and "=" not in str(value[0]):
        return Path(value[0])
    if isinstance(value, list):
        return notation.nested(value, "give one file, or rules written as vote:Green=Other") or None
    if not isinstance(value, Mapping):
        return _beside_project(value, info)
    if not all(isinstance(rules, Mapping) for rules in value.values()):
        raise ValueError("give each variable its own rules, from old label to new")
    return {name: {str(k): str(v) for k, v in rules.items()} for name, rules in value.items()}


def _recorded_rules(rules: Any) -> Any:
    if isinstance(rules, str | Path):
        return str(rules)
    if rules is None or isinstance(rules, Mapping):
        return rules
    groups = rules.rename(columns=str.lower).astype(str).groupby("variable")
    return {name: dict(zip(own["from"], own["to"], strict=True)) for name, own in groups}


def _by_table(value: Any, info: ValidationInfo) -> Any:
    """A mapping by table, or a list of `TABLE: KEY=VALUE`, where the value may be TOML."""
    if isinstance(value, list):
        value = notation.by_table(value)
    if not isinstance(value, Mapping):
        return value
    if not all(isinstance(own, Mapping | Shaping) for own in value.values()):
        raise ValueError("put each table's settings under its name")
    for key in (key for own in value.values() if isinstance(own, Mapping) for key in own):
        if key not in Shaping.model_fields:
            raise unknown(key, list(Shaping.model_fields))
    folder = (info.context or {}).get("folder")
    return {
        table: own if isinstance(own, Shaping) else Shaping.parse(folder, **own)
        for table, own in value.items()
    }


Where = str | Sequence[str] | Mapping[str, Any] | None
_Texts = Annotated[list[str], BeforeValidator(notation.as_texts)]
Conditions = Annotated[_Texts, AfterValidator(notation.checked_conditions)]
_Rules = Annotated[Any, BeforeValidator(_rules), PlainSerializer(_recorded_rules, when_used="json")]


class _AnyTable(Spec):
    """What can be said of one table, or of all."""

    columns: Annotated[dict[str, str], pairs("unit=precinct")] = setting(
        {}, "Rename a column, new name first: unit=precinct.", "OURS=YOURS", flag="--column"
    )
    where: Conditions = setting(
        [], "Keep matching rows: office=Governor, party!=Green or age>=18.", "COL=VALUE"
    )
    missing: _Texts = setting(
        [], "A code for no answer: 99, or income=99 for one column.", "[COL=]CODE"
    )
    recode: _Rules = setting(
        None,
        "Rename or merge categories: vote:Green=Other, or a file of variable, from, to.",
        "COL:FROM=TO",
        repeats=True,
    )
    bands: Annotated[dict[str, Names], pairs("age=18,30,65", several=True)] = setting(
        {}, "Band a variable: age=18,30,65.", "COL=STARTS", flag="--band"
    )
    roles: Annotated[dict[str, str], pairs("Electors=electorate")] = setting(
        {},
        "Say what a column or label is, where it would be guessed: option, unit, non-voting, "
        "catch-all, postal, total, electorate or unused.",
        "LABEL=ROLE",
        flag="--role",
    )
    encoding: Annotated[str | None, AfterValidator(notation.checked_encoding)] = setting(
        None, "The encoding of text files, such as cp1250. By default it is detected.", "NAME"
    )


class Shaping(_AnyTable):
    """How to get a table out of one file."""

    sheet: str | None = setting(None, "The sheet, R object, map layer, or file in a zip.")
    header: Annotated[list[int], BeforeValidator(notation.as_texts)] = setting(
        [], "The header's rows."
    )
    cells: dict[str, str] = setting({}, "New columns, each from a cell such as A9, or 'sheet'.")
    join: dict[str, Names] = setting({}, "New columns, each the labels of others side by side.")
    sum: dict[str, Names] = setting({}, "New columns, each the sum of others, which it replaces.")
    keep: Names = setting([], "The columns to keep, besides those renamed or made.")
    drop: Names = setting([], "The columns to leave out.")
    stack: dict[str, Names] = setting({}, "Columns to turn into rows, by the variable they show.")
    extract: Annotated[dict[str, str], AfterValidator(notation.checked_patterns)] = setting(
        {}, "Columns whose labels are cut down to what a regular expression finds."
    )
    sum_by: Names = setting([], "Add up the rows that agree in these columns.")


class Reading(_AnyTable):
    """How tables are read. Every verb's spec extends this, and so is one."""

    read: Annotated[dict[str, Shaping], BeforeValidator(_by_table)] = setting(
        {},
        "A setting for one table, by its role or file name: 'survey: sheet=Wave 2'. The keys are "
        f"{', '.join(Shaping.model_fields)}.",
        "TABLE:KEY=VALUE",
    )

    @staticmethod
    def of(given: "Reading | Mapping[str, str] | None") -> "Reading":
        """A mapping stands for `columns`."""
        return given if isinstance(given, Reading) else Reading.parse(columns=given)

    def for_all(self) -> Shaping:
        """The settings that apply to every table."""
        return Shaping.parse(**{name: getattr(self, name) for name in _AnyTable.model_fields})

    def for_table(self, table: str, where: Sequence[str]) -> Self:
        """With more conditions on one table's rows."""
        own = self.read.get(table, Shaping())
        own = own.replace(where=[*own.where, *where])
        return self.replace(read=self.read | {table: own}) if where else self


class ReadingArguments(TypedDict, total=False):
    """The settings of `Reading`, as the keywords of a function."""

    columns: Mapping[str, str] | None
    where: Where
    missing: str | float | Sequence[str | float] | Mapping[str, Any] | None
    recode: "Source | Mapping[str, Mapping[Any, Any]] | None"
    bands: Mapping[str, Iterable[Any]] | None
    roles: Mapping[str, str] | None
    encoding: str | None
    read: Mapping[str, Mapping[str, Any]] | None
