"""Made-up rivers whose stores are known, on real weather. They share no code with the package's models or experiments.

A river is three parts in a row: what the cold does to the rain, how much water runs off, and how that reaches the gauge.
Each part is a plain loop, and either has a store or lacks it.
"""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numba import njit

RAIN_ERROR = 0.25
"""A river runs on the rain times a lognormal error of this spread, which no network sees."""


# What the cold does. Each gives the water that reaches the ground, and the water that passes the soil by.


@njit
def no_snow(rain, temperature, size):
    return rain, 0 * rain


@njit
def snowpack(rain, temperature, size):
    water, pack = np.zeros(len(rain)), 0.0
    for day in range(len(rain)):
        snowfall = rain[day] if temperature[day] < 0 else 0.0
        melt = min(pack + snowfall, (2 + 3 * size) * max(temperature[day], 0))
        pack += snowfall - melt
        water[day] = rain[day] - snowfall + melt
    return water, 0 * rain


@njit
def snow_in_bands(rain, temperature, size):
    """Three heights, each with a pack of its own."""
    water = np.zeros(len(rain))
    for offset in (-2.0, 0.0, 2.0):
        water += snowpack(rain, temperature + offset, size)[0] / 3
    return water, 0 * rain


@njit
def _melt_without_snow(temperature, size):
    """Spring water that follows the winter's frost and the day's warmth, whatever fell."""
    melt, frost = np.zeros(len(temperature)), 0.0
    for day in range(len(temperature)):
        frost += (min(max(-temperature[day], 0), 4) - frost) / (20 + 20 * size)
        melt[day] = 0.4 * frost * max(temperature[day], 0)
    return melt


@njit
def melt_from_temperature(rain, temperature, size):
    """What falls in the cold is lost."""
    return np.where(temperature < 0, 0.0, rain) + _melt_without_snow(temperature, size), 0 * rain


@njit
def melt_beside_rain(rain, temperature, size):
    """What falls in the cold goes on as rain does, and the melt comes on top, straight to the channels."""
    return rain, 0.3 * _melt_without_snow(temperature, size)


@njit
def melt_onto_rain(rain, temperature, size):
    """The same, but the melt wets the ground, where it can push out what fell in the cold."""
    return rain + 0.3 * _melt_without_snow(temperature, size), 0 * rain


@njit
def frozen_ground(rain, temperature, size):
    """After frost, rain runs off at once."""
    sealed, frost = np.zeros(len(rain)), 0.0
    for day in range(len(rain)):
        frost = max(0.95 * frost - temperature[day], 0)
        sealed[day] = 0.8 * min(frost / (10 + 30 * size), 1)
    return rain * (1 - sealed), rain * sealed


# How much runs off. `capacity` suits the climate.


@njit
def smooth_soil(water, pet, capacity, size):
    runoff, soil = np.zeros(len(water)), 0.0
    for day in range(len(water)):
        kept = min(water[day] * (1 - (soil / capacity) ** (1.5 + 1.5 * size)), capacity - soil)
        runoff[day] = water[day] - kept
        soil = (soil + kept) * np.exp(-pet[day] / (1.5 * capacity))
    return runoff


@njit
def buckets(water, pet, capacity, size):
    runoff = np.zeros(len(water))
    for depth, area in ((0.1 * capacity, 0.15), (0.6 * capacity, 0.45), ((1 + size) * capacity, 0.4)):
        soil = 0.0
        for day in range(len(water)):
            soil = max(soil + water[day] - 0.7 * pet[day], 0)
            runoff[day] += area * max(soil - depth, 0)
            soil = min(soil, depth)
    return runoff


@njit
def fixed_share(water, pet, capacity, size):
    return (0.3 + 0.4 * size) * water


@njit
def seasonal_share(water, pet, capacity, size):
    """Less runs off after weeks of high PET, as it would from a soil, but no rain is remembered."""
    runoff, thirst = np.zeros(len(water)), 0.0
    for day in range(len(water)):
        thirst += (pet[day] - thirst) / (10 + 30 * size)
        runoff[day] = water[day] * 0.8 * np.exp(-thirst / 3)
    return runoff


@njit
def infiltration_excess(water, pet, capacity, size):
    """More runs off from a heavy day, however wet the ground."""
    return water * (0.15 + 0.7 * water / (water + 10 + 30 * size))


@njit
def recent_rain_index(water, pet, capacity, size):
    """The share follows the rain of some ten days, with no capacity and no evaporation."""
    runoff, index = np.zeros(len(water)), 0.0
    for day in range(len(water)):
        runoff[day] = water[day] * (0.15 + 0.7 * index / (index + capacity))
        index = 0.9 * index + water[day]
    return runoff


# How it reaches the gauge.


@njit
def _tank(inflow, days):
    flow, content, kept = np.zeros(len(inflow)), 0.0, np.exp(-1 / days)
    for day in range(len(inflow)):
        flow[day] = (content + inflow[day]) * (1 - kept)
        content = (content + inflow[day]) * kept
    return flow


@njit
def quick_and_slow(runoff, size):
    return 0.55 * _tank(runoff, 2.0) + 0.45 * _tank(runoff, 25 + 45 * size)


@njit
def slow_cascade(runoff, size):
    return 0.6 * _tank(runoff, 1.5) + 0.4 * _tank(_tank(runoff, 10 + 20 * size), 10 + 20 * size)


@njit
def one_quick_store(runoff, size):
    return _tank(runoff, 1.5 + 2 * size)


@njit
def fades_in_five_days(runoff, size):
    return (0.2 + 0.3 * size) * _tank(runoff, 1.0) + (0.8 - 0.3 * size) * _tank(runoff, 5.0)


@njit
def pure_delay(runoff, size):
    """Of 2 to 25 days."""
    days = 2 + int(24 * size**2)
    return np.concatenate((np.zeros(days), runoff[:-days]))


@njit
def long_flood_wave(runoff, size):
    """A triangle with a base of 8 to 28 days."""
    half = 4 + int(11 * size)
    shares = half - np.abs(np.arange(2 * half) - half + 0.5)
    return np.convolve(runoff, shares / shares.sum())[: len(runoff)]


@njit
def one_nonlinear_store(runoff, size):
    """Its outflow goes with the square of its content, so its tail is long."""
    flow, content = np.zeros(len(runoff)), 0.0
    for day in range(len(runoff)):
        content += runoff[day]
        flow[day] = content**2 / (content + 60 + 200 * size)
        content -= flow[day]
    return flow


HAS, LACKS, ALIKE = "has", "lacks", "alike"
"""`ALIKE` is another mechanism that may truly behave as the store does, so it counts as neither."""
PARTS = {
    "snow": {
        snowpack: HAS,
        snow_in_bands: HAS,
        no_snow: LACKS,
        melt_from_temperature: LACKS,
        melt_beside_rain: LACKS,
        melt_onto_rain: LACKS,
        frozen_ground: LACKS,
    },
    "soil": {
        smooth_soil: HAS,
        buckets: HAS,
        fixed_share: LACKS,
        seasonal_share: LACKS,
        infiltration_excess: LACKS,
        recent_rain_index: ALIKE,
    },
    "slow": {
        quick_and_slow: HAS,
        slow_cascade: HAS,
        one_quick_store: LACKS,
        fades_in_five_days: LACKS,
        pure_delay: LACKS,
        long_flood_wave: LACKS,
        one_nonlinear_store: ALIKE,
    },
}
BY_NAME = {part.__name__: part for parts in PARTS.values() for part in parts}


@dataclass(frozen=True)
class River:
    """The names of its three parts. Its sizes and its rain errors are drawn from those and the `gauge`."""

    gauge: str
    snow: str
    soil: str
    slow: str

    def __str__(self):
        return f"{self.gauge}-{self.snow}-{self.soil}-{self.slow}"

    @property
    def seed(self):
        return zlib.crc32(str(self).encode())

    def truth(self, store):
        return PARTS[store][BY_NAME[getattr(self, store)]]

    def on(self, weather):
        """This river in the climate of `weather`, as a function from rain, PET and temperature to flow."""
        sizes = np.random.default_rng(self.seed).random(4)
        capacity = weather["rain"].mean() * (30 + 40 * sizes[3])
        cold, ground, route = (BY_NAME[name] for name in (self.snow, self.soil, self.slow))

        def flow(rain, pet, temperature):
            water, passing = cold(rain, temperature, sizes[0])
            return route(ground(water, pet, capacity, sizes[1]) + passing, sizes[2])

        return flow

    def record(self, weather):
        """`weather` with this river's flow."""
        errors = np.random.default_rng(self.seed).lognormal(-(RAIN_ERROR**2) / 2, RAIN_ERROR, len(weather))
        return weather.assign(flow=as_model(self.on(weather))(weather.assign(rain=weather["rain"] * errors)))


def _columns(weather):
    return [weather[name].to_numpy(copy=True) for name in ("rain", "pet", "temperature")]


def as_model(flow):
    """As `hk.check_stores` takes a function."""
    return lambda weather: flow(*_columns(weather))


def true_effects(flow, weather, train, test):
    """Each store's effect, and the slow store's share on days 36 to 80, from every fifth day that suits.

    This is docs/stores.md done again the plain way: each run starts empty, four years before its day.
    """
    rain, pet, temperature = _columns(weather)
    storm = weather["rain"].loc[train].rolling(5).sum().resample("YE").max().median()
    in_test = np.flatnonzero(weather.index.isin(weather.loc[test].index))
    days = [day for day in in_test if day + 110 < len(rain)]

    def run(day, ahead, *storms):
        fallen = np.zeros(len(ahead))
        for first in storms:
            fallen[first : first + 5] = storm / 5
        past = np.arange(max(day - 1500, 0), day)
        rows = np.concatenate([past, ahead])
        return flow(np.concatenate([rain[past], fallen]), pet[rows], temperature[rows])[len(past) :] / storm

    packs = [0.0]
    for fell, warmth in zip(rain, temperature, strict=True):
        packs.append(max(packs[-1] + fell * (warmth < 1) - 2 * max(warmth - 1, 0), 0))
    warm = [
        day for day in days if max(packs[day - 9 : day + 1]) == 0 and temperature[day : day + 35].min() > 2
    ]
    slow, late, soil, snow = [], [], [], []
    for day in warm[::5]:
        none, first, second, both = (run(day, day + np.arange(80), *at) for at in ((), (0,), (20,), (0, 20)))
        slow.append((first - none)[20:].sum())
        late.append((first - none)[35:].sum())
        soil.append(((both - first) - (second - none)).sum())
    twenty_days_on = pd.Series(temperature).rolling(20).mean().shift(-19).to_numpy()
    winters = weather.index.year + (weather.index.month > 7)
    for day in [day for day in days if temperature[day - 10 : day].mean() < 0][::5]:
        winter = np.flatnonzero(winters == winters[day])
        coldest = np.sort(winter[temperature[winter].argsort(kind="stable")[:20]])
        thaws = np.flatnonzero(twenty_days_on[coldest[-1] : -90] > 4) + coldest[-1]
        if temperature[coldest].max() < -2 and len(thaws):
            spring, frozen = np.concatenate([coldest, thaws[0] + np.arange(90)]), np.resize(coldest, 110)
            snow.append(
                (run(day, spring, 0) - run(day, spring) - run(day, frozen, 0) + run(day, frozen)).sum()
            )
    effects = {"slow": slow, "soil": soil, "snow": snow, "late": late}
    return {name: np.mean(values) if values else np.nan for name, values in effects.items()}
