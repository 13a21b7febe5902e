import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.training import regional_lstm


@given(st.lists(st.tuples(st.integers(181, 900), st.integers(1, 400)), min_size=1, max_size=3))
def test_every_window_lies_in_one_basin_and_has_a_scored_day(shapes):
    inputs = [np.full((days, 1), number + 1.0) for number, (days, _) in enumerate(shapes)]
    targets = [
        np.where(np.arange(days) >= days - scored, number, np.nan)
        for number, (days, scored) in enumerate(shapes)
    ]
    pool = regional_lstm.RegionalSamples.of(inputs, targets, np.arange(len(shapes))[:, None])
    windows, wanted = pool.draw(torch.Generator().manual_seed(0))
    basin = windows[:, :1, 1]
    assert wanted.isfinite().any(1).all() and ((wanted == basin) | wanted.isnan()).all()
    assert (windows[:, 180:, 0] == basin + 1)[wanted.isfinite()].all()


def test_a_basin_s_own_weights_give_what_the_regional_network_gives_with_its_constants():
    whole, own, weather, constants = hk.LSTM(5, 4), hk.LSTM(3, 4), torch.randn(50, 3), [0.7, -1.2]
    stacked = {name: values[None].numpy() for name, values in whole.state_dict().items()}
    (weights,) = regional_lstm.weights_for_basin(stacked, constants)
    own.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    torch.testing.assert_close(own(weather), whole(torch.cat([weather, torch.tensor([constants] * 50)], 1)))
