"""What a scenario supposes, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from mrp_ei.mrp.result import Opinion
from mrp_ei.plot.digits import percent
from mrp_ei.report.parts import joined


def _changes(case: Mapping[str, Any]) -> Iterator[str]:
    if "results" in case:
        yield "the results are those in a file"
    for option, share in case.get("national", {}).items():
        yield f"{option} is on {percent(share, 1)}"
    for option, change in case.get("swing", {}).items():
        yield f"{option} is {'up' if change > 0 else 'down'} {100 * abs(change):g} points"
    for variable, groups in case.get("turnout", {}).items():
        for group, factor in groups.items():
            yield f"turnout is multiplied by {factor:g} where {variable} is “{group}”"
    where = f" in {joined(case['within'])}" if case.get("within") else ""
    for source, targets in case.get("move", {}).items():
        for target, share in targets.items():
            yield f"{percent(share)} of the voters for {source} move to {target}{where}"
    for option in case.get("undecided", []):
        yield f"“{option}” divide as the others in their area do"
    for option in case.get("stand_down", []):
        yield f"{option} stands down{where}"
    for options, share in case.get("squeeze", {}).items():
        allies = joined(options.split(","))
        yield f"{percent(share)} of the voters for {allies} back the best placed{where}"


def supposed(result: Opinion) -> str:
    """Nothing, for an estimate as it was fitted."""
    return joined([words for case in result.facts.scenario for words in _changes(case)])
