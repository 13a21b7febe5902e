"""What each of a network's inputs is: which variable, how many days back, and how it was scaled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ROUNDING = 1e-5
"""In a column's own range. Inputs have often been through float32."""


@dataclass(frozen=True, eq=False)
class Scale:
    """A rising or falling curve from a variable to an input, known at points and straight beyond them."""

    values: np.ndarray
    inputs: np.ndarray

    @classmethod
    def recover(cls, variable: pd.Series, column: pd.Series) -> "Scale | None":
        """The curve that gives `column` from `variable` on every day that has both, or None if none does."""
        both = np.column_stack([variable.reindex(column.index), column])
        both = both[np.isfinite(both).all(1)]
        values, inputs = both[both[:, 0].argsort()].T
        if len(both) < 2 or np.ptp(inputs) == 0:
            return None
        steps, tolerance = np.diff(inputs) * np.sign(inputs[-1] - inputs[0]), ROUNDING * np.ptp(inputs)
        if (
            inputs[-1] == inputs[0]
            or (steps < -tolerance).any()
            or (steps[np.diff(values) == 0] > tolerance).any()
        ):
            return None
        # Points that only rounding tells apart would give the ends a wild slope.
        kept = np.unique(np.round(inputs / tolerance), return_index=True)[1]
        kept = kept[np.unique(values[kept], return_index=True)[1]]
        return cls(values[kept], inputs[kept])

    def to_input(self, values: np.ndarray) -> np.ndarray:
        return _along(values, self.values, self.inputs)

    def to_value(self, inputs: np.ndarray) -> np.ndarray:
        order = np.argsort(self.inputs)
        return _along(inputs, self.inputs[order], self.values[order])


def _along(points: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    first_slope, last_slope = (y[1] - y[0]) / (x[1] - x[0]), (y[-1] - y[-2]) / (x[-1] - x[-2])
    beyond = first_slope * np.minimum(points - x[0], 0) + last_slope * np.maximum(points - x[-1], 0)
    return np.interp(points, x, y) + beyond


@dataclass(frozen=True, eq=False)
class Input:
    """One column: `variable`, `lag` days back.

    `variable` is `rain`, `et`, `temperature` or `flow`, or None for a column that no experiment changes.
    """

    variable: str | None = None
    lag: int = 0
    scale: Scale | None = None
