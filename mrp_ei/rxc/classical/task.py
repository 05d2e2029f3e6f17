"""What a classical method is given."""

from dataclasses import dataclass

import numpy as np

from mrp_ei.inputs.districts import District
from mrp_ei.runtime import stream
from mrp_ei.specs.transfers import TransfersSpec
from poststrat.arrays import Floats, divide


@dataclass(frozen=True, eq=False)
class Task:
    """`covariates` is (unit, covariate). `prior` is (row, column, 2): Gamma shapes and rates."""

    district: District
    covariates: Floats
    prior: Floats | None
    spec: TransfersSpec

    def rng(self) -> np.random.Generator:
        return stream(self.spec.seed, "district", self.district.name)

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.district.x.sum(axis=1))

    def shares(self) -> tuple[Floats, Floats]:
        """Each unit's shares of the rows, and of the columns. An empty unit's are zero."""
        sizes = self.sizes[:, None]
        return divide(self.district.x, sizes), divide(self.district.y, sizes)

    def standard_covariates(self) -> Floats:
        """Those that vary in this district, centred and in its sds."""
        varying = self.covariates[:, np.ptp(self.covariates, axis=0) > 1e-9]
        return np.asarray((varying - varying.mean(axis=0)) / varying.std(axis=0))
