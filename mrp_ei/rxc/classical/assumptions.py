"""The priors of the classical methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    # With nothing to estimate it from, a share's variance is taken as the largest that it can be.
    unknown_variance: float = 0.25
    # A prior sd that keeps a regression's logits finite when a share is 0, and moves no others.
    logit_sd: float = 10.0

    # eiPack's Gamma prior on the Dirichlet's parameters.
    gamma_shape: float = 4.0
    gamma_rate: float = 2.0
    # The prior sd of a covariate's effect on their logs, per sd.
    covariate_sd: float = 1.0

    # Greiner–Quinn: the prior sd of the mean logits, and an inverse Wishart whose variances have
    # this mean, with this many degrees of freedom beyond its dimension.
    mean_logit_sd: float = 3.0
    mean_variance: float = 0.5
    spare_freedom: int = 4

    # King's normal before it is truncated: its means, its sds, and atanh of its correlation.
    mean_rate_sd: float = 0.5
    sd_scale: float = 0.5
    correlation_sd: float = 0.5
    # Units that agree exactly would otherwise drive an sd to zero.
    least_sd: float = 0.01


ASSUMED = Assumptions()
