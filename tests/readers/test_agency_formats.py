"""Agencies' files. The expected counts and sums were worked out with awk."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray
from conftest import CASES, case
from netCDF4 import Dataset

import hydroke_torch as hk

CFS = 0.028316846592  # mm/day on 86.4 km²
EXPECTED = {
    "camels_us/02064000_lump_cida_forcing_leap.txt": {
        "rain": (1096, 2909.14),
        "temperature": (1096, 14413.27),
    },
    "camels_us/03439000_lump_nldas_forcing_leap.txt": {
        "rain": (7310, 38191.08),
        "temperature": (7310, 83130.98),
    },
    "camels_us/09035900_lump_nldas_forcing_leap.txt": {
        "rain": (7310, 14191.45),
        "temperature": (7310, 459.28),
    },
    "camels_us/02064000_streamflow_qc.txt": {"flow": (1096, 86678.6 * CFS)},
    "camels_us/03439000_streamflow_qc.txt": {"flow": (7308, 1668463 * CFS)},
    "camels_us/09035900_streamflow_qc.txt": {"flow": (7308, 249673.4 * CFS)},
    "usgs/03335000_daily.txt": {"flow": (23967, 19693207.7 * CFS)},
    "usgs/RDB1Example.txt": {"flow": (31, 11897 * CFS)},
    "usgs/dc_full_comments_stripped.txt": {"flow": (4036, 46037.68 * CFS)},
    "usgs/ogc_daily_2_features.json": {"flow": (2, (20.2 + 27.1) * CFS)},
    "daymet/demo_data.csv": {"rain": (4015, 16211), "temperature": (4015, 59368.75)},
    "noaa/Seattle2014.csv": {"rain": (365, 1232.8), "temperature": (365, 4682.65)},
    "noaa/sitka_weather_2021_full.csv": {"rain": (365, 2208.022), "temperature": (364, 2696.944)},
    "noaa/USC00411885.dly": {"rain": (30, 0), "temperature": (719, 13279.3)},
    "../mopex/03281500.dly": {
        "rain": (11323, 37469.18),
        "temperature": (11323, 143895.69),
        "pet": (11323, 24643.487),
        "flow": (11323, 15904.084),
    },
}


@pytest.mark.parametrize("name", EXPECTED)
def test_counts_and_sums(data, name):
    table = hk.read_basin(data / "formats" / name, area_km2=86.4).table
    assert list(table) == list(EXPECTED[name])
    for column, (count, total) in EXPECTED[name].items():
        assert (table[column].count(), table[column].sum()) == (count, pytest.approx(total, rel=1e-6))


def test_dates_area_and_latitude(data):
    daymet = hk.read_basin(data / "formats/daymet/demo_data.csv")
    assert daymet.latitude == 36.0133 and daymet.table.loc["2010-12-31", "rain"] == 2
    assert daymet.table.index[daymet.table["rain"].isna()].strftime("%y%m%d").tolist() == [
        "001231",
        "041231",
        "081231",
    ]
    assert hk.read_basin(data / "formats/noaa/USC00411885.dly").table.loc[
        "1912-01-26", "temperature"
    ] == pytest.approx(18.3)
    camels = hk.read_basin(*data.glob("formats/camels_us/02064000*"))
    assert (camels.area_km2, camels.latitude, camels.flow_unit) == (427.165365, 37.24, "cfs")
    assert camels.table.loc["2000-01-05", "flow"] == pytest.approx(215 * CFS * 86.4 / 427.165365)


def test_caravan_as_netcdf_and_as_csv(data, tmp_path):
    path = data / "formats/caravan/camels_01022500.nc"
    table = hk.read_basin(path).table
    names = {"rain": "total_precipitation_sum", "temperature": "temperature_2m_mean", "flow": "streamflow"}
    assert list(table) == list(names) and str(table.index[0].date()) == "1981-01-01"
    with Dataset(path) as raw:
        for column, name in names.items():
            np.testing.assert_allclose(table[column], raw[name][:].filled(np.nan), rtol=1e-6)
    with xarray.open_dataset(path) as dataset:
        dataset.to_dataframe()[:400].assign(potential_evaporation_sum_FAO_PENMAN_MONTEITH=2.5).to_csv(
            tmp_path / "c.csv"
        )
    newer = hk.read_basin(tmp_path / "c.csv").table
    pd.testing.assert_frame_equal(newer.drop(columns="pet"), table[:400])
    assert (newer["pet"] == 2.5).all()


NAN = np.nan
SAMPLES = {
    "BoM rainfall": (
        "Product code,Bureau of Meteorology station number,Year,Month,Day,Rainfall amount (millimetres),"
        "Period over which rainfall was measured (days),Quality\n"
        "IDCJAC0009,012345,2001,01,01,0.0,,Y\nIDCJAC0009,012345,2001,01,02,,,\n"
        "IDCJAC0009,012345,2001,01,03,30.2,2,Y\nIDCJAC0009,012345,2001,01,04,4.5,1,N\n",
        {"rain": [0, NAN, NAN, 4.5]},
        (None, None),
    ),
    "BoM station, old": (
        '#,"Daily streamflow (ML/day) and quality code"\n#,"Location:", 147.25,"degrees E", 36.5,"degrees S"\n'
        '#,"Catchment area:", 200.0,"km^2"\nDate,Q,QCode\n2001-01-01,100,10\n2001-01-02,150,300\n2001-01-03,400,20\n',
        {"flow": [0.5, NAN, 2]},
        (200, -36.5),
    ),
    "BoM station, new": (
        '#,"Catchment area: 200 square kilometres"\n#,"Location:",147.25,"degrees E",-36.5,"degrees S"\n'
        "Date,Flow (ML),Bureau QCode\n2001-01-01,100,A\n2001-01-02,150,G\n2001-01-03,400,B\n",
        {"flow": [0.5, NAN, 2]},
        (200, -36.5),
    ),
    "SILO": (
        "station,YYYY-MM-DD,daily_rain,daily_rain_source,max_temp,max_temp_source,min_temp,min_temp_source,"
        "evap_pan,evap_pan_source,et_short_crop,et_short_crop_source,metadata\n"
        '40001,2001-01-01,    1.5,0, 30.0,25, 20.0,25,  9.0,25,  5.5,26,"name=SOMEWHERE, QLD"\n'
        '40001,2001-01-02,    0.0,0, 28.0,25, 16.0,25,  8.0,25,  4.5,26,"latitude= -27.5000"\n'
        '40001,,,,,,,,,,,,"extracted=20240101"\n',
        {"rain": [1.5, 0], "temperature": [25, 22], "pet": [5.5, 4.5]},
        (None, -27.5),
    ),
    "NRFA": (
        "file,timestamp,2024-01-01T00:00:00\nstation,id,99001\nstation,descriptionSummary,Velocity area, weir, 20 m\n"
        "dataType,parameter,Flow\ndataType,units,m3/s\ndata,first,2001-01-01\n2001-01-01,2.500\n2001-01-02,,M\n2001-01-03,1.000\n",
        {"flow": [2.5, NAN, 1]},
        (86.4, None),
    ),
    "Water Data CSV": (
        "x,y,monitoring_location_id,parameter_code,statistic_id,time,value,unit_of_measure\n"
        "-89,43,USGS-01,00060,00003,2001-01-02,200,ft^3/s\n-89,43,USGS-01,00065,00003,2001-01-01,3.1,ft\n"
        "-89,43,USGS-01,00060,00003,2001-01-01,100,ft^3/s\n",
        {"flow": [100 * CFS, 200 * CFS]},
        (86.4, None),
    ),
    "NOAA metric": (
        'STATION,LATITUDE,DATE,PRCP,PRCP_ATTRIBUTES,TMAX,TMIN\nUS1,37.5,2001-01-01,1.3,",,7",10.6,0.6\n'
        'US1,37.5,2001-01-02,80.0,",X,7",5.0,1.0\n',
        {"rain": [1.3, NAN], "temperature": [5.6, 3]},
        (None, 37.5),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_layouts_written_from_their_descriptions(tmp_path, name):
    text, expected, place = SAMPLES[name]
    (tmp_path / "sample").write_text(text)
    basin = hk.read_basin(tmp_path / "sample", area_km2=86.4 if place[0] == 86.4 else None)
    assert list(basin.table) == list(expected) and (basin.area_km2, basin.latitude) == place
    np.testing.assert_allclose(basin.table, pd.DataFrame(expected))
    assert basin.table.index[0] == pd.Timestamp("2001-01-01")


def test_files_that_the_first_release_fetched(tmp_path):
    (tmp_path / "01.csv").write_text(
        "# USGS 01234567 A CREEK\n# latitude: 37.50000\n# drainage area: 86.40 km2\n"
        "date,flow (cfs),qualifier,status\n2001-03-01,100.0,,Approved\n2001-03-02,50.0,ESTIMATED,Approved\n"
    )
    (tmp_path / "US1.csv").write_text(
        "# NOAA NCEI daily summaries  units: metric\nSTATION,DATE,PRCP,PRCP_ATTRIBUTES,TMAX,TMIN\n"
        'US1,2001-03-01,1.0,",,7",10.0,2.0\nUS1,2001-03-02,0.0,"T,,7",11.0,2.0\n'
    )
    basin = hk.read_basin(*tmp_path.glob("*.csv"))
    assert (basin.area_km2, basin.latitude) == (86.4, 37.5)
    np.testing.assert_allclose(basin.table, [[1, 6, 100 * CFS], [0, 6.5, 50 * CFS]])


def test_noaa_values_that_fit_two_systems_need_the_unit(tmp_path):
    (tmp_path / "rain.csv").write_text("STATION,DATE,PRCP\nUS1,2001-01-01,0.5\nUS1,2001-01-02,1.2\n")
    with pytest.raises(hk.HydrokeError, match="--rain-unit"):
        hk.read_basin(tmp_path / "rain.csv")
    assert hk.read_basin(tmp_path / "rain.csv", rain_unit="in").table["rain"].tolist() == pytest.approx(
        [12.7, 30.48]
    )


def test_noaa_units_do_not_depend_on_letter_case(tmp_path):
    (tmp_path / "noaa.csv").write_text("station,date,prcp,tmax,tmin\nus1,2001-01-01,0.01,44,38\n")
    assert hk.read_basin(tmp_path / "noaa.csv").table.iloc[0].tolist() == pytest.approx([0.254, 5])
    (tmp_path / "own.csv").write_text("station,date,prcp,Q (mm)\nA,2001-01-01,0.01,2\n")
    assert hk.read_basin(tmp_path / "own.csv").table.iloc[0].tolist() == [0.01, 2]


def test_a_water_data_reply_of_another_parameter_is_not_flow(tmp_path):
    stage = {"time": "2001-01-01", "value": "3", "parameter_code": "00065", "unit_of_measure": "ft"}
    (tmp_path / "reply.json").write_text(json.dumps({"features": [{"properties": stage}]}))
    with pytest.raises(hk.HydrokeError, match="no row"):
        hk.read_basin(tmp_path / "reply.json", area_km2=10)


def test_a_climate_model_s_cell_is_read_with_its_bounds_and_its_latitude(tmp_path):
    import xarray as xr

    cell = xr.load_dataset(CASES / "projection-flux.nc").expand_dims(lat=[60.0], lon=[10.0])
    cell["time_bnds"] = ("time", "bnds"), np.stack([cell["time"]] * 2, axis=1)
    cell.to_netcdf(tmp_path / "cell.nc")
    basin = hk.read_basin(tmp_path / "cell.nc")
    assert basin.latitude == 60 and basin.table.equals(case("projection-flux.nc").table)


def test_rain_in_metres_is_refused_until_its_unit_is_given():
    with pytest.raises(hk.HydrokeError, match="--rain-unit.* m/day"):
        case("earth-engine-era5-land.csv")
    means = case("earth-engine-era5-land.csv", rain_unit="m").table.mean()
    assert means["rain"] == pytest.approx(2.206, abs=0.001) and 0 < means["temperature"] < 10
