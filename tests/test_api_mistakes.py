"""Calls that are easy to get slightly wrong: the right answer, or a message that names the cause."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PAPER_PERIODS, QUICK, edited, run_python

import hydroke_torch as hk
from hydroke_torch.results.settings import Settings

PERIODS = {"train": "1980:1984", "test": "1985:1988"}
LIGHT = {"restarts": 1, "generations": 10, "refine": False, "extensions": False}


def test_options_typed_as_text_mean_what_they_say():
    settings = Settings.of({"hidden": "16", "try_hidden": "2,3", "seeds": "3", "device": "cpu:0"})
    assert (settings.hidden, settings.try_hidden, settings.seeds, settings.device) == (
        (16,),
        (2, 3),
        3,
        "cpu",
    )


@pytest.mark.parametrize(
    "option",
    [
        {"paper": "false"},
        {"refine": "no"},
        {"seeds": 2.5},
        {"hidden": "wide"},
        {"fixed": "bfi=0.4"},
        {"network": 1},
    ],
)
def test_an_option_of_the_wrong_type_is_named(fulda, option):
    with pytest.raises(hk.HydrokeError, match=f"option {next(iter(option))}"):
        hk.run_study(fulda, **option)


def test_days_on_the_first_axis_are_refused_but_stepping_is_not():
    rain = torch.full((50, 1), 10.0)
    with pytest.raises(hk.HydrokeError, match="last axis"):
        hk.AWBM()(rain, rain / 5)
    assert hk.AWBM()(rain, rain / 5, state=hk.AWBMState()).flow.shape == (50, 1)


def test_monthly_temperatures_are_refused(fulda):
    with pytest.raises(hk.HydrokeError, match="31 days apart"):
        hk.thornthwaite(fulda.table["temperature"].resample("MS").mean(), 50.8)


@pytest.mark.parametrize("zone", ["Europe/Berlin", None])
def test_hours_and_time_zones_change_nothing(fulda, zone):
    flow, rain = fulda.table["flow"], fulda.table[["rain"]]
    stamps = (flow.index + pd.Timedelta(hours=8)).tz_localize("UTC").tz_convert("Europe/Berlin")
    stamped = flow.set_axis(stamps if zone else stamps.tz_localize(None))
    pd.testing.assert_frame_equal(hk.filter_baseflow(stamped), hk.filter_baseflow(flow))
    assert hk.correlate(rain, stamped).iloc[0, 0] == pytest.approx(rain["rain"].corr(flow))
    assert hk.skill(observed=stamped, simulated=flow)["nse"] == 1
    np.testing.assert_array_equal(hk.wet_day_et(stamped, rain["rain"]), hk.wet_day_et(flow, rain["rain"]))


def test_a_studys_network_takes_the_studys_inputs(quick_study):
    study = quick_study
    np.testing.assert_allclose(hk.record(study.network, study.inputs), study.activations, atol=1e-12)
    found = hk.examine(
        study.network, study.inputs, study, observed=study.series["observed"], controls=0, **PERIODS
    )
    central = study.findings.evidence.query(f"yardstick == 'main' and seed == {study.examination.shown}")
    np.testing.assert_allclose(found.verdicts["r2"], central["r2"], atol=1e-6)
    own_nse = study.stores.models["best_nse"][0], study.stores.models["worst_nse"][0]
    assert np.isclose(found.stores.models["nse"][0], own_nse, atol=1e-6).any()


def test_mistaken_arguments_get_a_message(quick_study):
    with pytest.raises(hk.HydrokeError, match="read_basin"):
        quick_study.predict(quick_study.basin.table)
    with pytest.raises(hk.HydrokeError, match=r"study\.examine"):
        hk.examine(quick_study, components=quick_study.components, **PERIODS)
    with pytest.raises(hk.HydrokeError, match="'unit'.*Rename"):
        quick_study.examine(quick_study.series["baseflow"].rename("unit"))


def test_progress_true_draws_bars(fulda, capsys):
    hk.calibrate(fulda, progress=True, **LIGHT)
    assert "Calibrating" in capsys.readouterr().err


def test_a_fit_with_no_soil_says_so(data):
    run = hk.calibrate(hk.read_basin(data / "mopex/12358500.dly"), **PAPER_PERIODS)
    assert run.components["soil_moisture"].max() < 1 and any("no soil" in note for note in run.notes)


def test_by_default_the_slow_store_cannot_only_fill(fulda):
    leaky = {
        "a1": 0.2,
        "a2": 0.4,
        "c1": 15,
        "c2": 80,
        "c3": 220,
        "bfi": 0.6,
        "k_base": 0.99999,
        "k_surface": 0.5,
    }
    river = replace(fulda, table=fulda.table.assign(flow=hk.calibrate(fulda, fixed=leaky).series["awbm"]))
    default, classic, paper = (
        hk.calibrate(river, restarts=2, extensions=False, **option).parameters["k_base"]
        for option in ({}, {"classic": True}, {"paper": True})
    )
    assert default <= 0.995 and min(classic, paper) > 0.999


def test_evaporation_comes_from_the_source_that_covers_the_record(fulda):
    pet = hk.thornthwaite(fulda.table["temperature"], 50.8)[:"1981"]
    basin = replace(fulda, table=fulda.table.assign(pet=pet))
    run = hk.calibrate(basin, **LIGHT)
    assert run.metrics["days"].tolist() == [1827, 1461] and any("is not used" in note for note in run.notes)
    within = hk.calibrate(basin, train="1980:1980", test="1981:1981", **LIGHT)
    np.testing.assert_array_equal(within.series["et"][:"1981"], pet)
    with pytest.raises(hk.HydrokeError, match="latitude"):
        hk.calibrate(replace(basin, latitude=None), **LIGHT)


def test_a_long_gap_in_an_lstms_extra_input_is_a_break_and_a_short_one_is_filled(fulda):
    wind = pd.Series(np.random.default_rng(0).gamma(3, size=len(fulda.table)), fulda.table.index)
    wind["1985-02-01":"1985-03-31"] = wind["1987-06-01":"1987-06-03"] = np.nan
    options = QUICK | {"network": "lstm", "hidden": 3, "epochs": 1, "seeds": 1, "controls": 0}
    study = hk.run_study(
        replace(fulda, table=fulda.table.assign(wind=wind)), extra_inputs="wind", **options, **PERIODS
    )
    unscored = study.series["1985":].query("period == ''").index
    assert unscored.as_unit("s").equals(
        pd.date_range("1985-02-01", "1986-03-31")
        .union(pd.date_range("1987-06-01", "1987-06-03"))
        .as_unit("s")
    )
    assert study.series["network"]["1987"].notna().all() and study.series["awbm"].notna().all()


def test_a_river_that_is_dry_throughout_the_test_gets_a_report(fulda, tmp_path):
    dried = edited(replace(fulda, accept="steps"), "flow", slice("1985", None), lambda flow: 0.0)
    study = hk.run_study(dried, **QUICK, **PERIODS)
    page = (study.save(tmp_path / "run") / "report.html").read_text(encoding="utf-8")
    assert "The neurons get no verdict" in page and page.count("data:image/png") == len(hk.figures(study))


def test_checkpoints_inside_a_new_run_folder_are_refused_before_the_work(hydroke, tmp_path):
    code, _, errors = hydroke("study", "--out", "r1", "--checkpoints", "r1/ck")
    assert code == 1 and "--checkpoints" in errors and not list(tmp_path.iterdir())


def test_output_survives_an_encoding_that_lacks_our_signs():
    command = [sys.executable, "-m", "hydroke_torch", "inspect"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert result.returncode == 0 and b"2,976.4 km" in result.stdout


def test_kernels_run_where_no_cache_can_be_written():
    code = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes = []  # what numba is left with when no folder is writable
import numpy as np
from hydroke_torch.models.extensions import run_snow
print(run_snow(0.0, 3.0, np.full((1, 1), 4.0), np.full((1, 1), -9.0), np.zeros(1))[1].item())
"""
    assert run_python("-c", code).stdout.strip() == "4.0"
