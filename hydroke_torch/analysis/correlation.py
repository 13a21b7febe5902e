"""Hidden units against dated series."""

import numpy as np
import pandas as pd

from hydroke_torch.data.periods import on_plain_dates
from hydroke_torch.errors import HydrokeError

FLAT = 1e-7
"""A series whose spread is below this share of its size is constant but for rounding."""


def varies(values: np.ndarray) -> np.ndarray:
    return values.std(0) > FLAT * np.abs(values).max(0)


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
    columns = {}
    for name, column in table.items():
        known = column.notna().to_numpy()
        x, y = units.to_numpy(dtype=float)[known], column.to_numpy(dtype=float)[known]
        r = np.full(x.shape[1], np.nan)
        if len(y) >= 3 and varies(y):
            live = varies(x)
            x, y = x[:, live] - x[:, live].mean(0), y - y.mean()
            r[live] = y @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(y))
        columns[name] = r.clip(-1, 1)
    return pd.DataFrame(columns, index=pd.Index(units.columns, name="unit"))
