"""The settings of `frame`."""

from mrp_ei.runtime import DEFAULT_SEED
from poststrat.spec import Names, Reading, Source, Sources, file, setting

_Rules = dict[str, dict[str, str | int]]


class RakingSpec(Reading):
    """The arguments of `poststrat.rake`."""

    seed: Source | None = file(None, "People, or counts of them, by type.", flag="")
    margins: Sources = file(..., "Each area's totals.", flag="", header=[])
    use: Names = setting([], "Use only this margin.", "NAME")
    keep: Names = setting([], "Keep a seed variable that has no margin.", "NAME")
    population: str | None = setting(None, "The margin that sets each area's total.", "NAME")
    populations: Source | None = file(None, "Each area's total: area, population.")
    areas: Source | None = file(None, "Each area's region, for regional tables.")
    weights: str | None = setting(None, "The seed's column of weights.", "NAME")
    seed_by: str | None = setting(None, "Give each area the seed of its region.", "NAME")
    groups: _Rules | Source | None = file(
        None, "Which of a margin's categories holds the seed's: variable, from, to."
    )
    rank: Names = setting([], "In a conflict, meet this margin first.", "NAME")
    nearest: bool = setting(False, "In a conflict, take the nearest frame.")
    smooth: float = setting(0.0, "Spread this share of the seed over every cell.", "SHARE")


class FrameJob(RakingSpec):
    add: str | None = setting(None, "Add a variable that the census lacks.", "NAME")
    chances: Source | None = file(None, "Its shares among each type of person.")
    totals: Source | None = file(None, "Its known totals: area, option, votes.")
    remainder: bool = setting(False, "Options without totals take the rest of the people.")
    integer: bool = setting(False, "Round to whole people.")
    diagnostics: bool = setting(False, "Write tables of the fit and its misses beside the frame.")
    check: Source | None = file(None, "List where a survey's categories differ.")
    random_seed: int = setting(DEFAULT_SEED, "Seed of the random rounding.", flag="--seed")
