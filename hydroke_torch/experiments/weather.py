"""The record whose weather an experiment changes: its seasons and trial days, and a model's flow and skill in any climate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.scenario import DAY, Change, ModelUnderTest, Scenario
from hydroke_torch.metrics import skill

YEAR_DAYS = 365
HARMONICS = 3
FEWEST_TRIALS = 20
SNOW_CELSIUS, MELT_MM_A_DEGREE = 1.0, 2.0


@dataclass(frozen=True, eq=False)
class ExperimentWeather:
    """A basin's weather, with the days on which experiments are made.

    Attributes:
        in_climate: From a climate to a table of `rain`, `et` and perhaps `temperature`, with a row for every day.
            Temperature may have gaps of its own.
        observed: The river's flow in mm/day, where it is known.
        train: The days from which the size of a storm is taken.
        test: The days on which trials start.
    """

    in_climate: Callable[[ClimateChange], pd.DataFrame]
    observed: pd.Series | None
    train: pd.DatetimeIndex
    test: pd.DatetimeIndex

    @cached_property
    def daily(self) -> pd.DataFrame:
        return self.in_climate(ClimateChange())

    def added_pet(self, climate: ClimateChange) -> pd.Series:
        """What that climate adds to `et`."""
        return self.in_climate(climate)["et"] - self.daily["et"]

    def runoff_ratio(self, days: pd.DatetimeIndex) -> float:
        """The record's flow over its rain, or 0 without flow."""
        if self.observed is None:
            return 0.0
        rain, flow = (one.reindex(days).to_numpy() for one in (self.daily["rain"], self.observed))
        known = ~np.isnan(rain + flow)
        return flow[known].sum() / rain[known].sum() if rain[known].sum() else 0.0

    @cached_property
    def most_runoff(self) -> float:
        """The share of some rain that can run off. It is above 1 where the gauges catch too little."""
        return max(1.0, self.runoff_ratio(self.train))

    @cached_property
    def warmest_day(self) -> int:
        """The day of the usual year that is warmest, or else has the most PET."""
        warmth = self.daily["temperature" if "temperature" in self.daily else "et"].dropna()
        usual = warmth.groupby(np.minimum(warmth.index.day_of_year, YEAR_DAYS)).mean()
        three_years = pd.concat([usual.reindex(range(1, YEAR_DAYS + 1))] * 3)
        return three_years.rolling(31, center=True, min_periods=1).mean().iloc[YEAR_DAYS:-YEAR_DAYS].idxmax()

    def near_midsummer(self, days: pd.DatetimeIndex, before: int, after: int) -> pd.DatetimeIndex:
        """Those of the `days` from so many before the `warmest_day` to so many after."""
        return days[(days.day_of_year - self.warmest_day + before) % YEAR_DAYS <= before + after]

    def snow_free(self, days_before: int) -> pd.DatetimeIndex:
        """The days before which a plain degree-day snowpack has been empty for so long.

        pack[t] = max(pack[t-1] + snowfall[t] - melt[t], 0), which is a running sum less its running minimum.
        What falls at an unknown temperature counts as snow.
        """
        warmth = self.daily["temperature"] - SNOW_CELSIUS
        snowfall = self.daily["rain"] * np.where(warmth >= 0, 0, 1)
        gains = snowfall - MELT_MM_A_DEGREE * warmth.clip(lower=0).fillna(0)
        total = gains.fillna(0).cumsum()
        pack = total - total.cummin().clip(upper=0)
        return pack.index[pack.rolling(days_before).max().shift() == 0]

    def warm_for(self, days: int, celsius: float) -> pd.DatetimeIndex:
        """The first days of spells of that length in which every day is warmer."""
        coldest = self.daily["temperature"].rolling(days).min().shift(1 - days)
        return coldest.index[coldest > celsius]


def season(dates: pd.DatetimeIndex) -> np.ndarray:
    """The time of year, as a column for the sine of each of the first `HARMONICS`, and then for each cosine."""
    angles = 2 * np.pi / MEAN_YEAR_DAYS * np.outer(np.arange(YEAR_DAYS + 2), np.arange(1, HARMONICS + 1))
    return np.column_stack([np.sin(angles), np.cos(angles)])[dates.day_of_year]


def spread_evenly(days: pd.DatetimeIndex, most: int, what: str) -> pd.DatetimeIndex:
    """An experiment's trial days, from all that suit it. `what` says which those are, should there be too few."""
    if len(days) < FEWEST_TRIALS:
        raise NotTestable(f"it needs {FEWEST_TRIALS} test days that are {what}, and has {len(days)}")
    return days[np.unique(np.linspace(0, len(days) - 1, most).round().astype(int))]


def run_climates(
    model: ModelUnderTest, weather: ExperimentWeather, climates: Sequence[ClimateChange]
) -> list[Mapping[ClimateChange, pd.Series]]:
    """Each seed's flow on test days in each climate. Each year is a run of its own, after up to three years of that climate.

    A network that runs on its own forecasts steps a day at a time, and forgets fast, so it gets one year. So does one
    that sees no further back.
    """
    can, calendar = model.abilities, weather.daily.index
    forgets = can.feeds_back or (can.window or np.inf) <= YEAR_DAYS
    leads = [YEAR_DAYS] if forgets else [3 * YEAR_DAYS, YEAR_DAYS]
    for lead in leads:
        starts = _yearly_starts(model.seeds[0].ready(lead + YEAR_DAYS) + (lead + 1) * DAY, weather.test)
        if len(starts) >= len(weather.test) // YEAR_DAYS:
            break
    if starts.empty:
        raise NotTestable("no test year has two unbroken years of record before its end")
    eves = starts - (lead + 1) * DAY
    rows = Scenario(eves, lead + YEAR_DAYS).rows(calendar)
    changes = _changes(weather, climates, rows)
    flows = model.flows(Scenario(eves.repeat(len(climates)), lead + YEAR_DAYS, changes, lead=lead))
    by_climate = flows.reshape(len(flows), len(starts), len(climates), YEAR_DAYS).swapaxes(1, 2)
    dates = calendar[rows[:, lead:].ravel()]
    kept = ~dates.duplicated() & dates.isin(weather.test)
    dates = dates[kept]
    return [
        {climate: pd.Series(flow.ravel()[kept], dates) for climate, flow in zip(climates, seed, strict=True)}
        for seed in by_climate
    ]


def _changes(
    weather: ExperimentWeather, climates: Sequence[ClimateChange], rows: np.ndarray
) -> dict[str, Change]:
    """The changes for a run in each climate, of each year whose `rows` are given."""
    numbers = [(1 + one.rain / 100, one.temperature) for one in climates]
    rain, warming = np.tile(numbers, (len(rows), 1)).T[..., None]
    added_pet = np.stack([weather.added_pet(one).to_numpy()[rows] for one in climates], axis=1)
    return {
        "rain": Change(rain),
        "et": Change(added=added_pet.reshape(-1, rows.shape[1])),
        "temperature": Change(added=warming),
    }


def _yearly_starts(possible: pd.DatetimeIndex, test: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The first days of years that cover the test days: for each day not yet covered, the latest start up to it."""
    starts, left = [], test
    while len(left) and len(possible):
        earlier = possible[(possible <= left[0]) & (possible > left[0] - YEAR_DAYS * DAY)]
        if len(earlier):
            starts.append(earlier[-1])
            left = left[left >= earlier[-1] + YEAR_DAYS * DAY]
        else:
            later = possible[possible > left[0]]
            left = left[left >= later[0]] if len(later) else left[:0]
    return pd.DatetimeIndex(starts).as_unit(test.unit)


def skill_of_seeds(flows: Sequence[pd.Series], observed: pd.Series | None) -> pd.DataFrame:
    """The `nse` and `bias` of each seed's flow. It is empty where no flow was observed."""
    each = []
    if flows and observed is not None and len(known := observed.reindex(flows[0].index).dropna()):
        each = [skill(observed=known, simulated=flow) for flow in flows]
    return pd.DataFrame(each, columns=["nse", "bias"], dtype=float)


def model_row(name: str, model: ModelUnderTest, scores: pd.DataFrame) -> dict[str, object]:
    """A model's row in a result's table of `models`, from `skill_of_seeds`. Figures are medians over the seeds."""
    return {
        "model": name,
        "title": model.title,
        "on_own_forecasts": model.abilities.feeds_back,
        "nse": scores["nse"].median(),
        "worst_nse": scores["nse"].min(),
        "best_nse": scores["nse"].max(),
        "bias": scores["bias"].median(),
    }
