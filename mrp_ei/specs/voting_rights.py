"""The settings of `voting-rights`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, ValidationInfo

from mrp_ei.specs.shared import Context, DrawCount, Shared
from mrp_ei.specs.transfers import DEFAULT_DRAWS
from poststrat.notation import several
from poststrat.spec import Names, Source, file, pairs, setting

EVERY_CONTEST = "*"
# Stands for a count of ballots: nobody is taken to have left a vote unused.
FULL_BALLOTS = "full"


def _several(value: Any, info: ValidationInfo) -> Any:
    """One table, a list of them or, in Python, a mapping by name."""
    return dict(value) if isinstance(value, Mapping) and not info.context else several(value)


def _for_every_contest(value: Any) -> Any:
    if isinstance(value, list):
        return [v if "=" in str(v) else f"{EVERY_CONTEST}={v}" for v in value]
    return value if isinstance(value, Mapping) else {EVERY_CONTEST: value}


Tables = Annotated[list[Source] | dict[str, Source], BeforeValidator(_several)]
_OR_ALL = BeforeValidator(_for_every_contest)


class VotingRightsSpec(Shared):
    groups: Source = file(
        ..., "Each precinct's people by group, or a voter file with race.", "GROUPS"
    )
    results: Tables = file(
        ..., "Votes by precinct: a file for each contest, or one that has several.", "RESULTS..."
    )
    group_columns: Names = setting(
        [], "A column of GROUPS that holds a group.", "COL", flag="--group-column"
    )
    contests: Annotated[dict[str, Names], pairs("mayor=Lee,Diaz", several=True)] = setting(
        {}, "A contest, and its candidates' columns of RESULTS.", "NAME=COL,COL", flag="--contest"
    )
    abstain: bool | None = setting(
        None, "Whether GROUPS includes people who did not vote. Default: inferred for each contest."
    )
    seats: Annotated[dict[str, PositiveInt], pairs("council=3"), _OR_ALL] = setting(
        {}, "The number of seats, and of votes for each voter.", "[CONTEST=]N"
    )
    ballots: Annotated[dict[str, str], pairs("council=ballots"), _OR_ALL] = setting(
        {},
        "Who voted in a multi-seat contest: a column of ballots, another contest, or "
        f"'{FULL_BALLOTS}' if each voter is taken to have used every vote.",
        "[CONTEST=]SOURCE",
    )
    probabilities: Literal["auto", "no", "local", "overall"] = setting(
        "auto",
        "Whether groups are probabilities of race: no, local (they allow for where a voter lives), "
        "overall (they do not) or auto.",
    )
    margins_of_error: Annotated[dict[str, str], pairs("black=black_moe")] = setting(
        {},
        "A group's column of 90% margins of error. Default: its name with 'moe'.",
        "GROUP=COL",
        flag="--margin-of-error",
    )
    methods: Names = setting(
        [],
        "A method of transfers, or extreme-cases. The first gives the findings, and the rest are "
        "set beside it. Default: auto.",
        "M",
        flag="--method",
    )
    plans: Tables = file(
        [], "A district plan: each precinct's district, or districts' shapes.", flag="--plan"
    )
    plan_columns: Names = setting(
        [], "A column of GROUPS that assigns a plan's districts.", "COL", flag="--plan-column"
    )
    precincts: Source | None = file(None, "Precincts' shapes, for a plan that is shapes.")
    blocks: Source | None = file(
        None, "Points or shapes with a population, by which a split precinct is shared out."
    )
    cohesion: Annotated[float, Field(gt=0, lt=1)] = setting(
        0.6, "A group is cohesive if its preferred candidate has this share of it.", "SHARE"
    )
    homogeneous: Annotated[float, Field(gt=0, le=1)] = setting(
        0.9, "The method extreme-cases uses precincts where a group has this share.", "SHARE"
    )
    context: Context = setting(1.0, "Multiplies the assumed context effect; 0 to 3.")
    draws: DrawCount = setting(DEFAULT_DRAWS, "Number of draws.")
