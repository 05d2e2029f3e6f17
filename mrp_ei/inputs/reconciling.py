"""Units' results, reconciled with a voter file."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mrp_ei.inputs import postal
from mrp_ei.inputs.comparing import checked_against
from mrp_ei.inputs.counts import ONE_DISTRICT, Counts, place_names
from mrp_ei.inputs.districts import ABSTAINED
from mrp_ei.inputs.options import OptionKinds, kinds_of
from mrp_ei.inputs.survey import MOST_OPTIONS
from mrp_ei.inputs.voters import VoterFile, find_places
from poststrat import InputError, labels
from poststrat.arrays import Bools, Floats, Ints, divide, sum_by
from poststrat.errors import listing, plural
from poststrat.roles import Role

# An option with no votes was off the ballot if even a poor result would have given it this many:
# where the file says 0, and where it says nothing.
FEWEST_IF_STATED, FEWEST_IF_UNSTATED = 8.0, 2.0
# Files and counts usually differ by a few percent. Beyond this they describe different people.
USUAL_GAP = 0.1


@dataclass(frozen=True, eq=False)
class Returns:
    """For each unit of the voter file: `people`, and `votes` and `standing` (unit, option)."""

    places: pd.DataFrame
    options: list[str]
    people: Floats
    votes: Floats
    standing: Bools
    kinds: OptionKinds = field(default_factory=OptionKinds)

    @property
    def ballots(self) -> Floats:
        return np.asarray(self.votes.sum(axis=1))

    @property
    def counted(self) -> Bools:
        return self.ballots > 0

    @property
    def targets(self) -> Floats:
        """The result, scaled to the number of people in the file."""
        return divide(self.votes * self.people[:, None], self.ballots[:, None])


def _stacked(counts: Counts) -> tuple[pd.DataFrame, list[str], Floats, Bools]:
    if len(counts.options) > MOST_OPTIONS:
        problem = f"there are {len(counts.options):,} options; the limit is {MOST_OPTIONS}"
        raise InputError(counts.source, problem, "Name candidates by party, or merge small ones.")
    places, options, votes, stated = counts.stacked()
    return labels.encode_columns(places), options, votes, stated


def _standing(places: pd.DataFrame, votes: Floats, stated: Bools) -> Bools:
    ballots = votes.sum(axis=1, keepdims=True)
    poor = [np.quantile(s[s > 0], 0.1) if s.any() else 0.0 for s in divide(votes, ballots).T]
    plausible = ballots * poor < np.where(stated, FEWEST_IF_STATED, FEWEST_IF_UNSTATED)
    in_district = pd.DataFrame(votes).groupby(places["district"]).transform("sum").to_numpy()
    # Nothing is known of the ballot in a district with no results.
    unknown = ~in_district.any(axis=1, keepdims=True)
    return np.asarray((votes > 0) | (plausible & (in_district > 0)) | unknown)


def _with_postal_votes(counts: Counts, people: Floats, row: Ints) -> Counts:
    """Give postal votes to the units in which the voter file has more people than ballots."""
    sizes = [len(tally.units) for tally in counts.districts.values()]
    listed = sum_by(row[row >= 0], people[row >= 0], sum(sizes))
    marks, districts, names = postal.postal_units(counts.districts, counts.stated), {}, list[str]()
    for (name, tally), own in zip(
        counts.districts.items(), np.split(listed, np.cumsum(sizes)[:-1]), strict=True
    ):
        districts[name] = postal.allocated(replace(tally, electors=own), marks[name] & (own == 0))
        names += sorted(set(tally.units) - set(districts[name].units))
    if not names:
        return counts
    note = f"{counts.source}: the postal votes of {listing(names)} were shared among the units."
    return replace(counts, districts=districts, notes=[*counts.notes, note])


def reconcile(
    voters: VoterFile, counts: Counts, abstain: bool
) -> tuple[Returns, list[str], list[str]]:
    """The returns, with notes and warnings on how the two files differ."""
    people, places = voters.people.astype(float), voters.places
    sources = f"{voters.name} and {counts.source}"
    row = find_places(places, _stacked(counts)[0], sources)
    counts = _with_postal_votes(checked_against(counts, people, row, abstain), people, row)
    listed, options, all_votes, all_stated = _stacked(counts)
    row = find_places(places, listed, sources)
    votes, stated = all_votes[row] * (row >= 0)[:, None], all_stated[row]
    ballots, notes, warnings = votes.sum(axis=1), list(counts.notes), list(counts.warnings)
    if people[ballots > 0].sum() < people.sum() / 2 and ballots.sum() < all_votes.sum() / 2:
        raise voters.error(
            f"{'few' if ballots.any() else 'none'} of its units have votes in {counts.source}: it "
            f"has {listing(places['unit'][ballots == 0], 3)}, and that has "
            f"{listing(np.delete(listed['unit'].to_numpy(), row[row >= 0]), 3)}",
            "Use the same labels for units, and for districts, in both files.",
        )
    if (places["district"] == ONE_DISTRICT).all() and len(counts.districts) > 1:
        district = listed["district"].astype("str").to_numpy()[row]
        places = places.assign(district=labels.encode(pd.Series(np.where(row < 0, "?", district))))

    def named(table: pd.DataFrame) -> str:
        return listing(place_names(table.to_numpy()))

    counted = ballots > 0
    if not counted.all():
        warnings.append(
            f"{plural(int(people[~counted].sum()), 'voter')} in "
            f"{plural(int((~counted).sum()), 'unit')} with no result ({named(places[~counted])}) "
            "are scored by the model alone, and are in no group table."
        )
    unmatched = ~np.isin(np.arange(len(listed)), row) & all_votes.any(axis=1)
    if unmatched.any():
        warnings.append(
            f"{all_votes[unmatched].sum():,.0f} ballots in {plural(int(unmatched.sum()), 'unit')} "
            f"with nobody in the voter file ({named(listed[unmatched])}) are in no table."
        )
    if abstain:
        if labels.among(ABSTAINED, options):
            raise InputError(counts.source, f"it already has '{ABSTAINED}'", "Drop --abstain.")
        votes = np.column_stack([votes, (people - ballots).clip(0) * counted])
        stated, options = np.column_stack([stated, counted]), [*options, ABSTAINED]
        ballots = votes.sum(axis=1)
    gap = np.abs(people - ballots)[counted]
    if (gap > 1e-6).any():
        (warnings if gap.sum() > USUAL_GAP * ballots.sum() else notes).append(
            f"The file has {people[counted].sum():,.0f} voters for {ballots.sum():,.0f} ballots, "
            f"and differs from the count in {plural(int((gap > 1e-6).sum()), 'unit')} (by up to "
            f"{gap.max():,.0f}). Its voters stand for their unit's ballots. If it also lists "
            "people who did not vote, use --abstain."
        )
    voted = votes.any(axis=0)
    if not voted.all():
        warnings.append(f"Nobody in these units chose {listing(np.array(options)[~voted])}.")
    if voted.sum() < 2:
        raise InputError(counts.source, "only one option has votes", "Add the rest, or --abstain.")
    standing = _standing(places, votes, stated)
    if closed := int((~standing[counted][:, voted]).any(axis=1).sum()):
        notes.append(f"In {plural(closed, 'unit')}, an option with no votes is off the ballot.")
    added = {ABSTAINED: Role.NON_VOTING} if abstain else {}
    kinds, guesses = kinds_of(options, {**counts.stated, **added})
    return Returns(places, options, people, votes, standing, kinds), notes + guesses, warnings
