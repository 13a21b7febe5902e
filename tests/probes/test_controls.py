import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.controls import fresh_controls, matched_controls
from hydroke_torch.probes.evidence import LeadOverControls


@torch.no_grad()
def test_matched_controls_have_the_trained_mean_and_spread_in_new_directions():
    x = torch.tensor(np.random.default_rng(0).normal(size=(300, 6)))
    network = hk.MLP(6, 5, 3, 1)
    network.linear1.weight.mul_(6)
    recorder = Recorder.of(network, x, ["linear1", "linear2"])
    trained = recorder.units(network)
    first, second = matched_controls(network, recorder, pd.RangeIndex(200), [1, 2])
    for layer, units in trained.items():
        torch.testing.assert_close(torch.std_mean(second[layer][:200], 0), torch.std_mean(units[:200], 0))
        assert not torch.allclose(second[layer], units) and not torch.allclose(second[layer], first[layer])
    assert next(fresh_controls(network, recorder, [1]))["linear1"].std() < trained["linear1"].std() / 3


@given(st.floats(1, 4), st.integers(0, 999))
def test_no_two_controls_can_turn_a_settled_standing(lead, seed):
    fisher = np.random.default_rng(seed).normal(1, 0.1, 200)
    trained, controls = np.tanh(1 + 0.1 * lead) ** 2, np.sort(np.tanh(fisher) ** 2)
    standing, without_best = (
        LeadOverControls.among(np.array([trained]), some[:, None])[0] for some in (controls, controls[:-2])
    )
    assert standing.lead == pytest.approx(lead, abs=4 * standing.error * lead / 2 + 0.3)
    assert abs(without_best.lead - standing.lead) * 2.33 / lead < 2 * standing.error


class NotPlain(hk.MLP):
    """A subclass, which is always run with hooks."""


FORWARDS = {
    "none": None,
    "other inputs": lambda network, x: network(x.exp()),
    "inputs that follow the weights": lambda network, x: network(x * network.output.weight.sum()),
}


@torch.no_grad()
@pytest.mark.parametrize("forward", FORWARDS)
@pytest.mark.parametrize("layers", [["hidden1"], ["linear1", "hidden2"]])
def test_the_controls_of_a_plain_stack_are_those_that_hooks_record(layers, forward):
    x = torch.tensor(np.random.default_rng(0).normal(size=(300, 6)))

    def controls(kind):
        network = kind(6, 5, 3, 1)
        recorder = Recorder.of(network, x, layers, forward=FORWARDS[forward])
        matched = matched_controls(network, recorder, pd.RangeIndex(50, 200), [1, 2])
        return [*fresh_controls(network, recorder, [1, 2]), *matched]

    torch.testing.assert_close(controls(hk.MLP), controls(NotPlain), rtol=1e-11, atol=1e-12)
