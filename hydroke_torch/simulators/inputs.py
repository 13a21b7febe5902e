"""What each of a network's inputs is: which variable, how many days back, and how it was scaled."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

ROUNDING = 1e-5
"""In a column's own range. Inputs have often been through float32."""
FLAT = 1e-3
"""An input is flat where it stays the same over more of its variable's range than this."""


@dataclass(frozen=True)
class Formula:
    """input = slope × value^power + offset. With a power of 0, log(value + shift) takes the power's place."""

    power: float = 1.0
    shift: float = 0.0
    slope: float = 1.0
    offset: float = 0.0

    def to_input(self, values: np.ndarray) -> np.ndarray:
        if self.power != 1:
            values = (
                np.maximum(values, 0) ** self.power
                if self.power
                else np.log(np.maximum(values + self.shift, 1e-12))
            )
        return self.slope * values + self.offset

    def to_value(self, inputs: np.ndarray) -> np.ndarray:
        bent = (inputs - self.offset) / self.slope
        if self.power == 1:
            return bent
        return (
            np.maximum(bent, 0) ** (1 / self.power)
            if self.power
            else np.exp(np.minimum(bent, 50)) - self.shift
        )


@dataclass(frozen=True, eq=False)
class Curve:
    """Known at the points that the record holds, and taken as straight beyond them."""

    values: np.ndarray
    inputs: np.ndarray

    def to_input(self, values: np.ndarray) -> np.ndarray:
        return _along(values, self.values, self.inputs)

    def to_value(self, inputs: np.ndarray) -> np.ndarray:
        distinct, order = np.unique(self.inputs, return_index=True)
        return _along(inputs, distinct, self.values[order])


Scale = Formula | Curve


def _along(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    first_slope, last_slope = (y[1] - y[0]) / (x[1] - x[0]), (y[-1] - y[-2]) / (x[-1] - x[-2])
    beyond = first_slope * np.minimum(points - x[0], 0) + last_slope * np.maximum(points - x[-1], 0)
    return np.interp(points, x, y) + beyond


def recover_scale(variable: pd.Series, column: pd.Series) -> Scale | None:
    """The rising or falling function that gives `column` from `variable` on every day that has both, if any does."""
    both = np.column_stack([variable.reindex(column.index), column])
    both = both[np.isfinite(both).all(1)]
    values, inputs = both[both[:, 0].argsort()].T
    if len(both) < 2 or inputs[-1] == inputs[0]:
        return None
    steps, tolerance = np.diff(inputs) * np.sign(inputs[-1] - inputs[0]), ROUNDING * np.ptp(inputs)
    if (steps < -tolerance).any() or (steps[np.diff(values) == 0] > tolerance).any():
        return None
    # Points that only rounding tells apart would give the ends a wild slope. A flat part, such as a cap, keeps both ends.
    levels = np.round(inputs / tolerance)
    firsts = np.unique(levels, return_index=True)[1]
    lasts = len(levels) - 1 - np.unique(levels[::-1], return_index=True)[1]
    kept = np.concatenate([firsts, lasts[values[lasts] - values[firsts] > FLAT * np.ptp(values)]])
    kept = kept[np.unique(values[kept], return_index=True)[1]]
    return _formula_through(values[kept], inputs[kept], tolerance) or Curve(values[kept], inputs[kept])


def _formula_through(values: np.ndarray, inputs: np.ndarray, tolerance: float) -> Formula | None:
    """A straight line, a power or a logarithm, which still holds for a storm beyond the record."""

    def fitted(power: float, shift: float = 0.0) -> Formula:
        bent = Formula(power, shift).to_input(values)
        slope = np.dot(bent - bent.mean(), inputs) / np.dot(bent - bent.mean(), bent)
        return Formula(power, shift, float(slope), float(inputs.mean() - slope * bent.mean()))

    def error(formula: Formula) -> float:
        return float(np.sum((formula.to_input(values) - inputs) ** 2))

    searches = (
        lambda: fitted(1.0),
        lambda: fitted(0.5),
        lambda: fitted(_least(lambda power: error(fitted(power)), 0.05, 3)),
        lambda: fitted(0, np.exp(_least(lambda log: error(fitted(0, np.exp(log))), -20, 5))),
    )
    for search in searches[: 1 if values[0] < 0 else None]:
        formula = search()
        if np.abs(formula.to_input(values) - inputs).max() <= tolerance:
            return formula
    return None


def _least(function: Callable[[float], float], low: float, high: float) -> float:
    return float(minimize_scalar(function, bounds=(low, high), method="bounded", options={"xatol": 1e-10}).x)


@dataclass(frozen=True, eq=False)
class Input:
    """One column: `variable`, `lag` days back.

    `variable` is `rain`, `et`, `temperature` or `flow`, or None for a column that no experiment changes.
    Without `in_units`, its `scale` knows where zero is, but not how much a millimetre is.
    `source` is the variable on each row of the table, where the record has it. A capped input does not tell it.
    """

    variable: str | None = None
    lag: int = 0
    scale: Scale | None = None
    in_units: bool = True
    source: np.ndarray | None = None
