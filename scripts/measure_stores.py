"""How often the store experiments are wrong, on real weather and made-up rivers of many structures.

`--basins tuning` is for choosing thresholds, and `--basins published` gives the tables of docs/error-rates.md.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from known_rivers import ALIKE, HAS, LACKS, PARTS, River, as_model, true_effects
from scipy.stats import binomtest
from trial_networks import (
    BASINS,
    PERIODS,
    STRUCTURES,
    basin_with,
    climates_of,
    trained,
    trained_together,
    weather_of,
)

import hydroke_torch as hk
from hydroke_torch.runtime import one_thread
from hydroke_torch.stores.rules import FLOORS, LEAST_LATE_SHARE
from hydroke_torch.verdict.evidence import STORE_OF

MODELS_A_BASIN = 14
CLEARLY = 1.5
"""Times the floor."""
HAND_WRITTEN, NETWORKS = "Hand-written", {"lstm": "LSTM", "mlp": "6-4-1"}


def shuffled_rivers(gauge):
    """Each part comes at least twice, in other company in each basin."""
    random = np.random.default_rng(int(gauge))
    names = {
        store: random.permutation(np.resize([part.__name__ for part in PARTS[store]], MODELS_A_BASIN))
        for store in PARTS
    }
    return [
        River(gauge, *map(str, parts))
        for parts in zip(names["snow"], names["soil"], names["slow"], strict=True)
    ]


def truth_of(river, weather, periods=PERIODS):
    """A row for each store: what the river is built with, and its effect by the plain loop."""
    effects = true_effects(
        river.on(weather), weather, *(slice(*period.split(":")) for period in periods.values())
    )
    rows = [(river.gauge, getattr(river, store), river.truth(store), effects[store]) for store in FLOORS]
    table = pd.DataFrame(rows, pd.Index(FLOORS, name="store"), ["gauge", "part", "truth", "true_effect"])
    lasts = (table.index != "slow") | (effects["late"] >= LEAST_LATE_SHARE * effects["slow"])
    return table.assign(times_floor=(table["true_effect"] / pd.Series(FLOORS)).where(lasts, 0))


def found_in(stores, model):
    return stores.table[stores.table["model"] == model].set_index("store")[["present", "effect", "reason"]]


def hand_written_trial(river):
    weather = weather_of(river.gauge)
    stores = hk.check_stores(as_model(river.on(weather)), basin_with(river), test=PERIODS["test"])
    return truth_of(river, weather).join(found_in(stores, "model")).assign(model=HAND_WRITTEN)


def examined(fit, networks, scaling):
    """The whole verdict, as a user gets it. Untrained controls have no part in `learned`."""
    inputs, flow = scaling.inputs(scaling.record_of(fit.basin, fit.rule)), fit.basin.table["flow"]
    options = {
        "forward": scaling.forecast,
        "laws": False,
        "train": fit.train,
        "test": fit.test,
    }
    found = hk.examine(networks, inputs, fit, observed=flow, **options)
    learned = found.verdicts["component"][found.verdicts["verdict"] == "learned"].map(STORE_OF)
    table = found_in(found.stores, "network")
    table["present"] = pd.Series(table.index.isin(learned), table.index, "boolean").where(
        table["present"].notna()
    )
    return table


def network_trials(river, folder):
    with one_thread():
        fit = hk.calibrate(basin_with(river), **PERIODS)
        found = {
            title: examined(fit, *trained(river, network, folder)) for network, title in NETWORKS.items()
        }
    found["AWBM"], truth = found_in(hk.check_stores(fit), "awbm"), truth_of(river, weather_of(river.gauge))
    return pd.concat([truth.join(table).assign(model=model) for model, table in found.items()])


def regional_trials(gauges, structure, folder):
    tables = []
    with one_thread():
        for gauge, (networks, scaling) in trained_together(gauges, structure, folder).items():
            river = River(gauge, *structure)
            found = examined(hk.calibrate(basin_with(river), **PERIODS), networks, scaling)
            tables.append(truth_of(river, weather_of(gauge)).join(found))
    return pd.concat(tables).assign(model="Regional LSTM")


def rate(successes):
    """With its 95% interval."""
    if not len(successes):
        return "–"
    count = int(successes.sum())
    low, high = binomtest(count, len(successes)).proportion_ci()
    return f"{count} of {len(successes)}, {count / len(successes):.0%} ({100 * low:.0f}-{100 * high:.0f})"


def print_table(heading, first_column, groups, cell):
    print(f"\n{heading}\n\n| {first_column} | Slow store | Soil | Snow |\n{'| --- ' * 4}|")
    for name, rows in groups:
        print("|", " | ".join([name, *(cell(rows[rows["store"] == store]) for store in FLOORS)]), "|")


def passed(rows):
    """A store that the climate gives no trial of, such as snow without frost, is not counted as untested."""
    untested = (
        rows["present"].isna() & ~rows["reason"].str.contains("test days") & rows["true_effect"].notna()
    )
    return rate(rows["present"].dropna()) + (f"; {untested.sum()} not tested" if untested.any() else "")


def closeness(rows):
    error = rows["effect"] - rows["true_effect"]
    return f"r {rows['effect'].corr(rows['true_effect']):.2f}, error {error.abs().median():.3f} ({len(rows)})"


def summarise(trials, climates):
    def by_model(rows):
        return rows.groupby("model", sort=False)

    lacking, by_hand = trials[trials["truth"] == LACKS], trials[trials["model"] == HAND_WRITTEN]
    print_table("The river lacks the store", "Model", by_model(lacking), passed)
    clear = by_hand[by_hand["times_floor"] >= CLEARLY]
    print_table(f"The true effect is {CLEARLY} times the floor or more", "Model", by_model(clear), passed)
    having = trials[(trials["truth"] == HAS) & (trials["times_floor"] >= 1)]
    print_table("The river has the store, with an effect above the floor", "Model", by_model(having), passed)
    print_table(
        "Another mechanism may behave so", "Model", by_model(trials[trials["truth"] == ALIKE]), passed
    )
    lstm = lacking[lacking["model"] == "LSTM"]
    print_table("The LSTM's false alarms", "Part", lstm.groupby("part"), passed)
    print_table("The LSTM's false alarms", "Climate", lstm.groupby(lstm["gauge"].map(climates)), passed)

    keys = ["gauge", "structure", "store"]
    paired = trials[trials["model"].isin(["LSTM", "AWBM"])].dropna(subset=["effect", "true_effect"])
    paired = paired[paired.groupby(keys)["model"].transform("size") == 2]
    print_table(
        "The effect against the true one, where both were tested", "Model", by_model(paired), closeness
    )
    print_table(
        "The median effect where the river lacks the store",
        "Model",
        by_model(paired[paired["truth"] == LACKS]),
        lambda rows: f"{rows['effect'].median():.3f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--basins", choices=BASINS, default="published")
    parser.add_argument(
        "--folder", default="runs/trials", help="keeps the networks, to resume from, and the trials"
    )
    parser.add_argument("--no-regional", action="store_true")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    folder, climates = Path(arguments.folder), climates_of(arguments.basins)
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        jobs = [
            ("", pool.submit(hand_written_trial, river))
            for gauge in climates
            for river in shuffled_rivers(gauge)
        ]
        for structure in STRUCTURES:
            name = "-".join(structure)
            jobs += [
                (name, pool.submit(network_trials, River(gauge, *structure), folder)) for gauge in climates
            ]
            if not arguments.no_regional:
                jobs.append((name, pool.submit(regional_trials, list(climates), structure, folder)))
        trials = pd.concat([job.result().assign(structure=name) for name, job in jobs]).reset_index()
    trials.to_csv(folder / f"{arguments.basins}.csv", index=False)
    summarise(trials, climates)
