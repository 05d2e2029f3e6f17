"""The one optimiser: damped Newton steps towards a posterior mode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mrp_ei.inference.arrow import Factor
from poststrat.arrays import Floats

MOST_STEPS = 300
MOST_TRIALS = 30
# A step must deliver this fraction of the gain that its slope promises.
SUFFICIENT_GAIN = 0.1
# Parameters are logits, and no curvature holds for further than this.
LONGEST_MOVE = 2.0


class ConvergenceError(RuntimeError):
    """A fit that did not converge. No result is returned from one."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A posterior mode, and the last curvature that the climb used, perhaps the first."""

    point: Floats
    factor: Factor
    steps: int
    gradient: Floats


def maximise(
    evaluate: Callable[[Floats], tuple[float, Floats]],
    curvature: Callable[[Floats], Factor],
    start: Floats,
    tolerance: float,
    renew_every: int = 1,
    left: float = 0.0,
) -> Mode:
    """Climb a log density. `evaluate` gives its value and gradient.

    `curvature` may be any positive definite stand-in for minus the Hessian. Where it is dear,
    `renew_every` keeps it for several steps and corrects it from the gradients, as L-BFGS does.
    The climb ends when the next step's squared length, in posterior sds, is under `tolerance`,
    or under the fraction `left` of the first's.
    """
    point, length = start, 1.0
    value, gradient = evaluate(point)
    if not np.isfinite(value):
        raise ConvergenceError("The fit cannot start: its numbers overflow. Check the counts.")
    factor, history = curvature(point), list[tuple[Floats, Floats]]()
    for steps in range(MOST_STEPS):
        # The first steps move furthest, so the first curvature is kept for less long.
        if steps and (steps % renew_every == 0 or steps == renew_every // 4):
            # Two curvatures at once would set the peak of memory.
            del factor
            factor, history, length = curvature(point), [], 1.0
        step = _corrected_step(factor, gradient, history)
        promised = float(np.vdot(gradient, step))
        tolerance = tolerance if steps else max(tolerance, left * promised)
        if promised < tolerance:
            return Mode(point, factor, steps, gradient)
        # Start from the length that was best last time, so that a poor curvature costs few trials.
        length = min(1.0, length, LONGEST_MOVE / np.abs(step).max())
        step, promised = step * length, promised * length
        for _ in range(MOST_TRIALS):
            reached, new_gradient = evaluate(point + step)
            # The top of the parabola through what is known, as a fraction of this step.
            best = 0.5 / min(5.0, max(1 - (reached - value) / promised, 0.25))
            length *= best
            if reached - value >= SUFFICIENT_GAIN * promised:
                break
            step, promised = step * best, promised * best
        else:
            raise ConvergenceError("The fit stalled: no step improves it. Try a simpler model.")
        if np.vdot(step, gradient - new_gradient) > 1e-3 * promised:
            history.append((step, gradient - new_gradient))
        point, value, gradient = point + step, reached, new_gradient
    raise ConvergenceError(f"The fit did not settle in {MOST_STEPS} steps. Try a simpler model.")


def _corrected_step(
    factor: Factor, gradient: Floats, history: list[tuple[Floats, Floats]]
) -> Floats:
    if not history:
        return factor.solve(gradient)
    step, change = history[-1]
    bend = np.vdot(step, change)
    along = np.vdot(step, gradient) / bend
    rest = _corrected_step(factor, gradient - along * change, history[:-1])
    return np.asarray(rest + (along - np.vdot(change, rest) / bend) * step)
