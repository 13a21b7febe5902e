import numpy as np
import pandas as pd
import torch
from conftest import QUICK
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.networks.mlp import ACTIVATIONS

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


def test_every_layer_of_a_deep_network_on_weather_alone_is_judged(fulda):
    study = hk.run_study(
        fulda, **QUICK | {"hidden": (3, 2), "weather_only": True, "rain_lags": 5, "seeds": 1}
    )
    assert not study.inputs.columns.str.startswith("Q").any()
    assert (
        set(study.findings.evidence["layer"]) == {"hidden1", "hidden2"}
        and study.findings.evidence["level"].eq(0.05 / (2 * len(study.verdicts))).all()
    )
    assert list(study.correlations.index) == ["HN1", "HN2", "HN3", "hidden2.1", "hidden2.2"]
