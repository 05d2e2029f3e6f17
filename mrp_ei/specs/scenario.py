"""The settings of `scenario`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from mrp_ei.specs.shared import Object
from poststrat.notation import as_list, nested
from poststrat.spec import Names, Reading, Source, file, pairs, setting

Fraction = Annotated[float, Field(ge=0, le=1)]


def _nested(example: str) -> BeforeValidator:
    """Lets a mapping of mappings be a list of NAME:NAME=VALUE."""

    def parsed(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {k: {str(n): v for n, v in dict(own).items()} for k, own in value.items()}
        return nested(as_list(value), f"write it as {example}")

    return BeforeValidator(parsed)


class ScenarioSpec(Reading):
    results: Source | None = file(None, "Other national or regional results.", header=[])
    national: Annotated[dict[str, Fraction], pairs("Anchor=0.35")] = setting(
        {}, "An option's national share. Those not named share the rest.", "OPTION=SHARE"
    )
    swing: Annotated[dict[str, Annotated[float, Field(gt=-1, lt=1)]], pairs("Anchor=-0.03")] = (
        setting(
            {}, "A change in an option's national share, which stays uncertain.", "OPTION=CHANGE"
        )
    )
    turnout: Annotated[
        dict[str, dict[str, Annotated[float, Field(ge=0, le=100)]]], _nested("age:18-29=0.8")
    ] = setting(
        {},
        "Multiply a group's voters. COL is a variable, past vote, or 'option' for supporters.",
        "COL:GROUP=FACTOR",
    )
    move: Annotated[dict[str, dict[str, Fraction]], _nested("Clover:Beacon=0.4")] = setting(
        {}, "Send a fraction of one option's voters to another.", "FROM:TO=FRACTION"
    )
    undecided: Names = setting(
        [], "Allot this option's people as the others in their area choose.", "OPTION"
    )
    stand_down: Names = setting(
        [], "Withdraw an option. Voters whom no move sends elsewhere are allotted.", "OPTION"
    )
    squeeze: Annotated[dict[str, Fraction], pairs("Beacon,Clover=0.3")] = setting(
        {}, "A fraction of these options' voters back the best placed of them.", "A,B=FRACTION"
    )
    within: Names = setting(
        [], "Move, stand down and squeeze only in this area, or in region:NAME.", "AREA"
    )


class ScenarioJob(ScenarioSpec):
    opinion: Object = file(None, "The folder of an estimate.", "ESTIMATE")
    cases: dict[str, ScenarioSpec] = setting(
        {}, "Several scenarios by name, each adding to the other settings.", flag=""
    )

    def each(self) -> dict[str, ScenarioSpec]:
        shared = ScenarioSpec.taken_from(self)
        return {
            name: shared.replace(**{key: getattr(case, key) for key in case.changed()})
            for name, case in self.cases.items()
        } or {"": shared}

    def files(self) -> list[tuple[str, Path]]:
        return super().files() + [file for case in self.cases.values() for file in case.files()]
