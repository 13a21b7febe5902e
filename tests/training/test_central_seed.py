import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hydroke_torch.training.central_seed import central_seed


def test_the_central_seed_is_nearest_the_median():
    assert central_seed(pd.DataFrame([[0, 9, 4], [1, 8, 5]])) == 2


@given(st.integers(0, 999))
def test_rounding_does_not_choose_between_two_seeds(seed):
    predictions = pd.DataFrame(np.random.default_rng(seed).lognormal(size=(50, 2)))
    assert central_seed(predictions) == 0
    assert central_seed(predictions.assign(between=predictions.mean(axis=1))) == 2
