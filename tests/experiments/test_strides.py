"""The quick routes for windows, against a plain call on each day's window."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from windowed_networks import CellLoop, Convolution, EachDay, FinalState, LastDay, Transformer

from hydroke_torch.experiments.network_caller import NetworkCaller
from hydroke_torch.hooks import holding_sample
from hydroke_torch.hooks.readout import find_readout
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.ablation import ablate
from hydroke_torch.runtime import seeded

WINDOW, DAYS = 100, 40
STRETCHES = torch.rand(30, WINDOW - 1 + DAYS, 3, generator=torch.Generator().manual_seed(0))
TABLE = pd.DataFrame(np.random.default_rng(0).random((2600, 3)), pd.date_range("2001", periods=2600))


class LooksAhead(EachDay):
    def forward(self, windows):
        return super().forward(windows - windows.mean(1, keepdim=True) * windows[:, -1:] * 9)


def built(build, device="cpu"):
    with seeded(0):
        return build().eval().to(device)


def plainly(network, stretches, days):
    window = stretches.shape[1] - days + 1
    each = [network(stretches[:, day : day + window]).flatten(1)[:, -1] for day in range(days)]
    return torch.stack(each, 1)


@pytest.mark.parametrize(
    ("build", "strides"),
    [
        (lambda: LastDay(7, keep_bias=0), True),
        (lambda: LastDay(7, nn.GRU, depth=2, keep_bias=0), True),
        (lambda: FinalState(7, keep_bias=0), True),
        (lambda: EachDay(7, keep_bias=0), True),
        (lambda: CellLoop(7), True),
        (lambda: Convolution(7), True),
        (lambda: LastDay(7, nn.GRU, keep_bias=5), False),
        (lambda: LooksAhead(7, keep_bias=0), False),
        (lambda: Transformer(8, WINDOW, 1), False),
    ],
)
@pytest.mark.usefixtures("as_when_judging")
def test_strides_are_taken_where_they_give_the_windows_flow_and_nowhere_else(build, strides, device):
    network, stretches, steps = built(build, device), STRETCHES.to(device), []
    expected = plainly(network, stretches, DAYS)
    readout = find_readout(network, Recorder.of(network, TABLE[:300], window=WINDOW))
    network.register_forward_hook(lambda _, given, __: steps.append(given[0].shape[:2].numel()))
    flow, terms = NetworkCaller(network, None, readout).by_strides_or_windows(stretches, DAYS)
    torch.testing.assert_close(flow, expected, rtol=0, atol=0.01 * expected.abs().mean() if strides else 1e-5)
    assert (sum(steps) < 0.5 * expected.numel() * WINDOW) == strides
    if readout:
        torch.testing.assert_close(terms.sum(-1) + readout.layer.bias, flow, rtol=0, atol=1e-5)


@pytest.mark.usefixtures("as_when_judging")
def test_no_stride_loses_a_path_past_the_recurrent_layer_that_only_a_rare_storm_takes():
    def forward(network, windows):
        return network(windows)[:, 0] + (windows[:, -6:-5, 0] - 5).relu().sum(1)

    network, stretches = built(lambda: LastDay(7, keep_bias=0)), STRETCHES.repeat(9, 1, 1)
    stretches[-1, WINDOW, 0] = 9
    flow, _ = NetworkCaller(network, forward, None).by_strides_or_windows(stretches, DAYS)
    assert flow[-1, 6] == pytest.approx(network(stretches[-1:, 6 : 6 + WINDOW]).item() + 4)


@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.integers(1, 9))
@torch.no_grad()
def test_windows_are_shared_only_if_they_are_the_same(seed, window, days):
    """Of zeros and ones, many windows are equal, and many more hold the same days in another order."""
    stretches = torch.tensor(np.random.default_rng(seed).integers(2, size=(20, window - 1 + days, 1))).float()
    network = built(lambda: nn.Sequential(nn.Flatten(), nn.Linear(window, 1)))
    flow, _ = NetworkCaller(network, None, None).by_windows(stretches, days)
    torch.testing.assert_close(flow, plainly(network, stretches, days))


@pytest.mark.parametrize(("build", "window"), [(LastDay, 60), (EachDay, None)])
@pytest.mark.usefixtures("as_when_judging")
def test_units_that_are_held_in_strides_cost_what_they_do_day_by_day(build, window, monkeypatch):
    network = built(lambda: build(4, keep_bias=0))
    recorder = Recorder.of(network, TABLE, window=window)
    observed = pd.Series(recorder.run(network)[0].numpy(), recorder.dates)
    recorded = RecordedNetworks.of_networks([network], recorder, observed)
    train, test = TABLE.index[100:1100], TABLE.index[-4 * 365 :]
    assert holding_sample.recorder_for_holding(recorded, 0, test).inputs.values.shape[0] == 4
    strided = ablate(recorded, train, test)
    monkeypatch.setattr(holding_sample, "strides_to_try", lambda days: [])
    pd.testing.assert_frame_equal(strided, ablate(recorded, train, test), rtol=1e-3)
    assert strided["cost"].max() > 0.05
