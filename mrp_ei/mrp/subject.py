"""Whether an estimate is of an election or of an issue. This changes what is shown, no number."""

import re

from mrp_ei.mrp.result import Opinion

_INPUTS = {"past_results", "standing"}
_OUTCOME = re.compile(r"vot(e|ing)(?!d)|party|candidate|ballot|intention|^vi$", re.I)


def is_election(result: Opinion) -> bool:
    """Whether the options are rivals for each area's seat, and not answers to a question."""
    options, settings = result.options, result.settings
    if settings.chamber or settings.area_seats:
        return True
    if len(options) < 2 or settings.family == "ordered" or all(map(str.isdigit, options)):
        return False
    if options[1] == f"not {options[0]}" or {"yes", "no"} <= set(map(str.lower, options)):
        return False
    named = _OUTCOME.search(settings.formula.partition("~")[0].strip(" `"))
    return bool(named or _INPUTS & set(result.record.inputs))
