import numpy as np
import pandas as pd
import pytest

import hydroke_torch as hk


@pytest.mark.parametrize("zone", ["Europe/Berlin", None])
def test_hours_and_time_zones_change_nothing(fulda, zone):
    flow, rain = fulda.table["flow"], fulda.table[["rain"]]
    stamps = (flow.index + pd.Timedelta(hours=8)).tz_localize("UTC").tz_convert("Europe/Berlin")
    stamped = flow.set_axis(stamps if zone else stamps.tz_localize(None))
    pd.testing.assert_frame_equal(hk.filter_baseflow(stamped), hk.filter_baseflow(flow))
    assert hk.correlate(rain, stamped).iloc[0, 0] == pytest.approx(rain["rain"].corr(flow))
    assert hk.skill(observed=stamped, simulated=flow)["nse"] == 1
    np.testing.assert_array_equal(hk.wet_day_et(stamped, rain["rain"]), hk.wet_day_et(flow, rain["rain"]))
