from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PAPER_PERIODS, edited
from hypothesis import given
from hypothesis import strategies as st

import hydroke_torch as hk
from hydroke_torch.calibration.objective import OBJECTIVES
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.models.awbm import AWBM_MODEL

KNOWN = {
    "a1": 0.2,
    "a2": 0.4,
    "c1": 15,
    "c2": 80,
    "c3": 220,
    "bfi": 0.45,
    "k_base": 0.97,
    "k_surface": 0.5,
    "delay": 1.4,
}
LIGHT = {"restarts": 1, "generations": 15, "extensions": False}


def test_recovers_the_flow_and_components_of_a_known_model(fulda, device):
    truth = hk.calibrate(fulda, fixed=KNOWN).series
    found = hk.calibrate(
        replace(fulda, table=fulda.table.assign(flow=truth["awbm"])), restarts=4, device=device
    )
    days = found.series["period"] == "test"
    for column in ("awbm", "surface_flow", "baseflow", "excess"):
        assert hk.skill(observed=truth[column][days], simulated=found.series[column])["nse"] > 0.995
    assert truth["soil_moisture"][days].corr(found.series["soil_moisture"]) > 0.99
    assert found.parameters["delay"] == pytest.approx(1.4, abs=0.02)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_score_is_the_best_seen_and_warm_up_flow_is_ignored(fulda, objective):
    run = hk.calibrate(fulda, objective=objective, **LIGHT)
    days = run.series["period"] == "train"
    flow = (
        hk.AWBM(**run.parameters)(*torch.tensor(run.series[["rain", "et"]].to_numpy().T.copy()))
        .flow.detach()
        .numpy()[days.to_numpy()]
    )
    observed = run.series["observed"][days].to_numpy()
    fresh = hk.skill(observed=observed, simulated=flow)
    fresh |= {"sse": np.sum((flow - observed) ** 2), "sqrt_sse": np.sum((flow**0.5 - observed**0.5) ** 2)}
    assert run.fit.score == pytest.approx(fresh[objective], rel=1e-9)
    sign = -1 if objective in ("nse", "kge") else 1
    assert sign * run.fit.score <= (sign * run.fit.history["score"]).min()
    tripled = edited(fulda, "flow", slice("1979", "1979"), lambda flow: 3 * flow)
    assert hk.calibrate(tripled, objective=objective, **LIGHT).parameters == run.parameters


def test_refinement_improves_a_short_search(fulda):
    rough, refined = (hk.calibrate(fulda, restarts=1, generations=2, refine=flag) for flag in (False, True))
    assert refined.fit.score < 0.98 * rough.fit.score


def test_fixed_values_bounds_and_flags(fulda):
    run = hk.calibrate(fulda, fixed={"bfi": 0.0, "a2": 0.9}, restarts=1)
    assert (run.parameters["bfi"], run.parameters["a2"]) == (0, 0.9)
    assert run.parameters["a1"] <= 0.1
    assert "delay" in hk.calibrate(fulda, bounds={"delay": (0, 0.5)}, restarts=2).fit.on_bounds
    assert "baseflow is only 0.0%" in run.fit.degenerate
    assert "keeps filling" in hk.calibrate(fulda, fixed=KNOWN | {"k_base": 0.9997}).fit.degenerate
    assert "proportional" in hk.calibrate(fulda, fixed=KNOWN | {"k_base": 0.5}).fit.degenerate


@given(
    st.lists(st.floats(0, 1), min_size=8, max_size=8),
    st.sampled_from([{}, {"a2": 0.8}, {"k_surface": 0.9}, {"k_base": 0.2}]),
)
def test_every_candidate_is_valid(genes, fixed):
    space = SearchSpace(
        AWBM_MODEL, AWBM_MODEL.classic_ranges | {name: (value, value) for name, value in fixed.items()}
    )
    p = space.decode(np.array(genes[: len(space.free)]))
    assert p["a1"] + p["a2"] <= 1 + 1e-12 and p["k_surface"] <= p["k_base"] + 1e-12
    assert all(p[name] == value for name, value in fixed.items())


@pytest.mark.parametrize("gauge", ["03281500", "11355500", "11025500"])
def test_reaches_the_best_known_classic_fit(data, gauge):
    best = pd.read_csv(data / "mopex/reference.csv", dtype={"gauge": str}).set_index("gauge")[
        "classic_awbm_sse"
    ]
    run = hk.calibrate(hk.read_basin(data / f"mopex/{gauge}.dly"), classic=True, **PAPER_PERIODS)
    assert 0.98 < run.fit.score / best[gauge] < 1.001
