"""The settings of `transfers`."""

from typing import Annotated, Literal

from pydantic import Field

from mrp_ei.specs.shared import Context, DrawCount, EarlierResult, MergeShare, Object, Shared
from poststrat.spec import Conditions, Names, Source, Sources, file, setting

DEFAULT_DRAWS = 500
_METHODS = (
    "auto, bounds, goodman, goodman-bayes, rosen-nls, multinomial-dirichlet, greiner-quinn or king."
)
Kind = Literal["elections", "run-off", "final-round", "second-choice", "same-ballot", "groups"]


class TransfersSpec(Shared):
    before: Source = file(
        ..., "Votes, or people by group, in each unit.", "FROM", key="from", header=["unit"]
    )
    after: Source = file(..., "Votes in each unit.", key="to", header=["unit"])
    method: str = setting("auto", _METHODS)
    kind: Kind | None = setting(
        None,
        "The question: elections, run-off, final-round, second-choice, same-ballot or groups. "
        "It is inferred if not given.",
        "K",
    )
    from_where: Conditions = setting([], "Keep the matching rows of FROM.", "COL=VALUE")
    to_where: Conditions = setting([], "Keep the matching rows of TO.", "COL=VALUE")
    from_columns: Names = setting(
        [],
        "Use only this column, range or pattern of FROM, which may hold both.",
        "COL",
        flag="--from-column",
    )
    to_columns: Names = setting([], "The same, for TO.", "COL", flag="--to-column")
    parties: Source | None = file(None, "The party of each to-option.", header=["option", "party"])
    survey: Source | None = file(None, "Respondents' from/to pairs.", header=["from", "to"])
    opinion: EarlierResult = file(
        None, "A result of estimate whose frame has the from-options, as the prior.", "DIR"
    )
    known: Source | None = file(
        None, "Another election's table, as a prior.", header=["from", "to"]
    )
    zeros: Source | None = file(None, "From/to pairs that are impossible.", header=["from", "to"])
    covariates: Source | None = file(None, "Columns that describe each unit.", header=["unit"])
    electorate: Source | None = file(
        None, "Electors by unit; adds the non-voters to both sides.", header=["unit"]
    )
    place: str | None = setting(
        None, "The column of polling places, whose boxes differ only by chance.", "COL"
    )
    turnout: bool = setting(False, "Add the non-voters, from each table's column of electors.")
    lookup: Source | None = file(
        None, "FROM's stations (from) and TO's (to), where they changed.", header=["from", "to"]
    )
    from_boundaries: Source | None = file(None, "The shapes of FROM's units, in place of a lookup.")
    to_boundaries: Source | None = file(None, "The shapes of TO's units.")
    postal: Literal["auto", "allocate", "own"] = setting(
        "auto", "Postal and early votes: allocate them to stations, keep their own units, or auto."
    )
    seats: Annotated[int, Field(ge=1)] | None = setting(
        None, "Each voter has this many votes in TO; each counts as that fraction of a voter.", "N"
    )
    prior: Source | None = file(
        None, "Gamma shapes and rates for multinomial-dirichlet.", header=["from", "to"]
    )
    weighted: bool = setting(False, "Weight a regression by unit size.")
    constrained: bool = setting(False, "Keep goodman within 0 and 1.")
    pool: bool = setting(True, "Let districts inform each other.")
    merge_below: MergeShare = setting(
        0.0, "Report options under this share of a district's votes as Other.", "SHARE"
    )
    abstain: bool = setting(False, "FROM is the eligible population.")
    exclude: Names = setting([], "Report shares without this to-option.", "OPTION")
    unequal: str = setting(
        "auto", "If a unit's totals differ: scale, options (add Entered and Left) or auto."
    )
    context: Context = setting(1.0, "Multiplies the assumed context effect; 0 to 3.")
    draws: DrawCount = setting(DEFAULT_DRAWS, "Number of draws.")
    assumptions: Object = file(None, "The default model's assumptions.", flag="", key="")


class TransfersJob(TransfersSpec):
    after: Sources = file(  # type: ignore[assignment]
        ..., "Votes in each unit; a file per contest.", "TO...", key="to", header=["unit"]
    )
    method: Names = setting(["auto"], f"{_METHODS} Several are compared.", "M")  # type: ignore[assignment]
    units: bool = setting(False, "Also write units' tables and residuals.")
    polarisation: bool = setting(False, "Also write preferred candidates and polarisation.")
    extreme_cases: float | None = setting(
        None, "Also bound each row where it has this share.", "SHARE"
    )
