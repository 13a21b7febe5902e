"""Simulators with no stores at all, to set beside a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from hydroke_torch.errors import NotTestable
from hydroke_torch.simulators.declaring import DeclaredInputs
from hydroke_torch.simulators.inputs import Formula, Input
from hydroke_torch.simulators.scenario import Abilities, Flows, Scenario, complete_over
from hydroke_torch.simulators.table import TableSimulator

FILTER_DAYS = 90
PENALTIES = (1e-9, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
FOLDS = 4
CLEARLY_CLOSER = 0.5


@dataclass(frozen=True, eq=False)
class Persistence:
    """The flow stays what it was on the last day of the past."""

    observed: pd.Series
    abilities = Abilities()

    def ready(self, days: int) -> pd.DatetimeIndex:
        return self.observed.dropna().index

    def run(self, scenario: Scenario) -> Flows:
        return Flows(np.repeat(self.observed[scenario.pasts].to_numpy()[:, None], scenario.days, axis=1))


def linear_filter(weather: pd.DataFrame, observed: pd.Series) -> TableSimulator:
    """A ridge regression of √flow on 90 days of weather. `observed` holds training days alone."""
    declared = DeclaredInputs(weather.asfreq("D"), tuple(Input(name, 0, Formula()) for name in weather))
    return _fitted(
        declared, FILTER_DAYS - 1, np.sqrt(observed.clip(lower=0)), lambda root: root.clip(0) ** 2
    )[0]


def linear_twins(
    declared: DeclaredInputs, memory: int, observed: pd.Series, forecast: pd.Series
) -> list[TableSimulator]:
    """A linear model with a network's inputs and lags, whose target is scaled as the past flow is.

    Where the network's `forecast` is more nearly linear on another scale, a second model copies it on that one.
    Both series hold training days alone.
    """
    scale = next(one.scale for one in declared.inputs if one.variable == "flow" and one.scale)
    flowing, floor = forecast[forecast > 0], 0.01 * observed.mean()
    scalings: list[tuple[Callable, Callable]] = [
        (scale.to_input, scale.to_value),
        (np.positive, np.positive),
        (np.sqrt, lambda root: root.clip(0) ** 2),
        (lambda flow: np.log(flow + floor), lambda log: np.exp(log.clip(max=20)) - floor),
    ]

    def fitted(flow: pd.Series, to_target: Callable, to_flow: Callable) -> tuple[TableSimulator, float]:
        target = pd.Series(to_target(flow.to_numpy()), flow.index)
        return _fitted(declared, memory, target, to_flow)

    copies = [fitted(flowing, *scaling) for scaling in scalings]
    closest, error = min(copies, key=lambda copy: copy[1])
    twin = fitted(observed, *scalings[0])[0]
    return [twin, closest] if error < CLEARLY_CLOSER * copies[0][1] else [twin]


def _fitted(
    declared: DeclaredInputs, memory: int, target: pd.Series, to_flow: Callable[[np.ndarray], np.ndarray]
) -> tuple[TableSimulator, float]:
    """The model, and its mean squared error in √flow."""
    table = declared.table
    varying = np.flatnonzero(table.nunique() > 1)
    values, targets = table.to_numpy()[:, varying], target.reindex(table.index).to_numpy()
    rows = np.flatnonzero(complete_over(np.isfinite(values).all(1), -memory, 0) & np.isfinite(targets))
    windows = sliding_window_view(values, memory + 1, axis=0)[rows - memory]
    if len(rows) < 10 * FOLDS:
        raise NotTestable(
            f"only {len(rows)} training days have an unbroken past to fit the linear controls on"
        )
    design = windows.reshape(len(rows), -1)
    weights, intercept = _ridge(design, targets[rows])
    fitted, wanted = (np.sqrt(to_flow(one).clip(0)) for one in (design @ weights + intercept, targets[rows]))
    kernel = weights.reshape(len(varying), memory + 1).T

    def forecast(stretches: np.ndarray, days: int, with_terms: bool) -> Flows:
        inputs = stretches[..., varying]
        each_day = [np.tensordot(inputs[:, day : day + memory + 1], kernel) for day in range(days)]
        return Flows(to_flow(np.stack(each_day, axis=1) + intercept))

    return TableSimulator(declared, forecast, memory), float(np.mean((fitted - wanted) ** 2))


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
