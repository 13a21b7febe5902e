import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.basin.evaporation import sunshine_mm

YEAR = pd.date_range("2001", "2001-12-31")


@pytest.mark.parametrize("case", ["kentucky", "cold_north", "hot_south", "one_year_south"])
def test_monthly_totals_match_other_packages(data, case):
    months = pd.read_csv(data / "thornthwaite.csv").query("case == @case")
    months.index = pd.to_datetime(months[["year", "month"]].assign(day=1))
    days = pd.date_range(months.index[0], months.index[-1] + pd.offsets.MonthEnd())
    ours = (
        hk.thornthwaite(months["temp_c"].reindex(days, method="ffill"), months["latitude"].iloc[0])
        .resample("MS")
        .sum()
    )
    hot = months["temp_c"] >= 26.5
    np.testing.assert_allclose(ours[~hot], months["climate_indices"][~hot], rtol=0.005, atol=0.02)
    np.testing.assert_allclose(ours[hot], months["biogeo"][hot], rtol=0.05)


@given(st.floats(-90, 90), st.floats(-40, 35))
def test_pet_is_finite_and_not_negative(latitude, mean):
    pet = hk.thornthwaite(pd.Series(mean + 12 * np.sin(np.arange(365) / 9), YEAR), latitude)
    assert np.isfinite(pet).all() and (pet >= 0).all()


def test_polar_night_frost_and_the_southern_summer():
    mild = pd.Series(10.0, YEAR)
    assert hk.thornthwaite(mild, 75)["2001-12"].sum() == 0
    assert hk.thornthwaite(mild - 20, 45).sum() == 0
    assert hk.thornthwaite(mild, -35).idxmax().month == 12


def test_days_share_the_month_by_warmth_and_wet_days_are_halved():
    temperature = pd.Series(10.0, YEAR)
    temperature.iloc[:3] = [20, 10, -5]
    pet = hk.thornthwaite(temperature, 40)
    assert (pet.iloc[:3] / pet.iloc[1]).tolist() == pytest.approx([2, 1, 0])
    assert hk.wet_day_et(pd.Series([4.0, 4, 4]), pd.Series([0, 2.5, 2.6])).tolist() == [4, 4, 2]


def test_the_sun_is_that_of_fao_56():
    assert 2.45 * sunshine_mm(np.array(246), -20) == pytest.approx(32.2, abs=0.05)  # its example 8


def test_monthly_temperatures_are_refused(fulda):
    with pytest.raises(hk.HydrokeError, match="31 days apart"):
        hk.thornthwaite(fulda.table["temperature"].resample("MS").mean(), 50.8)
