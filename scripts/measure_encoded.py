"""How often `encoded` is wrong, on real forcing where the truth is known.

`--set tuning` is for choosing thresholds. `--set published` uses other basins and other seeds.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch
from measure_stores import rate
from scipy.signal import lfilter
from trial_networks import DATA

import hydroke_torch as hk
from hydroke_torch.api.calibrate import split_for
from hydroke_torch.basin.periods import Period
from hydroke_torch.networks.forecaster import Forecaster
from hydroke_torch.results.settings import Settings
from hydroke_torch.runtime import one_thread
from hydroke_torch.training.seeds import SHORT_EPOCHS, fit_forecaster

SETS = {
    "tuning": (("01643000", "02472000", "03179000", "03364000", "07068000", "11532500"), 0),
    "published": (
        ("01668000", "03054500", "03331500", "03451500", "05455500", "07186000", "07378500", "02296750"),
        100_000,
    ),
}
QUESTIONS = ["tracked", "beats_untrained", "beats_forecast"]
COMPONENTS = ["surface_flow", "baseflow", "excess", "soil_moisture"]


def real_basin(gauge):
    listing = pd.read_csv(DATA / "mopex" / "basins.csv", dtype={"name": str}, index_col="name")
    return hk.read_basin(DATA / "mopex" / f"{gauge}.dly", latitude=listing["latitude"][gauge])


@dataclass
class River:
    """A basin with its calibrated AWBM and trained networks, and a source of randomness."""

    basin: hk.Basin
    train: Period
    test: Period
    awbm: pd.DataFrame
    forecaster: Forecaster
    inputs: pd.DataFrame
    random: np.random.Generator

    @classmethod
    def of(cls, basin, seed, seeds, periods, known=None, **options):
        run = hk.calibrate(
            basin, restarts=2, refine=False, extensions=False, seed=seed, fixed=known, **periods
        )
        if known:  # the river is that AWBM
            basin = replace(basin, table=basin.table.assign(flow=run.series["awbm"]))
        settings = Settings.of({"seed": seed, "seeds": seeds, **periods, **options})
        split = split_for(basin, settings)
        forecaster, _ = fit_forecaster(split, settings.for_training(split))
        inputs = forecaster.scaling.inputs(split.rule.inputs(basin, filled=True))
        awbm = run.components[COMPONENTS]
        return cls(basin, run.train, run.test, awbm, forecaster, inputs, np.random.default_rng(seed))

    def seed(self):
        return int(self.random.integers(2**31))

    def examine(self, networks, components, **options):
        """One row for each component."""
        options = {"observed": self.basin.table["flow"], "controls": 200} | options
        x = torch.tensor(self.inputs.to_numpy().copy())
        found = hk.examine(
            networks,
            x,
            components,
            dates=self.inputs.index,
            train=self.train,
            test=self.test,
            seed=self.seed(),
            **options,
        ).findings
        first = found.evidence[found.evidence["seed"] == 0].set_index("component")
        return found.verdicts.join(first[QUESTIONS].add_prefix("first_"), on="component")

    def noise(self):
        """Unit variance, with a memory of 10 to 100 days."""
        keep = 1 - 10 ** self.random.uniform(-2, -1)
        series = lfilter([1], [1, -keep], self.random.normal(size=len(self.awbm) + 500))[500:]
        return standard(pd.Series(series, self.awbm.index))

    def season(self):
        angle = 2 * np.pi * self.awbm.index.day_of_year.to_numpy() / 365.25
        first, second = self.random.uniform(0, 2 * np.pi, 2)
        return standard(
            pd.Series(
                np.sin(angle + first) + self.random.random() * np.sin(2 * angle + second), self.awbm.index
            )
        )

    def of_forecast(self):
        flow = self.forecaster.scaling.predict(self.forecaster.network, self.inputs).reindex(self.awbm.index)
        level = flow.quantile(self.random.uniform(0.4, 0.9)) + 1e-3
        shapes = (
            flow,
            flow**0.5,
            np.log(flow + level / 10),
            flow.clip(upper=level),
            (flow - level).clip(lower=0),
            flow.rank(),
        )
        return standard(shapes[self.random.integers(len(shapes))])

    def smoothed_forecast(self):
        flow = self.forecaster.scaling.predict(self.forecaster.network, self.inputs)
        return flow.rolling(int(self.random.integers(5, 91)), min_periods=1).mean().reindex(self.awbm.index)

    def lagged_rain(self):
        return self.basin.table["rain"].shift(int(self.random.integers(1, 6))).reindex(self.awbm.index)

    def other_years(self):
        years = self.random.integers(1, round(len(self.awbm) / 365.25))
        series = self.awbm[self.random.choice(COMPONENTS)]
        return pd.Series(np.roll(series, round(365.25 * years)), series.index)


def standard(series):
    return (series - series.mean()) / series.std()


DECOYS = {
    "Function of the forecast + persistent noise": lambda r: (
        r.of_forecast() + r.random.uniform(0.1, 1) * r.noise()
    ),
    "Component from other years": River.other_years,
    "Purely seasonal": lambda r: r.season() + r.random.choice([0, 0.3, 1]) * r.noise(),
    "Forecast + season + noise": lambda r: (
        r.of_forecast() + r.season() + r.random.uniform(0.1, 1) * r.noise()
    ),
}


NO_STORES = {"Smoothed forecast": River.smoothed_forecast, "Lagged rain": River.lagged_rain}
"""Functions of the weather that training can make easy to read, although they are no store of the river."""


def decoys(river, count):
    """Judged with no correction for their number: the most lenient level that Holm's can reach."""
    kinds = [*DECOYS] * count + [*NO_STORES] * (count // 4)
    components = pd.concat([(DECOYS | NO_STORES)[kind](river) for kind in kinds], axis=1, ignore_index=True)
    networks, scaling = river.forecaster.networks, river.forecaster.scaling
    return river.examine(networks, components, forward=scaling.forecast, comparisons=1).assign(trial=kinds)


def untrained(river):
    kind, sizes = type(river.forecaster.network), river.forecaster.network.sizes
    networks = [
        kind(*(sizes[:2] if kind is hk.LSTM else sizes), seed=river.seed()) for _ in river.forecaster.networks
    ]
    return river.examine(networks, river.awbm, observed=None).assign(trial="Untrained networks")


def random_teacher(river):
    teacher = hk.MLP(6, 4, 1).requires_grad_(False)
    for weight in teacher.linear1.parameters():
        weight.copy_(torch.tensor(river.random.normal(0, 1.2, weight.shape)))
    teacher.output.weight.copy_(torch.tensor(river.random.choice([-1.0, 1.0], (1, 4))))
    return teacher


def students_of(river, teacher, count):
    flow = standard(hk.record(teacher, river.inputs, "output").iloc[:, 0])
    flow += river.random.normal(0, 0.1, len(flow))
    students = [hk.MLP(6, 4, 1, seed=river.seed()) for _ in range(count)]
    for student in students:
        hk.train(
            student, river.inputs[river.train.covers(flow.index)], flow, validation=0, epochs=SHORT_EPOCHS
        )
    return students, flow


def planted(river, teacher, trial):
    students, flow = students_of(river, teacher, len(river.forecaster.networks))
    return river.examine(students, hk.record(teacher, river.inputs), observed=flow).assign(trial=trial)


def load(gauge, short):
    basin = real_basin(gauge)
    if short:
        return replace(basin, table=basin.table["1980":"1989"]), {"train": "1981:1985", "test": "1986:1989"}
    return basin, {"train": "1960:1972", "test": "1977:1989"}


def mlp_trials(gauge, short, seed, seeds):
    basin, periods = load(gauge, short)
    with one_thread():
        river = River.of(basin, seed, seeds, periods)
        tables = [
            decoys(river, 16),
            *(untrained(river) for _ in range(4)),
        ]
        tables += [planted(river, random_teacher(river), "Planted: random teachers") for _ in range(2)]
        tables += [
            planted(river, one, "Planted: teachers fitted to real flow")
            for one in river.forecaster.networks[:2]
        ]
    return pd.concat(tables).assign(gauge=gauge, short=short)


KNOWN_AWBM = {
    "a1": (0.1, 0.2),
    "a2": (0.3, 0.5),
    "c1": (5, 20),
    "c2": (50, 120),
    "c3": (130, 300),
    "bfi": (0.25, 0.6),
    "k_base": (0.94, 0.985),
    "k_surface": (0.2, 0.6),
}


def planted_baseflow(basin, seed, seeds, periods):
    """LSTMs trained on the flow of a known AWBM, examined for all four of its components."""
    random = np.random.default_rng([seed, 1])
    known = {name: random.uniform(*ends) for name, ends in KNOWN_AWBM.items()}
    river = River.of(basin, seed, seeds, periods, known, network="lstm")
    found = river.examine(river.forecaster.networks, river.awbm, forward=river.forecaster.scaling.forecast)
    return found.assign(trial="Planted: " + found["component"].str.replace("_", " "))


def lstm_trials(gauge, short, seed, seeds):
    basin, periods = load(gauge, short)
    with one_thread():
        river = River.of(basin, seed, seeds, periods, network="lstm")
        tables = [decoys(river, 10), *(untrained(river) for _ in range(3 if short else 1))]
        tables += [
            planted_baseflow(basin, seed + 1000 * n, seeds, periods) for n in range(1, 3 if short else 2)
        ]
    return pd.concat(tables).assign(gauge=gauge, short=short)


def summarise(trials):
    print(
        "| Trial | n | `encoded` (95% interval) | One seed alone | Stopped at 1 / 2 / 3 / 5 | Passes 1 | Paper's rule |"
    )
    print("| --- " * 7 + "|")
    for trial, rows in trials[trials["verdict"] != "undetermined"].groupby("trial", sort=False):
        alone = rows["first_tracked"] & rows["first_beats_untrained"] & rows["first_beats_forecast"]
        stops = " / ".join(str((rows["stopped_at"] == question).sum()) for question in (1, 2, 3, 5))
        cells = (
            trial,
            len(rows),
            rate(rows["verdict"] == "encoded"),
            f"{alone.mean():.1%}",
            stops,
        )
        print(
            "|",
            *(
                f"{cell} |"
                for cell in (*cells, rate(rows["stopped_at"] != 1), f"{(rows['r'] >= 0.7).mean():.0%}")
            ),
        )
    print(f"\n{(trials['verdict'] == 'undetermined').sum()} undetermined trials are not counted.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="published")
    parser.add_argument("--network", choices=("mlp", "lstm"), default="mlp")
    parser.add_argument("--seeds", type=int, help="networks in each trial; default: as in a study")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--basins", type=int, help="use only the first so many of the set")
    parser.add_argument("--csv", help="also save every trial")
    arguments = parser.parse_args()
    gauges, first_seed = SETS[arguments.set]
    records = [(gauge, short) for gauge in gauges[: arguments.basins] for short in (False, True)]
    trials = lstm_trials if arguments.network == "lstm" else mlp_trials
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        jobs = [
            pool.submit(trials, *record, first_seed + n, arguments.seeds) for n, record in enumerate(records)
        ]
        results = pd.concat([job.result() for job in jobs])
    if arguments.csv:
        results.to_csv(arguments.csv, index=False)
    summarise(results)
