import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import hydroke_torch as hk
from hydroke_torch.networks.mlp import ACTIVATIONS
from hydroke_torch.training.central_seed import central_seed

DAYS = pd.date_range("2001-01-01", periods=120)
INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), DAYS)
X = torch.tensor(INPUTS.to_numpy().copy())


@given(
    st.integers(0, 999),
    st.sampled_from(list(ACTIVATIONS)),
    st.lists(st.integers(1, 5), min_size=1, max_size=3),
)
def test_orienting_and_ordering_units_keeps_the_output(seed, activation, hidden):
    network = hk.MLP(3, *hidden, 1, activation=activation, seed=seed)
    before = network(X)
    network.canonicalise(X)
    torch.testing.assert_close(network(X), before)
    contribution = (
        network.output.weight[0].detach().numpy()
        * hk.record(network, INPUTS, network.hidden_layers[-1]).std()
    )
    assert (contribution.abs().diff().dropna() <= 1e-12).all()
    assert activation in ("relu", "gelu") or (contribution >= 0).all()


def test_validation_stopping_keeps_the_best_epoch():
    target = INPUTS[0] + np.random.default_rng(1).normal(size=120)
    network = hk.MLP(3, 12, 1)
    run = hk.train(network, INPUTS, target[::-1], validation=0.25, patience=4, bayesian=False)
    error = ((network(X[90:])[:, 0].detach().numpy() - target[90:]) ** 2).mean()
    assert "validation" in run.stop_reason and len(run.history) == run.best_epoch + 4
    assert error == pytest.approx(run.history["validation_loss"].min())


def test_the_central_seed_is_nearest_the_median():
    assert central_seed(pd.DataFrame([[0, 9, 4], [1, 8, 5]])) == 2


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
    with pytest.raises(RuntimeError):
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


def test_correlation_joins_by_date_and_leaves_a_saturated_unit_undefined():
    units = pd.DataFrame({"live": INPUTS[0], "saturated": 1 - 1e-16 * (INPUTS[1] > 0)})
    series = (INPUTS[0] + INPUTS[1]).rename("flow")[:30:-1]
    r = hk.correlate(units, series)["flow"]
    assert r["live"] == pytest.approx(series.corr(INPUTS[0]))
    assert np.isnan(r["saturated"]) and r.abs().idxmax() == "live"
