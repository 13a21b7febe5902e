import numpy as np
import pandas as pd
import torch
from conftest import PERIODS

import hydroke_torch as hk


def cudnn_settings():
    cudnn = torch.backends.cudnn
    return cudnn.enabled, cudnn.allow_tf32, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision


def test_an_lstm_is_examined_in_full_precision_and_cudnn_is_left_as_it_was(fulda, device):
    """The expected values are the CPU's in float64. By default a GPU would keep only three digits."""
    weather, flow = fulda.table[["rain", "temperature"]], fulda.table["flow"]
    inputs = (weather - weather.mean()) / weather.std()

    def examined(network, inputs):
        network.lstm.bias_hh_l0.data.view(4, -1)[1] = 0  # a short memory, so that rounding does not grow
        return hk.examine(network, inputs, flow.to_frame(), observed=flow, controls=0, **PERIODS)

    before = cudnn_settings()
    found = examined(hk.LSTM(2, 32).to(device), inputs)
    assert cudnn_settings() == before

    expected = examined(hk.LSTM(2, 32).double(), inputs)
    np.testing.assert_allclose(found.activations, expected.activations, rtol=0, atol=1e-4)
    pd.testing.assert_frame_equal(found.sensitivities, expected.sensitivities, rtol=1e-4, atol=1e-4)
