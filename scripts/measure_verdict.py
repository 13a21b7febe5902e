"""How often `learned` is wrong, on real weather and rivers whose stores are known.

`--set tuning` is for choosing thresholds. `--set published` uses other basins and other seeds.
Untrained controls are left out, since they have no part in `learned`.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from known_rivers import BY_HBV, RECORDS, River, calibrated_parameters, trained
from scipy.stats import binomtest
from torch import nn

import hydroke_torch as hk
from hydroke_torch.analysis.transplant import STORES
from hydroke_torch.analysis.verdict import LEAST_NSE
from hydroke_torch.runtime import one_thread

SETS = {
    "tuning": "01643000 02472000 03179000 03364000 07068000 11532500",
    "published": "01608500 01668000 02296750 03054500 03281500 03331500 03451500 05408000 05455500 06191500 "
    "07186000 07378500 08167500 08172000 09292500 12358500",
}
WITHOUT_SOIL = ("06191500", "09292500", "12358500")
"""Mountain basins whose AWBM has next to no soil to take away."""
LONG, EARLY, LATE = RECORDS
COPIES = {
    None: [(LONG, 0), (LONG, 1), (LONG, 2), (LONG, 3), (LATE, 0)],
    "slow": [(LONG, 0), (LONG, 1), (LONG, 2), (EARLY, 0), (LATE, 0)],
    "soil": [(LONG, 0), (LONG, 1), (LONG, 2), (LONG, 3), (EARLY, 0), (LATE, 0)],
    "snow": [(LONG, 0), (EARLY, 0), (LATE, 0)],
}
"""The records of each basin, for the whole river and for those that lack a store."""
HBV_COPIES = 3
NETWORKS = (("lstm", "LSTM"), ("mlp", "6-4-1"))
SCALINGS = {
    "raw": (lambda flow: flow, lambda output: output),
    "√": (np.sqrt, torch.square),
    "log": (lambda flow: np.log(flow + 0.01), lambda output: output.exp() - 0.01),
}
LINEAR_MODELS = list(product(SCALINGS, (3, 30)))


def has_store(gauge, store, folder):
    snowless = "melt_factor" not in calibrated_parameters(gauge, folder)
    return not (store == "soil" and gauge in WITHOUT_SOIL or store == "snow" and snowless)


def rivers(gauges, folder):
    for gauge, (store, copies) in product(gauges, COPIES.items()):
        if has_store(gauge, store, folder):
            for (record, copy), change in product(copies, ("held", "removed") if store else ("whole",)):
                yield River(gauge, record, copy, change, store)
    for gauge, copy in product(gauges, range(HBV_COPIES)):
        calibrated_parameters(gauge, folder, "hbv")  # here, so that two workers never write it at once
        yield River(gauge, LONG, copy, BY_HBV)


def judged(river, flow, yardstick, networks, inputs, forward, layer=None):
    """A row for each store that the river is a trial of: the verdict, and that of the first network alone."""
    found = hk.examine(
        networks, inputs, yardstick, observed=flow, forward=forward, layer=layer, controls=0, laws=False, seed=river.seed,
        **river.periods,
    )  # fmt: skip
    rows = found.verdicts.set_index("component").reindex(list(STORES))
    evidence = found.findings.evidence.query("yardstick == 'main' and seed == 0").set_index("component")
    with torch.no_grad():
        first = forward(networks[0], torch.tensor(inputs.to_numpy().copy())).flatten()
    first = pd.Series(first.numpy(), inputs.index)
    fits = all(
        hk.skill(observed=flow.loc[slice(*period.split(":"))], simulated=first)["nse"] >= LEAST_NSE
        for period in river.periods.values()
    )
    alone = (evidence["tracked"] & evidence["transplant"]).map({True: "learned", False: "other"})
    rows["alone"] = alone.reindex(rows.index).where(rows["verdict"].ne("undetermined") & fits, "undetermined")
    rows = rows.assign(store=STORES.values(), gauge=river.gauge, record=river.record, change=river.change)
    return rows[rows["store"] == river.store] if river.store else rows.dropna(subset="verdict")


def network_trial(river, flow, yardstick, network, folder):
    """Two LSTMs that agree settle the majority of three, so the third is trained only where they do not."""
    for seeds in (2, 3) if network == "lstm" else (10,):
        forecaster, inputs = trained(river, network, seeds, folder)
        rows = judged(river, flow, yardstick, forecaster.networks, inputs, forecaster.scaling.forecast)
        open_rows = rows[rows["verdict"] != "undetermined"]
        passes = open_rows[["seeds_tracked", "seeds_transplant"]].min(axis=1)
        if not (passes == 1).any():
            break
    return rows


def linear_trial(river, basin, yardstick, scaling, lags):
    """Least squares on lagged rain and flow, as a module whose units are its inputs."""
    scale, unscale = SCALINGS[scaling]
    table = basin.table.assign(
        flow=scale(basin.table["flow"]), rain=basin.table["rain"] ** (1 if scaling == "raw" else 0.5)
    )
    inputs = hk.lagged_inputs(
        table, [(name, lag + (name == "flow")) for name in ("rain", "flow") for lag in range(lags)]
    )
    training = inputs.loc[slice(*river.periods["train"].split(":"))]
    weights = torch.tensor(np.linalg.lstsq(training.assign(one=1), table["flow"][training.index])[0])
    model = nn.Sequential(nn.Identity(), nn.Linear(2 * lags, 1)).double()
    model[1].load_state_dict({"weight": weights[None, :-1], "bias": weights[-1:]})
    highest = table["flow"][training.index].max() if scaling == "log" else None  # or a storm overflows it

    def forward(model, inputs):
        return unscale(model(inputs).clamp(scale(0.0), highest))

    return judged(river, basin.table["flow"], yardstick, [model], inputs, forward, "0")


def trials_of(river, folder):
    with one_thread():
        basin, yardstick = river.basin(folder), river.yardstick(folder)
        flow, tables = basin.table["flow"], {}
        for network, name in NETWORKS[: 1 if river.change == BY_HBV else 2]:
            tables[name] = network_trial(river, flow, yardstick, network, folder)
        if river.store and river.copy == 0 and river.record != EARLY:
            refitted = hk.calibrate(basin, restarts=2, seed=river.seed, **river.periods)
            for network, name in NETWORKS:
                tables[f"{name}, AWBM refitted"] = network_trial(river, flow, refitted, network, folder)
        if river.change == "removed":
            for scaling, lags in np.random.default_rng(river.seed).permutation(LINEAR_MODELS)[:3]:
                tables[f"Linear, {lags} lags of {scaling} flow"] = linear_trial(
                    river, basin, yardstick, scaling, int(lags)
                )
    return pd.concat(tables, names=["model"]).reset_index()


def cached_trials(river, folder):
    path = Path(folder, f"{river}.csv")
    if not path.exists():
        trials_of(river, folder).to_csv(path, index=False)
    return pd.read_csv(path, dtype={"gauge": str})


def rate(hits):
    if not len(hits):
        return "–"
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return f"{hits.sum()} of {len(hits)}, {hits.mean():.0%} ({100 * low:.0f}-{100 * high:.0f})"


def learned(verdicts):
    return rate(verdicts.dropna()[lambda known: known != "undetermined"] == "learned")


def summarise(trials):
    passes = trials["linear_filter_passes"].map({True: "learned", False: "other"})
    filters = trials.assign(
        model="Linear filter", verdict=passes.mask(trials["verdict"] == "undetermined"), alone=None
    )
    trials = pd.concat([trials, filters[trials["model"] == "LSTM"]], ignore_index=True)
    trials["model"] = trials["model"].mask(trials["model"].str.startswith("Linear,"), "Linear models")
    trials["change"] = trials["change"].mask(trials["model"].str.endswith("refitted"), "held or removed")
    print(
        "| Model | The store is | Store | `learned` | One network alone | 31 years | 10 years | No verdict |"
    )
    print("| --- " * 8 + "|")
    for key, rows in trials.groupby(["model", "change", "store"]):
        long = rows["record"] == LONG
        rates = [
            learned(one)
            for one in (rows["verdict"], rows["alone"], rows["verdict"][long], rows["verdict"][~long])
        ]
        open_share = rows["verdict"].fillna("undetermined").eq("undetermined").mean()
        print("|", " | ".join([*key, *rates, f"{open_share:.0%}"]), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="published")
    parser.add_argument(
        "--folder", default="runs/trials", help="keeps the networks and the trials, to resume from"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    Path(arguments.folder).mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        jobs = [
            pool.submit(cached_trials, river, arguments.folder)
            for river in rivers(SETS[arguments.set].split(), arguments.folder)
        ]
        summarise(pd.concat([job.result() for job in jobs], ignore_index=True))
