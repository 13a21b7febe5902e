"""Which column is what, and in which unit."""

import numpy as np
import pandas as pd
import pytest
import xarray
from small_runs import (
    AREAS,
    TrainedRun,
    assert_same_forecasts,
    edited,
    fulda_as_generic,
    our_forecast,
    own_evaluation,
    trained,
)

import hydroke_torch as hk
from hydroke_torch.neuralhydrology.columns import Columns
from hydroke_torch.neuralhydrology.data_set import Stated, river_record


@pytest.fixture(scope="module")
def generic(fulda, tmp_path_factory):
    return fulda_as_generic(fulda, tmp_path_factory.mktemp("generic"))


def columns(inputs=("precip",), targets=("q_mm",), dataset="generic", declared=None, unit=None):
    return Columns.of(inputs, targets, dataset, declared or {}, unit)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "precip_30d_mean",
            "precip30d",
            "prcp_7_day_sum",
            "precip_sum7",
            "rain_ma5",
            "cumulative_rain_precip",
        ),
        *("precipitation_stdev", "precipitation_max", "precipitation_median", "convective_precipitation"),
        *("log_precip", "sqrtprcp", "precip_anomaly", "prcp_lag1", "precip_flag", "pet_monthly"),
        *("temperature_rolling", "tmax_14d", "temperature_range"),
    ],
)
def test_a_derived_input_is_refused_unless_declared(name):
    with pytest.raises(hk.HydrokeError, match=f"--declare '{name}=state'"):
        columns([name, "precip"])
    for kind in ("state", "rain"):
        assert columns([name, "precip"], declared={name: kind}).named("rain", [name, "precip"])[0] == "precip"


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "rain",
            "PRCP(mm/day)_nldas_extended prcp(mm/day)_daymet precipitation_mean total_precipitation_sum prec",
        ),
        (
            "rain",
            "precipitation_AWAP precip_cr2met precipitation_mswep rainfall_1d precip_copy1 precip_shift2",
        ),
        (
            "temperature",
            "Tmax(C) temperature_2m_min temperature_mean 2m_temp_max tmean_cr2met temperature_mean_2m",
        ),
        ("pet", "pet peti potential_evapotranspiration potential_evaporation_sum_FAO_PENMAN_MONTEITH"),
        (
            "weather",
            "SRAD(W/m2) radiation_global_stdev dewpoint_temperature_2m_mean 2m_dp_temp_max surf_press",
        ),
        ("state", "SWE(mm) volsw_123 snow_depth_water_equivalent_mean soil_temperature"),
    ],
)
def test_the_usual_names_are_known(kind, names):
    assert {columns(names.split()).kind(name) for name in names.split()} == {kind}


@pytest.mark.parametrize("name", ["log_discharge_mm", "q_mm_sqrt", "QObs(mm/d)_7d", "baseflow_mm", "qmax_mm"])
def test_a_derived_target_is_refused_unless_declared_whatever_its_unit(name):
    for unit in (None, "mm/day"):
        with pytest.raises(hk.HydrokeError, match="transform or a statistic"):
            columns(targets=[name], unit=unit)
    assert columns(targets=[name, "q_mm"]).target == "q_mm"
    assert columns(targets=[name], declared={name: "flow"}).target == name


@pytest.mark.parametrize(
    ("dataset", "name", "unit"),
    [
        ("lamah_a", "qobs", "mm/day"),
        ("camels_de", "discharge_spec_obs", "mm/day"),
        ("camels_gb", "discharge_vol", "m3/s"),
        ("caravan", "streamflow", "mm/day"),
        ("camels_aus", "streamflow_mmd", "mm/day"),
        ("generic", "qobs_mm_per_day", "mm/day"),
        ("generic", "QObs(cfs)", "cfs"),
    ],
)
def test_a_target_s_unit_is_known_by_its_name_and_data_set(dataset, name, unit):
    assert columns(targets=[name], dataset=dataset).flow_unit == unit


@pytest.mark.parametrize("name", ["qobs", "streamflow", "discharge_summed"])
def test_any_other_unit_must_be_stated(name):
    with pytest.raises(hk.HydrokeError, match="--flow-unit"):
        columns(targets=[name])
    assert columns(targets=[name], unit="L/s").flow_unit == "L/s"


def test_caravan_s_era5_land_pet_is_not_given_to_the_water_balance_model():
    names = ["total_precipitation_sum", "potential_evaporation_sum", "dewpoint_temperature_2m_mean"]
    names.append("temperature_2m_mean")
    data = pd.DataFrame([[1, 2, 3, 4, 5]], columns=[*names, "streamflow"])
    record = river_record(data, columns(names, ["streamflow"], "caravan"))
    assert record.iloc[0].to_dict() == {"flow": 5, "rain": 1, "temperature": 4}


def test_a_volume_of_flow_metres_of_rain_and_kelvins_are_converted(generic, fulda):
    run = trained(generic, dynamic_inputs=["precip_metres", "T"], target_variables=["streamflow"])
    units = {"flow": "m³/s", "rain": "m", "temperature": "K"}
    for area, cause in (
        (None, "--area.*The attributes are: clay, lat, size"),
        (100, "several basins"),
        ("A", "neither"),
    ):
        with pytest.raises(hk.HydrokeError, match=cause):
            TrainedRun(run, stated=Stated.of({"T": "temperature"}, units, area, None, ()))
    stated = Stated.of({"T": "temperature"}, units, "size", None, ())
    for line, (name, in_m3_a_second) in enumerate(own_evaluation(run, "streamflow").items()):
        table = TrainedRun(run, stated=stated).read(line).table.dropna()
        np.testing.assert_allclose(table, fulda.table.loc[table.index, table.columns], atol=1e-6)
        in_mm = in_m3_a_second * 86400 / (AREAS[name] * 1e6) * 1000
        np.testing.assert_allclose(our_forecast(run, line, stated=stated)[in_mm.index], in_mm, atol=1e-3)


def test_a_running_mean_under_a_plain_name_is_not_taken_for_the_day_s_rain(generic, fulda):
    run = trained(generic, dynamic_inputs=["precip_wide", "precip", "tmax"], epochs=1)
    with pytest.raises(hk.HydrokeError, match="precip_wide changes too slowly"):
        TrainedRun(run)
    rain = TrainedRun(run, stated=Stated({"precip_wide": "state"})).read(0).table["rain"].dropna()
    np.testing.assert_allclose(rain, fulda.table["rain"][rain.index])


@pytest.fixture(scope="module")
def two_products(generic):
    inputs = ["precip", "precip_radar", "precip_radar_shift1", "tmax", "tmin"]
    lagged = {"precip_radar": [1]}
    return trained(generic, dynamic_inputs=inputs, lagged_features=lagged, test_end_date="31/12/1983")


def changed_data(generic, place, change):
    """The data set with each basin's table changed."""
    (place / "time_series").mkdir(parents=True)
    (place / "attributes").mkdir()
    (place / "attributes/all.csv").write_bytes((generic / "attributes/all.csv").read_bytes())
    for name in AREAS:
        table = xarray.load_dataset(generic / f"time_series/{name}.nc").to_dataframe()
        change(table).to_xarray().to_netcdf(place / f"time_series/{name}.nc")
    return str(place)


def test_a_storm_falls_on_every_rain_product_and_all_laws_are_tested(two_products, generic, tmp_path):
    assert_same_forecasts(two_products, "q_mm")
    opened = TrainedRun(two_products)
    user = opened.network_in(basin := opened.read(0))
    periods = {"train": opened.periods.train, "test": opened.periods.test}
    fit = hk.calibrate(basin, restarts=1, generations=5, refine=False, **periods)
    options = {"window": user.window, "declare": user.declare, "controls": 0, "least_nse": None}
    found = hk.examine(user.networks, user.inputs, fit, observed=basin.table["flow"], **periods, **options)
    laws = found.laws.table.query("model == 'network'").set_index("law")
    assert laws["reason"][laws["holds"].isna()].to_dict() == {"evaporation": "it has no input of PET"}

    storm = found.laws.storms.query("model == 'network'").iloc[0]

    def with_storm(table):
        table.loc[storm["date"], ["precip", "precip_radar"]] += storm["added_rain"]
        return table

    wetter = edited(
        two_products, tmp_path / "wet", data_dir=changed_data(generic, tmp_path / "data", with_storm)
    )
    added = own_evaluation(wetter, "q_mm")["first"] - own_evaluation(two_products, "q_mm")["first"]
    assert storm["added_flow"] == pytest.approx(added.sum(), abs=1e-3) and abs(added.sum()) > 0.1


def test_a_product_in_another_unit_gets_no_storm(two_products, generic, tmp_path):
    in_inches = changed_data(
        generic, tmp_path, lambda table: table.assign(precip_radar=table["precip_radar"] / 25.4)
    )
    opened = TrainedRun(two_products, data_dir=in_inches)
    assert opened.network_in(opened.read(0)).declare["precip_radar"] == ("rain", 0)
    assert any("no storm is added: precip_radar" in note for note in opened.notes)


def test_hourly_data_are_refused_at_the_start(two_products, generic, tmp_path):
    hourly = changed_data(
        generic, tmp_path / "data", lambda table: table.loc["1980-12"].resample("h").ffill()
    )
    with pytest.raises(hk.HydrokeError, match="step of 1h, and only daily"):
        TrainedRun(two_products, data_dir=hourly)


def test_a_latitude_that_is_not_in_degrees_must_be_stated(two_products, generic, tmp_path):
    folder = changed_data(generic, tmp_path, lambda table: table)
    path = tmp_path / "attributes/all.csv"
    path.write_text(path.read_text().replace("50.8", "2700000"))
    with pytest.raises(hk.HydrokeError, match="--latitude"):
        TrainedRun(two_products, data_dir=folder)
    stated = Stated.of({}, {}, None, "47.5", ())
    assert TrainedRun(two_products, data_dir=folder, stated=stated).read(0).latitude == 47.5
