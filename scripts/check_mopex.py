"""A batch of the MOPEX basins beside their reference results, and classic AWBM beside the best known fits."""

import argparse
from pathlib import Path

import pandas as pd

import hydroke_torch as hk

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mopex", type=Path, help="the folder with reference.csv and the .dly files")
parser.add_argument("batch", type=Path, help="a batch trained on 1960:1972 and tested on 1977:1989")
options = parser.parse_args()

reference = pd.read_csv(options.mopex / "reference.csv", dtype={"gauge": str}, index_col="gauge")
ours = pd.read_csv(options.batch / "summary.csv", dtype={"name": str}, index_col="name")
print(f"Finished: {(ours['status'] == 'finished').sum()} of {len(reference)}")
for name, theirs in (("network_nse", "network_nse"), ("awbm_nse", "extended_awbm_nse")):
    print(
        f"{name}: median {ours[name].median():.3f}, lowest {ours[name].min():.3f}; "
        f"reference {reference[theirs].median():.3f} and {reference[theirs].min():.3f}"
    )
lead = ours["network_nse"] - ours[["persistence_nse", "linear_nse"]].max(axis=1)
print(f"The network's least lead over the better baseline: {lead.min():+.3f}, in {lead.idxmin()}")

periods = {"train": "1960:1972", "test": "1977:1989"}
fits = {
    gauge: hk.calibrate(hk.read_basin(options.mopex / f"{gauge}.dly"), classic=True, **periods).fit.score
    for gauge in reference.index
}
excess = pd.Series(fits) / reference["classic_awbm_sse"] - 1
print(f"Classic AWBM within 0.1% of the best known SSE: {(excess <= 0.001).sum()}; worst {excess.max():+.3%}")
