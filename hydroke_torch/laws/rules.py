"""The thresholds at which each law counts as broken. docs/laws.md gives the reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.other_weather import ClimateChange
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.weather import ExperimentWeather
from hydroke_torch.laws.experiments import Foresight, Storms, WarmWeeks

LAWS = (
    *("causality", "water_budget", "monotonicity", "water_balance"),
    *("large_storms", "recession", "evaporation", "warmth"),
)
CAUSALITY_ROUNDING = 2e-4
"""The change in flow before a storm that counts as none: a share of the mean flow, over all those days."""
ROUNDING = 1e-4
"""Of the mean flow. Networks compute in float32."""
LEEWAY = 0.05
MOST_RISE, SETTLING_DAYS = 0.01, 7
LEAST_OF_RECORD = 0.25
"""Of the observed flow, where PET could take all the rain. The gauge shows that it does not."""
FEWEST_BUDGET_DAYS = 330
"""Over less than a year, the flow may be last season's snow."""
MOST_BROKEN = 0.05
"""A law holds if it is broken in a smaller share of the trials."""
SEES_THE_FUTURE = "it sees the future"


@dataclass(frozen=True, eq=False)
class LawTrials:
    """A law's trials on one seed. A trial breaks it if its `amount` is above the `most` or below the `least`."""

    days: pd.DatetimeIndex
    amount: np.ndarray
    most: float
    least: float = -np.inf

    @property
    def excess(self) -> np.ndarray:
        return np.maximum(self.amount - self.most, self.least - self.amount)

    @property
    def broken(self) -> np.ndarray:
        return self.excess > 0


def causality(foresight: Foresight) -> LawTrials:
    """The mm by which flow changes before the storm."""
    return LawTrials(foresight.days, foresight.change, CAUSALITY_ROUNDING * abs(foresight.mean_flow) + 1e-9)


def water_budget(flow: pd.Series, weather: ExperimentWeather) -> LawTrials:
    """The flow of the test years, as a share of their rain. Its one trial is dated by their first day.

    Whatever the record itself does is allowed, since gauges miss rain and basins leak.
    """
    rain, demand = weather.daily.loc[flow.index, ["rain", "et"]].sum()
    if len(flow) < FEWEST_BUDGET_DAYS or not rain:
        raise NotTestable("it needs a whole test year with some rain")
    least, recorded = (1 - demand / rain) / 2, weather.runoff_ratio(flow.index)
    if weather.observed is not None and weather.observed.reindex(flow.index).count():
        least = max(min(least, recorded / 2), min(LEAST_OF_RECORD * recorded, recorded - LEEWAY))
    most = (1 + LEEWAY) * max(weather.most_runoff, recorded)
    return LawTrials(flow.index[:1], np.array([flow.sum() / rain]), most, max(least, 0))


def monotonicity(storms: Storms) -> LawTrials:
    """The flow that is lost, as a share of the storm."""
    return LawTrials(storms.days, -storms.shares[:, 0], LEEWAY)


def water_balance(storms: Storms, most_runoff: float) -> LawTrials:
    """The flow that is added, as a share of the storm."""
    return LawTrials(storms.days, storms.shares[:, 0], (1 + LEEWAY) * most_runoff)


def large_storms(storms: Storms) -> LawTrials:
    """The largest fall in the share that runs off, from one size of storm to the next."""
    return LawTrials(storms.days, -np.diff(storms.shares[:, storms.sizes.argsort()]).min(1), LEEWAY)


def recession(droughts: pd.DataFrame, mean_flow: float) -> LawTrials:
    """The largest rise above an earlier day's flow, as a share of the model's mean flow."""
    flow = droughts.to_numpy()[:, SETTLING_DAYS - 1 :]
    rise = (flow - np.minimum.accumulate(flow, axis=1)).max(1)
    return LawTrials(droughts.index, rise / max(abs(mean_flow), 1e-9), MOST_RISE)


def evaporation(climates: Mapping[ClimateChange, pd.Series]) -> LawTrials:
    """The rise in mean flow, as a share of it. Its one trial is dated by the day that rises most."""
    usual, thirstier = climates[ClimateChange()], climates[ClimateChange(pet=10)]
    rise = (thirstier.mean() - usual.mean()) / max(abs(usual.mean()), 1e-9)
    return LawTrials(pd.DatetimeIndex([(thirstier - usual).idxmax()]), np.array([rise]), ROUNDING)


def warmth(warm_weeks: WarmWeeks, mean_flow: float) -> LawTrials:
    """The rise in the week's mean flow, as a share of the model's mean flow."""
    return LawTrials(warm_weeks.days, warm_weeks.rise / max(abs(mean_flow), 1e-9), MOST_RISE)


def sees_the_future(seeds: Sequence[Foresight]) -> bool:
    return bool(seeds and np.mean([causality(seed).broken for seed in seeds]) >= MOST_BROKEN)
