"""Whether a model sees the future: the change in its flow before a storm that is added."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.experiments.model_under_test import ModelUnderTest, first_days
from hydroke_torch.experiments.weather import DAY, ExperimentWeather, spread_evenly
from hydroke_torch.simulators.scenario import Change, Scenario

SMALL_STORM_MM = 20.0
TRIALS, DAYS_BEFORE = 40, 60
ROUNDING = 2e-4
"""Of the mean flow, over all those days. Networks compute in float32."""
MOST_BROKEN = 0.05
"""A law holds if it is broken in a smaller share of the trials."""
SEES_THE_FUTURE = "it sees the future"


@dataclass(frozen=True, eq=False)
class Foresight:
    """For the storm on each of the `days`, the mm by which one seed's flow changed before it."""

    days: pd.DatetimeIndex
    change: np.ndarray
    rounding: float


def foresight_days(models: Sequence[ModelUnderTest], weather: ExperimentWeather) -> pd.DatetimeIndex:
    days = (first_days(models, DAYS_BEFORE + 1) + DAYS_BEFORE * DAY).intersection(weather.test)
    return spread_evenly(days, TRIALS, "preceded by an unbroken past")


def add_later_storm(model: ModelUnderTest, days: pd.DatetimeIndex) -> list[Foresight]:
    rain = np.zeros((2 * len(days), DAYS_BEFORE + 1))
    rain[1::2, -1] = SMALL_STORM_MM
    eves = (days - (DAYS_BEFORE + 1) * DAY).repeat(2)
    flows = model.flows(Scenario(eves, rain.shape[1], {"rain": Change(added=rain)}, in_one_piece=True))
    return [
        Foresight(days, np.abs(flow[1::2] - flow[::2]).sum(1), ROUNDING * abs(flow.mean()) + 1e-9)
        for flow in flows[..., :-1]
    ]


def sees_the_future(seeds: Sequence[Foresight]) -> bool:
    return bool(seeds and np.mean([seed.change > seed.rounding for seed in seeds]) >= MOST_BROKEN)
