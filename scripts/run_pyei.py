"""Fit PyEI's multinomial-Dirichlet model with eiPack's prior. Run by compare_pyei.py."""

import sys
import time

import numpy as np
from pyei.r_by_c import RowByColumnEI

given = np.load(sys.argv[1])
x, y, sizes = given["x"], given["y"], given["x"].sum(axis=1)
# PyEI's second Gamma parameter is a scale, where eiPack's is a rate.
model = RowByColumnEI("multinomial-dirichlet", lmbda1=4, lmbda2=0.5)
start = time.process_time()
model.fit(x.T / sizes, y.T / sizes, sizes.astype(int), chains=2, random_seed=1, progressbar=False)
seconds = time.process_time() - start
rates = model.sim_trace.posterior["b"].values
np.savez(sys.argv[2], shares=np.einsum("sdirc,ir->sdrc", rates, x / x.sum(axis=0)), seconds=seconds)
