"""Reusing, comparing and simulating results."""

from dataclasses import replace

import HydroErr
import numpy as np
import pandas as pd
import pytest
import torch
from conftest import assert_same, edited
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.basin.evaporation import heat_index
from hydroke_torch.metrics import interval, resampled_scores

LIGHT = {"restarts": 1, "generations": 15, "refine": False}
TINY = {"hidden": 4, "epochs": 3, "seeds": 1, "controls": 0}


@pytest.fixture(scope="module")
def gru_study(fulda, quick_study):
    return hk.run_study(fulda, calibration=quick_study, network="gru", **TINY)


def test_a_reused_calibration_gives_the_same_study(fulda, quick_study, tmp_path):
    saved = hk.load_study(quick_study.calibration.save(tmp_path / "fit"))
    again = hk.run_study(fulda, calibration=saved, seeds=2, epochs=15, controls=19)
    pd.testing.assert_frame_equal(again.verdicts, quick_study.verdicts)


def test_a_calibration_is_reused_on_its_own_file_whatever_extra_columns_are_read(fulda, hydroke, tmp_path):
    table = fulda.table.rename(columns={"flow": "flow (mm/day)"})
    noise = np.random.default_rng(0).uniform(50, 250, (2, len(table)))
    table.assign(radiation=noise[0], wind=noise[1] / 50).to_csv("river.csv")
    river = ("river.csv", "--latitude", "50")
    quick = ("--seeds", "1", "--epochs", "2", "--controls", "0", "--no-laws", "--no-report")
    assert hydroke("calibrate", *river, "--restarts", "1", "--generations", "10", "--out", "fit")[0] == 0
    for earlier, extra in (("fit", "radiation"), ("radiation", "wind")):
        options = ("--calibration", earlier, "--extra-input", extra, "--out", extra)
        code, _, errors = hydroke("study", *river, *quick, *options)
        assert code == 0, errors
        study = hk.load_study(tmp_path / extra)
        assert study.parameters == hk.load_study(tmp_path / "fit").parameters
        assert any(extra in name for name in study.inputs)
    plain = hk.read_basin("river.csv", latitude=50)
    assert (
        "wind"
        not in hk.run_study(plain, calibration=study, seeds=1, epochs=2, controls=0, laws=False).basin.table
    )
    assert_same(hk.check_stores(study, plain), study.stores)


def test_a_calibration_is_not_reused_where_it_does_not_belong(fulda, quick_study):
    with pytest.raises(hk.HydrokeError, match="another record"):
        hk.run_study(
            edited(fulda, "flow", slice("1981", "1981"), lambda flow: 1.1 * flow), calibration=quick_study
        )
    for option in ({"test": "1986:1988"}, {"model": "hbv"}, {"paper": True}):
        with pytest.raises(hk.HydrokeError, match=f"made with {next(iter(option))}="):
            hk.run_study(fulda, calibration=quick_study, **option)
    with pytest.raises(hk.HydrokeError, match="no training and test period"):
        hk.run_study(fulda, calibration=hk.calibrate(fulda, whole_record=True, **LIGHT))


def test_a_gru_study_reloads(fulda, gru_study, tmp_path):
    loaded = hk.load_study(gru_study.save(tmp_path / "run"))
    assert_same(loaded, gru_study)
    assert loaded.design == "GRU 3-4-1" and list(loaded.activations)[0] == "gru.1"
    np.testing.assert_allclose(loaded.predict(fulda)["network"], gru_study.series["network"], rtol=1e-5)


def test_a_recurrent_network_takes_past_flow_and_never_sees_past_a_gap(fulda, quick_study):
    gappy = edited(fulda, "flow", slice("1986-03-10", "1986-03-12"), lambda flow: np.nan)
    study = hk.run_study(gappy, network="lstm", rain_lags=3, flow_lags=3, **LIGHT, **TINY | {"epochs": 8})
    assert list(study.inputs) == list(quick_study.inputs)
    assert study.series["1985":].query("period == ''").index.day.tolist() == [10, 11, 12, 13, 14, 15]
    later = edited(gappy, "flow", slice("1986-03-13", None), lambda flow: 1.2 * flow)
    np.testing.assert_allclose(
        study.predict(later)["network"][:"1986-03-13"], study.series["network"][:"1986-03-13"], rtol=1e-5
    )
    own = study.network(torch.tensor(study.inputs.to_numpy().copy())).detach()[:, 0]
    np.testing.assert_allclose(own[-1000:], study.series["network"][-1000:], rtol=1e-4)
    ungauged = study.predict(edited(gappy, "flow", slice("1987", None), lambda _: np.nan))
    assert ungauged["network"]["1987-03":].isna().all() and not ungauged["warmed_up"]["1987-01-02":].any()
    assert study.stores.models["on_own_forecasts"][0] and study.stores.models["nse"].notna().all()


def test_runs_are_compared_on_the_same_days(fulda, quick_study, gru_study, tmp_path):
    shorter = hk.calibrate(fulda, model="gr4j", train="1980:1984", test="1986:1988", **LIGHT)
    both = hk.compare({"<i>mlp": quick_study, "gru": gru_study, "GR4J": shorter})
    days, scores = quick_study.series["1986":], both.metrics.set_index("model")
    assert list(scores.index) == ["<i>mlp", "gru", "GR4J", "AWBM"] and (scores["days"] == len(days)).all()
    expected = [
        HydroErr.nse(flow["1986":], days["observed"]) for flow in (days["network"], shorter.series["gr4j"])
    ]
    row = both.differences.query("first == '<i>mlp' and second == 'GR4J' and score == 'nse'").iloc[0]
    assert (
        row["low"] < row["difference"] == pytest.approx(expected[1] - expected[0])
        and row["high"] < 0
        and row["clear"]
    )
    folder = both.save(tmp_path / "both")
    assert_same(hk.load_study(folder), both)
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<i>" not in page and "GR4J fits worse than &lt;i&gt;mlp" in page


def test_a_run_does_not_differ_from_itself_and_another_basin_is_refused(fulda, quick_study):
    same = hk.compare(quick_study, quick_study).differences.iloc[:3]
    assert (same[["difference", "low", "high"]] == 0).all(axis=None) and not same["clear"].any()
    other = hk.calibrate(edited(fulda, "flow", slice(None), lambda flow: 0.9 * flow), **LIGHT)
    with pytest.raises(hk.HydrokeError, match="not of one basin"):
        hk.compare(quick_study, other)


def test_the_interval_of_a_difference_covers_zero_for_equally_good_models(fulda):
    random, observed = np.random.default_rng(0), fulda.table["flow"]

    def noisy():
        yearly = random.lognormal(0, 0.3, 10)[observed.index.year - 1979]
        return resampled_scores(observed, observed + 0.3 * yearly * random.normal(size=len(observed)), 0)[
            "nse"
        ]

    ends = np.array([interval(noisy() - noisy()) for _ in range(200)])
    assert 0.78 < np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) < 0.95


@given(st.integers(0, 999))
def test_resampled_scores_of_identical_years_are_the_plain_scores(seed):
    observed, simulated = (
        pd.Series(np.tile(year, 3), pd.date_range("2001", periods=1095))
        for year in np.random.default_rng(seed).lognormal(size=(2, 365))
    )
    draws = resampled_scores(observed, simulated, seed)
    assert np.median(draws["nse"]) == pytest.approx(HydroErr.nse(simulated, observed), abs=0.03)
    assert np.median(draws["kge"]) == pytest.approx(HydroErr.kge_2009(simulated, observed), abs=0.03)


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


def test_the_commands_chain(hydroke, fulda, tmp_path):
    light = ["--restarts", 1, "--generations", 10, "--no-refine"]
    code, output, _ = hydroke("calibrate", "--model", "gr4j", "--whole-record", "--out", "whole", *light)
    assert code == 0 and "nothing was tested" in output and "Bias" in output
    assert hk.load_study(tmp_path / "whole").metrics["days"].tolist() == [3653 - 365]

    fulda.table.loc["1985":, ["rain", "temperature"]].to_csv(tmp_path / "later.csv")
    assert hydroke("simulate", "whole", "later.csv", "--rain", "-10%", "--out", "dry")[0] == 0
    flows = pd.read_csv(tmp_path / "dry/flows.csv", index_col="date")
    assert (
        flows.index[0] == "1986-01-01"
        and flows["scenario (m3/s)"].mean() < 0.9 * flows["baseline (m3/s)"].mean()
    )
    assert hk.load_study(tmp_path / "dry").changes.loc["rain", "change"] == pytest.approx(-10)

    assert hydroke("calibrate", "--out", "fit", *light)[0] == 0
    assert (
        hydroke(
            "study", "--calibration", "fit", "--seeds", 1, "--epochs", 30, "--controls", 0, "--out", "mlp"
        )[0]
        == 0
    )
    code, output, _ = hydroke("compare", "fit", "mlp", "--out", "both")
    assert code == 0 and "mlp fits better than fit" in output
    assert "would replace" in hydroke("compare", "fit", "mlp", "--out", "fit", "--overwrite")[2]


def test_flows_are_exported_in_the_users_unit_with_gaps_filled_and_marked(fulda):
    gappy = edited(
        edited(fulda, "flow", slice("1986-03-10", "1986-03-12"), lambda _: np.nan),
        "flow",
        ["1979-02-01"],
        lambda _: np.nan,
    )
    fit = hk.calibrate(gappy, **LIGHT)
    flows = fit.flows()
    assert list(flows) == ["observed (m3/s)", "awbm (m3/s)", "filled (m3/s)", "is_filled"]
    assert flows["observed (m3/s)"].iloc[0] == pytest.approx(143) and np.isnan(
        flows["filled (m3/s)"]["1979-02-01"]
    )
    assert flows.index[flows["is_filled"]].day.tolist() == [10, 11, 12]
    assert flows["filled (m3/s)"]["1986-03-11"] == pytest.approx(
        fit.series["awbm"]["1986-03-11"] * 2976.41 / 86.4
    )
