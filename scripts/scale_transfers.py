"""How the time and memory of `transfers` grow: Chile 2021 beside a tenth of it, in three shapes."""

import resource
import tempfile
from pathlib import Path

from common import command, read


def one_district(table):
    return table.assign(unit=table["district"] + " " + table["unit"].astype(str)).drop(
        columns="district"
    )


def sparse(table):
    """Long, with no row for a count of 0, but at least one for each unit."""
    rows = table.melt(["district", "unit"], var_name="option", value_name="votes")
    return rows[(rows["votes"] > 0) | ~rows.duplicated(["district", "unit"])]


def tenth(table):
    return table[table["district"].isin(sorted(set(table["district"]))[::10])]


def cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


shapes = {"districts": lambda table: table, "sparse long": sparse, "one district": one_district}
with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"{side}.csv") for side in ("from", "to")]
    for shape, reshaped in shapes.items():
        for part in (tenth, lambda table: table):
            for file in files:
                table = part(read("chile_2021", file.stem))
                reshaped(table).to_csv(file, index=False)
            start = cpu()
            wall, memory = command(
                "transfers", *files, "--out", Path(folder, f"{shape} {len(table)}")
            )
            cost = f"{wall:.1f} s, {cpu() - start:.1f} CPU s, {memory:,.0f} MB"
            print(f"{shape}, {len(table):,} units: {cost}")
