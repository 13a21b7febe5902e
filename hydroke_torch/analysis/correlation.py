"""Hidden units against dated series."""

import numpy as np
import pandas as pd

from hydroke_torch.data.periods import on_plain_dates
from hydroke_torch.errors import HydrokeError

FLAT = 1e-7
"""A series whose spread is below this share of its size is constant but for rounding."""


def varies(values: np.ndarray) -> np.ndarray:
    return values.std(0) > FLAT * np.abs(values).max(0)


def _of_length_one(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which columns vary, and those, centred and scaled."""
    live = varies(columns)
    centred = columns[:, live] - columns[:, live].mean(0)
    return live, centred / np.linalg.norm(centred, axis=0)


def correlate(activations: pd.DataFrame, series: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Pearson's r of each unit (rows) with each series (columns), on the dates that both have.

    A constant unit, such as a saturated one, has no correlation: NaN. No p-value is given, because
    days are not independent.

    Args:
        activations: Units by date, as from `record`.
        series: One or more dated series, in any unit.

    Returns:
        A row for each `unit`, and a column for each series.

    Example:
        >>> hk.correlate(hk.record(network, inputs), fit.components)
    """
    units, table = (
        on_plain_dates(activations).dropna().align(on_plain_dates(pd.DataFrame(series)), join="inner", axis=0)
    )
    if len(units) < 3:
        raise HydrokeError("The activations and the series share fewer than three dates.")
    values, columns, last_known = units.to_numpy(dtype=float), {}, np.zeros(0, bool)
    for name, column in table.items():
        known, r = column.notna().to_numpy(), np.full(values.shape[1], np.nan)
        y = column.to_numpy(dtype=float)[known]
        if len(y) >= 3 and varies(y):
            if not np.array_equal(known, last_known):  # most series have the same days
                last_known, (live, x) = known, _of_length_one(values[known])
            r[live] = _of_length_one(y[:, None])[1][:, 0] @ x
        columns[name] = r.clip(-1, 1)
    return pd.DataFrame(columns, index=pd.Index(units.columns, name="unit"))
