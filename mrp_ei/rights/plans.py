"""District plans, as the share of each precinct that lies in each district."""

import numpy as np
import pandas as pd

from mrp_ei.rights import precincts
from mrp_ei.rights.population import Population
from mrp_ei.specs.voting_rights import VotingRightsSpec
from poststrat import InputError, labels
from poststrat.arrays import Floats, Ints, divide, sum_by
from poststrat.choosing import select
from poststrat.errors import listing, plural
from poststrat.geography import overlaps, read_boundaries
from poststrat.geography.overlay import has_shapes
from poststrat.io import Reader, Source
from poststrat.io.files import by_name
from poststrat.people import read_sizes
from poststrat.table import Table

COLUMNS = ["plan", "district", "precinct", "weight"]


def read_plans(
    groups: Table, population: Population, spec: VotingRightsSpec, reader: Reader
) -> tuple[pd.DataFrame, dict[str, Table], list[str]]:
    """A row for each piece of a precinct in each plan; the tables read; and warnings."""
    pieces, tables, warnings = {}, {}, list[str]()
    for column in select(groups, spec.plan_columns):
        row, places = precincts.of_rows(groups)
        precinct = precincts.located(places, population.places, groups.name)[row]
        # A voter file can put one precinct's voters in several districts.
        sizes = read_sizes(groups).people if len(row) > len(places) else np.ones(len(row))
        share = divide(sizes, sum_by(row, sizes, len(places))[row])
        pieces[column] = _pieces(precinct, groups.labels(column, blanks=True), share)
    for name, source in by_name(spec.plans, "plan").items():
        if name in pieces:
            raise InputError("plans", f"two are called '{name}'", "Rename one.")
        if has_shapes(source):
            source = _overlaid(source, spec)
        tables[f"plan {name}"] = table = reader.table(source, "plan", ["unit"])
        pieces[name] = _assigned(table, population, warnings)
    for name, own in pieces.items():
        left = population.people.sum(axis=1) > 0
        left[own["precinct"]] = False
        if left.sum() == population.people.any(axis=1).sum():
            problem = "it assigns none of the groups' precincts"
            remedy = f"Use their labels, such as {listing(population.places['unit'], 3)}."
            raise InputError(f"plan '{name}'", problem, remedy)
        if left.any():
            warnings.append(
                f"Plan '{name}' puts {plural(int(left.sum()), 'precinct')} in no district: "
                f"{listing(population.places['unit'][left])}."
            )
    parts = [own.assign(plan=name)[COLUMNS] for name, own in pieces.items()]
    empty = pd.DataFrame(columns=COLUMNS).astype({"precinct": int, "weight": float})
    return pd.concat(parts, ignore_index=True) if parts else empty, tables, warnings


def _overlaid(plan: Source, spec: VotingRightsSpec) -> pd.DataFrame:

    if spec.precincts is None:
        problem = "it is shapes, and the precincts have none"
        raise InputError("the plan", problem, "Give their shapes too, with --precincts.")
    old, new = (
        read_boundaries(shapes, area=spec.columns.get(name, name))
        for shapes, name in ((spec.precincts, "unit"), (plan, "district"))
    )
    return overlaps(old, new, spec.blocks)


def _assigned(table: Table, population: Population, warnings: list[str]) -> pd.DataFrame:
    """From `unit` and `district`, or from a lookup's `from` and `to`; either may have `weight`."""
    names = ("from", "to") if table.find("from") else ("unit", "district")
    unit, district = table.labels(names[0]), table.labels(names[1], blanks=True)
    if table.find("weight"):
        weight = table.counts("weight")
        # Weights that come to more than 1 are numbers of people.
        weight = weight / np.maximum(np.bincount(unit.codes, weight), 1)[unit.codes]
    else:
        table.refuse_repeats(pd.DataFrame({names[0]: unit}))
        weight = np.ones(len(unit))
    precinct = labels.locate_rows(unit, precincts.names(population.places))
    if len(unknown := np.asarray(unit)[precinct < 0]):
        warnings.append(
            f"{table.name}: {plural(len(unknown), 'row')} with a precinct that the groups lack "
            f"({listing(unknown)}) counted for nothing."
        )
    return _pieces(precinct, district, weight)


def _pieces(precinct: Ints, district: pd.Categorical, weight: Floats) -> pd.DataFrame:
    rows = pd.DataFrame({"district": district, "precinct": precinct, "weight": weight})
    kept = rows[(precinct >= 0) & (weight > 0)].groupby(["district", "precinct"], observed=True)
    return kept.sum().reset_index().astype({"district": "str"})
