import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.experiments.declared_inputs import declare, recover_transform


@given(st.sampled_from([np.sqrt, np.log1p, lambda x: 3 - 2 * x]), st.integers(0, 99))
def test_a_scale_is_recovered_from_its_own_variable_alone(change, seed):
    values, others = (pd.Series(x) for x in np.random.default_rng(seed).lognormal(size=(2, 3000)))
    scale, points = recover_transform(values, change(values).astype("float32")), np.linspace(0.2, 5, 20)
    np.testing.assert_allclose(scale.to_input(points), change(points), atol=1e-3)
    np.testing.assert_allclose(scale.to_value(change(points)), points, atol=1e-2)
    assert recover_transform(values, change(values + 0.1 * others)) is None


def test_real_weather_and_the_calendar_are_accepted_and_rain_under_another_name_is_not(data):
    forcing = data / "formats/camels_us/03439000_lump_nldas_forcing_leap.txt"
    record = hk.read_basin(forcing).table.assign(flow=1.0)
    extra = pd.read_csv(forcing, sep=r"\s+", skiprows=3).set_axis(record.index)[
        ["SRAD(W/m2)", "Vp(Pa)", "Dayl(s)"]
    ]
    extra["sine"] = np.sin(extra.index.day_of_year / 58.1)
    kinds = dict.fromkeys(extra, ("weather", 0)) | {"sine": ("calendar", 0)}
    assert len(declare(extra, kinds, record).inputs) == 4
    with pytest.raises(hk.HydrokeError, match="'rain', 0"):
        declare(record[["rain"]].add_prefix("my "), {"my rain": ("weather", 0)}, record)
