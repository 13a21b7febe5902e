import re

import kalix
import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT, run_python
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.awbm import AWBM_MODEL
from hydroke_torch.models.awbm.kernels import population_sums
from hydroke_torch.models.awbm.parameters import CLASSIC, PARAMETERS
from hydroke_torch.models.population import pack_days

DEFAULTS = {name: PARAMETERS[name].default for name in CLASSIC}


def plain_loop(p, rain, et, temperature=None):
    """The equations of docs/method.md, a day at a time."""
    areas, capacities = [p["a1"], p["a2"], 1 - p["a1"] - p["a2"]], [p["c1"], p["c2"], p["c3"]]
    stores, base, surface, pack, flows = [0.0] * 3, 0.0, 0.0, 0.0, []
    for day, water in enumerate(rain):
        if "melt_factor" in p:
            warmth = temperature[day] - p["snow_threshold"]
            snow = water * np.interp(warmth, [-1, 1], [1, 0])
            melt = min(pack + snow, p["melt_factor"] * max(warmth, 0))
            pack, water = pack + snow - melt, water - snow + melt
        excess = 0.0
        for i in range(3):
            wet = max(stores[i] + water - et[day] * p.get("et_factor", 1), 0)
            spill = max(wet - capacities[i], 0)
            stores[i], excess = wet - spill, excess + areas[i] * spill
        base, surface = base + p["bfi"] * excess, surface + (1 - p["bfi"]) * excess
        flows.append((1 - p["k_base"]) * base + (1 - p["k_surface"]) * surface)
        base, surface = p["k_base"] * base, p["k_surface"] * surface
    days = np.arange(len(rain))
    return np.interp(days - p.get("delay", 0), [-1, *days], [0, *flows])


def weather(seed, days):
    random = np.random.default_rng(seed)
    rain = random.exponential(12, days) * (random.random(days) < 0.4)
    return rain, random.uniform(0, 5, days), random.normal(2, 6, days)


def kernel_sse(p, rain, et, temperature, target):
    days = pack_days([np.array([rain, et, temperature, target, np.ones(len(rain))])])
    return population_sums({name: np.array([value]) for name, value in p.items()}, days)[0, 0]


@st.composite
def parameter_sets(draw):
    extras = draw(st.sets(st.sampled_from(["delay", "et_factor", "melt_factor"])))
    space = SearchSpace(AWBM_MODEL, AWBM_MODEL.classic_ranges).including(extras)
    genes = draw(st.lists(st.floats(0, 1), min_size=len(space.free), max_size=len(space.free)))
    return {name: float(value) for name, value in space.decode(np.array(genes)).items()}


@pytest.mark.parametrize("name", ["default", "slow", "edge", "warm"])
def test_matches_the_csiro_code(data, name, device):
    row = pd.read_csv(data / "awbm/parameters.csv", index_col="set").loc[name].tolist()
    forcing = torch.tensor(pd.read_csv(data / "awbm/forcing.csv")[["rain_mm", "pet_mm"]].to_numpy().T.copy())
    out = hk.AWBM(*row[:8]).to(device)(*forcing.to(device), state=hk.AWBMState(row[8:11], row[11], row[12]))
    ours = [
        out.excess,
        out.baseflow,
        out.surface_flow,
        out.flow,
        *out.soil,
        out.base_store,
        out.surface_store,
    ]
    expected = pd.read_csv(data / f"awbm/expected_{name}.csv", index_col="date")
    np.testing.assert_allclose(torch.stack(ours, 1).detach().cpu(), expected, rtol=0, atol=1e-10)


def test_matches_kalix():
    rain, et, _ = weather(0, 2000)
    values = [0.2, 0.5, 12, 90, 260, 0.45, 0.97, 0.4]
    model = kalix.load_string(
        "[kalix]\n[data]\nweather\n[node.basin]\ntype = awbm\nloc = 0, 0\narea = 1\n"
        f"rain = data.weather.by_name.rain\nevap = data.weather.by_name.et\nparams = {str(values)[1:-1]}\n"
        "[outputs]\nnode.basin.dsflow\n"
    )
    model.set_input("weather", pd.DataFrame({"rain": rain, "et": et}, pd.date_range("2000", periods=2000)))
    flow = hk.AWBM(*values)(torch.tensor(rain), torch.tensor(et)).flow.detach()
    np.testing.assert_allclose(flow, model.run().get_outputs().iloc[:, 0], rtol=0, atol=1e-10)


@given(parameter_sets(), st.integers(0, 99), st.integers(1, 300))
def test_scan_kernel_and_loop_agree_and_water_balances(p, seed, days):
    rain, et, temperature = weather(seed, days)
    expected = plain_loop(p, rain, et, temperature)
    with torch.no_grad():
        out = hk.AWBM(**p)(*map(torch.tensor, (rain, et, temperature)))
    np.testing.assert_allclose(out.flow, expected, rtol=0, atol=1e-10)
    assert kernel_sse(p, rain, et, temperature, expected) < 1e-20
    stored = out.soil_moisture + out.base_store + out.surface_store + out.in_transit + out.snowpack
    np.testing.assert_allclose(stored, (torch.tensor(rain) - out.actual_et - out.flow).cumsum(0), atol=1e-9)


@given(parameter_sets(), st.integers(1, 79))
def test_a_run_continues_from_its_final_state(p, cut):
    forcing, model = torch.tensor(np.array(weather(1, 80))), hk.AWBM(**p)
    first = model(*forcing[:, :cut])
    second = model(*forcing[:, cut:], state=first.final_state)
    torch.testing.assert_close(torch.cat([first.flow, second.flow]), model(*forcing).flow)


def test_gradcheck_on_parameters_forcing_and_state():
    values = [0.2, 0.3, 6.1, 25.3, 60.7, 0.4, 0.9, 0.3, 1.3, 1.1, 0.4, 2.5]
    rain, et, temperature = weather(2, 37)
    leaves = [
        torch.tensor(x, dtype=torch.float64, requires_grad=True)
        for x in (values, rain + 0.1, et, temperature, [3.0, 9, 40])
    ]

    def run(parameters, rain, et, temperature, soil):
        out = hk.AWBM(*parameters)(rain, et, temperature, hk.AWBMState(soil, 2.0, 1.0, 4.0))
        return out.flow, out.baseflow, out.soil_moisture, out.actual_et, out.snowpack

    assert torch.autograd.gradcheck(run, leaves, check_forward_ad=False)


@pytest.mark.parametrize(
    "change", [{"c1": 0, "c2": 0, "c3": 0}, {"k_base": 0, "k_surface": 0}, {"k_base": 1, "k_surface": 1}]
)
def test_edges_with_a_500_mm_day(change):
    p, (rain, et, temperature) = DEFAULTS | change, weather(3, 60)
    rain[20] = 500
    model = hk.AWBM(**p)
    flow = model(torch.tensor(rain), torch.tensor(et)).flow
    flow.square().sum().backward()
    expected = plain_loop(p, rain, et)
    np.testing.assert_allclose(flow.detach(), expected, atol=1e-10)
    assert kernel_sse(p, rain, et, temperature, expected) < 1e-20
    for name, weight in model.named_parameters():
        if name in change:
            step = -1e-9 if p[name] == 1 else 1e-9
            slope = (
                np.sum(plain_loop(p | {name: p[name] + step}, rain, et) ** 2) - np.sum(expected**2)
            ) / step
            assert weight.grad.item() == pytest.approx(slope, rel=1e-3, abs=0.05)
        assert weight.grad.isfinite()


def test_empty_stores_evaporate_only_the_rain():
    out = hk.AWBM()(torch.tensor([1.0]), torch.tensor([5.0]))
    assert out.actual_et.item() == pytest.approx(1)
    assert (out.flow.item(), out.soil_moisture.item(), out.flow.dtype) == (0, 0, torch.float32)


def test_parameter_sets_broadcast_against_basins(device):
    basins = np.array([weather(seed, 50)[:2] for seed in range(3)])
    model = hk.AWBM(bfi=[[0.1], [0.8]], delay=[[0.0], [5.0]]).to(device)
    out = model(*torch.tensor(basins, device=device).unbind(1))
    expected = [
        [plain_loop(DEFAULTS | {"bfi": b, "delay": d}, *basin) for basin in basins]
        for b, d in ((0.1, 0), (0.8, 5))
    ]
    np.testing.assert_allclose(out.flow.detach().cpu(), expected, atol=1e-10)
    assert out.excess.shape == out.soil_moisture.shape == (2, 3, 50)


@pytest.mark.parametrize("shape", [(400,), (400, 1), (1, 400)])
@pytest.mark.parametrize("name", DEFAULTS)
def test_a_parameter_with_one_value_a_day_is_refused(name, shape):
    forcing = torch.tensor(np.array(weather(0, 400)))
    with pytest.raises(hk.HydrokeError, match=f"{name} has a value for each of the 400 days"):
        hk.AWBM(**{name: np.full(shape, DEFAULTS[name])})(*forcing)


@pytest.mark.parametrize(
    ("parameters", "state", "cause"),
    [
        ({"melt_factor": torch.ones(3, 50)}, {}, "melt_factor has a value for each of the 50 days"),
        ({"bfi": torch.full((3, 1), 0.3)}, {}, "every basin with every basin's value"),
        ({"bfi": [0.1, 0.2]}, {}, "one for each run"),
        ({}, {"base_store": np.ones(50)}, "base_store has a value for each of the 50 days"),
        ({}, {"soil": np.ones(50)}, "three stores"),
    ],
)
def test_shapes_that_do_not_suit_the_basins_are_refused(parameters, state, cause):
    basins = torch.tensor(np.array([weather(seed, 50) for seed in range(3)])).unbind(1)
    with pytest.raises(hk.HydrokeError, match=cause):
        hk.AWBM(**parameters)(*basins, state=hk.AWBMState(**state))


def test_as_many_parameter_sets_as_days_run_once_each_has_its_weather():
    rain, et, _ = weather(0, 40)
    shares = np.linspace(0, 1, 40)
    flow = hk.AWBM(bfi=shares)(torch.tensor(rain).expand(40, -1), torch.tensor(et)).flow.detach()
    np.testing.assert_allclose(flow[7], plain_loop(DEFAULTS | {"bfi": shares[7]}, rain, et), atol=1e-10)


def test_torch_func_works_on_it():
    rain, et, _ = map(torch.tensor, weather(4, 30))
    flows = torch.func.vmap(lambda c: hk.AWBM(c1=c)(rain, et).flow)(torch.tensor([3.0, 20.0]))
    np.testing.assert_allclose(
        flows[1].detach(), plain_loop(DEFAULTS | {"c1": 20}, rain.numpy(), et.numpy()), atol=1e-10
    )


@pytest.mark.parametrize(
    "bad", [{"a1": 0.7, "a2": 0.7}, {"c1": -1}, {"k_base": 1.1}, {"delay": 6}, {"bfi": np.nan}]
)
def test_impossible_parameters_are_refused(bad):
    with pytest.raises(hk.HydrokeError, match=next(iter(bad))):
        hk.AWBM(**bad)


def test_the_loss_falls_when_a_network_supplies_awbms_parameters(data):
    files = [data / f"mopex/{gauge}.dly" for gauge in ("03281500", "02472000")]
    output = run_python(
        ROOT / "scripts/awbm_in_a_network.py", *files, "--steps", 25, "--period", "1959:1964"
    ).stdout
    first, last = map(float, re.findall(r"is ([\d.]+)", output))
    assert last < 0.7 * first


def test_days_on_the_first_axis_are_refused_but_stepping_is_not():
    rain = torch.full((50, 1), 10.0)
    with pytest.raises(hk.HydrokeError, match="last axis"):
        hk.AWBM()(rain, rain / 5)
    assert hk.AWBM()(rain, rain / 5, state=hk.AWBMState()).flow.shape == (50, 1)
