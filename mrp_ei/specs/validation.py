"""The settings of `validate`, which tests either transfer methods or an exit poll."""

from pydantic import NonNegativeInt, PositiveInt

from mrp_ei.specs.shared import MergeShare, Shared
from poststrat.spec import Names, Source, Spec, file, setting


class TransferTests(Spec):
    methods: Names = setting(["auto"], "An estimator to score.", "M", flag="--method")
    estimates: Source | None = file(None, "Score this transfers.csv instead.")
    merge_below: list[MergeShare] = setting(
        [0.03, 0.0], "Merge options; 0 is full tables.", "SHARE"
    )
    pool: bool = setting(True, "Let districts inform each other.")
    parties: bool = setting(True, "Use party labels.")
    kinds: bool = setting(True, "Use a collection's kinds.")
    survey_size: NonNegativeInt = setting(0, "Add a survey simulated from the truth.")


class PollTests(Shared):
    voters: Source | None = file(None, "Test an exit poll on this voter file instead.")
    results: Source | None = file(None, "With --voters: votes in each unit.")
    formula: str | None = setting(None, "With --voters: as for exit-poll.")
    by: Names = setting([], "With --voters: groups to score.", "COL")
    model: str = setting("full", "With --voters: full or averaged-binomial.")
    abstain: bool = setting(False, "--voters also lists non-voters.")
    replications: PositiveInt = setting(100, "With --voters: simulations.")
    folds: int = setting(5, "With --voters: folds of units; 0 for none.")
    scheduler: str | None = setting(None, "With --voters: a Dask cluster.", "ADDRESS")
    scratch: str | None = setting(None, "With --voters: a folder for working files.", "DIR")


class ValidationJob(PollTests, TransferTests):
    pass
