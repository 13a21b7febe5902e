"""What single units follow: their correlation with dated series, and their slopes by the inputs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.basin.date_checks import on_plain_dates
from hydroke_torch.errors import HydrokeError
from hydroke_torch.hooks.recording import Recorder, unit_names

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
    units = on_plain_dates(activations).dropna()
    units, table = units.align(on_plain_dates(pd.DataFrame(series)), join="inner", axis=0)
    if len(units) < 3:
        raise HydrokeError("The activations and the series share fewer than three dates.")
    values = units.to_numpy(dtype=float)
    columns, last_known = {}, np.zeros(0, bool)
    for name, column in table.items():
        known, r = column.notna().to_numpy(), np.full(values.shape[1], np.nan)
        y = column.to_numpy(dtype=float)[known]
        if len(y) >= 3 and varies(y):
            if not np.array_equal(known, last_known):  # most series have the same days
                last_known = known
                live, x = _of_length_one(values[known])
            r[live] = _of_length_one(y[:, None])[1][:, 0] @ x
        columns[name] = r.clip(-1, 1)
    return pd.DataFrame(columns, index=pd.Index(units.columns, name="unit"))


def sensitivities(
    network: nn.Module, recorder: Recorder, inputs: pd.DataFrame, train: pd.Index
) -> pd.DataFrame | None:
    """Each unit's slope by each input on training days, in its standard deviations per standard deviation of the input.

    `mean` keeps the sign and `strength` is the mean size. An input is raised on all days at once, so for
    a network with memory this is its response to a lasting change. Of windows, one batch is used.
    They are central differences, since torch's fast recurrent kernels have no forward-mode derivative.
    """
    recorder = recorder.sample(train)
    values = recorder.inputs.values
    rows = torch.tensor(recorder.dates.isin(train))
    step = torch.finfo(values.dtype).eps ** (1 / 3)

    def respond(nudge: Tensor) -> Tensor:
        flow, layers = replace(recorder, inputs=replace(recorder.inputs, values=values + nudge)).run(network)
        return torch.cat([*(units[rows].double() for units in layers.values()), flow[rows, None]], 1)

    layers = recorder.units(network)
    labels = [name for layer, units in layers.items() for name in unit_names(layer, units.shape[1])]
    spreads = respond(values.new_zeros(())).std(0)
    nudges = step * values.new_tensor(inputs.loc[train].std().tolist()).diag()
    tables = []
    for name, nudge in zip(inputs.columns, nudges, strict=True):
        if inputs[name].nunique() > 1:
            slopes = ((respond(nudge) - respond(-nudge)) / (2 * step * spreads)).cpu()
            summary = {"mean": slopes.mean(0).numpy(), "strength": slopes.abs().mean(0).numpy()}
            tables.append(pd.DataFrame({"unit": [*labels, "output"], "input": str(name), **summary}))
    return pd.concat(tables, ignore_index=True) if tables else None
