"""The result of MRP on a choice among options, with its seats, calibration and scenarios."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from mrp_ei.inputs.places import Results
from mrp_ei.inputs.targets import read_past_results, read_results
from mrp_ei.mrp import seats
from mrp_ei.mrp.adjustment import adjusted
from mrp_ei.mrp.calibration import Tabulated, tabulated
from mrp_ei.mrp.past_election import holders_of
from mrp_ei.mrp.result import Opinion, grouping
from mrp_ei.mrp.scenarios import Ballot, changed
from mrp_ei.results.cells import CellModel, option_column
from mrp_ei.results.draws import Draws
from mrp_ei.results.transfer_draws import TransferDraws
from mrp_ei.runtime import parallel_map, single_threaded_blas
from mrp_ei.specs.estimate import SeatSettings
from mrp_ei.specs.scenario import ScenarioSpec
from mrp_ei.specs.shared import documented
from mrp_ei.storage.record import Record, fingerprints
from poststrat import InputError, labels
from poststrat.arrays import Floats, blocks, divide, normalised
from poststrat.cells import cross
from poststrat.errors import listing, plural
from poststrat.io import Reader, Source, read_table
from poststrat.notation import several
from poststrat.spec import Reading, ReadingArguments
from poststrat.table import Table


def tabulate(found: Tabulated) -> tuple[Draws, Draws | None]:
    """People by area and option, and also by the given option if the model has one."""
    model, people = found.model, found.people
    if not model.given:
        return model.labelled(model.frame.areas[["area"]], people), None
    counts = model.labelled(model.frame.areas[["area"]], people.sum(axis=1))
    return counts, model.labelled(model.groups(["area", model.given.name])[2], people)


def calibration_settings(known: Sequence[Results]) -> dict[str, Any]:
    if not known:
        return {"calibrated": None}
    return {
        "calibrated": " and ".join(dict.fromkeys(own.level or "nation" for own in known)),
        "areas_calibrated": int(np.any([own.place >= 0 for own in known], axis=0).sum()),
    }


def calibration_inputs(tables: Sequence[Table]) -> dict[str, dict[str, str]]:
    named = {f"calibrate {i + 1}" if i else "calibrate": own for i, own in enumerate(tables)}
    return fingerprints(**named)


def calibration_notes(
    known: Sequence[Results], options: Sequence[str], sample: Floats
) -> list[str]:
    """`sample` is respondents (area, option)."""
    notes = []
    for results in known:
        within = ", within its sd" * bool(results.sd.any())
        notes += [f"Calibrated to {results.source}, by {results.level or 'nation'}{within}."]
        notes += results.notes
        if not results.listed.all():
            notes.append(f"It does not list {listing(np.array(options)[~results.listed])}.")
        if named := int(sample[results.closed].sum()) if sample.size else 0:
            who = plural(named, "respondent")
            notes.append(f"{who} named an option that had no votes in their area.")
    return notes


class Choices(Opinion):
    """How many people in each area choose each option."""

    kind = "opinion"

    @property
    def ballot(self) -> Ballot:
        """Which modelled options are reported, and which can win: non-voters cannot."""
        options = list(self.model.options)
        reported = ~np.isin(options, self.settings.exclude)
        return Ballot(options, reported, reported & self.kinds.votes(options))

    def counts_by(self, by: str | Sequence[str] = "area") -> Draws:
        """Draws of people choosing each reported option, in any grouping of the frame."""
        by, cells = grouping(self.model.variables, by, "the frame"), self.flows or self.counts
        areas = self.model.frame.areas
        if by == ["area"]:
            cells = self.counts
        elif set(by) <= {*areas.columns, *cells.labels.columns}:
            cells = self.counts if set(by) <= set(areas.columns) else cells
            row = labels.locate_rows(pd.Categorical(cells.labels["area"]), areas["area"])
            more = {name: areas[name].array[row] for name in by if name in areas}
            cells = replace(cells, labels=cells.labels.assign(**more)).sum([*by, "option"])
        else:
            cells = self.model.poststratify(by)
        reported = cells.labels["option"].isin(self.options).to_numpy()
        return cells if reported.all() else cells.where(reported)

    def shares(self, by: str | Sequence[str] = "area") -> Draws:
        """Draws of each option's share."""
        counts = self.counts_by(by)
        return counts.shares(list(counts.labels.columns[:-1]))

    def summary(self, by: str | Sequence[str] = "area", level: float | None = None) -> pd.DataFrame:
        """Each option's share and chance of leading, by area or any grouping. `by=[]`: nation."""
        counts, ballot, size = self.counts_by(by), self.ballot, len(self.options)
        votes = counts.values.reshape(-1, size, counts.values.shape[1])

        def summarised(block: slice) -> pd.DataFrame:
            own, rows = votes[block], slice(block.start * size, block.stop * size)
            point = counts.point[rows].reshape(-1, size)
            mean, drawn = normalised(point), normalised(own)
            shares = Draws(counts.labels.iloc[rows], mean.ravel(), drawn.reshape(mean.size, -1))
            wins = seats.leads(own, ballot.contenders[ballot.reported]).mean(axis=2).ravel()
            return shares.summary(self._level(level)).assign(p_win=wins, count=point.ravel())

        table = pd.concat(parallel_map(summarised, blocks(votes)), ignore_index=True)
        # An option that is off the ballot has a share of 1e-26, which means none.
        return table.assign(**{c: table[c].mask(table[c] < 1e-15, 0) for c in table.columns[-6:]})

    def contests(self, **stated: Any) -> seats.Contests:
        """Each area's votes and seats, in a chamber as `stated` here or else to `estimate`."""
        areas, ballot, counts = self.model.frame.areas, self.ballot, self.counts
        stated = {name: value for name, value in stated.items() if value is not None}
        spec = SeatSettings.taken_from(self.settings, **stated)
        names = list(counts.labels["area"].iloc[:: len(ballot.options)])
        chamber = seats.Chamber.of(areas[areas["area"].isin(names)], ballot.options, spec)
        votes = counts.values.reshape(len(names), len(ballot.options), -1)
        return seats.Contests(names, ballot.options, ballot.contenders, votes, chamber)

    @property
    def chamber(self) -> int:
        """The seats in the whole chamber."""
        return self.contests().chamber.size

    def seat_draws(self) -> Draws:
        """Draws of each option's seats, with any `other_seats`."""
        return self.contests().draws()

    def seats(
        self,
        level: float | None = None,
        *,
        chamber: int | None = None,
        other_seats: Mapping[str, int] | None = None,
    ) -> pd.DataFrame:
        """Each option's seats, and its chances of the most and of a majority.

        Parameters
        ----------
        level
            Of the intervals.
        chamber, other_seats
            The size of the whole chamber, and the seats outside the frame that parties are taken
            to win. By default, those given to `estimate`.

        Returns
        -------
        pandas.DataFrame
            `option`, `seats`, `sd`, `lower`, `upper`, `p_win` and `p_majority`. Non-voters have
            no row.

        Examples
        --------
        >>> table = opinion.seats(chamber=21, other_seats={"Anchor": 1})
        """
        contests = self.contests(chamber=chamber, other_seats=other_seats)
        return seats.totals(contests.draws(), contests.chamber.size, self._level(level))

    def seat_distribution(self) -> pd.DataFrame:
        """The chance of each number of seats, for each option."""
        return seats.distribution(self.seat_draws())

    @property
    def has_holders(self) -> bool:
        """Whether it knows who won each area last time."""
        return bool(self.adjustment.past and self.adjustment.past.holders)

    def _holders(self, past_results: Source | None) -> list[str]:
        areas, options, past = self.model.frame.areas, self.model.options, self.adjustment.past
        if past_results is not None:
            table = read_table(past_results, "past results", ["option"], self.settings.columns)
            results = read_past_results(table, areas, options, strict=False)
            holders: Sequence[str] = holders_of(results, options, self.settings.roles)
        elif past and past.holders:
            holders = past.holders
        else:
            raise InputError("the result", "it has no past winners", "Give past_results.")
        return list(np.array(holders)[areas["area"].isin(self.counts.labels["area"])].tolist())

    def gains(self, past_results: Source | None = None, level: float | None = None) -> pd.DataFrame:
        """Each option's expected holds, gains and losses among the modelled seats.

        Parameters
        ----------
        past_results
            Each area's last result. By default, that given to `estimate`.
        level
            Of the interval for the net change.

        Returns
        -------
        pandas.DataFrame
            `option`, `past_seats`, `holds`, `gains`, `losses`, and `change` with its interval.

        Examples
        --------
        >>> table = opinion.gains("first_election.csv")
        """
        return self.contests().gains(self._holders(past_results), self._level(level))

    def winners(self, past_results: Source | None = None) -> pd.DataFrame:
        """Each area's `holder` and likeliest `winner`, the `outcome` (hold or gain), and the
        chances `p_win` and `p_hold`. `past_results` is as in `gains`.
        """
        return self.contests().winners(self._holders(past_results))

    def _of(self, model: CellModel) -> Self:
        return self._with(tabulated(model), self.record)

    def raw(self) -> pd.DataFrame:
        """The survey's own unweighted shares, in the areas that have respondents."""
        if not self.sample.size:
            return pd.DataFrame(columns=["area", "option", "share", "respondents"])
        sample = self.sample[:, self.ballot.reported]
        size = np.broadcast_to(sample.sum(axis=1, keepdims=True), sample.shape)
        table = cross(self.model.frame.areas[["area"]], option_column(self.options)).astype("str")
        table = table.assign(share=divide(sample, size).ravel(), respondents=size.ravel())
        return table[table["respondents"] > 0].reset_index(drop=True)

    def _known(self, sources: Sequence[Source], reading: Reading) -> tuple[list[Results], Record]:
        """Results, and the record of an estimate that is calibrated to them."""
        if self.model.moves is not None:
            remedy = "Start from the estimate, and put every change in one scenario."
            raise InputError("the result", "it is a scenario in which voters have moved", remedy)
        reader = Reader(reading if reading.changed() else Reading.of(self.settings.columns))
        tables = {str(i): reader.table(s, "results", ["option"]) for i, s in enumerate(sources)}
        read = [*reader.checked(tables).values()]
        options = self.model.options
        areas = self.model.frame.areas
        known = [read_results(table, areas, options, self.settings.exclude) for table in read]
        settings = calibration_settings(known) if known else {}
        inputs, notes = calibration_inputs(read), calibration_notes(known, options, self.sample)
        return known, self.record.adding(settings=settings, inputs=inputs, notes=notes)

    def _with(self, found: Tabulated, record: Record) -> Self:
        counts, flows = tabulate(found)
        return replace(self, counts=counts, flows=flows, model=found.model, record=record)

    def calibrate(
        self, results: Source | Sequence[Source], columns: Mapping[str, str] | None = None
    ) -> Self:
        """Shift every draw to national, regional or area results, or to several tables at once.

        Parameters
        ----------
        results
            Tables of `option` and `votes` or `share`, with an `sd` where they are uncertain.
        columns
            Your names for standard columns. By default, those given to `estimate`.

        Returns
        -------
        Opinion

        Examples
        --------
        >>> table = opinion.calibrate("truth/results.csv").summary()
        """
        known, record = self._known(several(results), Reading.of(columns))
        with single_threaded_blas():
            # A second calibration adds to the first.
            if self.facts.calibrated or self.facts.scenario:
                return self._with(tabulated(self.model, known, record.seed), record)
            return self._with(adjusted(self.model, self.adjustment, known)[0], record)

    @documented(ScenarioSpec)
    def scenario(
        self,
        *,
        results: Source | None = None,
        national: Mapping[str, float] | None = None,
        swing: Mapping[str, float] | None = None,
        turnout: Mapping[str, Mapping[str, float]] | None = None,
        move: Mapping[str, Mapping[str, float]] | None = None,
        undecided: Sequence[str] = (),
        stand_down: Sequence[str] = (),
        squeeze: Mapping[str, float] | None = None,
        within: Sequence[str] = (),
        **reading: Unpack[ReadingArguments],
    ) -> Self:
        """The estimate as it would be after some changes, made in the order of the parameters.

        Returns
        -------
        Opinion
            With every table of an estimate, such as `seats` and `gains`.

        Examples
        --------
        >>> table = opinion.scenario(swing={"Anchor": -0.03}, stand_down="Clover").seats()
        """
        spec = ScenarioSpec.parse(
            results=results,
            national=national,
            swing=swing,
            turnout=turnout,
            move=move,
            undecided=undecided,
            stand_down=stand_down,
            squeeze=squeeze,
            within=within,
            **reading,
        )
        return self.under(spec)

    def under(self, spec: ScenarioSpec) -> Self:
        """`scenario`, from checked settings."""
        sources = [] if spec.results is None else [spec.results]
        known, record = self._known(sources, Reading.taken_from(spec))
        stated = {k: v for k, v in spec.recorded().items() if k in spec.changed()}
        stated |= {"results": known[0].source} if known else {}
        earlier = self.facts.scenario
        notes = ["This is a scenario, not a forecast."] * (not earlier)
        record = record.adding(settings={"scenario": [*earlier, stated]}, notes=notes)
        with single_threaded_blas():
            return self._with(changed(self.model, self.ballot, spec, known, record.seed), record)

    def transfers(self) -> TransferDraws:
        """Each area's table from past vote to present choice."""
        if self.flows is None:
            remedy = "Estimate with past_vote and past_results."
            raise InputError("the result", "it has no past vote", remedy)
        flows = self.flows.where(self.flows.point > 1e-9)
        return TransferDraws.of(flows, self.record, self.settings.exclude)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = super().tables()
        tables |= {"seats.csv": self.seats(), "seat_distribution.csv": self.seat_distribution()}
        if self.has_holders:
            tables |= {"gains.csv": self.gains(), "winners.csv": self.winners()}
        if self.flows:
            flows = self.transfers()
            tables |= {"transfers.csv": flows.summary(), "national_transfers.csv": flows.national()}
        return tables


def with_options(result: Opinion) -> Choices:
    """The same result, for a use that a number does not have."""
    if not isinstance(result, Choices):
        problem = "a continuous outcome has no winners, and no options to count or change"
        raise InputError("the result", problem, "Use its summary, or band it into options.")
    return result
