import numpy as np
import pandas as pd

import hydroke_torch as hk

DAYS = pd.date_range("2001-01-01", "2010-12-31")


def test_the_filter_passes_steady_flow_and_strips_a_spike():
    flow = pd.Series(2.0, DAYS[:200])
    flow.iloc[100], flow.iloc[150] = 12, np.nan
    parts = hk.filter_baseflow(flow)
    assert (parts["baseflow"].iloc[:90] == 2).all() and parts["surface_flow"].iloc[100] > 9.9
    np.testing.assert_allclose(parts.sum(axis=1, skipna=False), flow)
