"""The GRU's written-out gradient, against torch's own layer and autograd."""

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils import prune

import hydroke_torch as hk
from hydroke_torch.training.gru_gradient import gru_flow, is_plain_gru

SIZES = st.integers(1, 6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SIZES, SIZES, SIZES, st.integers(1, 40), st.sampled_from([0.1, 1, 30]))
def test_the_flow_and_its_gradient_are_torch_s(inputs, units, batch, days, scale):
    network, random = hk.GRU(inputs, units, seed=days).double(), torch.Generator().manual_seed(0)
    windows = scale * torch.randn(batch, days, inputs, dtype=torch.float64, generator=random)
    ours, theirs = gru_flow(network, windows), network(windows)
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=1e-12)
    mix = torch.randn(theirs.shape, dtype=torch.float64, generator=random)
    gradients = (torch.autograd.grad(flow, list(network.parameters()), mix) for flow in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-9, atol=1e-11)


def test_a_gru_that_the_user_has_changed_is_left_to_torch():
    windows, pruned, deeper = torch.zeros(2, 5, 3), hk.GRU(3, 4), hk.GRU(3, 4)
    prune.l1_unstructured(pruned.gru, "weight_hh_l0", 0.5)
    deeper.gru = torch.nn.GRU(3, 4, 2, batch_first=True)
    assert [is_plain_gru(one, windows) for one in (hk.GRU(3, 4), pruned, deeper)] == [True, False, False]
