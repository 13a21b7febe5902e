"""Records that would give a wrong result if they were taken as they stand, and refusals with a way out."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import CASES, QUICK, case, text
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.basin.evaporation import sunshine_mm
from hydroke_torch.readers.read_basin import read_series


def first_day(basin):
    return str(basin.table.index[0].date())


def test_snow_beside_rain_is_added_or_left_out_only_on_request():
    with pytest.raises(hk.HydrokeError, match="--snowfall-column.*--rain-column"):
        case("rain-and-snow-apart.csv")
    added, alone = (
        case("rain-and-snow-apart.csv", **{f"{one}_column": one[:4]}) for one in ("snowfall", "rain")
    )
    assert [one.table["rain"].mean() for one in (added, alone)] == pytest.approx([2.206, 1.433], abs=0.001)
    assert list(added.table) == ["rain", "temperature", "flow"]


def test_snowfall_may_have_its_own_file_and_unit():
    files = "date,rainfall (mm)\n2001-01-01,2", "date,tmean,Snowfall (cm)\n2001-01-01,-1,0.5"
    with pytest.raises(hk.HydrokeError, match="Snowfall"):
        text(*files)
    assert text(*files, snowfall_column="snowfall").table["rain"].item() == 7


@pytest.mark.parametrize(
    "header", ["rain,snow depth (cm)", "rain,SWE (mm)", "rain,snow water (mm)", "prcp,snow"]
)
def test_a_snowpack_or_the_snow_within_precipitation_is_not_added(header):
    assert text(f"date,{header}\n2001-01-01,2,30").table["rain"].item() == 2


@pytest.mark.parametrize(
    "header",
    [
        "rain,snowfall_water_equivalent (mm)",
        "rain,P_snow",
        "rain,sf",
        "Regen,Neuschnee",
        "rain1,snow1",
        "Hyden rain,Hyden snow",
    ],
)
def test_snowfall_is_known_by_other_names(header):
    content = f"date,{header}\n2001-01-01,2,3"
    with pytest.raises(hk.HydrokeError, match="--snowfall-column"):
        text(content)
    assert text(content, snowfall_column=header.split(",")[1]).table["rain"].item() == 5


def test_snowfall_is_not_added_to_all_precipitation_unless_both_are_named():
    content = "date,pr (mm),prsn (mm)\n2001-01-01,5,3"
    with pytest.raises(hk.HydrokeError, match="may hold the snow already"):
        text(content, snowfall_column="prsn")
    assert text(content, snowfall_column="prsn", rain_column="pr").table["rain"].item() == 8


def test_a_file_of_snowfall_alone_is_told_how_to_be_added():
    with pytest.raises(hk.HydrokeError, match="--snowfall-column"):
        text("date,rain\n2001-01-01,2", "date,snowfall\n2001-01-01,3")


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


def test_rain_and_flow_that_are_swapped_pass_in_no_basin(data):
    for path in sorted(data.glob("mopex/*.dly")):
        table = hk.read_basin(path).table.rename(columns={"rain": "flow", "flow": "rain"})
        with pytest.raises(hk.HydrokeError, match="--accept (swapped|rain-total|stuck)"):
            hk.Basin(table, accept="runoff")


@pytest.mark.parametrize(
    ("column", "factor", "first", "last", "words"),
    [
        ("flow", 1 / 35.3, "1970-06", "1975-05", "From about 1970 to about 1975 the flow"),
        ("flow", 0, "1974-06", "1989", "From about 1974 the flow steps from .* to 0 mm"),
        ("rain", 2.54, "1970-06", "1978-05", "From about 1970 to about 1978 the rain"),
        ("pet", 2.54, "1975", "1989", "pet steps"),
    ],
)
def test_a_wrong_unit_is_found_in_any_spell_of_years(data, column, factor, first, last, words):
    table = hk.read_basin(data / "mopex" / "03281500.dly").table
    table.loc[first:last, column] *= factor
    with pytest.raises(hk.HydrokeError, match=f"{words}.*--accept steps"):
        hk.Basin(table, accept="runoff")


def test_a_change_of_climate_is_no_step(fulda):
    wetter = np.where(fulda.table.index.year < 1984, 1, 2)
    table = fulda.table.assign(rain=wetter * fulda.table["rain"], flow=wetter**1.8 * fulda.table["flow"])
    np.testing.assert_allclose(hk.Basin(table).table, table)


def test_the_seasons_must_suit_the_latitude(fulda):
    with pytest.raises(hk.HydrokeError, match="sign.*--accept latitude"):
        hk.Basin(fulda.table, latitude=-50.8)
    assert hk.Basin(fulda.table.shift(182, freq="D"), latitude=-50.8).notes == ()


def test_pet_must_suit_the_temperature_and_the_latitude():
    with pytest.raises(hk.HydrokeError, match="3,66. mm a year, far above.*temperature and latitude"):
        case("pet-far-too-high.csv", latitude=51)


def test_the_sun_is_that_of_fao_56():
    assert 2.45 * sunshine_mm(np.array(246), -20) == pytest.approx(32.2, abs=0.05)  # its example 8


@pytest.mark.parametrize(("name", "count"), [("mopex", 278), ("camels_gb", 489)])
def test_no_river_of_the_large_samples_is_turned_away(data, name, count):
    import xarray as xr

    sample = xr.load_dataset(data / "large" / f"{name}.nc")
    tables = sample[["rain", "pet", "temperature", "flow"]].to_dataarray().transpose("gauge_id", "date", ...)
    assert len(tables) == count
    for values, latitude in zip(tables.to_numpy().round(3), sample["latitude"].to_numpy(), strict=True):
        table = pd.DataFrame(values, sample.indexes["date"], tables.indexes["variable"])
        kept = hk.Basin(table, latitude=float(latitude)).table
        assert kept.count().sum() >= 0.999 * table.count().sum()


def test_a_code_is_quoted_as_the_file_has_it():
    with pytest.raises(hk.HydrokeError, match=r"-1\.2345.*--missing"):
        case("missing-code-shown-converted.csv", area_km2=500)
    assert (
        case("missing-code-shown-converted.csv", area_km2=500, missing="-1.2345").table["flow"].count() == 360
    )


def test_text_columns_that_one_space_parts():
    basin = case("narrow-day-column.met")
    assert first_day(basin) == "2001-01-01" and len(basin.table) == 181
    assert basin.table.loc["2001-04-10"].tolist() == pytest.approx([0.3, 5.0, 1.3])


def test_grdc_s_two_columns_of_figures():
    basin = case("two-figure-columns.day")
    assert (basin.table["flow"].count(), basin.area_km2, basin.latitude) == (60, 500, 48.5)
    content = (
        (CASES / "two-figure-columns.day")
        .read_bytes()
        .replace(b"3.472;   -999.000; -999", b"3.472; 5.000; 1")
    )
    flow = hk.read_basin(io.BytesIO(content)).table["flow"] * 500 / 86.4
    assert flow[:2].tolist() == pytest.approx([5, 3.403])


@pytest.mark.parametrize(
    "name", ["month-per-row.csv", "fixed-width.pcp", "results-with-markers.res.csv", "daily-mean-api.json"]
)
def test_a_layout_that_is_not_read_is_called_so(name):
    with pytest.raises(hk.HydrokeError, match="is not read. Bring a row") as refusal:
        case(name)
    assert not any(word in str(refusal.value) for word in ("USGS", "decimal", "no header"))


@pytest.mark.parametrize(
    ("content", "first"),
    [
        ("date,soil,remarks\n2001-01-01,1.5,dry well\n2001-02-01,2,\n2001-03-01,3,new probe", "2001-01-01"),
        ("date,soil\n01/01/2001,1.5\n01/02/2001,2\n01/03/2001,3", "2001-01-01"),
        ("date;soil\n2001-01;1,5\n2001-02;2\n2001-03;3", "2001-01-15"),
        ("year,month,soil\n2001,Jan,1.5\n2001,Feb,2\n2001,Mar,3\nMean,,2.2", "2001-01-15"),
    ],
)
def test_measured_series_may_be_monthly_and_have_remarks(tmp_path, content, first):
    (tmp_path / "soil.csv").write_text(content)
    table = read_series(tmp_path / "soil.csv")
    assert table.to_dict("list") == {"soil": [1.5, 2, 3]}
    assert table.index.tolist() == [pd.Timestamp(first) + pd.DateOffset(months=n) for n in range(3)]


@pytest.mark.parametrize("code", [9999, 999.9, -999, -9.99, 1e20, -3.4e38])
def test_codes_in_a_measured_series_are_gaps(quick_study, code):
    soil = quick_study.components["soil_moisture"][::7].rename("probe")
    coded = soil.mask(np.arange(len(soil)) % 60 == 0, code)
    found, clean = (quick_study.examine(one) for one in (coded, soil.where(coded != code)))
    pd.testing.assert_frame_equal(found.verdicts, clean.verdicts)
    assert "code for a missing day" in " ".join(found.notes)


def test_reading_options_reach_the_components_beside_a_calibration(hydroke, quick_study, tmp_path):
    soil = quick_study.components["soil_moisture"][::7].round(1).rename("probe")
    marked = np.arange(len(soil)) % 60 == 0
    soil.mask(marked, 55.55).to_csv(tmp_path / "soil.csv", sep=";", decimal=",")
    quick_study.calibration.save(tmp_path / "fit", report=False)
    light = [part for name in ("seeds", "epochs", "controls") for part in (f"--{name}", QUICK[name])]
    options = ["--decimal", ",", "--missing", "55,55", "--no-laws", "--no-report", "--out", "run", *light]
    assert hydroke("study", "--calibration", "fit", "--components", "soil.csv", *options)[0] == 0
    expected = quick_study.examine(soil.mask(marked)).correlations
    pd.testing.assert_frame_equal(
        hk.load_study("run").measured.correlations, expected, check_column_type=False
    )
