"""A recurrent layer's units on every day, from a small part of the windows."""

from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.instrument.feed import Windows, batch_size
from hydroke_torch.instrument.hooks import Meddling, Recorder, Units, visiting
from hydroke_torch.instrument.layout import off_mps, time_axis
from hydroke_torch.instrument.recurrent import CELL, is_simple

STRIDES_A_WINDOW = 24
CHECKED_WINDOWS, TOLERANCE = 12, 0.01


def strided_units(recorder: Recorder, network: nn.Module, meddling: Meddling | None = None) -> Units:
    """As `recorder.units`, but a run's last steps serve for as many days. Each gets a past within 2% of its window."""
    windows = recorder.feed.inputs
    layers = (network.get_submodule(name.removesuffix(CELL)) for name in recorder.layers)
    from_table = isinstance(windows, Windows) and windows.table is not None
    stride = windows.source.shape[1] // STRIDES_A_WINDOW if from_table else 0
    if stride > 1 and all(map(is_simple, layers)):
        with suppress(Exception):  # a network that is tied to its window's length can fail in any way
            units = _from_stretches(recorder, network, meddling, stride)
            if _agrees(units, recorder, network, meddling, stride):
                return units
    return recorder.units(network, meddling)


def _from_stretches(recorder: Recorder, network: nn.Module, meddling: Meddling | None, stride: int) -> Units:
    windows = recorder.feed.inputs
    table = nn.functional.pad(windows.table.nan_to_num(), (0, 0, 0, stride - 1))
    source = table.unfold(0, windows.source.shape[1] + stride - 1, stride).mT[:, stride // 2 :]
    stretches = Windows(source, np.arange(len(source)), 0, batch_size(network, source, 0))
    found: dict[str, list[Tensor]] = {name: [] for name in recorder.layers}

    def keep(name: str, values: Tensor, axis: int) -> None:
        steps = time_axis(network.get_submodule(name.removesuffix(CELL)), values)  # type: ignore[arg-type]
        found[name].append(off_mps(values.movedim(steps, 1)[:, -stride:].flatten(0, 1)).clone())

    for batch, _ in replace(recorder.feed, inputs=stretches, dates=pd.RangeIndex(len(source))).batches():
        with (
            meddling(batch) if meddling else nullcontext(),
            visiting(network, recorder.layers, len(batch.dates), -1, keep, reading=False),
        ):
            batch.call(network)
    return {name: torch.cat(parts)[windows.rows] for name, parts in found.items()}


def _agrees(
    units: Units, recorder: Recorder, network: nn.Module, meddling: Meddling | None, stride: int
) -> bool:
    """The middle day of a stride gets just its own window. So it agrees, unless later days reach it or the layer runs twice."""
    windows = recorder.feed.inputs
    middles = np.flatnonzero(windows.rows % stride == stride // 2)
    days = middles[:: max(1, len(middles) // CHECKED_WINDOWS)]
    few = replace(
        windows, rows=windows.rows[days], batch_size=batch_size(network, windows.source[: len(days)], 0)
    )
    sample = replace(recorder, feed=replace(recorder.feed, inputs=few, dates=recorder.dates[days]))
    return all(
        (units[label][days] - exact).std() <= TOLERANCE * exact.std(0).mean()
        for label, exact in sample.units(network, meddling).items()
    )
