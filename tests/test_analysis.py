import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.probes.ablation import ablate, phases
from hydroke_torch.probes.controls import fresh_controls, matched_controls
from hydroke_torch.probes.evidence import LeadOverControls
from hydroke_torch.probes.ridge import PENALTIES, WIDE, Ridge, forecast_basis
from hydroke_torch.probes.years import Years

DAYS = pd.date_range("2001-01-01", "2010-12-31")


def ridge_r2(basis, units, y, cut):
    """The probe, written plainly."""

    def scaled(values):
        return (values - values[:cut].mean(0)) / values[:cut].std(0)

    x = np.column_stack([np.ones(len(y)), scaled(basis), scaled(units)])

    def errors(penalty, fitted, scored):
        weights = np.diag(np.sqrt(cut * np.r_[[1e-7] * (1 + basis.shape[1]), [penalty] * units.shape[1]]))
        solution = np.linalg.lstsq(
            np.vstack([x[fitted], weights]), np.r_[scaled(y)[fitted], np.zeros(len(weights))]
        )[0]
        return np.sum((x[scored] @ solution - scaled(y)[scored]) ** 2)

    train = np.arange(cut)
    penalty = min(PENALTIES, key=lambda p: sum(errors(p, np.delete(train, f), f) for f in np.split(train, 4)))
    return 1 - errors(penalty, train, slice(cut, None)) / (scaled(y)[cut:].var() * (len(y) - cut))


@given(st.integers(0, 999), st.sampled_from([3, WIDE]))
def test_probes_from_sums_equal_plain_ridge(seed, width):
    random = np.random.default_rng(seed)
    units, forecast = random.normal(size=(600, width)) + np.arange(width), random.lognormal(size=600)
    y = units @ random.normal(0, 0.3, width) + np.sqrt(forecast) + random.normal(size=600)
    scores = Ridge(pd.DataFrame(y, DAYS[:600]), 400, [forecast[::-1], forecast], torch.device("cpu")).score(
        torch.tensor(units.T[None]), [0, 1]
    )
    assert scores.r2.item() == pytest.approx(ridge_r2(units[:, :0], units, y, 400), abs=1e-6)
    assert scores.joint_r2[1].item() == pytest.approx(
        ridge_r2(forecast_basis(forecast, DAYS[:600], 400), units, y, 400), abs=1e-6
    )
    best = np.abs(np.corrcoef(y[:400], units[:400].T)[0, 1:]).argmax()
    assert scores.r.item() == pytest.approx(np.corrcoef(y[400:], units[400:, best])[0, 1])


def test_a_constant_unit_is_never_the_best():
    noise = np.random.default_rng(0).normal(size=(2, 600))
    units = torch.tensor(np.array([[1 - 1e-16 * (noise[0] > 0), noise[1]]]))
    assert (
        Ridge(pd.DataFrame(noise[0], DAYS[:600]), 400, [], torch.device("cpu")).score(units).unit.item() == 1
    )


@pytest.mark.parametrize(
    ("first", "split", "parts", "sizes"), [("2001", "2007", 1, (10, 4)), ("2007", "2009", 2, (4, 2))]
)
def test_the_year_swap_test_holds_its_level_on_persistent_seasonal_noise(first, split, parts, sizes):
    days = DAYS[first <= DAYS]
    random, years = np.random.default_rng(0), Years(days, days[days >= split], parts)
    season, swaps = np.sin(2 * np.pi * np.arange(len(days)) / 365.25), years.swaps(random, 199)

    def series():
        return season + 0.2 * np.convolve(random.normal(size=len(days) + 29), np.ones(30), "valid")

    predicted, true = np.array([(series(), series()) for _ in range(400)]).swapaxes(0, 1)
    p_values = years.swap_test(true, swaps)(predicted[:, -len(years.test) :])
    assert (len(years.pool), len(years.tested)) == sizes
    assert 0.02 < (p_values <= 0.05).mean() < 0.085 and 0.4 < p_values.mean() < 0.6


@torch.no_grad()
def test_matched_controls_have_the_trained_mean_and_spread_in_new_directions():
    x = torch.tensor(np.random.default_rng(0).normal(size=(300, 6)))
    network = hk.MLP(6, 5, 3, 1)
    network.linear1.weight.mul_(6)
    recorder = Recorder.of(network, x, ["linear1", "linear2"])
    trained = recorder.units(network)
    first, second = matched_controls(network, recorder, pd.RangeIndex(200), [1, 2])
    for layer, units in trained.items():
        torch.testing.assert_close(torch.std_mean(second[layer][:200], 0), torch.std_mean(units[:200], 0))
        assert not torch.allclose(second[layer], units) and not torch.allclose(second[layer], first[layer])
    assert next(fresh_controls(network, recorder, [1]))["linear1"].std() < trained["linear1"].std() / 3


def test_phases_of_a_small_hydrograph():
    flow = pd.Series([1, 1, 4, 9, 6, 3, 2, 1, 1, 1], DAYS[:10])
    assert phases(flow, flow.index)[1:8].tolist() == [
        "low flow",
        "rising limb",
        "crest",
        *["falling limb"] * 3,
        "low flow",
    ]


@torch.no_grad()
def test_a_unit_that_fires_only_on_crests_has_that_role(fulda):
    flow = fulda.table["flow"]
    train, test = flow[:"1984"].index, flow["1985":].index
    crest = flow * (phases(flow, train) == "crest")
    network = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Linear(3, 1, bias=False)).double()
    network[1].weight.copy_(torch.tensor([[1.0, 1, 0]]))
    roles = ablate(
        [network],
        Recorder.of(network, pd.concat([crest, flow - crest, flow], axis=1), "0"),
        flow,
        train,
        test,
    )
    assert roles["role"][0] == "crest" != roles["role"][1] and roles["role"][2] == "none"
    assert roles["cost"][0] == pytest.approx(
        ((crest[test] - crest[train].mean()) ** 2).mean() / flow[test].var(ddof=0)
    )


def test_sensitivities_equal_autograd(quick_study):
    scaling, network = quick_study.networks.forecaster.scaling, quick_study.networks.forecaster.network
    x = torch.tensor(
        scaling.inputs(quick_study.basin.table)["1980":"1984"].to_numpy().copy(), requires_grad=True
    )
    outputs = torch.cat([network.hidden1(network.linear1(x)), scaling.forecast(network, x)[:, None]], 1)
    slopes = [
        torch.autograd.grad(one.sum(), x, retain_graph=True)[0][:, 1] * x[:, 1].std() / one.std()
        for one in outputs.T
    ]
    ours = quick_study.examination.sensitivities.query("input == 'P(t-1)'")["mean"]
    np.testing.assert_allclose(ours, torch.stack(slopes).mean(1).detach(), rtol=1e-6)


@given(st.floats(1, 4), st.integers(0, 999))
def test_no_two_controls_can_turn_a_settled_standing(lead, seed):
    fisher = np.random.default_rng(seed).normal(1, 0.1, 200)
    trained, controls = np.tanh(1 + 0.1 * lead) ** 2, np.sort(np.tanh(fisher) ** 2)
    standing, without_best = (
        LeadOverControls.among(np.array([trained]), some[:, None])[0] for some in (controls, controls[:-2])
    )
    assert standing.lead == pytest.approx(lead, abs=4 * standing.error * lead / 2 + 0.3)
    assert abs(without_best.lead - standing.lead) * 2.33 / lead < 2 * standing.error


def test_the_filter_passes_steady_flow_and_strips_a_spike():
    flow = pd.Series(2.0, DAYS[:200])
    flow.iloc[100], flow.iloc[150] = 12, np.nan
    parts = hk.filter_baseflow(flow)
    assert (parts["baseflow"].iloc[:90] == 2).all() and parts["surface_flow"].iloc[100] > 9.9
    np.testing.assert_allclose(parts.sum(axis=1, skipna=False), flow)
