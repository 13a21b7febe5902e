"""A user's own network: as a whole study, and examined after the user has trained it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PERIODS, assert_same, edited
from torch import nn

import hydroke_torch as hk

SMALL = {"seeds": 2, "epochs": 4, "laws": False}


class Filter(nn.Module):
    def __init__(self, inputs, seed=0, padding=(6, 0), activation=nn.Tanh):
        super().__init__()
        self.filters = nn.Sequential(
            nn.ZeroPad1d(padding), nn.Conv1d(inputs, 4, sum(padding) + 1), activation()
        )
        self.head = nn.Linear(4, 1)

    def forward(self, weather):
        return self.head(self.filters(weather.transpose(1, 2)).transpose(1, 2))


class LastDay(Filter):
    def forward(self, weather):
        return super().forward(weather)[:, -1, 0]


class Conceptual(nn.Module):
    def __init__(self, **parameters):
        super().__init__()
        self.awbm = hk.AWBM(**parameters)

    def forward(self, weather):
        return self.awbm(weather[..., 0], weather[..., 1]).flow


@pytest.fixture(scope="module")
def fit(fulda):
    return hk.calibrate(fulda, restarts=1, generations=25, refine=False, **PERIODS)


@pytest.fixture(scope="module")
def study(fulda, fit):
    return hk.run_study(fulda, network=LastDay, window=20, calibration=fit, **SMALL)


def test_the_study_s_flow_is_the_network_s_own_on_inputs_scaled_by_the_training_years(study, fit):
    weather = fit.series[["rain", "et"]].assign(temperature=fit.basin.table["temperature"])
    roots = np.sqrt(fit.series["observed"]["1980":"1984"])
    scaled = (weather - weather["1980":"1984"].mean()) / weather["1980":"1984"].std()
    window = torch.tensor(scaled[:"1987-03-27"].tail(20).to_numpy()).float()[None]
    output = study.networks.forecaster.network(window).item()
    assert study.series["network"]["1987-03-27"] == pytest.approx(
        (output * roots.std() + roots.mean()) ** 2, rel=1e-4
    )
    assert "layer “filters”, the last hidden layer" in study.notes[-1] and study.findings.control_count == 0
    assert study.seeds["test_nse"].nunique() == 2 and "sees only 20 days" in study.notes[-2]


def test_nothing_is_fitted_on_the_test_years_and_no_random_state_is_touched(study, fulda):
    other = edited(fulda, "flow", slice("1985", None), lambda flow: 1.2 * flow)
    state = torch.get_rng_state()
    again = hk.run_study(
        other, network=LastDay, window=20, restarts=1, generations=25, refine=False, **SMALL | PERIODS
    )
    assert_same(again.networks.forecaster.networks, study.networks.forecaster.networks)
    assert torch.equal(state, torch.get_rng_state())


def test_a_saved_run_opens_without_its_code_and_runs_only_with_the_right_one(
    study, fit, fulda, tmp_path, hydroke
):
    opened = hk.load_study(study.save(tmp_path / "run", report=False))
    assert_same(opened, study)
    for command in (
        ["report", "run"],
        ["compare", "run", fit.save(tmp_path / "fit", report=False)],
    ):
        assert hydroke(*command)[0] == 0
    assert "LastDay with 93 weights" in (tmp_path / "run/report.html").read_text("utf-8")
    with pytest.raises(hk.HydrokeError, match="network=build"):
        opened.predict(fulda)
    assert any("network=build" in note for note in hk.simulate(opened, rain="+10%").notes)

    copy = opened.save(tmp_path / "copy", report=False)
    flow = hk.load_study(copy, network=LastDay).predict(fulda)["network"]
    pd.testing.assert_series_equal(flow, study.series["network"], check_freq=False)
    for wrong in ({"activation": nn.ReLU}, {"padding": (3, 0)}):
        with pytest.raises(hk.HydrokeError, match="is not the run's"):
            hk.load_study(copy, network=lambda inputs, seed, wrong=wrong: LastDay(inputs, **wrong))


def test_a_convolution_that_is_padded_on_both_sides_breaks_causality(fulda, fit):
    def build(inputs, seed):
        return Filter(inputs, padding=(63, 63))

    laws = hk.run_study(fulda, network=build, calibration=fit, seeds=1, epochs=2).laws.table
    laws = laws.query("model == 'network'").set_index("law")
    assert not laws["holds"]["causality"] and set(laws["reason"].drop("causality")) == {"it sees the future"}


def test_past_flow_comes_after_the_weather_and_the_study_s_network_runs_without_dropout(fulda, fit):
    def unpadded(inputs, seed):
        network = Filter(inputs, activation=nn.Dropout)
        network.filters[0] = nn.Identity()
        return network

    study = hk.run_study(
        fulda, network=unpadded, window=9, flow_lags=1, calibration=fit, **SMALL | {"seeds": 1}
    )
    assert list(study.inputs) == ["P(t)", "ET(t)", "T(t)", "Q(t-1)"]
    flow = study.network(torch.tensor(study.inputs.tail(9).to_numpy()).float()[None])
    assert flow[0, -1].item() == pytest.approx(study.series["network"].iloc[-1], rel=1e-4)


SHARED = Filter(3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"network": SHARED}, "hk.examine"),
        ({"network": lambda inputs: Filter(inputs)}, "lambda inputs, seed"),
        ({"network": nn.Linear}, "lambda inputs, seed"),
        ({"network": lambda inputs, seed: SHARED}, "same weights twice"),
        ({"network": lambda inputs, seed: Filter(inputs + 1)}, r"shape \(2, 540, 3\)"),
        ({"network": lambda inputs, seed: nn.Linear(inputs, 2)}, "must return a flow for each day"),
        ({"network": LastDay}, "Give `window`"),
        ({"network": Filter, "layer": "encoder"}, "It has: filters"),
        ({"network": Filter, "hidden": 8}, "for the built-in networks"),
        ({"network": "lstm", "window": 90}, "for your own network"),
    ],
)
def test_each_wrong_turn_is_named(fulda, fit, options, cause):
    with pytest.raises(hk.HydrokeError, match=cause):
        hk.run_study(fulda, calibration=fit, **options)


@pytest.fixture(scope="module")
def slow_river(fulda):
    """An exact AWBM whose slow store takes years to fill, and that same AWBM as a network with no units."""
    known = {
        "a1": 0.2,
        "a2": 0.4,
        "c1": 15,
        "c2": 80,
        "c3": 220,
        "bfi": 0.8,
        "k_base": 0.998,
        "k_surface": 0.5,
    }
    flow = hk.calibrate(fulda, fixed=known, extensions=False).series["awbm"]
    river = replace(fulda, table=fulda.table.assign(flow=flow), accept=("steps", "runoff"))
    fit = hk.calibrate(river, fixed=known, extensions=False, **PERIODS)
    return fit, hk.examine(Conceptual(**known), fit.series[["rain", "et"]], fit, observed=flow, **PERIODS)


def test_a_memory_of_years_with_no_units_gets_the_stores_and_the_laws_of_its_model(slow_river):
    _, found = slow_river
    effects = found.stores.table.pivot_table("effect", "store", "model")
    np.testing.assert_allclose(effects["network"], effects["awbm"], atol=1e-3)
    assert found.stores.models["nse"][0] > 0.999
    assert (
        found.laws.table.query("model == 'network'")["holds"].all()
        and found.laws.table["holds"].count() >= 14
    )
    assert found.verdicts.set_index("component")["verdict"]["baseflow"] == "learned"
    assert found.activations.shape[1] == 0 and "no units to record" in " ".join(found.notes)


def test_an_examination_has_skill_hydrographs_and_methods_and_is_compared(slow_river, tmp_path):
    fit, found = slow_river
    opened = hk.load_study(found.save(tmp_path / "run"))
    assert_same(opened, found)
    scores = opened.metrics.set_index(["model", "period"])["nse"]
    test = fit.series["observed"]["1985":]
    persistence = 1 - (fit.series["observed"].diff()["1985":] ** 2).mean() / test.var(ddof=0)
    assert scores["network", "test"] == pytest.approx(scores["awbm", "test"]) and scores[
        "persistence", "test"
    ] == pytest.approx(persistence)
    assert (tmp_path / "run/figures/hydrographs.png").exists()

    paper = opened.save_for_paper(tmp_path / "paper")
    methods = (paper / "methods.txt").read_text("utf-8")
    for words in (
        "1985-01-01 to 1988-12-31",
        "Conceptual with 8 weights",
        "Nash-Sutcliffe",
        "was given its stores",
    ):
        assert words in methods
    assert "ridge" not in methods and "Test NSE" in (paper / "table.csv").read_text("utf-8")
    both = hk.compare(tmp_path / "run", fit)
    assert any("was given its stores" in note for note in both.notes)
    assert both.metrics["nse"].tolist() == pytest.approx([scores["awbm", "test"]] * 2) and set(
        both.verdicts["run"]
    ) == {"run"}


def test_a_flow_that_depends_on_the_size_of_its_batch_is_not_tested(fit):
    network, inputs = LastDay(2), fit.series[["rain", "et"]]

    def forward(network, windows):
        return 1 + network(windows).sigmoid() / 2 + (len(windows) > 500) / 4

    options = {"observed": fit.series["observed"], "window": 20, "least_nse": None, "laws": False}
    found = hk.examine(network, inputs, fit, forward=forward, **options, **PERIODS)
    assert "other windows of its batch" in found.stores.table["reason"][0]


def test_the_answer_is_the_same_on_any_number_of_cores(fit):
    network, found = hk.LSTM(2, 8), []
    options = {"observed": fit.series["observed"], "window": 30, "least_nse": None, "laws": False}
    try:
        for threads in (2, 1):
            torch.set_num_threads(threads)
            inputs = fit.series[["rain", "et"]] / 10
            found.append(
                hk.examine(network, inputs, fit, forward=lambda net, x: net(x) + 1, **options, **PERIODS)
            )
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(1)
    pd.testing.assert_frame_equal(found[0].stores.table, found[1].stores.table, rtol=1e-4, atol=1e-6)
    assert found[0].stores.table["effect"][:2].notna().any()
