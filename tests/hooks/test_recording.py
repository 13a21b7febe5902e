"""Recording the units of networks of any shape."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PERIODS
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import hydroke_torch as hk
from hydroke_torch.runtime import exact_inference

DAYS = pd.date_range("2001-01-01", periods=120)
INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), DAYS)
X = torch.tensor(INPUTS.to_numpy().copy())


def test_record_gives_true_values_by_date_before_an_in_place_relu():
    network = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 1)).double()
    table = hk.record(network, INPUTS, "0")
    np.testing.assert_allclose(table, (X @ network[0].weight.T + network[0].bias).detach())
    assert table.index.equals(DAYS) and (table < 0).any().any()


def test_two_calls_of_one_module_are_kept_apart():
    shared = nn.Tanh()
    table = hk.record(nn.Sequential(shared, shared), INPUTS, "0")
    np.testing.assert_allclose(table.filter(like="#1"), np.tanh(INPUTS))
    np.testing.assert_allclose(table.filter(like="#2"), np.tanh(np.tanh(INPUTS)))


def test_a_failing_forward_leaves_no_hook_and_the_modes_as_they_were():
    network = nn.Sequential(nn.Linear(3, 4), nn.Dropout().eval(), nn.Linear(5, 1))
    with pytest.raises(hk.HydrokeError, match="cannot be multiplied"):
        hk.record(network, INPUTS, "0")
    assert not network[0]._forward_hooks
    assert [module.training for module in network] == [True, False, True]


def test_a_layer_that_is_unknown_or_never_runs_is_named():
    network = nn.Linear(3, 1)
    network.spare = nn.Tanh()
    with pytest.raises(hk.HydrokeError, match="never ran"):
        hk.record(network, INPUTS, "spare")
    with pytest.raises(hk.HydrokeError, match="It has: spare"):
        hk.record(network, INPUTS, "hidden")


class Reader(nn.Module):
    """`body` over a window of days, and a read-out of its last step."""

    def __init__(self, body, arrange=lambda x: x, last=lambda h: h[:, -1]):
        super().__init__()
        self.body, self.head, self.arrange, self.last = body, nn.Linear(4, 1), arrange, last

    def units(self, x):
        hidden = self.body(self.arrange(x))
        return self.last(hidden[0] if isinstance(hidden, tuple) else hidden)

    def forward(self, x):
        return self.head(self.units(x))


class Packed(Reader):
    def units(self, x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [x.shape[1]] * len(x), batch_first=True)
        return nn.utils.rnn.pad_packed_sequence(self.body(packed)[0])[0][-1]


def transformer():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    return Reader(nn.Sequential(nn.Linear(2, 4), nn.TransformerEncoder(layer, 1)))


SHAPES = {
    "gru": (lambda: Reader(nn.GRU(2, 4, batch_first=True)), "body"),
    "lstm, time first": (lambda: Reader(nn.LSTM(2, 4), lambda x: x.transpose(0, 1), lambda h: h[-1]), "body"),
    "convolution": (
        lambda: Reader(nn.Sequential(nn.Conv1d(2, 4, 2), nn.Tanh()), lambda x: x.mT, lambda h: h[..., -1]),
        "body.1",
    ),
    "lstm, packed": (lambda: Packed(nn.LSTM(2, 4)), "body"),
    "transformer": (transformer, "body.1.layers.0"),
}


@torch.no_grad()
def held_output(network, windows, value):
    """With the first unit held at `value`. A recurrent layer is stepped by hand, and held at every step."""
    if isinstance(network.body, nn.RNNBase):
        units = windows.new_zeros(1, len(windows), 4)
        cell = units.clone()
        for step in windows.unbind(1):
            units[..., 0] = value
            if isinstance(network.body, nn.LSTM):
                units, cell = network.body(step[None], (units, cell))[1]
            else:  # a GRU's own leak feeds only the held unit
                units = network.body(step[:, None], units)[1]
        units = units[0]
    else:
        units = network.units(windows).clone()
    units[:, 0] = value
    return network.head(units)[:, 0].cpu().numpy()


@pytest.mark.parametrize("name", SHAPES)
def test_any_module_is_recorded_and_judged_and_left_as_it_was(fulda, name, device):
    torch.manual_seed(0)
    build, layer = SHAPES[name]
    network, weather = build().to(device), fulda.table[["rain", "temperature"]] / 5
    windows, dates = (
        torch.tensor(weather.to_numpy(np.float32)).unfold(0, 6, 1).mT.to(device),
        weather.index[5:],
    )
    before = copy.deepcopy(network).eval()
    units = hk.record(network, windows, layer, dates=dates)
    np.testing.assert_allclose(units, before.units(windows).detach().cpu(), atol=1e-5)

    with exact_inference():  # by default a GPU rounds the expected values more coarsely than the judged ones
        flow = pd.Series(before(windows)[:, 0].cpu().numpy(), dates)
        usual = pd.Series(before.units(windows)[:, 0].cpu().double().numpy(), dates)["1980":"1984"].mean()
        held = held_output(before, windows, usual)
    found = hk.examine(
        network, windows, units.iloc[:, :1], observed=flow, layer=layer, dates=dates, controls=19, **PERIODS
    )
    cost = ((pd.Series(held, dates) - flow)["1985":] ** 2).mean() / flow["1985":].var(ddof=0)
    assert found.verdicts["r2"][0] > 0.999 > found.verdicts["untrained_r2"][0]
    assert found.verdicts["cost"][0] == pytest.approx(cost, rel=1e-3)
    torch.testing.assert_close(network.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert all(module.training and not module._forward_hooks for module in network.modules())


@given(st.integers(1, 40), st.integers(1, 3), st.booleans(), st.booleans())
def test_cell_states_equal_those_of_stepping_day_by_day(days, layers, batch_first, warm):
    torch.manual_seed(days)
    network = nn.Sequential(nn.LSTM(2, 41, layers, batch_first=batch_first)).double()
    x = torch.randn(days, 2).double()
    state = start = tuple(torch.randn(2, layers, 41).double()) if warm else None
    cells = []
    for day in x:
        state = network[0](day[None], state)[1]
        cells.append(state[1][-1].detach())
    table = hk.record(network, x, "0:cell", forward=lambda network, x: network[0](x, hx=start))
    np.testing.assert_allclose(table, torch.stack(cells), atol=1e-12)


def test_a_causal_convolution_is_recorded_on_its_day():
    network, windows = nn.Sequential(nn.Conv1d(2, 3, 4, padding=3)), torch.randn(50, 2, 9)
    expected = (network[0].weight * windows[:, None, :, -4:]).sum((2, 3)) + network[0].bias
    np.testing.assert_allclose(hk.record(network, windows, "0"), expected.detach(), atol=1e-5)


@pytest.mark.parametrize(("batch_first", "window"), [(True, None), (False, 30)])
def test_a_memory_that_would_run_across_the_batch_is_refused(fulda, batch_first, window):
    network = Reader(nn.GRU(2, 4, batch_first=batch_first), last=lambda h: h)
    with pytest.raises(hk.HydrokeError, match="across the batch"):
        hk.train(
            network, fulda.table[["rain", "temperature"]] / 10, fulda.table["flow"], window=window, epochs=1
        )


@torch.no_grad()
@pytest.mark.parametrize("days", [30, 31])
def test_a_time_first_network_with_as_many_windows_as_steps(days):
    network, windows = nn.Sequential(nn.LSTM(2, 3)), torch.randn(30, days, 2)
    units = hk.record(network, windows, "0", dates=pd.date_range("2001", periods=days))
    np.testing.assert_allclose(units, network(windows)[0][-1], atol=1e-6)


@torch.no_grad()
def test_windows_go_through_in_batches_of_a_bounded_size(fulda):
    network, sizes = Reader(nn.GRU(2, 4, batch_first=True)), []
    network.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    weather = (fulda.table[["rain", "temperature"]] / 5).drop(pd.Timestamp("1988-06-01"))
    units = hk.record(network, weather, "body", window=365)
    assert max(sizes) < 3000 < len(units) and units.index[-1] == pd.Timestamp("1988-05-31")
    window = torch.tensor(weather[:"1988-05-31"].tail(365).to_numpy(np.float32).copy())
    np.testing.assert_allclose(units.iloc[-1], network.units(window[None])[0], atol=1e-6)
