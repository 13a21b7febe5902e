"""When each law counts as broken. docs/laws.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.analysis.laws.experiments import Storms
from hydroke_torch.data.scenarios import Climate

LAWS = ("causality", "monotonicity", "water_balance", "large_storms", "recession", "evaporation")
MOST_BROKEN = 0.05
"""A law holds if it is broken in a smaller share of the trials."""
ROUNDING = 1e-4
"""Of the mean flow. Networks compute in float32."""
LEEWAY = 0.05
MOST_REBOUND, SETTLING_DAYS = 0.01, 7


@dataclass(frozen=True, eq=False)
class Trials:
    """A law's trials on one simulator. A trial breaks it if its `amount` is above the `limit`."""

    days: pd.DatetimeIndex
    amount: np.ndarray
    limit: float

    @property
    def broken(self) -> np.ndarray:
        return self.amount > self.limit


def causality(storms: Storms) -> Trials:
    """The mm by which flow changes before the storm."""
    return Trials(storms.days, storms.before[:, 0], ROUNDING * abs(storms.mean_flow) + 1e-9)


def monotonicity(storms: Storms) -> Trials:
    """The flow that is lost, as a share of the storm."""
    return Trials(storms.days, -storms.shares[:, 0], LEEWAY)


def water_balance(storms: Storms, runoff_ratio: float) -> Trials:
    """The flow that is added, as a share of the storm. Where the gauges catch too little, more is allowed."""
    return Trials(storms.days, storms.shares[:, 0], (1 + LEEWAY) * max(1.0, runoff_ratio))


def large_storms(storms: Storms) -> Trials:
    """The largest fall in the share that runs off, from one multiple of the wettest day to the next."""
    return Trials(storms.days, -np.diff(storms.shares[:, 1:]).min(1), LEEWAY)


def recession(droughts: pd.DataFrame, mean_flow: float) -> Trials:
    """The largest rise above an earlier day's flow, as a share of the model's mean flow."""
    flow = droughts.to_numpy()[:, SETTLING_DAYS - 1 :]
    rise = (flow - np.minimum.accumulate(flow, axis=1)).max(1)
    return Trials(droughts.index, rise / max(abs(mean_flow), 1e-9), MOST_REBOUND)


def evaporation(climates: Mapping[Climate, pd.Series]) -> Trials:
    """The rise in mean flow, as a share of it. Its one trial is dated by the day that rises most."""
    usual, thirstier = climates[Climate()], climates[Climate(pet=10)]
    rise = (thirstier.mean() - usual.mean()) / max(abs(usual.mean()), 1e-9)
    return Trials(pd.DatetimeIndex([(thirstier - usual).idxmax()]), np.array([rise]), ROUNDING)
