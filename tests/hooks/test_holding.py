"""Holding a unit still: alone, and many at once."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import hydroke_torch as hk
from hydroke_torch.hooks import holding
from hydroke_torch.hooks.holding import flow_holding
from hydroke_torch.hooks.recording import Recorder


@torch.no_grad()
def test_holding_a_cell_reaches_into_the_recurrence():
    network, x = hk.LSTM(2, 3).double(), torch.tensor(np.random.default_rng(0).normal(size=(30, 2)))
    hidden, cell, flows = torch.zeros(1, 3).double(), torch.zeros(1, 3).double(), []
    hidden[0, 1] = 0.4
    for day in x:
        hidden, cell = network.lstm(day[None], (hidden, cell))[1]
        hidden[0, 1] = 0.4
        flows.append(network.output(hidden)[0, 0])
    held = flow_holding(network, Recorder.of(network, x), "lstm:cell", 1, torch.tensor(0.4).double())
    torch.testing.assert_close(held, torch.stack(flows))


@torch.no_grad()
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("both_ways", [False, True])
def test_a_head_on_the_final_state_is_recorded_and_held(kind, both_ways):
    torch.manual_seed(0)
    network, windows = (
        nn.Sequential(kind(2, 3, 2, batch_first=True, bidirectional=both_ways)),
        torch.randn(50, 7, 2),
    )

    def final(network, x):
        state = network(x)[1]
        return torch.cat(list((state[0] if kind is nn.LSTM else state)[-1 - both_ways :]), -1)

    np.testing.assert_allclose(hk.record(network, windows, "0"), final(network, windows), atol=1e-6)
    for unit in range(3 + 3 * both_ways):
        recorder = Recorder.of(network, windows, "0", forward=lambda *call, unit=unit: final(*call)[:, unit])
        assert (flow_holding(network, recorder, "0", unit, torch.tensor(0.25)) == 0.25).all()


TABLE = pd.DataFrame(np.random.default_rng(0).random((800, 3)), pd.date_range("2001", periods=800))


def squared(network, inputs):
    return (network(inputs)[:, 0] + 1).clamp(min=0) ** 2


def smoothed(network, inputs):
    flow = squared(network, inputs)
    return flow + flow.mean()


@pytest.mark.parametrize("forward", [squared, smoothed])
@pytest.mark.parametrize(
    ("build", "layer"),
    [
        (lambda: hk.MLP(3, 40, 1), "hidden1"),
        (lambda: hk.MLP(3, 40, 5, 1, activation="relu"), "hidden1"),
        (lambda: hk.LSTM(3, 40), "lstm:cell"),
    ],
)
@pytest.mark.usefixtures("as_when_judging")
def test_units_held_in_a_batch_give_the_flows_of_units_held_alone(build, layer, forward, device):
    network = build().to(device)
    recorder = Recorder.of(network, TABLE, layer, forward=forward)
    values = torch.linspace(-0.5, 0.9, 40).to(network.output.weight)
    alone = torch.stack([flow_holding(network, recorder, layer, *pair) for pair in enumerate(values)])
    assert alone.std(0).min() > 0.005

    tolerance = {"rtol": 0, "atol": 1e-5 if device == "cpu" else 1e-3}
    flows = torch.stack(list(holding.flows_holding_each(network, recorder, layer, values)))
    torch.testing.assert_close(flows, alone, **tolerance)
    if forward is squared:  # directly too, since a faulty batch would give way to the plain route unseen
        torch.testing.assert_close(
            holding._in_one_batch(network, recorder, layer, values), alone, **tolerance
        )


@pytest.mark.usefixtures("as_when_judging")
def test_a_forward_that_looks_back_is_found_out_even_where_the_first_unit_matters_most():
    def routed(network, inputs):
        flow = network(inputs)[:, 0]
        return flow + torch.nn.functional.pad(flow, (1, -1))

    network, values = hk.MLP(3, 8, 1), torch.tensor([9.0, *[0.5] * 7]).double()
    recorder = Recorder.of(network, TABLE, forward=routed)
    for unit, flow in enumerate(holding.flows_holding_each(network, recorder, "hidden1", values)):
        torch.testing.assert_close(flow, flow_holding(network, recorder, "hidden1", unit, values[unit]))
