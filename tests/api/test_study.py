import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PAPER_PERIODS, QUICK, assert_same, edited, run_python

import hydroke_torch as hk


def fitted(study):
    weights = [
        weight.tolist() for network in study.networks.forecaster.networks for weight in network.parameters()
    ]
    return (
        study.parameters,
        study.calibration.rule,
        study.networks.forecaster.scaling,
        study.networks.forecaster.central,
        weights,
    )


def scores(study, model):
    return study.metrics.set_index(["model", "period"]).loc[model, "test"]


@pytest.fixture(scope="module")
def booneville_studies(booneville):
    """By the value of `paper`."""
    return {paper: hk.run_study(booneville, paper=paper, **PAPER_PERIODS) for paper in (False, True)}


@pytest.mark.parametrize("paper", [False, True])
def test_booneville_meets_its_targets(booneville_studies, paper):
    study = booneville_studies[paper]
    network = scores(study, "network")
    assert paper or (network["nse"] >= 0.88 and network["aare"] <= 25 and network["ts100"] >= 97)
    assert study.series["network"].min() >= 0
    assert scores(study, "awbm")["r"] >= 0.84 and study.calibration.fit.degenerate is None
    assert study.series["surface_flow"].corr(study.series["baseflow"]) < 0.8
    assert scores(study, "persistence")["nse"] == pytest.approx(0.4709, abs=1e-4)
    assert scores(study, "linear")["nse"] == pytest.approx(0.7633, abs=2e-3)
    assert (study.calibration.rule.heat_index is not None) == paper


def test_the_paper_s_network_comes_near_the_paper_s_skill(data, booneville_studies):
    network, awbm = (scores(booneville_studies[True], model) for model in ("network", "awbm"))
    # Table 1 of Vidyarthi & Jain (2023) has a test R of 0.96, on the larger and smoother river downstream.
    assert network["r"] > 0.96 - 0.05
    assert network["r"] > awbm["r"] and network["aare"] < awbm["aare"]
    # Its NSE is past halfway from least squares on the same inputs to a prototype of the default network.
    reference = pd.read_csv(data / "mopex/reference.csv", dtype={"gauge": str}).set_index("gauge")
    assert network["nse"] > reference.loc["03281500", ["linear_nse", "network_nse"]].mean()


@pytest.mark.parametrize(
    ("train", "test"), [("1980:1984-06-14", "1984-06-15:1988"), ("1983-03-10:1988", "1980:1983-03-09")]
)
def test_nothing_is_fitted_on_the_test_period(fulda, train, test):
    changed = replace(fulda, accept="stuck")
    for column in ("flow", "rain", "temperature"):
        changed = edited(changed, column, slice(*test.split(":")), lambda values: 1.5 * values + 1)
    first, second = (
        hk.run_study(basin, train=train, test=test, try_hidden=(2, 3), **QUICK) for basin in (fulda, changed)
    )
    assert fitted(first) == fitted(second)
    for table in ("size_search", "neurons", "training_correlations"):
        pd.testing.assert_frame_equal(getattr(first.networks, table), getattr(second.networks, table))
    assert scores(first, "network")["nse"] != scores(second, "network")["nse"]


def test_the_seed_settles_the_numbers(fulda, quick_study):
    assert fitted(hk.run_study(fulda, **QUICK)) == fitted(quick_study)
    assert hk.run_study(fulda, seed=1, **QUICK).parameters != quick_study.parameters


def test_the_tables_follow_from_the_series_and_the_weights(quick_study):
    study = quick_study
    assert (str(study.train), str(study.test)) == ("1980-01-01:1984-12-31", "1985-01-01:1988-12-31")
    test = study.series.loc["1985":]
    for model in ("awbm", "network", "persistence", "linear"):
        error = ((test[model] - test["observed"]) ** 2).mean()
        assert scores(study, model)["nse"] == pytest.approx(1 - error / test["observed"].var(ddof=0))
    assert study.correlations.loc["HN2", "baseflow"] == pytest.approx(
        study.activations["HN2"].corr(test["baseflow"])
    )
    assert study.correlations.loc["HN1", "P(t-2)"] == pytest.approx(
        study.activations["HN1"]["1985":].corr(study.series["rain"].shift(2))
    )
    unit, flow = study.activations["HN3"]["1980":"1984"], study.series["network"]["1980":"1984"]
    lost = (
        study.network.output.weight[0, 2].item()
        * study.networks.forecaster.scaling.flow_spread
        * (unit - unit.min())
    )
    without = (flow**0.5 - lost).clip(lower=0) ** 2
    assert study.neurons.loc["HN3", "mean_contribution"] == pytest.approx((flow - without).mean())


def test_gaps_are_not_scored(fulda):
    basin = edited(fulda, "flow", slice("1986-03-10", "1986-03-10"), lambda flow: np.nan)
    basin = edited(basin, "rain", slice("1987-05-01", "1987-05-03"), lambda rain: np.nan)
    basin = edited(basin, "temperature", slice("1988-02-02", "1988-02-02"), lambda values: np.nan)
    study = hk.run_study(basin, **QUICK)
    unscored = study.series["1985":].query("period == ''").index.strftime("%y%m%d").tolist()
    assert unscored == [*(f"86031{d}" for d in range(4)), *(f"87050{d}" for d in range(1, 6)), "880202"]
    assert (
        study.series["awbm"].notna().all() and study.metrics.groupby("period")["days"].nunique().eq(1).all()
    )
    assert any("Missing rain on 3 days" in note for note in study.notes)


def test_a_break_is_not_invented_and_is_followed_by_a_warm_up(fulda):
    basin = replace(fulda, table=fulda.table.drop(fulda.table["1983":"1984"].index))
    series = hk.run_study(basin, train="1980:1982", test="1985:1988", **QUICK).series
    assert series.loc["1983":"1984", ["awbm", "rain", "network"]].isna().all().all()
    assert series.query("period == 'test'").index[0] == pd.Timestamp("1986-01-01")
    assert series.loc["1985-01-01", "soil_moisture"] <= series.loc["1985-01-01", "rain"]


def test_a_river_that_is_dry_half_the_time(fulda, tmp_path):
    study = hk.run_study(
        edited(fulda, "flow", slice(None), lambda flow: (flow - flow.median()).clip(lower=0)), **QUICK
    )
    dry = (study.series.query("period == 'test'")["observed"] == 0).sum()
    assert scores(study, "network")["zero_flow_days"] == dry > 500
    assert f"{dry} days of zero flow" in (study.save(tmp_path / "run") / "report.html").read_text()


def test_no_rain_in_training_is_named(fulda):
    with pytest.raises(hk.HydrokeError, match="rain column is zero"):
        hk.run_study(
            edited(
                replace(fulda, accept=("stuck", "steps")), "rain", slice("1980", "1984"), lambda rain: 0.0
            ),
            **QUICK,
        )


def test_a_saved_study_reloads_whole_and_predicts(fulda, quick_study, tmp_path):
    named = replace(quick_study.calibration, basin=replace(fulda, name="<script>$x^$</script>"))
    measured = quick_study.examine(quick_study.series["baseflow"][::7].rename("=well <script>"))
    study = replace(quick_study, calibrations=(named,), measured=measured)
    folder = study.save(tmp_path / "run")
    loaded = hk.load_study(folder)
    assert (
        fitted(loaded) == fitted(study) and loaded.settings == study.settings and loaded.notes == study.notes
    )
    assert_same(loaded, study)
    new = loaded.predict(replace(fulda, table=fulda.table["1986":]))
    np.testing.assert_allclose(new["network"]["1986-01-04":], study.series["network"]["1986-01-04":])
    np.testing.assert_allclose(loaded.predict(fulda)["awbm"], study.series["awbm"])
    assert json.loads((folder / "study.json").read_text())["input_hash"] == loaded.basin.fingerprint()
    page = (folder / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    links = re.findall(r"""(?:src|href)=["']?([^"' >]{1,30})|url\(|@import""", page)
    assert links and all(link.startswith(("data:image/png;base64,", "#")) for link in links)
    assert page.count("data:image/png") == len(list(folder.glob("figures/*.png"))) == len(hk.figures(loaded))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_study_on_a_gpu_equals_that_on_the_cpu(fulda, quick_study):
    study = hk.run_study(fulda, device="cuda", **QUICK)
    np.testing.assert_allclose(study.metrics["nse"], quick_study.metrics["nse"], atol=5e-3)
    assert next(study.network.parameters()).device == torch.device("cpu")


def test_the_library_prints_nothing_and_changes_no_global_state():
    code = f"""
import logging, random, matplotlib, numpy, torch, hydroke_torch as hk
def state():
    return (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
            torch.get_num_threads(), torch.get_default_dtype(), dict(dict.items(matplotlib.rcParams)),
            list(logging.root.handlers), logging.root.level)
before = state()
hk.figures(hk.run_study(hk.example_basin(), **{QUICK}))
assert state() == before
"""
    result = run_python("-c", code)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
