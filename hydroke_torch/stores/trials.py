"""The storm that is added, and the days and the weather that it is added to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.model_under_test import ModelUnderTest, first_days
from hydroke_torch.experiments.weather import DAY, YEAR_DAYS, ExperimentWeather, spread_evenly
from hydroke_torch.metrics import DRAWS
from hydroke_torch.simulators.scenario import Change, Scenario

TRIALS, FEWEST_YEARS = 48, 2
STORM_DAYS = 5
WAIT_DAYS = 20
"""After this many days the second storm falls, the cold ends, and every store's effect starts to count."""
WARM_RUN_DAYS, COLD_RUN_DAYS = 80, 110
SNOW_FREE_DAYS, MILD_DAYS, MILD_CELSIUS = 10, 35, 2.0
SUMMER_DAYS = 45
FROSTY_DAYS, COLD_CELSIUS = 10, -2.0
SPRING_DAYS, SPRING_CELSIUS = 20, 4.0


def storm_size(weather: ExperimentWeather) -> float:
    """In mm: the median, over the training years, of a year's wettest five days."""
    rain = weather.daily["rain"][weather.train].asfreq("D")
    years = rain.rolling(STORM_DAYS).sum().groupby((rain.index - rain.index[0]).days // 365.25)
    is_whole = years.count() >= 0.8 * years.count().max()
    return float(years.max()[is_whole].median())


@dataclass(frozen=True, eq=False)
class Trials:
    """An experiment: a `scenario` of four runs from each trial day, and the `years` that those days lie in."""

    scenario: Scenario
    years: np.ndarray

    def __post_init__(self) -> None:
        if len(set(self.years)) < FEWEST_YEARS:
            raise NotTestable("the test days that suit it all lie in one year, which gives no interval")

    def redrawn(self) -> np.ndarray:
        """(draws, trials): each trial's weight in the mean, when whole years are drawn again."""
        distinct, year = np.unique(self.years, return_inverse=True)
        chances = np.full(len(distinct), 1 / len(distinct))
        counts = np.random.default_rng(0).multinomial(len(distinct), chances, DRAWS)[:, year]
        return counts / counts.sum(1, keepdims=True)


def warm_trials(models: Sequence[ModelUnderTest], weather: ExperimentWeather, storm_mm: float) -> Trials:
    """The runs have no storm, the second alone, the first alone, and both.

    Without temperature they start near midsummer, or water that waits as snow would pass for a slow store.
    """
    days = first_days(models, WARM_RUN_DAYS).intersection(weather.test)
    if "temperature" in weather.daily:
        days = days.intersection(weather.snow_free(SNOW_FREE_DAYS))
        days = days.intersection(weather.warm_for(MILD_DAYS, MILD_CELSIUS))
    else:
        days = weather.near_midsummer(days, SUMMER_DAYS, SUMMER_DAYS)
    what = f"mild and free of snow, with an unbroken past and {WARM_RUN_DAYS} days of weather after them"
    days = spread_evenly(days, TRIALS, what)
    first, second = (_storm(storm_mm, start, WARM_RUN_DAYS) for start in (0, WAIT_DAYS))
    scenario = _four_runs(days, [0 * first, second, first, first + second])
    return Trials(scenario, (days - weather.test[0]).days.to_numpy() // 365.25)


def cold_trials(models: Sequence[ModelUnderTest], weather: ExperimentWeather, storm_mm: float) -> Trials:
    """The runs stay cold without and with the storm, and then thaw without and with it."""
    if "temperature" not in weather.daily:
        raise NotTestable("the record lacks temperature")
    temperature, usable = weather.daily["temperature"], first_days(models, COLD_RUN_DAYS)
    from_midsummer = temperature.index - (weather.warmest_day % YEAR_DAYS) * DAY
    winters = pd.Series(from_midsummer.year, temperature.index)
    after_frost = temperature.index[temperature.rolling(FROSTY_DAYS).mean().shift() < 0]
    days = after_frost.intersection(usable).intersection(weather.test)

    ahead = temperature.rolling(SPRING_DAYS).mean().shift(1 - SPRING_DAYS)
    thaws = ahead.index[ahead > SPRING_CELSIUS].intersection(first_days(models, COLD_RUN_DAYS - WAIT_DAYS))
    futures = {}
    for winter in winters[days].unique():
        in_winter = winters.index[winters == winter]
        coldest = temperature[in_winter.intersection(usable)].dropna().nsmallest(WAIT_DAYS).sort_index()
        springs = thaws[thaws > coldest.index.max()].intersection(in_winter)
        if len(coldest) == WAIT_DAYS and coldest.max() < COLD_CELSIUS and len(springs):
            futures[winter] = _frozen_and_thawing(coldest.index, springs[0])

    what = f"frosty, in a winter with {WAIT_DAYS} days below {COLD_CELSIUS:.0f} °C and a spring on record"
    days = spread_evenly(days[winters[days].isin(list(futures))], TRIALS, what)
    storm = _storm(storm_mm, 0, COLD_RUN_DAYS)
    borrowed = np.concatenate([futures[winter] for winter in winters[days]])
    return Trials(_four_runs(days, [0 * storm, storm] * 2, borrowed), winters[days].to_numpy())


def _frozen_and_thawing(coldest: pd.DatetimeIndex, spring: pd.Timestamp) -> np.ndarray:
    """The real days whose weather each of the four runs gets."""
    frozen = np.resize(coldest.to_numpy(), COLD_RUN_DAYS)
    thawing = coldest.append(pd.date_range(spring, periods=COLD_RUN_DAYS - WAIT_DAYS)).to_numpy()
    return np.array([frozen, frozen, thawing, thawing])


def _storm(storm_mm: float, start: int, days: int) -> np.ndarray:
    rain = np.zeros(days)
    rain[start : start + STORM_DAYS] = storm_mm / STORM_DAYS
    return rain


def _four_runs(
    days: pd.DatetimeIndex, rains: list[np.ndarray], borrowed: np.ndarray | None = None
) -> Scenario:
    """All other rain is removed. With it left in, a soil alone would pass for a slow store."""
    rain = Change(factor=0.0, added=np.tile(rains, (len(days), 1)))
    return Scenario((days - DAY).repeat(len(rains)), len(rains[0]), {"rain": rain}, borrowed)
