import numpy as np
import pandas as pd
import pytest
import torch

import hydroke_torch as hk


def test_sensitivities_equal_autograd(quick_study):
    scaling, network = quick_study.networks.forecaster.scaling, quick_study.networks.forecaster.network
    x = torch.tensor(
        scaling.inputs(quick_study.basin.table)["1980":"1984"].to_numpy().copy(), requires_grad=True
    )
    outputs = torch.cat([network.hidden1(network.linear1(x)), scaling.forecast(network, x)[:, None]], 1)
    slopes = [
        torch.autograd.grad(one.sum(), x, retain_graph=True)[0][:, 1] * x[:, 1].std() / one.std()
        for one in outputs.T
    ]
    ours = quick_study.examination.sensitivities.query("input == 'P(t-1)'")["mean"]
    np.testing.assert_allclose(ours, torch.stack(slopes).mean(1).detach(), rtol=1e-6)


DAYS = pd.date_range("2001-01-01", periods=120)
INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), DAYS)


def test_correlation_joins_by_date_and_leaves_a_saturated_unit_undefined():
    units = pd.DataFrame({"live": INPUTS[0], "saturated": 1 - 1e-16 * (INPUTS[1] > 0)})
    series = (INPUTS[0] + INPUTS[1]).rename("flow")[:30:-1]
    r = hk.correlate(units, series)["flow"]
    assert r["live"] == pytest.approx(series.corr(INPUTS[0]))
    assert np.isnan(r["saturated"]) and r.abs().idxmax() == "live"
