"""The days on which each unit is held. That costs a run for every unit, so a slow network runs a sample, or strides."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor, nn

from hydroke_torch.hooks.holding import flow_holding
from hydroke_torch.hooks.recorded_networks import RecordedNetworks, Recording
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.hooks.recurrent import CELL
from hydroke_torch.hooks.strides import in_one_stride, strides_to_try
from hydroke_torch.networks.calling import Forward, call_network
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.network_inputs import NetworkInputs, batch_size, joined
from hydroke_torch.networks.shapes import first_tensor

YEAR = 365
MOST_WINDOWS, MOST_STEPS = 50_000, 620_000
"""For all units together: the windows that are run, or else the days that strides run through."""
MORE_IN_STRIDES = 3
"""Days in a row tell less than days that are spread out, so strides cover at least this many times more."""
LEAST_COVERED = 0.7
"""The share of those days that whole strides must reach, between the gaps."""
TOLERANCE = 0.02
"""How far the flow in strides may be from the recorded flow, in its standard deviations."""


def recorder_for_holding(recorded: RecordedNetworks, seed: int, days: pd.Index) -> Recorder:
    """A recorder whose dates include the `days`, or a fair sample of them. Only its flow may be asked for."""
    recorder, network, recording = recorded.recorder, recorded.networks[seed], recorded.recordings[seed]
    assert recorder is not None
    units = sum(values.shape[1] for values in recording.layers.values())
    if _could_stride(recorder, network, recording):
        with suppress(Exception):  # a network that is tied to its window's length can fail in any way
            if strided := _in_strides(recorder, network, recording, days, units):
                return strided
    return recorder.on(days[:: math.ceil(len(days) / _days_in_windows(units))])


def _days_in_windows(units: int) -> int:
    return max(YEAR, MOST_WINDOWS // units)


def _could_stride(recorder: Recorder, network: nn.Module, recording: Recording) -> bool:
    if recorder.unit_axis is not None or any("#" in label for label in recording.layers):
        return False
    if recorder.inputs.is_batched:
        return recorder.inputs.values.table is not None
    # Whole years side by side are quicker than one long sequence only where that is run day by day.
    return recorder.inputs.is_table and type(network) is not LSTM and _steps_through_days(recorder, network)


def _steps_through_days(recorder: Recorder, network: nn.Module) -> bool:
    if any(isinstance(layer, nn.RNNBase) for layer in network.modules()):
        return True
    calls: list[None] = []
    layer = network.get_submodule(recorder.layers[0].removesuffix(CELL))
    with layer.register_forward_hook(lambda *_: calls.append(None)):
        recorder.inputs.call(network)
    return len(calls) == len(recorder.dates)


def _in_strides(
    recorder: Recorder, network: nn.Module, recording: Recording, days: pd.Index, units: int
) -> Recorder | None:
    """With the longest stride that gives the recorded flow, if any does."""
    inputs = recorder.inputs if recorder.inputs.is_batched else recorder.inputs.in_windows(network, YEAR + 1)
    inputs, exact = inputs.on(pd.date_range(days[0], days[-1])), pd.Series(recording.forecast, recorder.dates)
    for stride in strides_to_try(YEAR):
        strided = replace(recorder, inputs=_stretches(inputs, stride, units))
        if strided.dates.isin(days).sum() < LEAST_COVERED * min(
            MORE_IN_STRIDES * _days_in_windows(units), len(days)
        ):
            continue
        errors = strided.inputs.flow(network).cpu().numpy() - exact[strided.dates].to_numpy()
        if np.sqrt(np.mean(errors**2)) <= TOLERANCE * exact[days].std():
            for label, values in recording.outputs.items():  # raises if the units cannot be found
                flow_holding(network, strided, label, 0, values[-1, 0])
            return strided
    return None


def _stretches(inputs: NetworkInputs, stride: int, units: int) -> NetworkInputs:
    """Stretches that do not overlap in the days that they stand for: all there are, or a draw of them."""
    windows, firsts, first = inputs.values, [], 0
    while first + stride <= len(inputs.dates):
        is_unbroken = (inputs.dates[first + stride - 1] - inputs.dates[first]).days == stride - 1
        firsts += [first] if is_unbroken else []
        first += stride if is_unbroken else 1
    length = windows.source.shape[1] + stride - 1
    affordable = MOST_STEPS // (units * length)
    fewest = MORE_IN_STRIDES * _days_in_windows(units) // stride
    drawn = np.sort(np.random.default_rng(0).permutation(firsts)[: max(affordable, fewest)]).astype(int)
    stretches = windows.table[windows.rows[drawn][:, None] + np.arange(length)]
    dates = inputs.dates[(drawn[:, None] + np.arange(stride)).ravel()]
    return NetworkInputs(stretches, dates, partial(_flow_in_strides, inputs.forward, stride))


def _flow_in_strides(forward: Forward | None, stride: int, network: nn.Module, stretches: Tensor) -> Tensor:
    def call(inputs: Tensor) -> tuple[Tensor, None]:
        return first_tensor(call_network(network, forward, inputs), "The network"), None

    batches = stretches.split(batch_size(network, stretches, 0))
    each = ({"flow": in_one_stride(network, call, batch, stride)[0]} for batch in batches)
    return joined(each, len(stretches))["flow"].flatten()
