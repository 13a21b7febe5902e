"""Other weather, as an option, a file or an experiment: one answer, or a refusal."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import CASES, case
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

import hydroke_torch as hk
from hydroke_torch.basin.evaporation import heat_index

LIGHT = {"restarts": 2, "generations": 30, "refine": False}
WITH_SNOW = {"fixed": {"snow_threshold": 0.0, "melt_factor": 3.0}, **LIGHT}


def mean_flow(run):
    return run.changes.loc["mean_flow", "change"]


def as_file(basin, years_later=0, rain=1.0, warming=0.0):
    table = basin.table.drop(columns="flow").shift(round(365.25 * years_later), freq="D")
    return hk.Basin(table.assign(rain=rain * table["rain"], temperature=table["temperature"] + warming))


@pytest.fixture(scope="module")
def fit():
    return hk.calibrate(case("river.csv", latitude=50), model="gr4j", **WITH_SNOW)


@pytest.fixture(scope="module")
def own_pet(fulda):
    pet = 0.8 + (fulda.table["temperature"] / 7).clip(lower=0)
    return hk.calibrate(replace(fulda, table=fulda.table.assign(pet=pet)), **WITH_SNOW)


@pytest.fixture(scope="module")
def saved(fulda, tmp_path_factory):
    return hk.calibrate(fulda, **WITH_SNOW).save(tmp_path_factory.mktemp("runs") / "fulda", report=False)


def test_a_warmer_file_gives_what_the_option_gives(fit):
    file, option = hk.simulate(fit, case("river-4C-warmer.csv")), hk.simulate(fit, temperature=4)
    pd.testing.assert_frame_equal(file.changes, option.changes)
    temperature = fit.basin.table["temperature"]
    rise = hk.thornthwaite(temperature + 4, 50).sum() / hk.thornthwaite(temperature, 50).sum()
    assert option.changes.loc["et", "change"] == pytest.approx(100 * (rise - 1), abs=1)
    predicted = fit.predict(case("river-4C-warmer.csv"))["gr4j"]
    np.testing.assert_allclose(predicted["2005":], option.series["flow"]["2005":], rtol=0.02)


@settings(max_examples=8)
@given(st.integers(-40, 60), st.integers(-3, 8), st.booleans(), st.sampled_from([0, 84]))
def test_any_change_is_the_same_as_a_file_in_any_century(fit, own_pet, rain, warming, derived, years_later):
    run = fit if derived else own_pet
    option = hk.simulate(run, rain=f"{rain + 0.5}%", temperature=warming)
    file = hk.simulate(run, as_file(run.basin, years_later, 1.005 + rain / 100, warming))
    pd.testing.assert_frame_equal(file.changes, option.changes, atol=0.02 if years_later else 1e-6)


def test_the_laws_climate_table_gives_what_simulate_gives(fit, own_pet):
    for run in (fit, own_pet):
        table = hk.check_physics(run).climate.query("flow == 'mean' and model != 'record'")
        for scenario, options in {"+2 °C": {"temperature": 2}, "rain +10%": {"rain": "+10%"}}.items():
            changed = hk.simulate(run, **options)
            flows = [
                one["flow"][run.test.first : run.test.last].mean()
                for one in (changed.series, changed.baseline)
            ]
            (change,) = table.loc[table["scenario"] == scenario, "change"]
            assert change == pytest.approx(100 * (flows[0] / flows[1] - 1), abs=0.15)


def test_warming_moves_a_real_record_s_own_pet_as_it_would_a_derived_one(data):
    basin = hk.read_basin(data / "mopex/07186000.dly", latitude=37.2)
    own, derived, unplaced = (
        hk.simulate(hk.calibrate(one, **WITH_SNOW), temperature=4)
        for one in (
            basin,
            replace(basin, table=basin.table.drop(columns="pet")),
            replace(basin, latitude=None),
        )
    )
    pet = [one.changes.loc["et", "change"] for one in (own, derived, unplaced)]
    assert pet[0] == pytest.approx(pet[1], abs=2) and pet[0] == pytest.approx(pet[2], abs=1)
    # The Turc-Mezentsev curve through the baseline is an answer that owes nothing to the model.
    flow, rain, before = own.changes.loc[["mean_flow", "rain", "et"], "baseline"]

    def runoff(shape, demand):
        return rain - (rain**-shape + demand**-shape) ** (-1 / shape)

    shape = brentq(lambda shape: runoff(shape, before) - flow, 0.5, 10)
    expected = 100 * (runoff(shape, before * (1 + pet[0] / 100)) / flow - 1)
    assert mean_flow(own) == pytest.approx(expected, abs=5) and mean_flow(derived) < -15
    assert f"PET {pet[0]:+.1f}%" in own.headline


@pytest.mark.parametrize("pet", [0, 5])
def test_a_stated_change_in_pet_is_the_whole_change(fit, own_pet, pet):
    for run in (fit, own_pet):
        changed = hk.simulate(run, temperature=4, pet=f"{pet}%")
        assert changed.changes.loc["et", "change"] == pytest.approx(pet)
        assert changed.series["snowpack"].mean() < 0.5 * changed.baseline["snowpack"].mean()


def test_a_file_s_own_pet_is_not_warmed_again(own_pet):
    warmer = as_file(own_pet.basin, 92, warming=4).table
    run = hk.simulate(own_pet, hk.Basin(warmer.assign(pet=1.1 * warmer["pet"])))
    assert run.changes.loc["et", "change"] == pytest.approx(10)


UNWARMED_PET = {
    "rounded": lambda pet: pet.round(1),
    "scaled a little": lambda pet: 1.01 * pet,
    "monthly means": lambda pet: pet.groupby(pet.index.month).transform("mean").round(1),
    "other years'": lambda pet: np.roll(pet, 1461),
}


@pytest.mark.parametrize("form", UNWARMED_PET)
def test_pet_that_has_not_answered_a_file_s_warming_is_moved_unless_stated(own_pet, form):
    table = as_file(own_pet.basin, 84, warming=4).table[: 6 * 365 + 2]
    warmer, usual = (
        hk.Basin(table.assign(pet=UNWARMED_PET[form](table["pet"]), temperature=table["temperature"] - less))
        for less in (0, 4)
    )
    for stated in (None, "0%", "5%"):
        file, option = (
            hk.simulate(own_pet, warmer, pet=stated),
            hk.simulate(own_pet, usual, temperature=4, pet=stated),
        )
        np.testing.assert_allclose(file.changes["scenario"], option.changes["scenario"], rtol=0.03)


def test_derived_pet_cannot_be_held_still_in_a_file(fit):
    with pytest.raises(hk.HydrokeError, match="cannot hold it still"):
        hk.simulate(fit, case("river-4C-warmer.csv"), pet="0%")


def test_gaps_in_a_file_are_no_change_of_climate(fit):
    table = as_file(fit.basin).table
    june = table.index.month == 6
    changes = hk.simulate(fit, hk.Basin(table.assign(temperature=table["temperature"].mask(june)))).changes
    assert changes.loc["rain", "change"] == 0 and abs(changes.loc["et", "change"]) < 2
    with pytest.raises(hk.HydrokeError, match="rain is missing on 8% of the days"):
        hk.simulate(fit, hk.Basin(table.assign(rain=table["rain"].mask(june))))


def test_warming_is_refused_where_it_could_not_move_pet(own_pet):
    basin = replace(own_pet.basin, table=own_pet.basin.table.drop(columns="temperature"))
    run = hk.calibrate(basin, **LIGHT)
    with pytest.raises(hk.HydrokeError, match="--pet"):
        hk.simulate(run, temperature=2)
    with pytest.raises(hk.HydrokeError, match="Temperature cannot change"):
        hk.simulate(run, temperature=2, pet="0%")


def test_a_long_projection_warms_as_it_goes(fit):
    eight_years = fit.basin.table.drop(columns="flow")
    table = pd.concat([eight_years] * 12).set_axis(pd.date_range("2001", periods=12 * len(eight_years)))
    table["temperature"] += np.where(table.index.year < 2049, 0, 4)
    et, option = hk.simulate(fit, hk.Basin(table)).series["et"], hk.simulate(fit, temperature=4)
    assert et[:"2008"].mean() == pytest.approx(option.baseline["et"].mean(), rel=0.01)
    assert et["2089":].mean() == pytest.approx(option.series["et"].mean(), rel=0.01)


def test_a_part_of_the_record_has_the_record_s_pet(fit):
    part = hk.simulate(fit, hk.Basin(fit.basin.table["2005":]))
    np.testing.assert_allclose(part.series["et"], part.baseline["et"]["2005":])


@pytest.mark.parametrize("name", ["projection-flux.csv", "projection-flux.nc"])
def test_a_climate_model_s_units_are_read(fit, name):
    projection, written = case(name), pd.read_csv(CASES / "projection-flux.csv")
    assert projection.table["rain"].mean() == pytest.approx(2.682, abs=0.001)
    assert projection.table["temperature"].mean() == pytest.approx(written["tas"].mean() - 273.15, abs=0.001)
    assert mean_flow(hk.simulate(fit, projection)) > 0
    with pytest.raises(hk.HydrokeError, match="kg/m2/s"):
        case(name, rain_unit="mm")


def test_a_year_without_its_leap_day_is_a_whole_year(fit):
    written = pd.read_csv(CASES / "projection-no-leap.csv")["rain (mm)"]
    run = hk.simulate(fit, case("projection-no-leap.csv"))
    assert run.changes.loc["rain", "scenario"] == pytest.approx(written[365:].mean(), abs=0.005)


@pytest.mark.parametrize("form", ["dates", "parts", "netcdf"])
def test_the_360_day_calendar_is_named_and_both_ways_out_work(fit, tmp_path, form):
    import xarray as xr

    table = pd.read_csv(CASES / "projection-360-day.csv")
    times = xr.date_range("2071-01-01", periods=len(table), calendar="360_day", use_cftime=True)
    dataset = xr.Dataset({name: ("time", table[name]) for name in table.columns[1:]}, {"time": times})
    dataset.to_netcdf(tmp_path / "360.nc")
    parts = table["date"].str.split("-", expand=True).set_axis(["year", "month", "day"], axis=1)
    source = {"dates": table, "parts": parts.join(table.iloc[:, 1:]), "netcdf": tmp_path / "360.nc"}[form]
    with pytest.raises(hk.HydrokeError, match="360-day calendar"):
        hk.read_basin(source)
    dataset.convert_calendar("standard", align_on="year").to_netcdf(tmp_path / "standard.nc")
    for mended in (tmp_path / "standard.nc", table[~table["date"].str.contains("-02-(?:29|30)")]):
        rain = hk.simulate(fit, hk.read_basin(mended)).changes.loc["rain", "scenario"]
        assert rain == pytest.approx(table["rain (mm)"][360:].mean(), rel=0.02)


def test_the_headline_says_when_snow_piles_up(fit):
    frozen = hk.simulate(fit, temperature=-15)
    gain = float(re.search(r"Snow piles up in the scenario: .* gains (\d+) mm", frozen.headline)[1])
    pack = frozen.series["snowpack"]
    assert gain == pytest.approx((pack.iloc[-1] - pack.iloc[364]) / 7, abs=1)
    assert "Snow" not in hk.simulate(fit, temperature=-3).headline


def test_the_headline_says_so_even_if_the_snow_melts_in_the_end(fit):
    table = as_file(fit.basin).table
    table.loc[table.index[: 4 * 365], "temperature"] -= 15
    run = hk.simulate(fit, hk.Basin(table, accept="steps"))
    assert run.series["snowpack"].tail(365).min() == 0
    assert f"the pack reaches {run.series['snowpack'].max():,.0f} mm" in run.headline


NOT_THIS_RIVER = {
    "rain in cm": lambda table: table.assign(rain=table["rain"] / 10),
    "rain in tenths": lambda table: table.assign(rain=table["rain"] * 10),
    "20 degrees warmer": lambda table: table.assign(temperature=table["temperature"] + 20),
    "the other hemisphere": lambda table: table.shift(182, freq="D"),
    "pan evaporation": lambda table: table.assign(pet=table["pet"] * 2),
}


@pytest.mark.parametrize("fault", NOT_THIS_RIVER)
def test_weather_that_cannot_be_this_river_s_is_refused_unless_accepted(own_pet, fault):
    table = NOT_THIS_RIVER[fault](own_pet.basin.table.drop(columns="flow"))
    for run in (lambda basin: hk.simulate(own_pet, basin), own_pet.predict):
        with pytest.raises(hk.HydrokeError, match="cannot be the weather of Fulda.*--accept climate"):
            run(hk.Basin(table))
    assert "'climate' is waived" in " ".join(hk.simulate(own_pet, hk.Basin(table, accept="climate")).notes)


def test_a_study_predicts_with_the_file_s_latitude_or_refuses_it(quick_study, fulda):
    with pytest.raises(hk.HydrokeError, match="belongs to latitude 50.8"):
        quick_study.predict(replace(fulda, latitude=35))
    south = replace(fulda, latitude=35, accept="climate")
    assert quick_study.predict(south)["awbm"].mean() > 1.02 * quick_study.predict(fulda)["awbm"].mean()


@pytest.mark.parametrize("options, preamble", [(["--area", 20], ""), ([], "Catchment area: 20 km2\n")])
def test_another_area_scales_the_flow_and_names_the_parameters(
    hydroke, saved, fulda, tmp_path, options, preamble
):
    (tmp_path / "creek.csv").write_text(preamble + fulda.table.drop(columns="flow").to_csv())
    code, output, _ = hydroke("simulate", saved, "creek.csv", *options, "--out", "creek")
    assert code == 0 and "parameters are those of Fulda" in output
    depth = hk.load_study(saved).series["awbm"][-1500:]
    flow = pd.read_csv("creek/flows.csv")["scenario (m3/s)"][-1500:]
    assert flow.mean() == pytest.approx(depth.mean() * 20 / 86.4, rel=0.001)


def test_the_command_ignores_no_place(hydroke, saved, fulda, tmp_path):
    (tmp_path / "far.csv").write_text("Latitude: 35\n" + fulda.table.drop(columns="flow").to_csv())
    assert "belongs to latitude" in hydroke("simulate", saved, "far.csv")[2]
    assert "no file" in hydroke("simulate", saved, "--rain", "+5%", "--area", 20)[2]


def test_a_store_that_fills_for_years_is_not_taken_for_a_drier_climate(fulda):
    slow = {
        "a1": 0.2,
        "a2": 0.4,
        "c1": 10,
        "c2": 60,
        "c3": 150,
        "bfi": 0.8,
        "k_base": 0.999,
        "k_surface": 0.5,
    }
    days, year = pd.date_range("1901", "2020-12-31"), fulda.table.drop(columns="flow").loc["1984"]
    table = year.iloc[days.day_of_year - 1].set_axis(days)
    run = hk.calibrate(hk.Basin(table, latitude=50.8), fixed=slow)
    same_climate = hk.Basin(table[: 5 * 365 + 1])
    assert abs(mean_flow(hk.simulate(run, same_climate))) < 2
    assert run.predict(same_climate)["awbm"]["1902":].mean() == pytest.approx(
        run.series["awbm"]["2001":].mean(), rel=0.02
    )


def test_a_scenario_equals_the_module_on_changed_weather(quick_study):
    fit = quick_study.calibration
    run = hk.simulate(quick_study, rain="+10 %", temperature="+2")
    rain, temperature = fit.basin.table["rain"], fit.basin.table["temperature"] + 2
    rise = heat_index(temperature) / heat_index(temperature - 2)
    et = hk.wet_day_et(hk.thornthwaite(temperature, 50.8, rise * fit.rule.heat_index), 1.1 * rain)

    def settled(*weather):  # this model fills slowly, so its first ten years are run twice before
        days = np.array(weather)
        run_in = torch.tensor(np.hstack([days[:, :3652], days[:, :3652], days]))
        return hk.AWBM(**fit.parameters)(*run_in).flow.detach().numpy()[-len(rain) :]

    flow, before = settled(1.1 * rain, et, temperature), settled(rain, fit.series["et"], temperature - 2)
    np.testing.assert_allclose(run.series["flow"], flow, atol=1e-6)
    expected = 100 * (flow[365:].mean() / before[365:].mean() - 1)
    assert run.changes.loc[["mean_flow", "rain"], "change"].tolist() == pytest.approx(
        [expected, 10], abs=0.02
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rain": 0.1}, "percent"), ({"pet": "-150%"}, "between"), ({}, "Give other weather")],
)
def test_an_unclear_scenario_is_refused(quick_study, options, message):
    with pytest.raises(hk.HydrokeError, match=message):
        hk.simulate(quick_study, **options)


def test_part_of_a_year_is_not_set_beside_whole_ones(quick_study, fulda):
    with pytest.raises(hk.HydrokeError, match="no season is left out"):
        hk.simulate(quick_study, replace(fulda, table=fulda.table[:"1980-03-01"]))
