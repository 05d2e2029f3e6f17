"""Only voters' choices are preferences, and only people are groups."""

import numpy as np
import pandas as pd
import pytest

import mrp_ei

pytestmark = pytest.mark.filterwarnings("ignore::poststrat.DataWarning")


@pytest.mark.parametrize("options", [{"abstain": True}, {"unequal": "options"}])
def test_non_voters_and_bookkeeping_are_no_candidate_and_no_group(options):
    first = np.random.default_rng(0).integers(50, 950, 30)
    people = pd.DataFrame({"unit": range(30), "north": first, "south": 1000 - first})
    votes = pd.DataFrame({"unit": range(30), "A": 0.2 * first + 9, "B": 0.3 * (1000 - first) + 7})
    votes.loc[15, ["A", "B"]] *= 4
    flows = mrp_ei.transfers(people, votes.round(), draws=100, **options)
    assert flows.matrix().idxmax(axis=1)["north"] not in ("A", "B")
    best = flows.preferred().set_index("from")
    assert best["preferred"].to_dict() == {"north": "A", "south": "B"}
    assert (best["share"] > 0.7).all()
    assert flows.polarisation()["versus_preferred"].tolist() == ["B", "A"]
