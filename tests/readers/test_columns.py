"""Which column is read as which quantity, and in what unit."""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_values, case, text
from hypothesis import given, settings
from hypothesis import strategies as st

import hydroke_torch as hk


def test_an_unread_column_is_mentioned(fulda):
    table = fulda.table[["rain", "temperature"]].assign(**{"Snow depth (mm)": 1.0})
    assert "no values were read from Snow depth (mm)" in " ".join(hk.read_basin(table).notes)


@pytest.mark.parametrize(
    "header",
    [
        "flow x10 m3/s",
        "flow (x10) m3/s",
        "flow 1000 m3/day",
        "flow_log (cfs)",
        "rain_mm_x10",
        "rain*10 (mm)",
        "rain_mm_10",
        "rain_stdev",
        "Rain Wibble (mm)",
        "pet (mm) (x10)",
    ],
)
def test_words_that_are_not_understood_are_not_ignored(header):
    with pytest.raises(hk.HydrokeError, match="not understood.*-column"):
        text(f"date,{header}\n2001-03-01,4\n", area_km2=100)


def test_a_scaled_column_needs_its_unit_even_when_it_is_named():
    content = "date,rain_mm_x10\n2001-03-01,40\n"
    with pytest.raises(hk.HydrokeError, match="--rain-unit"):
        text(content, rain_column="rain_mm_x10")
    assert_values(text(content, rain_column="rain_mm_x10", rain_unit="0.1mm"), "2001-03-01", rain=[4])


@pytest.mark.parametrize(
    "headers", ["rain1,rain2", "rain_hyden,rain_jackson", "Hyden Rain (mm),Jackson Rain (mm)", "P1,P2"]
)
def test_gauges_differ_by_a_number_or_a_place(headers):
    assert_values(text(f"date,{headers}\n2001-03-01,4,2\n"), "2001-03-01", rain=[3])


@pytest.mark.parametrize(
    "headers", ["rain,rain_foo", "rain_obs,rain_sim", "rain_p10,rain_p90", "rain_1,rain_min"]
)
def test_other_pairs_are_no_gauges(headers):
    with pytest.raises(hk.HydrokeError, match="could each be rain"):
        text(f"date,{headers}\n2001-03-01,4,2\n")


STEMS = ["rain", "precipitation", "P", "flow", "Q", "temp", "tmax", "tmin", "pet", "E", "year", "day", "date"]
STEMS += ["station", "id", "unit", "value", "total_precipitation_sum", "00060_00003", "Bureau QCode", "snow"]
ENDS = [
    "",
    "",
    "2",
    "_stdev",
    "_max",
    "_mean",
    " Hyden",
    "_x10",
    "_flag",
    "_prev",
    "_wibble",
    " (mm)",
    " (C)",
]


@settings(max_examples=150)
@given(st.sampled_from(STEMS), st.sampled_from(ENDS), st.integers(0, 5), st.integers(0, 99), st.booleans())
def test_an_added_column_never_changes_what_is_read(stem, end, position, seed, as_frame):
    random = np.random.default_rng(seed)
    names = {"rain": "rain (mm)", "temperature": "temp (C)", "pet": "pet (mm)", "flow": "flow (mm/day)"}
    clean = pd.DataFrame(random.exponential(3, (40, 4)).round(1), columns=list(names))
    table = clean.rename(columns=names).assign(date=pd.date_range("2001-03-01", periods=40))
    table.insert(position, stem + end, random.integers(1, 9, 40), allow_duplicates=True)
    try:
        basin = hk.read_basin(table) if as_frame else text(table.to_csv(index=False))
    except hk.HydrokeError:
        return
    assert_values(basin, "2001-03-01", **clean.to_dict("list"))


def test_rows_of_several_parameters_are_not_one_series():
    with pytest.raises(hk.HydrokeError, match="'variable' is Q, H"):
        text("date,variable,v\n2001-03-01,Q,2\n2001-03-02,H,1\n", flow_column="v", flow_unit="mm")


def test_tmin_above_tmax_is_used_with_a_note():
    basin = text("date,tmax,tmin\n2001-03-01,9,1\n2001-03-02,4,6\n2001-03-03,2,4\n")
    assert_values(basin, "2001-03-01", temperature=[5, 5, 3])
    assert "on 2 days, first on 2001-03-02" in " ".join(basin.notes)


@pytest.mark.parametrize("header", ["tmax", "Tmax (C)", "Maximum temperature (C)"])
def test_tmax_as_an_extra_input_still_gives_the_temperature(header):
    basin = text(f"date,{header},tmin\n2001-03-01,9,1\n", extra_columns="tmax")
    assert_values(basin, "2001-03-01", temperature=[5], tmax=[9])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("date,rain σ (mm)\n2001-03-01,4", "not understood"),
        ("date,rain %\n2001-03-01,4", "not understood"),
        ("date,flow 1000s cfs\n2001-03-01,4", "not understood"),
        ("date,flow Deficit (mm)\n2001-03-01,4", "not understood"),
        ("date,rain_day,rain_night\n2001-03-01,4,2", "could each be rain"),
        ("date,rain_1,rain_rmse\n2001-03-01,4,2", "could each be rain"),
        ("date,rain (mm)\n,x10\n2001-03-01,40", "'x10'.*--rain-unit"),
        ("date,flow (m3/s)\n,acre-ft\n2001-03-01,40", "'acre-ft'.*--flow-unit"),
        ("date,flow (m3/s),unit\n2001-03-01,40,cfs", "two units"),
        ("date,rain,when,flow (mm)\n2001-03-01,4,2001-04-01,1", "could each be the date"),
        ("date,time (UTC),rain\n2001-03-01,14:00,4", "--time-zone"),
        ("datetime,tz_cd,rain\n2001-03-01 14:00,UTC,4", "--time-zone"),
        ("datetime,rain\nUTC,mm\n2001-03-01 14:00,4", "--time-zone"),
        ("year,day (water year),rain\n2001,40,4", "no day column"),
        ("station_name,date,flow (mm)\nA,2001-03-01,1\nB,2001-03-02,5", "several gauges"),
        ("gage_id,date,flow (mm)\n1,2001-03-01,1\n2,2001-03-02,5", "several gauges"),
        ("date\tflow (L/s)\n2001-03-01\t980\n2001-03-02\t1.250", "--decimal"),
    ],
)
def test_what_a_table_says_beside_its_values_is_not_ignored(content, message):
    with pytest.raises(hk.HydrokeError, match=message):
        text(content, area_km2=100)


@pytest.mark.parametrize(
    "content",
    [
        "date,rain,unit\n2001-03-01,0.3,cm",
        "# Units: cm\ndate,rain\n2001-03-01,0.3",
        "date,rain (mm)\n,Hyden\n2001-03-01,3",
        'date,rain\n"Thursday, March 1, 2001",3',
        "date,time (UTC),rain\n2001-02-28,14:00,3",
        "date,rain_RG01,rain_RG02\n2001-03-01,4,2",
        "date,Rain Logan,Rain Norman,Rain Minden,Rain Snowdon,Rain St. Mary's\n2001-03-01,1,2,3,4,5",
    ],
)
def test_ordinary_tables_with_3_mm_of_rain(content):
    assert_values(text(content, time_zone="+10:00"), "2001-03-01", rain=[3])


@pytest.mark.parametrize("header", ["discharge (sim)", "flow (modelled)", "Q (HBV)"])
def test_a_unit_does_not_make_a_simulated_flow_observed(header):
    with pytest.raises(hk.HydrokeError, match="--flow-column"):
        text(f"date,{header}\n2001-01-01,4", flow_unit="mm/day")


def test_a_named_column_is_the_only_one_in_any_file():
    basin = case("observed.csv", "simulated.csv", rain_column="precipitation(mm/d)")
    assert basin.table["rain"].mean() == pytest.approx(2.324, abs=0.001)
    assert "Nothing was read from simulated.csv" in " ".join(basin.notes)
    both = text(
        "date,T2\n2001-01-01,5",
        "date,tmax,tmin\n2001-01-01,20,10",
        temperature_column="T2",
        extra_columns="tmax",
    )
    assert both.table.iloc[0].to_dict() == {"temperature": 5, "tmax": 20}


@pytest.mark.parametrize(
    ("headers", "quantity"),
    [
        ("Qsim (mm)", "flow"),
        ("Q_sim (mm)", "flow"),
        ("simulated flow (mm)", "flow"),
        ("precipitation_sim", "rain"),
        ("rain gross,rain interception", "rain"),
        ("rain 2050,rain 2080", "rain"),
        ("rain wet,rain dry", "rain"),
    ],
)
def test_what_a_model_made_is_refused_unless_named(headers, quantity):
    content = f"date,{headers}\n2001-01-01,4" + ",3" * headers.count(",")
    with pytest.raises(hk.HydrokeError, match=f"--{quantity}-column"):
        text(content)
    assert text(content, **{f"{quantity}_column": headers.split(",")[0]}).table[quantity].item() == 4
