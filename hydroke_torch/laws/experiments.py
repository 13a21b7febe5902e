"""The laws' experiments: later storms, storms, droughts and warm weeks.

Each has a function that picks its days, and one that records what happens. `rules.py` judges that.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.experiments.scenario import DAY, Change, ModelUnderTest, Scenario, first_days
from hydroke_torch.experiments.weather import ExperimentWeather, spread_evenly

SMALL_STORM_MM = 20.0
LATER_STORMS, DAYS_BEFORE = 40, 60
STORMS, STORMS_FOR_WINDOWS, EFFECT_DAYS = 200, 100, 180
WARM_CELSIUS = 4.0
DROUGHTS, DROUGHT_DAYS, DROUGHT_SEASON_DAYS = 120, 180, 45
WARM_WEEKS, WEEK_DAYS, WEEK_WARMING = 120, 7, 5.0
SNOW_FREE_DAYS, WARM_SEASON_DAYS = 60, 90
USUAL, WETTER, DRIER = ClimateChange(), ClimateChange(rain=10), ClimateChange(rain=-10)
THIRSTIER, WARMER = ClimateChange(pet=10), ClimateChange(temperature=2)
CLIMATES = (USUAL, WETTER, DRIER, THIRSTIER, WARMER)


@dataclass(frozen=True, eq=False)
class Foresight:
    """The mm by which one seed's flow changed before the storm on each of the `days`, and its mean flow there."""

    days: pd.DatetimeIndex
    change: np.ndarray
    mean_flow: float


def foresight_days(models: Sequence[ModelUnderTest], weather: ExperimentWeather) -> pd.DatetimeIndex:
    days = (first_days(models, DAYS_BEFORE + 1) + DAYS_BEFORE * DAY).intersection(weather.test)
    return spread_evenly(days, LATER_STORMS, "preceded by an unbroken past")


def add_later_storm(model: ModelUnderTest, days: pd.DatetimeIndex) -> list[Foresight]:
    """Each seed's flow before a small storm, set against that before none.

    A window ends on its day, and cannot hold a later storm. So of a network of windows, the eve alone is run.
    """
    rain = np.zeros((2 * len(days), DAYS_BEFORE + 1))
    rain[1::2, -1] = SMALL_STORM_MM
    eves = (days - (DAYS_BEFORE + 1) * DAY).repeat(2)
    lead = DAYS_BEFORE - 1 if model.abilities.window else 0
    changes = {"rain": Change(added=rain)}
    flows = model.flows(Scenario(eves, rain.shape[1], changes, in_one_piece=True, lead=lead))
    return [Foresight(days, np.abs(flow[1::2] - flow[::2]).sum(1), flow.mean()) for flow in flows[..., :-1]]


@dataclass(frozen=True, eq=False)
class Storms:
    """What storms did to one seed: the flow that is `added` in mm, for each day and size.

    The first size is the small storm. `peak` is the highest flow in any run, and `mean_flow` the mean without a storm.
    """

    days: pd.DatetimeIndex
    sizes: np.ndarray
    added: np.ndarray
    peak: float
    mean_flow: float

    @property
    def shares(self) -> np.ndarray:
        return self.added / self.sizes


def storm_sizes(weather: ExperimentWeather) -> np.ndarray:
    """The small storm, and one, two and three times the wettest training day, in mm."""
    return np.array([SMALL_STORM_MM, *weather.daily["rain"][weather.train].max() * np.arange(1, 4)])


def storm_days(models: Sequence[ModelUnderTest], weather: ExperimentWeather) -> pd.DatetimeIndex:
    """The days to add a storm on. They are warm, since snow may rightly wait for longer than the experiment does."""
    days = first_days(models, EFFECT_DAYS).intersection(weather.test)
    if "temperature" in weather.daily:
        days = days.intersection(weather.warm_for(1, WARM_CELSIUS))
    most = STORMS_FOR_WINDOWS if any(one.abilities.window for one in models) else STORMS
    what = f"warm, with an unbroken past and {EFFECT_DAYS} days of weather after them"
    return spread_evenly(days, most, what)


def add_storms(model: ModelUnderTest, days: pd.DatetimeIndex, sizes: np.ndarray) -> list[Storms]:
    """Each seed's answer to each size of storm on each day: one storm to a run, beside a run with none."""
    eves = (days - DAY).repeat(1 + len(sizes))
    rain = np.zeros((len(eves), EFFECT_DAYS))
    rain[:, 0] = np.tile([0, *sizes], len(days))
    flows = model.flows(Scenario(eves, EFFECT_DAYS, {"rain": Change(added=rain)}))
    return [
        Storms(days, sizes, (flow[:, 1:] - flow[:, :1]).sum(-1), float(flow.max()), float(flow[:, 0].mean()))
        for flow in flows.reshape(len(flows), len(days), 1 + len(sizes), -1)
    ]


def drought_days(models: Sequence[ModelUnderTest], weather: ExperimentWeather) -> pd.DatetimeIndex:
    """The first days without rain. Just after the height of summer, the snow is gone and no thaw is near."""
    days = first_days(models, DROUGHT_DAYS).intersection(weather.test)
    days = weather.near_midsummer(days, 0, DROUGHT_SEASON_DAYS)
    what = f"in late summer, with an unbroken past and {DROUGHT_DAYS} days of weather after them"
    return spread_evenly(days, DROUGHTS, what)


def stop_rain(model: ModelUnderTest, days: pd.DatetimeIndex) -> list[pd.DataFrame]:
    """The flow in each drought, with a row for each first day."""
    scenario = Scenario(days - DAY, DROUGHT_DAYS, {"rain": Change(factor=0.0)})
    return [pd.DataFrame(flow, days) for flow in model.flows(scenario)]


@dataclass(frozen=True, eq=False)
class WarmWeeks:
    """The `rise` in each week's mean flow in mm/day, beside the `mean_flow` without the warming."""

    days: pd.DatetimeIndex
    rise: np.ndarray
    mean_flow: float


def warm_week_days(models: Sequence[ModelUnderTest], weather: ExperimentWeather) -> pd.DatetimeIndex:
    """The first days of the weeks to warm.

    They follow midsummer, since a model's own snow may outlast the plain pack's by months, and would rightly melt.
    """
    days = first_days(models, WEEK_DAYS).intersection(weather.test)
    days = weather.near_midsummer(days, 0, WARM_SEASON_DAYS)
    days = days.intersection(weather.snow_free(SNOW_FREE_DAYS))
    days = days.intersection(weather.warm_for(2 * WEEK_DAYS, WARM_CELSIUS) + WEEK_DAYS * DAY)
    what = f"warm, after midsummer and {SNOW_FREE_DAYS} days after the last snow"
    return spread_evenly(days, WARM_WEEKS, what)


def warm_a_week(model: ModelUnderTest, days: pd.DatetimeIndex, weather: ExperimentWeather) -> list[WarmWeeks]:
    """The change in the flow of a rainless week that is 5 °C warmer."""
    eves = (days - DAY).repeat(2)
    share_of_warming = np.tile([0, 1], len(days))[:, None]
    rows = Scenario(eves, WEEK_DAYS).rows(weather.daily.index)
    # Thornthwaite's PET can fall on a cool day of a warmer climate, and less PET may rightly give more flow.
    added_pet = weather.added_pet(ClimateChange(temperature=WEEK_WARMING)).clip(lower=0).to_numpy()[rows]
    changes = {
        "rain": Change(factor=0.0),
        "temperature": Change(added=WEEK_WARMING * share_of_warming),
        "et": Change(added=added_pet * share_of_warming),
    }
    flows = model.flows(Scenario(eves, WEEK_DAYS, changes))
    return [WarmWeeks(days, (flow[1::2] - flow[::2]).mean(1), flow[::2].mean()) for flow in flows]
