"""A district that cannot be fitted is left out and named, and the others are kept."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from mrp_ei.inference.newton import ConvergenceError
from mrp_ei.inputs.districts import District
from poststrat import InputError
from poststrat.errors import MOST_NAMED, listing

_Out = TypeVar("_Out")


def attempt(work: Callable[..., _Out], *arguments: object) -> _Out | Exception:
    """The result, or the error if it is one that a district's numbers can cause."""
    try:
        # Overflow ends in values that are not finite, and those are refused.
        with np.errstate(all="ignore"):
            return work(*arguments)
    except (InputError, ConvergenceError) as error:
        return error.with_traceback(None)
    # Solvers and samplers report their own failures as these.
    except (np.linalg.LinAlgError, ArithmeticError, RuntimeError) as error:
        return ConvergenceError(f"The fit broke down ({error}). Check the counts.")


def sift(
    districts: Sequence[District], outcomes: Sequence[_Out | Exception]
) -> tuple[list[_Out], dict[str, str]]:
    """The results of the districts that worked, and why each of the others did not.

    Raises if none worked, or if most have bad input, which is then a fault of the whole file.
    """
    failed = {
        d.name: o for d, o in zip(districts, outcomes, strict=True) if isinstance(o, Exception)
    }
    refused = [error for error in failed.values() if isinstance(error, InputError)]
    if len(failed) == len(districts) or len(refused) > len(districts) / 2:
        raise [*refused, *failed.values()][0]
    results = [outcome for outcome in outcomes if not isinstance(outcome, Exception)]
    return results, {name: str(error) for name, error in failed.items()}


def explained(left_out: dict[str, str]) -> list[str]:
    """Warnings that name the districts left out, with one for each of the first few reasons."""
    reasons = list(dict.fromkeys(left_out.values()))
    groups = [([d for d in left_out if left_out[d] == why], why) for why in reasons[:MOST_NAMED]]
    if rest := [d for d in left_out if left_out[d] in reasons[MOST_NAMED:]]:
        groups.append((rest, "The reasons are in run.json."))
    return [
        f"District {listing(names, 30)} has no table, and is in no total. {why}"
        for names, why in groups
    ]
