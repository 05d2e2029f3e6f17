"""Write the simulated project in data/example."""

from pathlib import Path

from mrp_ei.simulation import country, towns
from mrp_ei.workflow.demo import write_inputs
from poststrat.io import write_table

folder = Path(__file__).parents[1] / "data" / "example"
write_inputs(country.simulate(seed=0, areas=18, precincts=12, respondents=1500), folder)
for name, table in towns.simulate(seed=0).items():
    write_table(table, folder / "towns" / name)
