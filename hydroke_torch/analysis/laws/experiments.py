"""The experiments: storms, droughts and other climates. They record what happens, and judge nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.data.scenarios import Climate
from hydroke_torch.errors import NotTestable
from hydroke_torch.simulators.scenario import Change, Scenario, Simulator, ready_for_all, rows_of

STORMS, STORMS_FOR_WINDOWS, FEWEST_TRIALS = 200, 100, 20
SMALL_STORM_MM = 20.0
LEAD_DAYS, EFFECT_DAYS = 30, 180
WARM_CELSIUS = 4.0
DROUGHTS, DROUGHT_DAYS, DROUGHT_SEASON_DAYS = 120, 180, 45
YEAR_DAYS = 365
CLIMATES = (Climate(), Climate(rain=10), Climate(rain=-10), Climate(pet=10), Climate(temperature=2))

_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Setting:
    """The record that the experiments change.

    `weather` has `rain`, `et` and perhaps `temperature` for every day, and `warming` is what +2 °C adds to `et`.
    `wettest_day` and `runoff_ratio` come from days outside the `test` days.
    """

    weather: pd.DataFrame
    warming: pd.Series
    test: pd.DatetimeIndex
    wettest_day: float
    runoff_ratio: float

    @property
    def storm_sizes(self) -> np.ndarray:
        return np.array([SMALL_STORM_MM, *self.wettest_day * np.arange(1, 4)])


def _flows(simulators: Sequence[Simulator], scenario: Scenario) -> np.ndarray:
    """(seeds, runs, days). A simulator may stand for several seeds."""
    each = [one.run(scenario).flow.reshape(len(scenario.pasts), -1, scenario.days) for one in simulators]
    return np.concatenate(each, 1).swapaxes(0, 1)


def _spread(days: pd.DatetimeIndex, most: int, what: str) -> pd.DatetimeIndex:
    if len(days) < FEWEST_TRIALS:
        raise NotTestable(f"it needs {FEWEST_TRIALS} test days that are {what}, and has {len(days)}")
    return days[np.unique(np.linspace(0, len(days) - 1, most).round().astype(int))]


@dataclass(frozen=True, eq=False)
class Storms:
    """For each day and size, in mm: the flow that is `added` from the storm on, and how far it changes `before`.

    `peak` is the highest flow in any run, and `mean_flow` the mean without a storm.
    """

    days: pd.DatetimeIndex
    sizes: np.ndarray
    added: np.ndarray
    before: np.ndarray
    peak: float
    mean_flow: float

    @property
    def shares(self) -> np.ndarray:
        return self.added / self.sizes


def storm_days(simulators: Sequence[Simulator], setting: Setting) -> pd.DatetimeIndex:
    """Warm ones, since snow may rightly wait for longer than the experiment does."""
    days = (ready_for_all(simulators, LEAD_DAYS + EFFECT_DAYS) + (LEAD_DAYS + 1) * _DAY).intersection(
        setting.test
    )
    if "temperature" in setting.weather:
        days = days[setting.weather["temperature"][days] > WARM_CELSIUS]
    most = STORMS_FOR_WINDOWS if any(one.abilities.window for one in simulators) else STORMS
    return _spread(days, most, f"warm, with an unbroken past and {EFFECT_DAYS} days of weather after them")


def add_storms(seeds: Sequence[Simulator], days: pd.DatetimeIndex, sizes: np.ndarray) -> list[Storms]:
    """One storm to a run, beside a run with none."""
    starts = (days - (LEAD_DAYS + 1) * _DAY).repeat(1 + len(sizes))
    rain = np.zeros((len(starts), LEAD_DAYS + EFFECT_DAYS))
    rain[:, LEAD_DAYS] = np.tile([0, *sizes], len(days))

    def storms(flow: np.ndarray) -> Storms:
        flow = flow.reshape(len(days), 1 + len(sizes), -1)
        change = flow[:, 1:] - flow[:, :1]
        added, before = change[..., LEAD_DAYS:].sum(-1), np.abs(change[..., :LEAD_DAYS]).sum(-1)
        return Storms(days, sizes, added, before, float(flow.max()), float(flow[:, 0].mean()))

    return list(
        map(storms, _flows(seeds, Scenario(starts, starts, rain.shape[1], {"rain": Change(added=rain)})))
    )


def drought_days(simulators: Sequence[Simulator], setting: Setting) -> pd.DatetimeIndex:
    """The first days without rain. Just after the height of summer, the snow is gone and no thaw is near."""
    warmth = setting.weather["temperature" if "temperature" in setting.weather else "et"].dropna()
    usual = (
        warmth.groupby(np.minimum(warmth.index.day_of_year, YEAR_DAYS))
        .mean()
        .reindex(range(1, YEAR_DAYS + 1))
    )
    smooth = pd.concat([usual] * 3).rolling(31, center=True, min_periods=1).mean().iloc[YEAR_DAYS:-YEAR_DAYS]
    days = (ready_for_all(simulators, DROUGHT_DAYS) + _DAY).intersection(setting.test)
    days = days[(days.day_of_year - smooth.idxmax()) % YEAR_DAYS <= DROUGHT_SEASON_DAYS]
    return _spread(
        days, DROUGHTS, f"in late summer, with an unbroken past and {DROUGHT_DAYS} days of weather after them"
    )


def stop_rain(seeds: Sequence[Simulator], days: pd.DatetimeIndex) -> list[pd.DataFrame]:
    """The flow in each drought, with a row for each first day."""
    scenario = Scenario(days - _DAY, days - _DAY, DROUGHT_DAYS, {"rain": Change(factor=0.0)})
    return [pd.DataFrame(flow, days) for flow in _flows(seeds, scenario)]


def run_climates(seeds: Sequence[Simulator], setting: Setting) -> list[Mapping[Climate, pd.Series]]:
    """The flow on test days in each climate. Each year is a run of its own, after up to three years of that climate.

    A network that runs on its own forecasts steps a day at a time, and forgets fast, so it gets one year. So does one
    that sees no further back.
    """
    can = seeds[0].abilities
    forgets = can.feeds_back or (can.window or np.inf) <= YEAR_DAYS
    for lead in (YEAR_DAYS,) if forgets else (3 * YEAR_DAYS, YEAR_DAYS):
        starts = _yearly_starts(seeds[0].ready(lead + YEAR_DAYS) + (lead + 1) * _DAY, setting.test)
        if len(starts) >= len(setting.test) // YEAR_DAYS:
            break
    if starts.empty:
        raise NotTestable("no test year has two unbroken years of record before its end")
    eves = (starts - (lead + 1) * _DAY).repeat(len(CLIMATES))
    rows = rows_of(setting.weather.index, eves)[:, None] + np.arange(1, lead + YEAR_DAYS + 1)
    rain, pet, warming = (
        np.tile(one, len(starts))[:, None] for one in zip(*map(_numbers, CLIMATES), strict=True)
    )
    changes = {"rain": Change(rain), "et": Change(pet, (warming != 0) * setting.warming.to_numpy()[rows])}
    changes["temperature"] = Change(added=warming)
    flows = _flows(seeds, Scenario(eves, eves, lead + YEAR_DAYS, changes))[..., lead:]
    by_climate = flows.reshape(len(flows), len(starts), len(CLIMATES), YEAR_DAYS).swapaxes(1, 2)
    dates = setting.weather.index[rows[:: len(CLIMATES), lead:].ravel()]
    kept = ~dates.duplicated() & dates.isin(setting.test)
    dates = dates[kept]
    return [
        {climate: pd.Series(flow.ravel()[kept], dates) for climate, flow in zip(CLIMATES, seed, strict=True)}
        for seed in by_climate
    ]


def _numbers(climate: Climate) -> tuple[float, float, float]:
    return 1 + climate.rain / 100, 1 + climate.pet / 100, climate.temperature


def _yearly_starts(possible: pd.DatetimeIndex, test: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The first days of years that cover the test days: for each day not yet covered, the latest start up to it."""
    starts, left = [], test
    while len(left) and len(possible):
        earlier = possible[(possible <= left[0]) & (possible > left[0] - YEAR_DAYS * _DAY)]
        if len(earlier):
            starts.append(earlier[-1])
            left = left[left >= earlier[-1] + YEAR_DAYS * _DAY]
        else:
            later = possible[possible > left[0]]
            left = left[left >= later[0]] if len(later) else left[:0]
    return pd.DatetimeIndex(starts).as_unit(test.unit)
