"""The settings of `exit-poll`."""

from mrp_ei.specs.shared import DEFAULT_DRAWS, DrawCount, EarlierResult, Shared, Text
from poststrat.spec import Names, Source, file, setting


class ExitPollSpec(Shared):
    formula: str = setting(..., "Such as '~ bs(age, df=4) + race + (1|county)'.")
    voters: Source = file(..., "One row for each voter: unit and covariates.", "VOTERS")
    results: Source = file(..., "Votes in each unit.", "RESULTS", header=["unit"])
    survey: Source | None = file(
        None, "Individual answers: option and covariates.", header=["option"]
    )
    opinion: EarlierResult = file(
        None, "A result of estimate, as a prior through its frame's variables.", "DIR"
    )
    by: Names = setting([], "Report by this column. Default: the formula's labels.", "COL")
    transfers: str | None = setting(None, "Also write transfers.csv, from this column.", "COL")
    model: str = setting("full", "full or averaged-binomial.")
    engine: str = setting("laplace", "laplace (fast) or nuts (exact).")
    abstain: bool = setting(False, "The voter file also lists people who did not vote.")
    scheduler: str | None = setting(None, "Work on this Dask cluster.", "ADDRESS")
    scratch: Text | None = setting(
        None, "Folder for working files, which a cluster's workers must see.", "DIR"
    )
    draws: DrawCount = setting(DEFAULT_DRAWS, "Number of draws.")


class ExitPollJob(ExitPollSpec):
    predict: Source | None = file(None, "Also score these other people, in predictions.csv.")
    keep: Names = setting([], "Copy this column of theirs beside the scores.", "COL")
    add_to_frame: str | None = setting(
        None, "Add the vote to the project's frame, under this name.", flag=""
    )
