"""The fast engine against converged NUTS. About ten minutes."""

from common import FORMULAS, data, timed

import mrp_ei

for name, formula in FORMULAS.items():
    inputs = formula, data(name, "survey"), data(name, "frame")
    settings = {"areas": data(name, "areas"), "survey_error": 0}
    fast = mrp_ei.estimate(*inputs, **settings).summary()
    exact, seconds, _ = timed(
        lambda: mrp_ei.estimate(*inputs, **settings, engine="nuts", draws=4000)  # noqa: B023
    )
    found, exact = exact.record.diagnostics, exact.summary()
    apart, ratio = (fast["share"] - exact["share"]).abs() / exact["sd"], fast["sd"] / exact["sd"]
    print(
        f"{name}: means {apart.mean():.3f} sd apart on average, {apart.max():.3f} at worst; "
        f"{ratio.between(0.85, 1.15).mean():.0%} of sds within 15%. NUTS: {seconds:.0f} s, "
        f"R-hat {found['r_hat']:.3f}, ESS {found['ess']:.0f}, {found['divergences']} divergences"
    )
