"""The settings of `estimate` and `cross-validate`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from mrp_ei.specs.shared import DEFAULT_DRAWS, DrawCount, Object, Shared, Text
from poststrat.notation import several
from poststrat.spec import Names, Source, Spec, file, pairs, setting

_FORMULA = "In the language of lme4 and bambi: 'vote ~ sex + (1|age) + (1|area)'."
_FRAME = "People in each area, by type."
Tables = Annotated[list[Source], BeforeValidator(several)]


class SeatSettings(Spec):
    chamber: Annotated[int, Field(ge=1)] | None = setting(
        None, "Seats in the whole chamber, for the chance of a majority.", "N"
    )
    other_seats: Annotated[dict[str, Annotated[int, Field(ge=0)]], pairs("Speaker=1")] = setting(
        {}, "Seats outside the frame that a party is taken to win.", "OPTION=N"
    )
    area_seats: str | None = setting(None, "The seats that each area's winner takes.", "COL")


class EstimateSpec(SeatSettings, Shared):
    formula: str = setting(..., _FORMULA)
    survey: Source = file(..., "One row for each respondent.", "SURVEY", header=["area"])
    frame: Object = file(..., _FRAME, "FRAME", header=["area", "count"])
    areas: Source | None = file(None, "Area-level predictors.", header=["area"])
    weights: str | None = setting(None, "The survey's weights.", "COL")
    count: str | None = setting(None, "Respondents in each row, if aggregated.", "COL")
    family: str = setting("categorical", "categorical, ordered or continuous.")
    order: Annotated[dict[str, Names], pairs("vote=low,high", several=True)] = setting(
        {}, "The order of the labels of the outcome, or of a smooth variable.", "COL=A,B"
    )
    off_scale: Names = setting(
        [], 'An answer with no place on an ordered scale. "Don\'t know" is recognised.', "OPTION"
    )
    past_results: Source | None = file(None, "Each area's last result.", header=[])
    past_vote: str | None = setting(None, "The survey's recalled vote.", "COL")
    unflatten: bool = setting(True, "Keep strongholds as strong as swing would.")
    calibrate: Tables | None = file(
        None, "National, regional or area results, with an 'sd' column if uncertain.", header=[]
    )
    given: Object = file(
        None, "An estimate of another question, whose calibration carries over.", flag="", key=""
    )
    standing: Source | None = file(
        None, "The options on each area's ballot.", header=["area", "option"]
    )
    exclude: Names = setting([], "Report shares without this option.", "OPTION")
    turnout: str | Object = setting(
        None, "A model of who votes, \"voted['yes'] ~ age\", or in Python its estimate.", "FORMULA"
    )
    smooth: Names = setting([], "Make this variable's neighbouring bands alike.", "COL")
    spatial: Object = file(None, "Boundaries, to make neighbouring areas alike.")
    poll: str | None = setting(None, "The pollster or poll of each respondent.", "COL")
    reference_poll: str | None = setting(None, "The poll to estimate for. Default: the average.")
    date: str | None = setting(None, "When each respondent was asked.", "COL")
    reference_date: Text | None = setting(None, "The date to estimate for. Default: the last.")
    track: bool = setting(
        False, "Give every group and area its own trend, and save every date's estimates."
    )
    trend: Names = setting([], "Track, with trends for only these variables.", "COL")
    priors: Annotated[dict[str, float], pairs("sex=0.5")] = setting(
        {}, "Set a term's prior scale.", "TERM=SCALE", flag="--prior"
    )
    survey_error: Annotated[float, Field(ge=0, le=10)] = setting(
        1.0, "Multiplies the allowance for unseen survey error; 0 turns it off."
    )
    by: Names = setting([], "Also report by this variable.", "COL")
    engine: str = setting("laplace", "laplace (fast) or nuts (exact).")
    draws: DrawCount = setting(DEFAULT_DRAWS, "Number of draws.")


class EstimateJob(EstimateSpec):
    formula: Annotated[Names, Field(min_length=1)] = setting(  # type: ignore[assignment]
        ..., f"{_FORMULA} One for each question."
    )
    frame: Object = file(None, _FRAME, "FRAME", header=["area", "count"])
    borrow: bool = setting(True, "Let several questions borrow from each other's answers.")


class CrossValidationSpec(EstimateSpec):
    formula: Names = setting(..., "A formula to compare.")  # type: ignore[assignment]
    folds: int = setting(5, "Sets of areas to hold out in turn.")
    draws: DrawCount = setting(200, "Number of draws, of which only the mean is used.")
