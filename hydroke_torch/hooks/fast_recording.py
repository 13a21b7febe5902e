"""Two fast ways to record the many untrained controls of a recurrent network.

In strides: a network of windows runs one window for several days, and not one for each.
In step: on a GPU, many LSTMs advance a day together. Alone, each would leave the GPU waiting between thousands of
tiny steps. For 256 cells, this is several times as fast as the plain route.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.hooks.recording import Intervention, Recorder, Units, visiting
from hydroke_torch.hooks.recurrent import CELL, is_simple
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.network_inputs import Windows, batch_size
from hydroke_torch.networks.shapes import off_mps, time_axis

STRIDES_A_WINDOW = 24
CHECKED_WINDOWS, TOLERANCE = 12, 0.01
DEVICES = ("cuda",)
"""Where LSTMs run in step. A CPU does not wait between steps, so it keeps torch's own kernel."""
BATCH_NUMBERS = 200_000_000
_DAYS_AT_ONCE = 365


def strided_units(recorder: Recorder, network: nn.Module, intervention: Intervention | None = None) -> Units:
    """The units, as from `recorder.units`, with a run's last steps serving for as many days.

    Each day gets a past within 2% of its window. Where that changes the units, the plain route is taken.
    """
    windows = recorder.inputs.values
    layers = (network.get_submodule(name.removesuffix(CELL)) for name in recorder.layers)
    from_table = isinstance(windows, Windows) and windows.table is not None
    stride = windows.source.shape[1] // STRIDES_A_WINDOW if from_table else 0
    if stride > 1 and all(map(is_simple, layers)):
        with suppress(Exception):  # a network that is tied to its window's length can fail in any way
            units = _from_stretches(recorder, network, intervention, stride)
            if _agrees(units, recorder, network, intervention, stride):
                return units
    return recorder.units(network, intervention)


def _from_stretches(
    recorder: Recorder, network: nn.Module, intervention: Intervention | None, stride: int
) -> Units:
    windows = recorder.inputs.values
    table = nn.functional.pad(windows.table.nan_to_num(), (0, 0, 0, stride - 1))
    source = table.unfold(0, windows.source.shape[1] + stride - 1, stride).mT[:, stride // 2 :]
    stretches = Windows(source, np.arange(len(source)), 0, batch_size(network, source, 0))
    found: dict[str, list[Tensor]] = {name: [] for name in recorder.layers}

    def keep(name: str, values: Tensor, axis: int) -> None:
        steps = time_axis(network.get_submodule(name.removesuffix(CELL)), values)  # type: ignore[arg-type]
        found[name].append(off_mps(values.movedim(steps, 1)[:, -stride:].flatten(0, 1)).clone())

    for batch, _ in replace(recorder.inputs, values=stretches, dates=pd.RangeIndex(len(source))).batches():
        with (
            intervention(batch) if intervention else nullcontext(),
            visiting(network, recorder.layers, len(batch.dates), -1, keep, reading=False),
        ):
            batch.call(network)
    return {name: torch.cat(parts)[windows.rows] for name, parts in found.items()}


def _agrees(
    units: Units, recorder: Recorder, network: nn.Module, intervention: Intervention | None, stride: int
) -> bool:
    """Whether the strided `units` match the exact ones, on the middle days of some strides.

    Such a day gets just its own window. So it agrees, unless later days reach it or the layer runs twice.
    """
    windows = recorder.inputs.values
    middles = np.flatnonzero(windows.rows % stride == stride // 2)
    days = middles[:: max(1, len(middles) // CHECKED_WINDOWS)]
    size = batch_size(network, windows.source[: len(days)], 0)
    few = replace(windows, rows=windows.rows[days], batch_size=size)
    sample = replace(recorder, inputs=replace(recorder.inputs, values=few, dates=recorder.dates[days]))
    return all(
        (units[label][days] - exact).std() <= TOLERANCE * exact.std(0).mean()
        for label, exact in sample.units(network, intervention).items()
    )


def sequence_for_stepping(network: nn.Module, recorder: Recorder) -> Tensor | None:
    """What the LSTM layer is given, if networks like this one can run in step and gain by it."""
    if type(network) is not LSTM or network.output.weight.device.type not in DEVICES:
        return None
    if recorder.inputs.is_batched or {name.removesuffix(CELL) for name in recorder.layers} != {"lstm"}:
        return None
    calls: list[Tensor] = []
    with network.lstm.register_forward_pre_hook(lambda _, given: calls.append(given[0])):
        recorder.inputs.call(network)
    return calls[0] if [call.shape[:-1] for call in calls] == [(len(recorder.dates),)] else None


def units_in_step(
    states: Sequence[Mapping[str, Tensor]], inputs: Tensor, layers: Sequence[str]
) -> Iterator[Units]:
    """For each state dict of an `LSTM`, what a `Recorder` of these `layers` would give."""
    width = states[0]["lstm.weight_hh_l0"].shape[1]
    size = max(1, BATCH_NUMBERS // (len(inputs) * width))
    for first in range(0, len(states), size):
        batch = states[first : first + size]
        names = (f"lstm.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
        stacked = (torch.stack([state[name] for state in batch]).to(inputs.device) for name in names)
        for hidden, cells in zip(*_run(inputs, *stacked), strict=True):
            yield {layer: cells if layer.endswith(CELL) else hidden for layer in layers}


def _run(
    inputs: Tensor, from_inputs: Tensor, from_hidden: Tensor, bias: Tensor, other_bias: Tensor
) -> tuple[Tensor, Tensor]:
    """Hidden and cell states, each (networks, days, cells)."""
    count, _, width = from_hidden.shape
    hidden, cells = inputs.new_zeros(2, len(inputs) + 1, count, 1, width)
    day = 0
    for some_days in inputs.split(_DAYS_AT_ONCE):
        for of_the_day in (some_days @ from_inputs.mT + (bias + other_bias)[:, None]).split(1, dim=1):
            gates = torch.baddbmm(of_the_day, hidden[day], from_hidden.mT)
            admit, keep, _, release = gates.sigmoid().chunk(4, -1)
            torch.addcmul(keep * cells[day], admit, gates.chunk(4, -1)[2].tanh(), out=cells[day + 1])
            torch.mul(release, cells[day + 1].tanh(), out=hidden[day + 1])
            day += 1
    return hidden[1:, :, 0].transpose(0, 1), cells[1:, :, 0].transpose(0, 1)
