"""GR4J and HBV against independent answers, and the water balance of every model."""

from dataclasses import replace

import kalix
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import triang

import hydroke_torch as hk
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.registry import MODELS

GR4J, HBV = MODELS["gr4j"], MODELS["hbv"]
LIGHT = {"restarts": 1, "generations": 15, "refine": False}


def space_of(model):
    return SearchSpace(model, {name: one.searched for name, one in model.parameters.items()})


def drawn(model, seed):
    """Parameters from anywhere in the searched ranges, and two years of weather with a 300 mm day."""
    random = np.random.default_rng(seed)
    genes = random.beta(0.5, 0.5, len(model.parameters))
    rain = random.exponential(9, 730) * (random.random(730) < 0.4)
    rain[400] = 300
    return (
        {name: float(value) for name, value in space_of(model).decode(genes).items()},
        rain,
        random.uniform(0, 6, 730),
    )


def run(model, parameters, rain, et, stores=None):
    stores = np.zeros(len(model.stores)) if stores is None else np.array(stores, float)
    table = model.run(model.values_of(parameters), np.array(rain, float), np.array(et, float), stores)
    return pd.DataFrame(table[:, : len(model.series)], columns=model.series), table[:, len(model.series) :]


@given(st.integers(0, 9999))
def test_gr4j_matches_kalix(seed):
    parameters, rain, et = drawn(GR4J, seed)
    theirs = kalix.load_string(
        "[kalix]\n[data]\nweather\n[node.basin]\ntype = gr4j\nloc = 0, 0\narea = 1\n"
        "rain = data.weather.by_name.rain\nevap = data.weather.by_name.et\n"
        f"params = {', '.join(map(repr, parameters.values()))}\n[outputs]\nnode.basin.dsflow\n"
    )
    theirs.set_input("weather", pd.DataFrame({"rain": rain, "et": et}, pd.date_range("2000", periods=730)))
    expected = theirs.run().get_outputs().iloc[:, 0]
    np.testing.assert_allclose(run(GR4J, parameters, rain, et)[0]["flow"], expected, rtol=0, atol=1e-8)


def test_hbv_on_three_days_worked_by_hand():
    parameters = {
        "fc": 100,
        "lp": 0.8,
        "beta": 2,
        "perc": 2,
        "uzl": 5,
        "k0": 0.5,
        "k1": 0.2,
        "k2": 0.1,
        "maxbas": 2,
    }
    series, stores = run(HBV, parameters, [40, 0, 100], [4, 8, 0], [50, 10, *[0] * 13])
    # Day 1: recharge 40 × 0.25 = 10; soil 80 - 4; UZ 8 gives 1.5 + 1.3; LZ 12 gives 1.2.
    # Day 2: soil 76 - 8 × 0.95; UZ 3.2 gives 0.64; LZ 12.8 gives 1.28.
    # Day 3: the soil overflows, so recharge is 68.4; UZ 68.96 gives 31.98 + 7.396; LZ 13.52 gives 1.352.
    np.testing.assert_allclose(series["soil_moisture"], [76, 68.4, 100])
    np.testing.assert_allclose(series["excess"], [10, 0, 68.4])
    np.testing.assert_allclose(series["baseflow"], [0.6, 1.24, 1.316])
    np.testing.assert_allclose(series["surface_flow"], [1.4, 1.72, 20.008])
    np.testing.assert_allclose(stores[-1, :3], [100, 12.168, 29.584])


def test_hbv_s_upper_zone_differs_from_hbv_light_s_as_the_manual_says():
    k0, k1, uzl, upper = 0.5, 0.2, 5, 30
    parameters = {"fc": 100, "lp": 1, "beta": 2, "perc": 0, "k2": 0.1, "maxbas": 1}
    series, _ = run(HBV, parameters | {"k0": k0, "k1": k1, "uzl": uzl}, [0], [0], [0, 0, upper, *[0] * 12])
    their_k0 = k0 * (1 - k1)
    assert series["flow"][0] == pytest.approx(their_k0 * (upper - uzl) + k1 * upper)


@pytest.mark.parametrize("name", ["gr4j", "hbv"])
def test_the_methods_say_where_our_hbv_differs_from_its_source(fulda, name, tmp_path):
    paper = hk.calibrate(fulda, model=name, **LIGHT).save_for_paper(tmp_path / "paper")
    assert ("applies k1 to what k0 has left" in (paper / "methods.txt").read_text("utf-8")) == (name == "hbv")


def hbv_flow(p, rain, et):
    soil = upper = lower = 0.0
    released = []
    for water, pet in zip(rain, et, strict=True):
        recharge = water * (soil / p["fc"]) ** p["beta"]
        soil += water - recharge
        recharge, soil = recharge + max(soil - p["fc"], 0), min(soil, p["fc"])
        soil = max(soil - pet * min(soil / (p["lp"] * p["fc"]), 1), 0)
        percolation = min(p["perc"], upper + recharge)
        upper, lower = upper + recharge - percolation, lower + percolation
        spill = p["k0"] * max(upper - p["uzl"], 0)
        interflow, baseflow = p["k1"] * (upper - spill), p["k2"] * lower
        upper, lower = upper - spill - interflow, lower - baseflow
        released.append(spill + interflow + baseflow)
    shares = np.diff(triang.cdf(np.arange(9), 0.5, scale=p["maxbas"]))
    return np.convolve(released, shares)[: len(released)]


@given(st.integers(0, 9999))
def test_hbv_matches_a_plain_loop(seed):
    parameters, rain, et = drawn(HBV, seed)
    expected = hbv_flow(parameters, rain, et)
    np.testing.assert_allclose(run(HBV, parameters, rain, et)[0]["flow"], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
@given(st.integers(0, 9999), st.integers(1, 729))
def test_water_balances_and_a_run_continues_from_its_stores(name, seed, cut):
    model = MODELS[name]
    parameters, rain, et = drawn(model, seed)
    parameters |= {"x2": 0}  # GR4J's exchange is outside the balance
    series, stores = run(model, parameters, rain, et)
    held = series["soil_moisture"] + stores[:, np.array(model.stores) != "soil"].sum(1)
    np.testing.assert_allclose(held, np.cumsum(rain - series["actual_et"] - series["flow"]), atol=1e-8)
    assert series["actual_et"].between(-1e-9, et + 1e-9).all()
    later = run(model, parameters, rain[cut:], et[cut:], stores[cut - 1])[0]
    np.testing.assert_allclose(later, series[cut:], atol=1e-10)


@pytest.mark.parametrize("name", ["gr4j", "hbv"])
def test_calibration_recovers_a_known_model_with_its_snow(fulda, name):
    known = {key: one.default for key, one in MODELS[name].parameters.items()} | {
        "snow_threshold": 1,
        "melt_factor": 2,
    }
    truth = hk.calibrate(fulda, model=name, fixed=known).series[name]
    found = hk.calibrate(replace(fulda, table=fulda.table.assign(flow=truth)), model=name, restarts=2)
    assert found.metrics["nse"].min() > 0.995 and found.parameters["snow_threshold"] == pytest.approx(
        1, abs=0.1
    )
    assert found.fit.score == pytest.approx(
        ((found.series[name] - truth)["1980":"1984"] ** 2).sum(), rel=1e-4, abs=1e-8
    )
