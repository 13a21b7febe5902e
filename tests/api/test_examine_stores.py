"""`examine` on networks whose stores are known, and the inputs that an experiment can and cannot drive."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PERIODS
from torch import nn

import hydroke_torch as hk
from hydroke_torch.report.neuron_section import ownership

KNOWN = {"a1": 0.2, "a2": 0.4, "c1": 15, "c2": 80, "c3": 220, "bfi": 0.5, "k_base": 0.97, "k_surface": 0.5}
KNOWN |= {"delay": 1.4, "et_factor": 1.1, "snow_threshold": 1.0, "melt_factor": 2.0}
SLOW_EFFECT = 0.5 * np.mean(0.97 ** (20 - np.arange(5)) - 0.97 ** (80 - np.arange(5)))
"""That of `TwoStores`, from its equation."""


def fit_of(fulda, parameters):
    """The calibration of a river that is this very AWBM."""
    flow = hk.calibrate(fulda, fixed=parameters).series["awbm"]
    return hk.calibrate(replace(fulda, table=fulda.table.assign(flow=flow)), fixed=parameters, **PERIODS)


@pytest.fixture(scope="module")
def fit(fulda):
    return fit_of(fulda, KNOWN)


@pytest.fixture(scope="module")
def linear_fit(fulda):
    """No soil and no evaporation: two linear stores."""
    return fit_of(
        fulda, {name: KNOWN[name] for name in list(KNOWN)[:8]} | {"c1": 0, "c2": 0, "c3": 0, "et_factor": 0}
    )


class TwoStores(nn.Module):
    """Two linear reservoirs of rain, as the units of a recurrent layer. `slow` scales the second's outflow."""

    def __init__(self, slow=1.0, last=False):
        super().__init__()
        self.stores, self.last = nn.RNN(1, 2, nonlinearity="relu", batch_first=True), last
        self.head = nn.Linear(2, 1, bias=False)
        weights = ([[0.5], [0.5]], [[0.5, 0], [0, 0.97]], [0, 0], [0, 0], [[0.5, 0.03 * slow]])
        for weight, values in zip(self.double().parameters(), weights, strict=True):
            weight.data.copy_(torch.tensor(values))

    def forward(self, rain):
        units = self.stores(rain)[0]
        return self.head(units[:, -1] if self.last else units)


def examined(network, fit, inputs=None, **options):
    inputs = fit.series[["rain"]] if inputs is None else inputs
    options = {
        "observed": fit.series["observed"],
        "layer": "stores",
        "controls": 0,
        "laws": False,
        **PERIODS,
    } | options
    return hk.examine(network, inputs, fit, **options)


def baseflow(found):
    return found.verdicts.set_index("component").loc["baseflow"]


@pytest.mark.parametrize("window", [None, 365])
def test_a_planted_store_is_learned_and_its_neuron_is_its_own(linear_fit, window):
    found = examined(TwoStores(last=bool(window)), linear_fit, window=window)
    row = baseflow(found)
    assert row["verdict"] == "learned" and row["effect"] == pytest.approx(SLOW_EFFECT, abs=1e-4)
    assert row[["reproduced_low", "reproduced", "reproduced_high"]].tolist() == pytest.approx(
        [1] * 3, abs=1e-3
    )
    carriers = found.findings.carriers.query("component == 'baseflow'")
    assert carriers["own"].tolist() == [False, True]
    assert carriers["reproduced"].sum() == pytest.approx(row["reproduced"])
    assert "stores.2 can be called the slow store's own neuron." in ownership(found)


def test_a_store_that_is_held_but_not_acted_on_is_not_learned(linear_fit):
    row = baseflow(examined(TwoStores(slow=0), linear_fit, least_nse=None, controls=19))
    assert row["r2"] > 0.999 and abs(row["effect"]) < 1e-4 and row["verdict"] in ("encoded", "tracked")
    assert "It is not “learned”, since the effect is under the floor" in row["reason"]


def test_an_effect_far_from_the_yardstick_s_is_called_so(fulda, linear_fit):
    assert "far less than in AWBM (50% of it)" in baseflow(examined(TwoStores(0.5), linear_fit))["reason"]
    assert "far " not in baseflow(examined(TwoStores(0.9), linear_fit))["reason"]
    thin = hk.calibrate(linear_fit.basin, fixed=linear_fit.parameters | {"bfi": 0.25}, **PERIODS)
    assert "far more than in AWBM (200% of it)" in baseflow(examined(TwoStores(), thin))["reason"]


def test_the_figures_are_of_the_seeds_that_fit_and_the_verdict_of_all(linear_fit):
    unfit = TwoStores(-0.9)
    row = baseflow(examined([TwoStores(1), unfit, TwoStores(0.8)], linear_fit))
    assert row[["verdict", "marginal", "seeds_tested", "seeds_present"]].tolist() == [
        "learned",
        "seeds",
        2,
        2,
    ]
    figures = row[["effect_least", "effect", "effect_most"]].astype(float) / SLOW_EFFECT
    assert figures.tolist() == pytest.approx([0.8, 0.9, 1], abs=1e-3)
    row = baseflow(examined([TwoStores(1), unfit, unfit], linear_fit))
    assert row["verdict"] != "learned" and "1 of 3 seeds reach" in row["reason"]


def test_a_network_that_takes_no_batch_gives_the_same_effect(linear_fit):
    def one_sequence(network, rain):
        return network(rain.reshape(1, len(rain), 1))

    plain, single = (examined(TwoStores(0.6), linear_fit, forward=way) for way in (None, one_sequence))
    assert baseflow(single)["reproduced"] == pytest.approx(baseflow(plain)["reproduced"])


def test_scaled_rain_is_taken_out_to_its_true_zero(linear_fit):
    rain = linear_fit.series[["rain"]]
    found = examined(TwoStores(), linear_fit, (rain - 2) / 4, forward=lambda network, x: network(4 * x + 2))
    assert baseflow(found)["reproduced"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ({}, "'wetness' varies"),
        ({"wetness": "state"}, "observed state"),
        ({"wetness": ("flow", 1)}, "not a rescaled copy"),
    ],
)
def test_learned_is_not_asked_with_an_input_that_cannot_be_driven(linear_fit, declared, words):
    inputs = linear_fit.series[["rain"]].assign(area=3.0, wetness=linear_fit.series["baseflow"])
    options = {"forward": lambda network, x: network(x[..., :1])}
    row = baseflow(examined(TwoStores(), linear_fit, inputs, declare=declared, **options))
    assert row["verdict"] == "tracked" and words in row["reason"] and np.isnan(row["reproduced"])
    assert (
        baseflow(examined(TwoStores(), linear_fit, inputs[["rain", "area"]], **options))["verdict"]
        == "learned"
    )


def test_a_plain_table_is_never_learned(linear_fit):
    options = {"observed": linear_fit.series["observed"], "layer": "stores", "controls": 0, **PERIODS}
    row = baseflow(hk.examine(TwoStores(), linear_fit.series[["rain"]], linear_fit.components, **options))
    assert row["verdict"] == "tracked" and "only a table of series" in row["reason"]


@pytest.mark.parametrize(
    "change", [lambda q: q * 34.4, lambda q: q * 1.7, lambda q: (q - q.mean()) / q.std(), np.sqrt]
)
def test_observed_in_another_unit_is_refused(linear_fit, change):
    with pytest.raises(hk.HydrokeError, match="not in mm/day"):
        examined(TwoStores(), linear_fit, observed=change(linear_fit.series["observed"]))


def test_a_wrong_lag_and_a_calibration_that_saw_the_test_years_are_refused(linear_fit, fulda):
    with pytest.raises(hk.HydrokeError, match=r"\('rain', 2\)"):
        examined(TwoStores(), linear_fit, linear_fit.series[["rain"]].shift(2).dropna())
    seen = hk.calibrate(fulda, train="1980:1986", restarts=1, generations=2, extensions=False, refine=False)
    with pytest.raises(hk.HydrokeError, match="overlaps the test period"):
        examined(TwoStores(), seen)


def test_a_poor_calibration_silences_the_probes_but_not_the_storm(linear_fit):
    poor = hk.calibrate(linear_fit.basin, fixed=KNOWN, **PERIODS)
    found = examined(TwoStores(), poor)
    assert baseflow(found)["verdict"] == "learned" and baseflow(found)["effect"] == pytest.approx(
        SLOW_EFFECT, abs=1e-4
    )
    assert baseflow(found)[["reproduced", "yardstick_effect"]].isna().all()
    assert (
        found.verdicts.query("component != 'baseflow'")["reason"].str.contains("AWBM fits too poorly").all()
    )


@pytest.mark.parametrize(
    ("column", "kind", "words"),
    [
        (
            lambda series: series["rain"].shift(1).ewm(halflife=12).mean(),
            "weather",
            "carries earlier weather",
        ),
        (
            lambda series: series["rain"].rolling(30, min_periods=1).sum(),
            "weather",
            "carries earlier weather",
        ),
        (lambda series: series["baseflow"], "calendar", "day of the year"),
        (lambda series: series["observed"], "weather", "not yet known"),
    ],
)
def test_a_column_is_not_taken_for_what_it_is_not(linear_fit, column, kind, words):
    inputs = linear_fit.series[["rain"]].assign(extra=column(linear_fit.series).fillna(0))
    found = examined(
        TwoStores(), linear_fit, inputs, declare={"extra": kind}, forward=lambda one, x: one(x[..., :1])
    )
    assert words in baseflow(found)["reason"] and np.isnan(baseflow(found)["reproduced"])


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (lambda one, x: 34 * one(x), "hardly in mm/day"),
        (lambda one, x: one(x * (1 + 200 / x.shape[-2])), "whole record"),
    ],
)
def test_no_effect_is_given_for_a_forecast_that_the_test_cannot_trust(linear_fit, forward, words):
    row = baseflow(examined(TwoStores(), linear_fit, forward=forward, least_nse=None))
    assert words in row["reason"] and np.isnan(row["reproduced"])


def linear_model(fit, inputs, to_target, to_flow):
    training = inputs["1980":"1984"]
    weights = torch.tensor(
        np.linalg.lstsq(training.assign(one=1), to_target(fit.series["observed"][training.index]))[0]
    )
    model = nn.Sequential(nn.Identity(), nn.Linear(inputs.shape[1], 1)).double()
    model[1].load_state_dict({"weight": weights[None, :-1], "bias": weights[-1:]})
    return examined(model, fit, inputs, layer="0", forward=lambda one, x: to_flow(one(x)))


def test_past_flow_alone_is_no_slow_store(fulda):
    """A river of one quick store, whose flow a linear model forecasts from yesterday's."""
    quick = fit_of(
        fulda,
        dict.fromkeys(("c1", "c2", "c3", "et_factor", "bfi"), 0)
        | {"a1": 0.2, "a2": 0.4, "k_base": 0.9, "k_surface": 0.7},
    )
    found = linear_model(quick, hk.lagged_inputs(quick.basin.table), np.positive, torch.clone)
    assert baseflow(found)["seeds_tested"] == 1 and baseflow(found)["verdict"] != "learned"


def test_a_network_on_past_flow_can_learn_a_slow_store_but_is_not_tested_for_a_soil(linear_fit):
    found = linear_model(linear_fit, hk.lagged_inputs(linear_fit.basin.table), np.positive, torch.clone)
    assert baseflow(found)["verdict"] == "learned" and baseflow(found)["effect"] == pytest.approx(
        SLOW_EFFECT, abs=1e-3
    )
    soil = found.stores.table.iloc[1]
    assert pd.isna(soil["present"]) and "past flow" in soil["reason"]


def test_a_model_that_runs_away_on_its_own_forecasts_is_not_tested(fit):
    row = baseflow(
        linear_model(fit, hk.lagged_inputs(fit.basin.table), np.sqrt, lambda root: root.clamp(min=0) ** 2)
    )
    assert "does not simulate the river" in row["reason"] and np.isnan(row["effect"])


def test_a_gap_that_spoils_a_whole_sequence_is_named(linear_fit):
    with pytest.raises(hk.HydrokeError, match="gap on 1987-03-20"):
        examined(
            TwoStores(),
            linear_fit,
            linear_fit.series[["rain"]].mask(lambda rain: (rain.index == "1987-03-20")[:, None]),
        )


def test_a_linear_network_that_goes_below_zero_has_no_soil(linear_fit):
    found = examined(TwoStores(), linear_fit, forward=lambda network, rain: network(rain) - 0.8)
    assert found.stores.table["effect"][:2].tolist() == pytest.approx([SLOW_EFFECT, 0], abs=1e-4)


@pytest.mark.parametrize(("layer", "owners"), [("0", ["0.2"]), ("1", [])])
def test_a_brisk_slow_store_is_its_neuron_s_own_but_not_that_of_one_that_carries_everything(
    linear_fit, layer, owners
):
    stores = TwoStores()
    stores.stores.weight_hh_l0.data[1, 1], stores.head.weight.data[0, 1] = 0.94, 0.06
    network = nn.Sequential(stores.stores, stores.head, nn.Linear(1, 1, bias=False).double())
    nn.init.ones_(network[2].weight)

    def forward(network, rain):
        summed = network[1](network[0](rain)[0])
        return network[2](summed) if layer == "1" else summed

    carriers = examined(network, linear_fit, layer=layer, forward=forward).findings.carriers
    assert carriers["unit"][carriers["own"]].tolist() == owners
