"""Rivers whose stores are known, made from real weather, and networks trained on them.

The rivers come from a plain loop that shares no code with the model that judges them.
"""

import json
import os
import zlib
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import uniform_filter1d
from scipy.stats import triang

import hydroke_torch as hk
from hydroke_torch.study.calibrating import split_for
from hydroke_torch.study.forecasting import fit_forecaster
from hydroke_torch.study.settings import Settings

MOPEX = Path(os.environ.get("HYDROKE_DATA", Path(__file__).parents[2] / "shared" / "data")) / "mopex"
RAIN_ERROR = 0.25
"""The river runs on rain times a lognormal error of this spread, which no network sees."""
BY_HBV = "hbv"
"""The `change` of a river that has all its stores, but follows other equations than the yardstick's."""
RECORDS = {
    "1959-1989": {"train": "1960:1972", "test": "1977:1989"},
    "1969-1978": {"train": "1970:1974", "test": "1975:1978"},
    "1980-1989": {"train": "1981:1985", "test": "1986:1989"},
}


@cache
def real_basin(gauge):
    latitude = pd.read_csv(MOPEX / "basins.csv", dtype={"name": str}, index_col="name")["latitude"][gauge]
    return hk.read_basin(MOPEX / f"{gauge}.dly", latitude=latitude)


def calibrated_parameters(gauge, folder, model="awbm"):
    path = Path(folder, f"{gauge}.json" if model == "awbm" else f"{gauge}_{model}.json")
    if not path.exists():
        fit = hk.calibrate(real_basin(gauge), model=model, **RECORDS["1959-1989"])
        path.write_text(json.dumps(fit.parameters))
    return json.loads(path.read_text())


def snow_day(p, pack, precipitation, temperature):
    """The new snowpack, and the water that reaches the ground."""
    if "melt_factor" not in p:
        return pack, precipitation
    warmth = temperature - p["snow_threshold"]
    snowfall = precipitation * min(max(0.5 - warmth / 2, 0), 1)
    melt = min(pack + snowfall, p["melt_factor"] * max(warmth, 0))
    return pack + (snowfall - melt), precipitation + (melt - snowfall)


def hbv_flow(p, weather):
    pack = soil = upper = lower = 0.0
    released = []
    for rain, pet, temperature in weather[["rain", "pet", "temperature"]].to_numpy().tolist():
        pack, water = snow_day(p, pack, rain, temperature)
        recharge = water * (soil / p["fc"]) ** p["beta"]
        soil += water - recharge
        recharge, soil = recharge + max(soil - p["fc"], 0), min(soil, p["fc"])
        soil = max(soil - pet * min(soil / (p["lp"] * p["fc"]), 1), 0)
        percolation = min(p["perc"], upper + recharge)
        upper, lower = upper + recharge - percolation, lower + percolation
        spill = p["k0"] * max(upper - p["uzl"], 0)
        interflow, baseflow = p["k1"] * (upper - spill), p["k2"] * lower
        upper, lower = upper - spill - interflow, lower - baseflow
        released.append(spill + interflow + baseflow)
    shares = np.diff(triang.cdf(np.arange(9), 0.5, scale=p["maxbas"]))
    return pd.Series(np.convolve(released, shares)[: len(released)], weather.index)


def awbm_loop(p, weather, held=None, runoff_ratio=None):
    """Daily flow, excess and morning stores.

    `held` gives the contents to which some stores are reset each morning. With a `runoff_ratio` there is
    no soil, and that share of the water runs off.
    """
    areas, capacities = (p["a1"], p["a2"], 1 - p["a1"] - p["a2"]), (p["c1"], p["c2"], p["c3"])
    stores = dict.fromkeys(("soil1", "soil2", "soil3", "slow", "quick", "snow"), 0.0)
    rows = []
    for day, (water, pet, temperature) in enumerate(
        weather[["rain", "pet", "temperature"]].to_numpy().tolist()
    ):
        stores |= {name: contents[day] for name, contents in (held or {}).items()}
        morning = dict(stores)
        stores["snow"], water = snow_day(p, stores["snow"], water, temperature)
        excess = 0.0
        for name, area, capacity in zip(("soil1", "soil2", "soil3"), areas, capacities, strict=True):
            wetted = max(stores[name] + water - pet * p.get("et_factor", 1), 0)
            stores[name] = min(wetted, capacity)
            excess += area * (wetted - stores[name])
        if runoff_ratio is not None:
            excess = runoff_ratio * water
        slow, quick = stores["slow"] + p["bfi"] * excess, stores["quick"] + (1 - p["bfi"]) * excess
        stores["slow"], stores["quick"] = p["k_base"] * slow, p["k_surface"] * quick
        rows.append(morning | {"released": slow + quick - stores["slow"] - stores["quick"]})
    table = pd.DataFrame(rows, weather.index)
    days = np.arange(len(table))
    return table.assign(flow=np.interp(days - p.get("delay", 0), days, table["released"], left=0))


def seasonal_mean(series):
    """For each day, the mean of the series on that day of the year, smoothed over a month."""
    day = np.minimum(series.index.day_of_year, 365)
    means = series.iloc[365:].groupby(day[365:]).mean()
    return uniform_filter1d(means.to_numpy(), 31, mode="wrap")[day - 1].tolist()


def awbm_flow(p, weather, store=None, change="whole"):
    """The flow with `store` (slow, soil or snow) "held" at its seasonal mean, "removed" or left "whole"."""
    whole = awbm_loop(p, weather)
    if change == "whole":
        return whole["flow"]
    if change == "held":
        held = {name: seasonal_mean(whole[name]) for name in whole if name.startswith(store)}
        return awbm_loop(p, weather, held)["flow"]
    if store == "soil":
        return awbm_loop(p, weather, runoff_ratio=whole["flow"].sum() / weather["rain"].sum())["flow"]
    if store == "slow":
        return awbm_loop(p | {"bfi": 0}, weather)["flow"]
    return awbm_loop({name: value for name, value in p.items() if name != "melt_factor"}, weather)["flow"]


@dataclass(frozen=True)
class River:
    """`copy` numbers rivers that differ only in their rain errors and their networks' seeds."""

    gauge: str
    record: str
    copy: int = 0
    change: str = "whole"
    store: str | None = None

    def __str__(self):
        return "_".join(
            str(part) for part in (self.gauge, self.record, self.copy, self.change, self.store) if part
        )

    @property
    def seed(self):
        return zlib.crc32(f"{self.gauge} {self.record} {self.copy}".encode())

    @property
    def periods(self):
        return RECORDS[self.record]

    def yardstick(self, folder):
        """The model of the same river with all its stores. For HBV's river, that is an AWBM calibrated to it."""
        if self.change == BY_HBV:
            return hk.calibrate(self.basin(folder), seed=self.seed, **self.periods)
        whole = replace(self, change="whole", store=None).basin(folder)
        return hk.calibrate(whole, fixed=calibrated_parameters(self.gauge, folder), **self.periods)

    def basin(self, folder):
        """The real weather, with this river's flow."""
        return _basin_of(self, folder)


@lru_cache(4)
def _basin_of(river, folder):
    real = real_basin(river.gauge)
    weather = real.table.loc[slice(*river.record.split("-"))].interpolate()
    errors = np.random.default_rng(river.seed).lognormal(-(RAIN_ERROR**2) / 2, RAIN_ERROR, len(weather))
    fallen = weather.assign(rain=weather["rain"] * errors)
    if river.change == BY_HBV:
        flow = hbv_flow(calibrated_parameters(river.gauge, folder, "hbv"), fallen)
    else:
        flow = awbm_flow(calibrated_parameters(river.gauge, folder), fallen, river.store, river.change)
    return replace(real, table=weather.assign(flow=flow), accept="runoff")  # held snow never runs out


@lru_cache(4)
def trained(river, network, seeds, folder):
    """The first `seeds` networks of a default study of the river, and their inputs. Weights are kept in `folder`."""
    basin = river.basin(folder)
    settings = Settings.of({"network": network, "seeds": seeds, "seed": river.seed, **river.periods})
    split = split_for(basin, settings)
    path = Path(folder, f"{river}_{network}_{seeds}.pt")
    # One epoch is enough to build the networks and the scaling that saved weights belong to.
    effort = replace(settings, epochs=1) if path.exists() else settings
    forecaster, _ = fit_forecaster(split, effort)
    if not path.exists():
        torch.save([one.state_dict() for one in forecaster.networks], path)
    for one, weights in zip(forecaster.networks, torch.load(path), strict=True):
        one.load_state_dict(weights)
    return forecaster, forecaster.scaling.inputs(split.rule.inputs(basin, filled=True))
