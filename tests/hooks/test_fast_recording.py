"""Each fast way to record, against the plain one that it stands in for."""

import numpy as np
import pandas as pd
import pytest
import torch

import hydroke_torch as hk
from hydroke_torch.hooks import fast_recording
from hydroke_torch.hooks.fast_recording import strided_units
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.controls import fresh_controls, matched_controls


@torch.no_grad()
@pytest.mark.parametrize("looks_ahead", [False, True])
def test_one_window_serves_several_days_only_where_later_days_do_not_reach_them(fulda, looks_ahead):
    def forward(network, windows):
        return network(windows - looks_ahead * windows[:, -1:])[:, -1]

    network = hk.LSTM(2, 3)
    network.lstm.bias_hh_l0.view(4, -1)[1] = 1  # forget gates that keep only a trace of the oldest days
    inputs = (fulda.table[["rain", "temperature"]][:1500] / 10).drop(pd.Timestamp("1980-06-01"))
    recorder = Recorder.of(network, inputs, "lstm:cell", window=120, forward=forward)
    strided, exact = strided_units(recorder, network)["lstm:cell"], recorder.units(network)["lstm:cell"]
    error = (strided - exact).abs().max() / exact.std()
    # In a stride a day has up to two days more or less of past, and that trace shows in the result.
    assert error < 1e-5 if looks_ahead else 1e-4 < error < 0.05


TABLE = pd.DataFrame(np.random.default_rng(0).random((800, 3)), pd.date_range("2001", periods=800))


@pytest.mark.parametrize("layers", [["lstm:cell"], ["lstm", "lstm:cell"]])
@pytest.mark.usefixtures("as_when_judging")
def test_controls_in_step_are_those_that_run_one_by_one(layers, device, monkeypatch):
    network = hk.LSTM(3, 5).to(device)
    recorder = Recorder.of(network, TABLE, layers, forward=lambda network, inputs: network(2 * inputs))

    def controls(devices):
        """In step on the `devices`, so that a CPU can stand in for the GPU."""
        monkeypatch.setattr(fast_recording, "DEVICES", devices)
        assert (fast_recording.sequence_for_stepping(network, recorder) is not None) == bool(devices)
        fresh = fresh_controls(network, recorder, [1, 2, 3])
        return [*fresh, *matched_controls(network, recorder, TABLE.index[:400], [4, 5])]

    monkeypatch.setattr(fast_recording, "BATCH_NUMBERS", 2 * 5 * len(TABLE))
    tolerance = 1e-4 if device == "cpu" else 1e-2  # cuDNN rounds more coarsely
    torch.testing.assert_close(controls([device]), controls([]), rtol=tolerance, atol=tolerance)


@pytest.mark.usefixtures("as_when_judging")
def test_controls_in_step_never_read_from_the_device():
    states = [hk.LSTM(3, 5, seed=seed).state_dict() for seed in range(2)]
    _, units = fast_recording.units_in_step(states, torch.zeros(9, 3, device="meta"), ["lstm:cell"])
    assert units["lstm:cell"].is_meta and units["lstm:cell"].shape == (9, 5)
