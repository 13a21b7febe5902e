"""Which of the snow store and the ET factor a default calibration takes, where the truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import PAPER_PERIODS, QUICK, edited

import hydroke_torch as hk

RIVER = {"a1": 0.2, "a2": 0.4, "c1": 15, "c2": 80, "c3": 220, "bfi": 0.45, "k_base": 0.97, "k_surface": 0.5}
SNOW, ET = {"snow_threshold": 1.0, "melt_factor": 2.0}, {"et_factor": 1.5}


def river_of(basin, extensions):
    flow = hk.calibrate(basin, fixed=RIVER | extensions).series["awbm"]
    noise = np.random.default_rng(0).lognormal(0, 0.1, len(flow))
    return replace(basin, table=basin.table.assign(flow=flow * noise))


def extensions_of(run):
    return {name: value for name, value in run.parameters.items() if name in SNOW | ET}


@pytest.mark.parametrize("truth", [{}, SNOW, ET, SNOW | ET])
def test_recovers_the_extensions_that_made_the_river(fulda, truth):
    run = hk.calibrate(river_of(fulda, truth), restarts=2, refine=False)
    neutral = {"et_factor": 1}  # noise can earn the factor its place, but then at the value that does nothing
    assert neutral | extensions_of(run) == pytest.approx(neutral | truth, rel=0.15)
    assert truth or not extensions_of(run)
    said = " ".join(run.notes)
    assert ("uses the snow store" in said, "uses the ET factor" in said) == (
        "melt_factor" in run.parameters,
        "et_factor" in run.parameters,
    )


@pytest.mark.parametrize(
    "option", [{"classic": True}, {"paper": True}, {"extensions": False}, {"train": "1980:1980"}]
)
def test_some_runs_never_extend(fulda, option):
    assert not extensions_of(hk.calibrate(river_of(fulda, SNOW | ET), restarts=1, refine=False, **option))


def test_a_fixed_extension_is_kept_and_a_warm_basin_gets_no_snow(fulda):
    warm = edited(river_of(fulda, ET), "temperature", slice(None), lambda degrees: degrees.clip(lower=0))
    run = hk.calibrate(warm, fixed={"et_factor": 1}, restarts=1, refine=False)
    assert extensions_of(run) == {"et_factor": 1} and "falls below 0 °C" in run.fit.extensions[0]


def test_a_mountain_basin_is_judged_with_its_snowpack(data):
    basin = hk.read_basin(data / "mopex" / "12358500.dly")
    study = hk.run_study(basin, **PAPER_PERIODS, **QUICK | {"generations": 100, "extensions": True})
    awbm = study.metrics.query("model == 'awbm' and period == 'test'")["nse"].item()
    assert awbm > 0.75  # reference.csv: 0.07 for classic AWBM, 0.81 extended
    assert study.verdicts.set_index("component").loc["snowpack", "verdict"] != "undetermined"


def test_a_soil_that_holds_next_to_nothing_gets_no_verdict(fulda):
    thin = {"c1": 0.1, "c2": 0.2, "c3": 0.3}
    study = hk.run_study(river_of(fulda, thin), fixed=RIVER | thin, **QUICK)
    open_questions = study.verdicts.query("verdict == 'undetermined' and component != 'snowpack'")
    assert open_questions["component"].tolist() == ["soil_moisture"]


def test_the_choice_of_snow_does_not_hang_on_the_seed(fulda):
    assert all(
        "melt_factor" in hk.calibrate(fulda, seed=seed, restarts=2, refine=False).parameters
        for seed in range(5)
    )


def test_a_sparse_temperature_column_costs_no_days(fulda):
    weekly = fulda.table["temperature"].iloc[::7]
    basin = replace(fulda, table=fulda.table.assign(pet=1.6, temperature=weekly))
    run = hk.calibrate(basin, restarts=1, generations=5, refine=False)
    assert run.metrics["days"].tolist() == [1827, 1461] and "needs temperature" in run.fit.extensions[0]


SPRING = RIVER | {"bfi": 0.95, "k_base": 0.998}


def test_recovers_a_store_that_drains_for_years(fulda):
    run = hk.calibrate(river_of(fulda, SPRING), restarts=2, extensions=False)
    assert run.parameters["k_base"] == pytest.approx(0.998, abs=3e-4)
    assert "k_base goes past 0.995" in " ".join(run.notes) and not run.fit.degenerate


def test_the_user_s_bound_on_the_recession_stands(fulda):
    run = hk.calibrate(river_of(fulda, SPRING), restarts=1, extensions=False, bounds={"k_base": (0, 0.995)})
    assert run.parameters["k_base"] == pytest.approx(0.995, abs=1e-4)


def test_a_slower_store_that_fits_better_by_only_filling_is_not_taken(fulda):
    run = hk.calibrate(river_of(fulda, SPRING | {"k_base": 0.9995}), restarts=2, extensions=False)
    assert run.parameters["k_base"] <= 0.995 and "keeps filling" in run.fit.extensions[-1]


def test_a_real_spring_fed_river_beats_its_mean_flow_with_a_store_that_releases_its_water(data):
    run = hk.calibrate(hk.read_basin(data / "mopex" / "11355500.dly"), restarts=2, **PAPER_PERIODS)
    totals = run.series.query("period == 'train'")[["baseflow", "excess", "surface_flow"]].sum()
    assert totals["baseflow"] > 0.75 * (totals["excess"] - totals["surface_flow"])
    assert run.metrics["nse"].min() > 0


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
