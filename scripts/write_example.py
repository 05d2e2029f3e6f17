"""Write the simulated project in data/example."""

from pathlib import Path

from mrp_ei.validation.country import simulate
from mrp_ei.workflow.demo import write_inputs

country = simulate(seed=0, areas=18, precincts=12, respondents=1500)
write_inputs(country, Path(__file__).parents[1] / "data" / "example")
