"""Write the tour's inputs into a folder. This needs the test extra, and the tour does not."""

import shutil
import sys
from pathlib import Path

import geopandas
import pandas as pd
import pyreadstat
import rdata

folder = Path(shutil.copytree(Path(__file__).parents[1] / "data/example", sys.argv[1]))
for part in ("tables", "shapes", "known", "loose"):
    (folder / part).mkdir()

for name, own in {
    "first_election": "from",
    "second_election": "to",
    "truth/table": "truth",
}.items():
    table = pd.read_csv(folder / f"{name}.csv").query("district == 'Seat 01'")
    table.to_csv(folder / f"known/{own}.csv", index=False)

# Two groups and two candidates, so that the samplers are quick.
votes = pd.read_csv(folder / "known/from.csv").pivot(index="unit", columns="option", values="votes")
later = pd.read_csv(folder / "known/to.csv").query("option == 'Anchor'").set_index("unit")["votes"]
everyone = votes.sum(axis=1)
groups = pd.DataFrame({"Town": votes["Anchor"], "Country": everyone - votes["Anchor"]})
groups.to_csv(folder / "groups.csv")
pd.DataFrame({"Ash": later, "Birch": everyone - later}).to_csv(folder / "mayor.csv")

voters = pd.read_csv(folder / "voters.csv").join(pd.read_csv(folder / "truth/choices.csv"))
voters = voters.query("district == 'Seat 01'")[::8].assign(degree=voters["education"] == "Degree")
voters[["unit", "degree"]].to_csv(folder / "few_voters.csv", index=False)
choices = voters["option"].where(voters["option"] == "Anchor", "Beacon")
pd.crosstab(voters["unit"], choices).to_csv(folder / "few_results.csv")

table, tables = groups.reset_index().astype(float), folder / "tables"
for ending, separator in {"csv": ";", "csv.gz": ",", "tsv": "\t", "csv.zip": ","}.items():
    table.to_csv(tables / f"groups.{ending}", sep=separator, index=False)
table.to_csv(tables / "groups.txt", index=False, encoding="utf-16")
table.to_parquet(tables / "groups.parquet")
table.to_excel(tables / "groups.xlsx", index=False)
pyreadstat.write_dta(table, tables / "groups.dta")
pyreadstat.write_sav(table, tables / "groups.sav")
rdata.write_rds(tables / "groups.rds", table)
rdata.write_rda(tables / "groups.RData", {"groups": table})

seats = geopandas.read_file(folder / "boundaries.geojson")
for name in ("shapes/seats.geojson", "shapes/seats.gpkg", "shapes/seats.fgb", "loose/seats.shp"):
    seats.to_file(folder / name)
seats.to_parquet(folder / "shapes/seats.parquet")
shutil.make_archive(str(folder / "shapes/seats"), "zip", folder, "loose")
