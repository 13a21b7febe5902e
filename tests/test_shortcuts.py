"""Each fast route against the plain one that it stands in for, and on a case where it must step aside."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.func import functional_call, jacrev

import hydroke_torch as hk
from hydroke_torch.experiments.declared_inputs import DeclaredInputs, Formula, Input
from hydroke_torch.experiments.network_simulator import network_simulator, without_terms
from hydroke_torch.experiments.scenario import Change, Scenario
from hydroke_torch.hooks import fast_recording, holding
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.controls import fresh_controls, matched_controls
from hydroke_torch.runtime import exact_inference
from hydroke_torch.training.central_seed import central_seed
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian
from hydroke_torch.training.seeds import place_for_judging

TABLE = pd.DataFrame(np.random.default_rng(0).random((800, 3)), pd.date_range("2001", periods=800))


@pytest.fixture(autouse=True)
def _as_when_judging():
    if torch.cuda.is_available():
        torch.cuda.init()
    with exact_inference():
        yield


@given(st.lists(st.integers(1, 19), min_size=1, max_size=3), st.integers(1, 700))
def test_the_products_formed_in_the_cache_are_those_of_the_whole_jacobian(sizes, rows):
    network = hk.MLP(*sizes, 1, activation="tanh", seed=rows)
    x = torch.randn(rows, sizes[0], dtype=torch.float64, generator=torch.Generator().manual_seed(rows))
    named = dict(network.named_parameters())
    slopes = jacrev(lambda weights: functional_call(network, weights, x)[:, 0])(named)
    block = torch.cat([*(part.flatten(1) for part in slopes.values()), network(x) - 1], 1)
    weights = torch.cat([weight.flatten() for weight in named.values()])
    products, _ = LayerwiseJacobian(network).products(weights.numpy(), (x.numpy(),), np.ones(rows))
    np.testing.assert_allclose(products, block.T @ block, rtol=1e-9, atol=1e-10)


def squared(network, inputs):
    return (network(inputs)[:, 0] + 1).clamp(min=0) ** 2


def smoothed(network, inputs):
    flow = squared(network, inputs)
    return flow + flow.mean()


@pytest.mark.parametrize(("forward", "slow_runs"), [(squared, 1), (smoothed, 41)])
@pytest.mark.parametrize(
    ("build", "layer"),
    [
        (lambda: hk.MLP(3, 40, 1), "hidden1"),
        (lambda: hk.MLP(3, 40, 5, 1, activation="relu"), "hidden1"),
        (lambda: hk.LSTM(3, 40), "lstm:cell"),
    ],
)
def test_units_held_in_a_batch_give_the_flows_of_units_held_alone(
    build, layer, forward, slow_runs, device, monkeypatch
):
    network = build().to(device)
    recorder, alone, runs = Recorder.of(network, TABLE, layer, forward=forward), holding.flow_holding, []
    values = torch.linspace(-0.5, 0.9, 40).to(network.output.weight)
    monkeypatch.setattr(holding, "flow_holding", lambda *given: runs.append(1) or alone(*given))
    flows = torch.stack(list(holding.flows_holding_each(network, recorder, layer, values)))
    expected = torch.stack([alone(network, recorder, layer, *pair) for pair in enumerate(values)])
    torch.testing.assert_close(flows, expected, rtol=0, atol=1e-5 if device == "cpu" else 1e-3)
    assert expected.std(0).min() > 0.005 and len(runs) == slow_runs


def test_a_forward_that_looks_back_is_found_out_even_where_the_first_unit_matters_most():
    def routed(network, inputs):
        flow = network(inputs)[:, 0]
        return flow + torch.nn.functional.pad(flow, (1, -1))

    network, values = hk.MLP(3, 8, 1), torch.tensor([9.0, *[0.5] * 7]).double()
    recorder = Recorder.of(network, TABLE, forward=routed)
    for unit, flow in enumerate(holding.flows_holding_each(network, recorder, "hidden1", values)):
        torch.testing.assert_close(
            flow, holding.flow_holding(network, recorder, "hidden1", unit, values[unit])
        )


@pytest.mark.parametrize(
    ("forward", "simulators"),
    [(squared, 1), (lambda network, inputs: squared(network, inputs) + network.output.bias**2, 3)],
)
def test_seeds_that_step_together_give_the_flows_that_they_give_apart(forward, simulators):
    inputs = (Input("rain", 0, Formula()), Input("rain", 1, Formula()), Input("flow", 1, Formula(0.5)))
    networks = [hk.MLP(3, 4, 1, seed=seed) for seed in range(3)]
    apart = [network_simulator(one, DeclaredInputs(TABLE, inputs), forward) for one in networks]
    scenario = Scenario(TABLE.index[10:15], 20, {"rain": Change(factor=3.0)})
    joined = without_terms(networks, apart, forward)
    flows = np.concatenate([one.run(scenario).flow.reshape(5, -1, 20) for one in joined], 1)
    np.testing.assert_allclose(flows, np.stack([one.run(scenario).flow for one in apart], 1), rtol=1e-9)
    assert len(joined) == simulators


@pytest.mark.parametrize("layers", [["lstm:cell"], ["lstm", "lstm:cell"]])
def test_controls_in_step_are_those_that_run_one_by_one(layers, device, monkeypatch):
    network = hk.LSTM(3, 5).to(device)
    recorder = Recorder.of(network, TABLE, layers, forward=lambda network, inputs: network(2 * inputs))

    def controls(devices):
        monkeypatch.setattr(fast_recording, "DEVICES", devices)
        assert (fast_recording.sequence_for_stepping(network, recorder) is not None) == bool(devices)
        fresh = fresh_controls(network, recorder, [1, 2, 3])
        return [*fresh, *matched_controls(network, recorder, TABLE.index[:400], [4, 5])]

    monkeypatch.setattr(fast_recording, "BATCH_NUMBERS", 2 * 5 * len(TABLE))
    tolerance = 1e-4 if device == "cpu" else 1e-2  # cuDNN rounds more coarsely
    torch.testing.assert_close(controls([device]), controls([]), rtol=tolerance, atol=tolerance)


def test_controls_in_step_never_read_from_the_device():
    states = [hk.LSTM(3, 5, seed=seed).state_dict() for seed in range(2)]
    _, units = fast_recording.units_in_step(states, torch.zeros(9, 3, device="meta"), ["lstm:cell"])
    assert units["lstm:cell"].is_meta and units["lstm:cell"].shape == (9, 5)


def test_only_a_large_network_is_judged_on_the_device():
    small, large = (place_for_judging(hk.LSTM(3, cells), "meta").output.weight for cells in (64, 256))
    assert small.is_cpu and large.is_meta


@given(st.integers(0, 999))
def test_rounding_does_not_choose_between_two_seeds(seed):
    predictions = pd.DataFrame(np.random.default_rng(seed).lognormal(size=(50, 2)))
    assert central_seed(predictions) == 0
    assert central_seed(predictions.assign(between=predictions.mean(axis=1))) == 2
