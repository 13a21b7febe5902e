"""The day that a row belongs to: order, calendars and time zones."""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_values, case, text
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk


def test_days_and_months_that_a_spreadsheet_swapped(fulda):
    days = fulda.table.index
    written = np.where(days.day <= 12, days.strftime("%Y-%d-%m"), days.strftime("%Y-%m-%d"))
    table = fulda.table[["rain"]].set_axis(pd.DatetimeIndex(written))
    for make in (hk.read_basin, hk.Basin, lambda table: text(table.to_csv(index_label="date"))):
        with pytest.raises(hk.HydrokeError, match="out of order.*--accept date-order"):
            make(table)


def test_order_is_checked_within_each_station_and_can_be_waived():
    rows = [f"{station},2001-03-0{day},{day}" for station in "AB" for day in (3, 2, 1)]
    assert_values(text("station,date,rain\n" + "\n".join(rows)), "2001-03-01", rain=[1, 2, 3])
    shuffled = "date,rain\n2001-03-02,2\n2001-03-01,1\n2001-03-03,3\n"
    assert_values(text(shuffled, accept="date-order"), "2001-03-01", rain=[1, 2, 3])


@pytest.mark.parametrize(("year", "message"), [("Year (water)", "calendar year"), ("Year", "out of order")])
def test_water_years(fulda, year, message):
    days = fulda.table.index
    columns = {year: days.year + (days.month >= 10), "month": days.month, "day": days.day}
    with pytest.raises(hk.HydrokeError, match=message):
        hk.read_basin(pd.DataFrame(columns | {"rain": fulda.table["rain"].to_numpy()}))


@pytest.mark.parametrize("time", [" 09:00", " 23:00", "T00:00:00Z", "T05:00:00.000Z", "T00:00:00+10:00"])
def test_stamps_that_leave_no_doubt_about_the_day(time):
    assert_values(text(f"date,rain\n2001-03-01{time},4\n2001-03-02{time},0\n"), "2001-03-01", rain=[4, 0])


def test_utc_evenings_in_a_frame_or_under_a_header():
    table = pd.DataFrame({"rain": [4.0, 0]}, pd.date_range("2001-02-28 14:00", periods=2, tz="UTC"))
    content = "date (UTC),rain\n2001-02-28 14:00,4\n2001-03-01 14:00,0\n"
    for make in (lambda: hk.read_basin(table), lambda: hk.Basin(table), lambda: text(content)):
        with pytest.raises(hk.HydrokeError, match="time zone"):
            make()
    assert_values(hk.read_basin(table, time_zone="+10:00"), "2001-03-01", rain=[4, 0])
    assert_values(text(content, time_zone="+10:00"), "2001-03-01", rain=[4, 0])


def test_tables_side_by_side_must_keep_the_same_dates_to_the_end():
    days = pd.date_range("2001-03-01", periods=41).strftime("%Y-%m-%d")
    rows = [f"{days[n]},4,{days[n + (n > 30)]},1" for n in range(40)]
    assert len(text("\n".join(["date,rain,date,flow (mm)", *rows[:30]])).table) == 30
    with pytest.raises(hk.HydrokeError, match="give each a file"):
        text("\n".join(["date,rain,date,flow (mm)", *rows]))


def first_day(basin):
    return str(basin.table.index[0].date())


@pytest.mark.parametrize(("zone", "flow_from"), [("America/New_York", 1), ("Australia/Brisbane", 2)])
def test_midnight_in_utc_is_a_date_and_a_file_that_moves_is_named(zone, flow_from):
    basin = case("tz-flow.csv", "tz-weather.csv", area_km2=2976, time_zone=zone)
    assert [basin.table[name].first_valid_index().day for name in ("rain", "flow")] == [1, flow_from]
    moved = [note.partition(":")[0] for note in basin.notes if "moved" in note]
    assert moved == ["tz-flow.csv"][: flow_from - 1]
    frame = pd.DataFrame({"rain": [1.0, 2.0]}, pd.date_range("1979", periods=2, tz="UTC"))
    assert first_day(hk.read_basin(frame, time_zone=zone)) == "1979-01-01"


@pytest.mark.parametrize(
    "content",
    [
        "date,hour (UTC),rain\n2001-03-01,23,4",
        "date,Hour UTC,rain\n2001-03-01,2300,4",
        "year,month,day,hr_utc,rain\n2001,3,1,23,4",
        "year,doy,time (GMT),rain\n2001,60,23:00,4",
        "date,UTC hour,rain\n2001-03-01,23.0,4",
        "date,utc_time,rain\n2001-03-01,23:00,4",
        "date,time (Z),rain\n2001-03-01,23:00,4",
        "datetimeUTC,rain\n2001-03-01 23:00,4",
        "date (UTC+0),rain\n2001-03-01 23:00,4",
        "date,rain\n2001-03-01 23:00:00 +0000 UTC,4",
        "date,rain\n2001-03-01 23:00 Etc/UTC,4",
    ],
)
def test_an_hour_in_utc_counts_however_it_is_written(content):
    with pytest.raises(hk.HydrokeError, match="--time-zone"):
        text(content)
    assert first_day(text(content, time_zone="+10:00")) == "2001-03-02"


@given(st.integers(1950, 2025), st.integers(2, 800))
def test_a_year_and_its_day_is_no_spreadsheet_s_day_number(year, count):
    days = pd.date_range(str(year), periods=count)
    with pytest.raises(hk.HydrokeError, match="a year and a day"):
        hk.read_basin(pd.DataFrame({"date": days.strftime("%y%j"), "flow (mm)": 1.0}))


@pytest.mark.parametrize("header", ["time (days since 1950-01-01)", "date (MJD)"])
def test_days_from_another_date_are_no_spreadsheet_s(header):
    with pytest.raises(hk.HydrokeError, match="counted from a date of their own"):
        text(f"{header},rain\n44500,1\n44501,2")


def test_day_366_is_only_a_leap_year_s():
    assert first_day(text("year,doy,rain\n2000,366,4")) == "2000-12-31"
    with pytest.raises(hk.HydrokeError, match="2001-366"):
        text("year,doy,rain\n2001,366,4")
