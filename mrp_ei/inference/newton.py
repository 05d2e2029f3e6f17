"""The one optimiser: damped Newton steps towards a posterior mode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mrp_ei.inference.arrow import Factor
from poststrat.arrays import Floats

MOST_STEPS = 300
MOST_HALVINGS = 40
# A step must deliver this fraction of the gain that its slope promises.
SUFFICIENT_GAIN = 0.1


class ConvergenceError(RuntimeError):
    """A fit that did not converge. No result is returned from one."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A posterior mode, with the curvature there: a Laplace approximation."""

    point: Floats
    factor: Factor
    value: float
    steps: int


def maximise(
    evaluate: Callable[[Floats], tuple[float, Floats]],
    curvature: Callable[[Floats], Factor],
    start: Floats,
    tolerance: float = 1e-3,
) -> Mode:
    """Climb a log density. `evaluate` gives its value and gradient.

    `curvature` may be any positive definite stand-in for minus the Hessian. The climb ends when
    the next step's squared length, in posterior sds, is under `tolerance`.
    """
    point = start
    value, gradient = evaluate(point)
    for steps in range(MOST_STEPS):
        factor = curvature(point)
        step = factor.solve(gradient)
        promised = float(np.vdot(gradient, step))
        if promised < tolerance:
            return Mode(point, factor, value, steps)
        for _ in range(MOST_HALVINGS):
            reached, new_gradient = evaluate(point + step)
            if reached - value >= SUFFICIENT_GAIN * promised:
                break
            step, promised = step / 2, promised / 2
        else:
            raise ConvergenceError("The fit stalled: no step improves it. Try a simpler model.")
        point, value, gradient = point + step, reached, new_gradient
    raise ConvergenceError(f"The fit did not settle in {MOST_STEPS} steps. Try a simpler model.")
