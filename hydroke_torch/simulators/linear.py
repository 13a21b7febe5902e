"""Simulators with no stores at all, to set beside a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.inputs import Input, Scale
from hydroke_torch.simulators.scenario import Flows, Scenario, complete_over
from hydroke_torch.simulators.table import TableSimulator

FILTER_DAYS = 90
PENALTIES = (1e-9, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
FOLDS = 4
_UNSCALED = Scale(np.array([0.0, 1.0]), np.array([0.0, 1.0]))


@dataclass(frozen=True, eq=False)
class Persistence:
    """The flow stays what it was on the last day of the past."""

    observed: pd.Series

    def ready(self, days: int) -> pd.DatetimeIndex:
        return self.observed.dropna().index

    def run(self, scenario: Scenario) -> Flows:
        return Flows(np.repeat(self.observed[scenario.pasts].to_numpy()[:, None], scenario.days, axis=1))


def linear_filter(weather: pd.DataFrame, observed: pd.Series) -> TableSimulator:
    """A ridge regression of √flow on 90 days of weather. `observed` holds training days alone."""
    declared = DeclaredInputs(weather.asfreq("D"), tuple(Input(name, 0, _UNSCALED) for name in weather))
    return _fitted(declared, FILTER_DAYS - 1, np.sqrt(observed), lambda root: root.clip(0) ** 2)


def linear_twin(declared: DeclaredInputs, memory: int, observed: pd.Series) -> TableSimulator:
    """A linear model with a network's inputs, lags and scaling. Its target is scaled as the past flow is."""
    scale = next(one.scale for one in declared.inputs if one.variable == "flow" and one.scale)
    target = pd.Series(scale.to_input(observed.to_numpy()), observed.index)
    return _fitted(declared, memory, target, scale.to_value)


def _fitted(
    declared: DeclaredInputs, memory: int, target: pd.Series, to_flow: Callable[[np.ndarray], np.ndarray]
) -> TableSimulator:
    table = declared.table
    varying = np.flatnonzero(table.nunique() > 1)
    values, targets = table.to_numpy()[:, varying], target.reindex(table.index).to_numpy()
    rows = np.flatnonzero(complete_over(np.isfinite(values).all(1), -memory, 0) & np.isfinite(targets))
    windows = sliding_window_view(values, memory + 1, axis=0)[rows - memory]
    weights, intercept = _ridge(windows.reshape(len(rows), windows[:1].size), targets[rows])
    kernel = weights.reshape(len(varying), memory + 1).T

    def forecast(stretches: np.ndarray, days: int) -> Flows:
        inputs = stretches[..., varying]
        each_day = [np.tensordot(inputs[:, day : day + memory + 1], kernel) for day in range(days)]
        return Flows(to_flow(np.stack(each_day, axis=1) + intercept))

    return TableSimulator(declared, forecast, memory)


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Consecutive blocks of the days, held out in turn, choose the penalty."""
    mean, spread = x.mean(0), x.std(0)
    spread[spread == 0] = 1
    x, centred = (x - mean) / spread, y - y.mean()
    blocks = list(zip(np.array_split(x, FOLDS), np.array_split(centred, FOLDS), strict=True))
    products = [(part.T @ part, part.T @ truth) for part, truth in blocks]
    all_xx, all_xy = (np.sum(parts, axis=0) for parts in zip(*products, strict=True))

    def solved(xx: np.ndarray, xy: np.ndarray, penalty: float) -> np.ndarray:
        return np.linalg.solve(xx + penalty * len(y) * np.eye(len(xx)), xy)

    def held_out_error(penalty: float) -> float:
        return sum(
            np.sum((part @ solved(all_xx - xx, all_xy - xy, penalty) - truth) ** 2)
            for (part, truth), (xx, xy) in zip(blocks, products, strict=True)
        )

    weights = solved(all_xx, all_xy, min(PENALTIES, key=held_out_error)) / spread
    return weights, y.mean() - weights @ mean
