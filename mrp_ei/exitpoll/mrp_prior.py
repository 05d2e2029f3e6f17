"""MRP's predictions as the prior of an exit poll."""

import numpy as np
import pandas as pd
from scipy import sparse

from mrp_ei.exitpoll import chunks
from mrp_ei.exitpoll.fit import Answers
from mrp_ei.exitpoll.likelihood import Totals
from mrp_ei.inference.logit import OFF_BALLOT
from mrp_ei.results.evidence import Poll
from poststrat import InputError, labels
from poststrat.arrays import Ints, normalised
from poststrat.errors import listing
from poststrat.matching import match_rows

# A column is the frame's variable if this share of voters have one of the frame's labels.
LEAST_MATCHED = 0.8


def _shared(poll: Poll, totals: Totals) -> list[str]:
    columns, shared = totals.passes.voters.columns, []
    for name, levels in poll.levels().items():
        if column := columns.get((name, False)):
            matched = labels.locate_rows(pd.Categorical(column.lookup), levels) >= 0
            shared += [name] if column.uses @ matched >= LEAST_MATCHED * column.uses.sum() else []
    if not shared:
        problem = f"the voter file has none of its variables ({listing(poll.levels())})"
        raise InputError(poll.name, problem, "Add such a column, with the frame's labels.")
    return shared


def answers_of(poll: Poll, totals: Totals) -> Answers:
    """Imagined respondents: the mean voter of each group that both the frame and the file have.

    Groups are by district, if the districts are the frame's areas.
    """
    voters, returns, model = totals.passes.voters, totals.returns, poll.model
    option = labels.locate(returns.options, model.options)
    if unasked := np.array(returns.options)[(option < 0) & returns.votes.any(axis=0)].tolist():
        remedy = f"{labels.hint(unasked[0], model.options)}Use the same labels in both."
        raise InputError(poll.name, f"it lacks the option {listing(unasked)}", remedy)
    shared, districts = _shared(poll, totals), returns.places["district"]
    by_area = (labels.locate(districts.cat.categories, model.frame.areas["area"]) >= 0).all()
    groups, people = poll.people(["area", *shared] if by_area else shared)

    def group_of(chunk: int) -> Ints:
        rows = voters.rows(chunk, [(name, False) for name in shared])
        rows["area"] = districts.array[voters.units(chunk)]
        return match_rows(rows[groups.columns], groups)

    sums = np.zeros((len(groups), 1 + len(totals.model.personal)))
    in_units = sparse.csr_array((len(groups), len(returns.people)))
    for chunk in range(len(voters.sizes)):
        (design, local, units), group = chunks.load(chunk, voters.folder), group_of(chunk)
        kept = group >= 0
        sums += design.sums(group, len(groups))
        places = group[kept], units[local[kept]]
        in_units = in_units + sparse.csr_array((np.ones(kept.sum()), places), shape=in_units.shape)
    occupied = sums[:, 0] > 0
    size, in_units = sums[occupied, :1], in_units[occupied]
    mean = (in_units @ totals.design + totals.model.of_columns(sums[occupied, 1:])).toarray()
    # The first coefficient is a survey's bias.
    mean[:, :1] = size
    standing = in_units @ returns.standing > 0
    chances = people[occupied][:, option] * standing * (option >= 0)
    counts = normalised(chances) * size / size.sum()
    if by_area:
        # The rest of the survey speaks of other districts, but of the same kinds of people.
        counts *= np.sqrt(people[occupied].sum() / people.sum())
    return Answers(sparse.csr_array(mean / size), poll.worth * counts, OFF_BALLOT * ~standing.T)
