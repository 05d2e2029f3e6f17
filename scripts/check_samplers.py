"""Coverage of the sampled methods on two-by-two tables simulated from their own models."""

import sys
from pathlib import Path

import numpy as np
from common import timed

import mrp_ei

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "rxc"))
from test_samplers import MODELS, simulate

for method, model in MODELS.items():
    before, after, truth = simulate(model, districts=50)
    flows, seconds, _ = timed(lambda: mrp_ei.transfers(before, after, method=method))  # noqa: B023
    held = []
    for level in (0.5, 0.9):
        table = flows.summary(level).query("to == 'x'")
        held.append(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))
    print(
        f"{method}: 50% intervals hold {held[0]:.0%}, 90% {held[1]:.0%}; {seconds:.0f} s",
        flush=True,
    )
