"""The three store experiments: the storm, the days that it is added to, and what it does to a simulator's flow.

A trial is four runs, Q0 to Q3, from one test day's own past. The only rain in them is storms of P mm.

                      Q0          Q1                Q2             Q3
    warm, 80 days     no storm    on days 21-25     on days 1-5    both storms
    cold, 110 days    no storm    on days 1-5       as Q0 and Q1, but spring comes on day 21

An effect is in mm of flow for each mm of the storm. The sums run from day 21 to the end:

    slow = Σ (Q2 - Q0) / P                    warm: what still arrives weeks later
    soil = Σ ((Q3 - Q2) - (Q1 - Q0)) / P      warm: what a storm yields more on wet ground
    snow = Σ ((Q3 - Q2) - (Q1 - Q0)) / P      cold: what a storm yields more if a thaw follows

The experiments are this project's own: see docs/stores.md. `rules.py` says how large an effect must be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.scenario import DAY, Change, Flows, ModelUnderTest, Scenario, first_days
from hydroke_torch.experiments.weather import YEAR_DAYS, ExperimentWeather, spread_evenly
from hydroke_torch.metrics import draw_years

STORES = ("slow", "soil", "snow")
TRIALS, FEWEST_YEARS = 48, 2
STORM_DAYS = 5
WAIT_DAYS = 20
"""After this many days the second storm falls, the cold ends, and every store's effect starts to count."""
LATE_AFTER_DAYS = 35
WARM_RUN_DAYS, COLD_RUN_DAYS = 80, 110
SNOW_FREE_DAYS, MILD_DAYS, MILD_CELSIUS = 10, 35, 2.0
SUMMER_DAYS = 45
FROSTY_DAYS, COLD_CELSIUS = 10, -2.0
SPRING_DAYS, SPRING_CELSIUS = 20, 4.0
_RUNS = {"slow": ((2, 0), (0, 0)), "soil": ((3, 2), (1, 0)), "snow": ((3, 2), (1, 0))}
"""Of a trial's four runs, those with and without the storm: for the `added` flow, and for the `compared`."""


def storm_size(weather: ExperimentWeather) -> float:
    """The storm in mm: the median, over the training years, of a year's wettest five days."""
    rain = weather.daily["rain"][weather.train].asfreq("D")
    years = rain.rolling(STORM_DAYS).sum().groupby((rain.index - rain.index[0]).days // MEAN_YEAR_DAYS)
    is_whole = years.count() >= 0.8 * years.count().max()
    return float(years.max()[is_whole].median())


@dataclass(frozen=True, eq=False)
class StormTrials:
    """An experiment: a `scenario` of four runs from each trial day, and the `years` that those days lie in."""

    scenario: Scenario
    years: np.ndarray

    def __post_init__(self) -> None:
        if len(set(self.years)) < FEWEST_YEARS:
            raise NotTestable("the test days that suit it all lie in one year, which gives no interval")

    def redrawn(self) -> np.ndarray:
        """Each trial's weight in the mean when whole years are drawn again, as (draws, trials)."""
        distinct, year = np.unique(self.years, return_inverse=True)
        counts = draw_years(len(distinct), np.random.default_rng(0))[:, year]
        return counts / counts.sum(1, keepdims=True)


def warm_trials(models: Sequence[ModelUnderTest], weather: ExperimentWeather, storm_mm: float) -> StormTrials:
    """The trials of the slow store and the soil, which start on mild days with no snow lying.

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
    return StormTrials(scenario, (days - weather.test[0]).days.to_numpy() // MEAN_YEAR_DAYS)


def cold_trials(models: Sequence[ModelUnderTest], weather: ExperimentWeather, storm_mm: float) -> StormTrials:
    """The trials of the snow, which start after frost.

    The cold is that winter's 20 coldest days, repeated, and the spring is the first that follows them on record.
    """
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

    if not futures:
        raise NotTestable("none of the test days lies in a long, frosty winter with a spring on record")
    what = f"frosty, in a winter with {WAIT_DAYS} days below {COLD_CELSIUS:.0f} °C and a spring on record"
    days = spread_evenly(days[winters[days].isin(list(futures))], TRIALS, what)
    storm = _storm(storm_mm, 0, COLD_RUN_DAYS)
    borrowed = np.concatenate([futures[winter] for winter in winters[days]])
    return StormTrials(_four_runs(days, [0 * storm, storm] * 2, borrowed), winters[days].to_numpy())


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
    """A run with each of the `rains` from each day. Other rain is removed, or a soil alone would pass for a slow store."""
    rain = Change(factor=0.0, added=np.tile(rains, (len(days), 1)))
    return Scenario((days - DAY).repeat(len(rains)), len(rains[0]), {"rain": rain}, borrowed)


@dataclass(frozen=True, eq=False)
class Response:
    """The flow that a storm adds, in mm a day for each mm of the storm.

    Attributes:
        added: (trials, days), where the store should show: after another storm for the soil, and in a thaw for the snow.
        compared: The same with no storm before, or with no thaw. For the slow store it is zero.
        yields: (storms, trials): all the flow that each storm of the experiment adds.
        unit_effects: Each unit's part of the mean effect. It is empty unless flow is read off a weighted sum of units.
        unit_sizes: All that each unit moves the flow by, in whichever of the two that is more.
    """

    added: np.ndarray
    compared: np.ndarray
    yields: np.ndarray
    unit_effects: np.ndarray
    unit_sizes: np.ndarray

    @classmethod
    def of(cls, store: str, flows: Flows, storm_mm: float) -> "Response":
        added_runs, compared_runs = _RUNS[store]
        added, by_unit = _difference(flows, *added_runs, storm_mm)
        compared, compared_by_unit = _difference(flows, *compared_runs, storm_mm)
        sizes = np.maximum(np.abs(by_unit).sum(0), np.abs(compared_by_unit).sum(0))
        yields = [added.sum(1), compared.sum(1)]
        if store == "soil":  # the storm that wets it
            yields.append((flows.flow[2::4] - flows.flow[::4]).sum(1) / storm_mm)
        return cls(added, compared, np.array(yields), (by_unit - compared_by_unit)[WAIT_DAYS:].sum(0), sizes)

    @property
    def effects(self) -> np.ndarray:
        """Each trial's effect: Σ (added - compared), from day 21 on."""
        return (self.added - self.compared)[:, WAIT_DAYS:].sum(1)

    @property
    def late_effect(self) -> float:
        """The part of the mean effect that comes from day 36 on."""
        return float((self.added - self.compared)[:, LATE_AFTER_DAYS:].sum(1).mean())


def _difference(flows: Flows, wet: int, dry: int, storm_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """The flow of each trial's run `wet` less that of `dry`: as (trials, days), and its mean split as (days, units)."""
    added = (flows.flow[wet::4] - flows.flow[dry::4]) / storm_mm
    if flows.terms is None:
        return added, np.zeros((added.shape[1], 0))
    # Flow is a function of the sum of the terms, so each unit takes its part of the sum's change.
    moved = flows.terms[wet::4] - flows.terms[dry::4]
    summed = moved.sum(-1)
    slope = np.divide(added, summed, out=np.zeros_like(added), where=summed != 0)
    return added, np.einsum("td,tdu->du", slope, moved) / len(added)
