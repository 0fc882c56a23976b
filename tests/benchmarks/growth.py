"""Growth curves against R's nls and a SciPy loop, and the mixed model against lme4."""

import shutil
import subprocess
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from statsmodels.formula.api import mixedlm

import kitsview
from kitsview.stats.longitudinal.mixed import fit_mixed
from tests.benchmarks.timing import DATA, cpu_seconds
from tests.stats.simulated_visits import series_of

LESIONS, PBC = DATA / "tumorgrowth/flat_patient_data.csv", DATA / "rdatasets/pbcseq.csv"
R_CURVES = f"""
scans <- subset(read.csv("{LESIONS}"), Lesion_vol > 0)
cat(system.time(for (own in split(scans, scans$Pt_hashID)) {{
  t <- own$T_days - min(own$T_days); y <- log(own$Lesion_vol)
  if (length(t) > 1) lm(y ~ t)
  first <- list(a = y[1], r = 2 / max(t), k = y[1] + 1.2 * (y[length(y)] - y[1]) + 0.01)
  if (length(t) > 3) {{
    try(nls(y ~ k - log(1 + (exp(k - a) - 1) * exp(-r * t)), start = first), TRUE)
    try(nls(y ~ k + (a - k) * exp(-r * t), start = first), TRUE)
  }}
}})[[1]])
"""
R_MIXED = f"""
visits <- transform(read.csv("{PBC}"), year = day / 365.25)
fit <- function() lme4::lmer(log(bili) ~ year + (year | id), visits)
cat(min(replicate(10, system.time(fit())[[1]])))
"""


def r_seconds(script):
    if not shutil.which("Rscript"):
        return np.nan
    return float(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout)


def scipy_curves(scans):
    """Like R's, it makes one attempt at each fit and no profile."""
    curves = [
        lambda t, a, r, k: k - np.log1p(np.expm1(k - a) * np.exp(-r * t)),
        lambda t, a, r, k: k + (a - k) * np.exp(-r * t),
    ]
    for _, own in scans[scans["Lesion_vol"] > 0].groupby("Pt_hashID"):
        t, y = own["T_days"].to_numpy(), np.log(own["Lesion_vol"].to_numpy())
        t = t - t.min()
        if len(t) > 1:
            np.polyfit(t, y, 1)
        for curve in curves if len(t) > 3 else ():
            with suppress(RuntimeError):
                curve_fit(curve, t, y, [y[0], 2 / t.max(), y[0] + 1.2 * (y[-1] - y[0]) + 0.01])


def report(job, ours, **peers):
    ratios = "".join(f"; {name} {s:.3f} s ({s / ours:.1f}×)" for name, s in peers.items())
    print(f"{job}: {ours:.3f} s{ratios}")


def main():
    warnings.simplefilter("ignore")
    lesions, scans = kitsview.open_cohort(LESIONS), pd.read_csv(LESIONS)
    report(
        "growth, with profiles, tables and figures",
        cpu_seconds(
            lambda: kitsview.run("growth", lesions, values="Lesion_vol", visit_times="T_days")
        ),
        R=r_seconds(R_CURVES),
        SciPy=cpu_seconds(lambda: scipy_curves(scans), 1),
    )
    visits = pd.read_csv(PBC).eval("year = day / 365.25\ny = log(bili)")
    series = series_of(pd.factorize(visits["id"])[0], *visits[["year", "y"]].to_numpy().T)
    peer = mixedlm("y ~ year", visits, groups="id", re_formula="~year")
    report(
        "REML fit",
        cpu_seconds(lambda: fit_mixed(series)),
        lme4=r_seconds(R_MIXED),
        statsmodels=cpu_seconds(peer.fit),
    )
    pbc, options = kitsview.open_cohort(PBC), {"values": "bili", "scale": "log", "event_value": 2}
    report("joint-model", cpu_seconds(lambda: kitsview.run("joint-model", pbc, **options)))


if __name__ == "__main__":
    main()
