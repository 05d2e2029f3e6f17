"""The result of MRP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mrp_ei.inputs.settings import choose
from mrp_ei.inputs.targets import Results, read_results
from mrp_ei.mrp.adjustment import Adjustment
from mrp_ei.mrp.calibration import Tabulated, calibrated
from mrp_ei.results.cells import CellModel, option_column
from mrp_ei.results.draws import Draws
from mrp_ei.results.result import Result, by_each, check_groups, draws_from, effects_table, parts_of
from mrp_ei.results.transfers import TransferDraws
from mrp_ei.runtime import single_threaded_blas
from mrp_ei.specs.estimate import EstimateSpec
from mrp_ei.storage.record import Record, fingerprints
from poststrat import InputError, labels
from poststrat.arrays import Floats, divide, sum_by
from poststrat.errors import listing, plural
from poststrat.frame import cross
from poststrat.io import Source, read_table

MEAN = "mean"


def grouping(known: Sequence[str], by: str | Sequence[str], source: str) -> list[str]:
    """The frame's own spelling of variables to report by."""
    return check_groups([choose(source, "column", n, known) for n in labels.listed(by)], source)


def tabulate(tabulated: Tabulated) -> tuple[Draws, Draws | None]:
    """People by area and option, and also by the given option if the model has one."""
    model, people = tabulated.model, tabulated.people
    counts = model.labelled(model.frame.areas[["area"]], people.sum(axis=1))
    by = ["area", model.given.name] if model.given else []
    return counts, model.labelled(model.groups(by)[2], people) if by else None


def calibration_settings(results: Results | None) -> dict[str, Any]:
    if results is None:
        return {"calibrated": None}
    return {
        "calibrated": results.level or "nation",
        "areas_calibrated": int((results.place >= 0).sum()),
    }


def calibration_notes(results: Results, options: Sequence[str], sample: Floats) -> list[str]:
    """`sample` is respondents (area, option)."""
    notes = [f"Calibrated to {results.source}, by {results.level or 'nation'}.", *results.notes]
    if not results.listed.all():
        notes.append(f"It does not list {listing(np.array(options)[~results.listed])}.")
    if named := int(sample[results.closed].sum()) if sample.size else 0:
        notes.append(
            f"{plural(named, 'respondent')} named an option that had no votes in their area."
        )
    return notes


class SurveyFacts(NamedTuple):
    respondents: int
    effective_respondents: float


@dataclass(frozen=True, eq=False, repr=False)
class Opinion(Result):
    """How many people in each area choose each option.

    `counts` has every modelled option, excluded ones too. `flows` splits them by past vote.
    `sample` is respondents (area, option). `checks` holds diagnostic tables by name.
    """

    counts: Draws
    model: CellModel
    terms: pd.DataFrame
    group_sds: Draws
    flows: Draws | None
    sample: Floats
    checks: dict[str, pd.DataFrame]
    adjustment: Adjustment
    kind = "opinion"

    @property
    def settings(self) -> EstimateSpec:
        return self._settings(EstimateSpec)

    @property
    def facts(self) -> SurveyFacts:
        return self._facts(SurveyFacts)

    @property
    def options(self) -> list[str]:
        """The options that are reported."""
        return [o for o in self.model.options if o not in self.settings.exclude]

    def counts_by(self, by: str | Sequence[str] = "area") -> Draws:
        """Draws of people choosing each reported option, in any grouping of the frame."""
        by, cells = grouping(self.model.variables, by, "the frame"), self.flows or self.counts
        areas = self.model.frame.areas
        if set(by) <= {*areas.columns, *cells.labels.columns}:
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
        counts = self.counts_by(by)
        shares = counts.shares(list(counts.labels.columns[:-1])).summary(self._level(level))
        table = shares.assign(p_win=self._wins(counts).point, count=counts.point)
        # An option that is off the ballot has a share of 1e-26, which means none.
        return table.assign(**{c: table[c].mask(table[c] < 1e-15, 0) for c in table.columns[-6:]})

    def _wins(self, counts: Draws) -> Draws:
        values = counts.values.reshape(-1, len(self.options), counts.values.shape[1])
        # A known tie is shared, whichever way rounding falls.
        leads = values >= (1 - 1e-9) * values.max(axis=1, keepdims=True)
        wins = leads / leads.sum(axis=1, keepdims=True)
        return Draws.around_mean(counts.labels, wins.reshape(counts.values.shape))

    def national(self, level: float | None = None) -> pd.DataFrame:
        return self.summary([], level)

    def seat_draws(self) -> Draws:
        """Draws of the number of areas that each option leads in."""
        return self._wins(self.counts_by()).sum(["option"])

    def seats(self, level: float | None = None) -> pd.DataFrame:
        """Areas that each option leads in, and its chances of the most and of a majority."""
        seats = self.seat_draws()
        most = seats.values == seats.values.max(axis=0)
        table = seats.summary(self._level(level), "seats")
        return table.assign(
            lower=np.floor(table["lower"] + 1e-9),
            upper=np.ceil(table["upper"] - 1e-9),
            p_win=(most / most.sum(axis=0)).mean(axis=1),
            p_majority=(seats.values > seats.values.sum(axis=0) / 2).mean(axis=1),
        )

    def seat_distribution(self) -> pd.DataFrame:
        """The chance of each number of seats, for each option."""
        draws = self.seat_draws()
        seats = pd.DataFrame(draws.values.T.round().astype(int), columns=self.options)
        chances = seats.melt(var_name="option", value_name="seats").groupby("option", sort=False)
        return chances["seats"].value_counts(normalize=True).sort_index().reset_index(name="chance")

    def groups(self, by: Sequence[str], level: float | None = None) -> pd.DataFrame:
        """One long table of shares by each of several variables in turn."""
        names = grouping(self.model.variables, by, "the frame")
        return by_each({name: self.summary(name, level).drop(columns="p_win") for name in names})

    def contrast(
        self,
        variable: str,
        first: str,
        second: str,
        by: str | Sequence[str] = (),
        level: float | None = None,
    ) -> pd.DataFrame:
        """Shares in group `first` of a variable less those in `second`, and the chance it is more.

        With the variable `option`, this is one option's lead over another.
        """
        own = [] if variable == "option" else grouping(self.model.variables, variable, "the frame")
        shares, column = self.shares([*own, *labels.listed(by)]), (*own, "option")[0]
        names, others = shares.labels[column].map(labels.tidy), shares.labels.drop(columns=column)
        sides = [names == choose("the result", column, n, names.unique()) for n in (first, second)]
        code, groups = labels.distinct_rows(others, list(others.columns))
        sign: Floats = sides[0].to_numpy(float) - sides[1].to_numpy(float)
        point, values = (
            sum_by(code, (sign * part.T).T, len(groups)) for part in (shares.point, shares.values)
        )
        gap = Draws(groups, point, values).where(np.bincount(code, np.abs(sign)) == 2)
        table = gap.summary(self._level(level), "difference")
        return table.assign(p_positive=(gap.values > 0).mean(axis=1))

    def raw(self) -> pd.DataFrame:
        """The survey's own unweighted shares, in the areas that have respondents."""
        if not self.sample.size:
            return pd.DataFrame(columns=["area", "option", "share", "respondents"])
        sample = self.sample[:, self.adjustment.reported]
        size = np.broadcast_to(sample.sum(axis=1, keepdims=True), sample.shape)
        table = cross(self.model.frame.areas[["area"]], option_column(self.options)).astype("str")
        table = table.assign(share=divide(sample, size).ravel(), respondents=size.ravel())
        return table[table["respondents"] > 0].reset_index(drop=True)

    def calibrate(self, results: Source, columns: Mapping[str, str] | None = None) -> Self:
        """Shift every draw to known national, regional or area results."""
        columns = self.settings.columns if columns is None else columns
        table = read_table(results, "results", ["option"], columns)
        known = read_results(
            table, self.model.frame.areas, self.model.options, self.settings.exclude
        )
        with single_threaded_blas():
            # A second calibration adds to the first.
            again = self.record.settings["calibrated"]
            shifted = (calibrated if again else self.adjustment.apply)(self.model, known)
        record = replace(
            self.record,
            settings=self.record.settings | calibration_settings(known),
            inputs=self.record.inputs | fingerprints(calibrate=table),
            notes=self.record.notes + calibration_notes(known, self.model.options, self.sample),
        )
        counts, flows = tabulate(shifted)
        return replace(self, counts=counts, flows=flows, model=shifted.model, record=record)

    def transfers(self) -> TransferDraws:
        """Each area's table from past vote to present choice."""
        if self.flows is None:
            remedy = "Estimate with past_vote and past_results."
            raise InputError("the result", "it has no past vote", remedy)
        cells = self.flows.labels.set_axis(["district", "from", "to"], axis=1)
        flows = replace(self.flows, labels=cells).where(self.flows.point > 1e-9)
        return TransferDraws.of(flows, self.record, self.settings.exclude)

    def coefficients(self, level: float | None = None) -> pd.DataFrame:
        """Each coefficient's effect on each option's logit, in the predictors' own units.

        With two options it is the usual log-odds ratio. With more, effects sum to zero over them.
        """
        values = self.model.coefficients / self.terms["spread"].to_numpy()[:, None, None]
        if "centre" in self.terms:
            at_zero = np.tensordot(self.terms["centre"].to_numpy(), values, axes=1)
            values[self.terms["term"].eq("Intercept").argmax()] -= at_zero
        return effects_table(self.terms, self.model.options, values, self._level(level))

    def priors(self) -> pd.DataFrame:
        """Each term's prior. `estimate(priors={term: scale})` sets them."""
        return self.checks.get("priors", pd.DataFrame(columns=["term", "prior", "scale"]))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"estimates.csv": self.summary(), "national.csv": self.national()}
        tables["coefficients.csv"] = self.coefficients()
        if len(self.options) > 1:
            tables |= {"seats.csv": self.seats(), "seat_distribution.csv": self.seat_distribution()}
        if by := self.settings.by:
            tables["groups.csv"] = self.groups(by)
        if self.flows:
            flows = self.transfers()
            tables |= {"transfers.csv": flows.summary(), "national_transfers.csv": flows.national()}
        return tables | {f"{name}.csv": table for name, table in self.checks.items()}

    def _parts(self) -> dict[str, Any]:
        return {
            "terms": self.terms,
            "sample": self.sample,
            "fixed": self.adjustment.fixed,
            "past": self.adjustment.past,
            **self.model.parts(),
            **parts_of("group_sds", self.group_sds),
            **(parts_of("flows", self.flows) if self.flows else {}),
            **{f"check_{name}": table for name, table in self.checks.items()},
        }

    @classmethod
    def _from_parts(
        cls, counts: Draws, record: Record, parts: dict[str, Any], folder: Path
    ) -> Self:
        model = CellModel.from_parts(parts)
        if "offsets" not in parts:
            # Format 1 had no record of the sample.
            parts["sample"] = np.zeros((0, 0))
            parts["fixed"] = parts["past"] = model.offsets[..., 0]
        settings = record.settings
        reported = ~np.isin(model.options, settings["exclude"])
        arrays = (parts["fixed"], parts["past"], reported)
        adjustment = Adjustment(*arrays, settings["survey_error"], record.seed)
        flows = draws_from("flows", parts) if "flows" in parts else None
        checks = {
            name.removeprefix("check_"): table.astype(
                dict.fromkeys(table.select_dtypes("category"), "str")
            )
            for name, table in parts.items()
            if name.startswith("check_")
        }
        fitted = (model, parts["terms"], draws_from("group_sds", parts))
        return cls(counts, record, *fitted, flows, parts["sample"], checks, adjustment)

    def __repr__(self) -> str:
        national = self.national()[["option", "share", "lower", "upper"]].round(3)
        heading = f"Opinion in {len(self.model.frame.areas):,} areas. Nationally:"
        return f"{heading}\n{national.to_string(index=False)}"
