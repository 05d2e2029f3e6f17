"""People outside the voter file, survey respondents among them, in the model's terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.exitpoll.fit import Answers
from mrp_ei.exitpoll.model import Model
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.inputs.answers import means_no_answer
from mrp_ei.inputs.columns import BLANK
from mrp_ei.inputs.reconciling import Returns
from mrp_ei.inputs.survey import effective_weights
from mrp_ei.inputs.voters import PLACE, Key, VoterFile, find_places, read_voters
from poststrat import labels
from poststrat.arrays import Bools, Floats, Ints, sum_by
from poststrat.errors import listing, plural
from poststrat.io import Settings, Source


@dataclass(frozen=True, eq=False)
class People:
    """A chunk of people: their covariates, `design`, fitted `unit` (or -1) and ballot."""

    rows: pd.DataFrame
    design: sparse.csr_array
    unit: Ints
    standing: Bools


@dataclass(frozen=True, eq=False)
class Placer:
    """`means` (unit, column) are the fitted units' mean voters."""

    model: Model
    returns: Returns
    means: Floats

    def read(
        self,
        source: Source,
        role: str,
        folder: Path,
        columns: Settings,
        more: Sequence[Key] = (),
    ) -> VoterFile:
        coding = self.model.coding
        optional = ["unit", "weight", *map(str, coding.of_units)]
        return read_voters(source, role, [*coding.keys, *more], folder, columns, optional)

    def _rows(self, file: VoterFile, chunk: int, unit: Ints) -> pd.DataFrame:
        coding = self.model.coding
        rows = file.rows(chunk, [key for key in coding.keys if key in file.columns])
        for name in (name for name in PLACE if name in coding.of_units):
            rows[name] = file.places[name].array[file.units(chunk)]
        rows = coding.aligned(rows, file.name)
        for name in map(str, coding.of_units):
            fitted = pd.Series(coding.of_units[name].array[unit])
            if name not in rows and (unit < 0).any() and name in coding.formula.common_variables:
                problem = f"there is no column '{name}', and not everyone is in a fitted unit"
                raise file.error(problem, "Add the column.")
            fitted = fitted.where(unit >= 0)
            rows[name] = rows[name].fillna(fitted) if name in rows else fitted
        return rows

    def people(self, file: VoterFile) -> Iterator[People]:
        """A new unit's context comes from its people; a person with no unit is their own."""
        coding, returns, places = self.model.coding, self.returns, file.places
        placed = (places["unit"] != BLANK).to_numpy() & ("unit" in file.place_columns)
        fitted = np.full(len(places), -1)
        if placed.any():
            fitted[placed] = find_places(places[placed], returns.places, file.name)
        numbers = range(len(file.sizes))
        means, people = self.means[fitted], returns.people[fitted]
        if (new := placed & (fitted < 0)).any():
            sums = np.zeros((len(places), 1 + means.shape[1]))
            for chunk, place in ((chunk, file.units(chunk)) for chunk in numbers):
                design = coding.design(self._rows(file, chunk, fitted[place]))
                sums += sum_by(place, design, len(places))
            means[new], people[new] = sums[new, 1:] / sums[new, :1], sums[new, 0]
        around = self.model.context.around(means, people)

        districts = returns.places["district"].cat
        ballots = sum_by(
            districts.codes.to_numpy(), returns.standing * 1.0, len(districts.categories)
        )
        offered: Bools = np.vstack([ballots > 0, returns.standing.any(axis=0)])
        standing = offered[labels.locate(places["district"], districts.categories)]
        standing[fitted >= 0] = returns.standing[fitted[fitted >= 0]]
        for chunk, place in ((chunk, file.units(chunk)) for chunk in numbers):
            rows, own, alone = self._rows(file, chunk, fitted[place]), around[place], ~placed[place]
            if alone.any():
                selves = coding.design(rows[alone])[:, 1:]
                own[alone] = self.model.context.around(selves, np.ones(len(selves)))
            yield People(rows, self.model.person_design(rows, own), fitted[place], standing[place])

    def answers(
        self, survey: Source, folder: Path, columns: Settings
    ) -> tuple[Answers, VoterFile, dict[str, int]]:
        """A survey's evidence, and how many respondents were left out for each reason."""
        options, extra = self.returns.options, [("option", False), ("weight", True)]
        file = self.read(survey, "survey", folder, columns, extra)
        keys = [key for key in file.columns if key[0] != "weight"]
        raw = pd.concat([file.rows(i, list(file.columns)) for i in range(len(file.sizes))])
        parts = list(self.people(file))
        choice = labels.locate_rows(pd.Categorical(raw["option"]), options)
        if unknown := [o for o in sorted(set(raw["option"][choice < 0])) if not means_no_answer(o)]:
            remedy = f"{labels.hint(unknown[0], options)}Recode it, or leave it blank."
            raise file.error(f"option {listing(unknown)} is not in the results", remedy)
        if "weight" in raw and (raw["weight"].dtype != "float" or (raw["weight"] < 0).any()):
            raise file.error("column 'weight' is not all numbers of 0 or more", "Correct it.")
        weight = raw["weight"].to_numpy() if "weight" in raw else np.ones(len(raw))
        standing = np.vstack([part.standing for part in parts])
        faults = {
            f"a blank {n}": (raw[n].isna() | raw[n].isin([BLANK])).to_numpy() for n, _ in keys
        }
        faults["a blank option"] = choice < 0
        faults["no weight"] = ~(weight > 0)
        faults["an option that was not on their ballot"] = ~standing[np.arange(len(raw)), choice]
        kept, left_out = np.ones(len(raw), dtype=bool), {}
        for reason, fault in faults.items():
            if (fault & kept).any():
                left_out[reason] = int((fault & kept).sum())
            kept &= ~fault
        if not kept.any():
            problem = f"all {plural(len(raw), 'respondent')} have {' or '.join(left_out)}"
            raise file.error(problem, "Fill the columns in.")
        design = sparse.csr_array(sparse.vstack([part.design for part in parts]))[kept]
        bias = sparse.csr_array(np.ones((design.shape[0], 1)))
        counts = np.eye(len(options))[choice[kept]] * effective_weights(weight[kept])[:, None]
        design = sparse.csr_array(sparse.hstack([bias, design[:, 1:]]))
        return Answers(design, counts, OFF_BALLOT * ~standing[kept].T), file, left_out
