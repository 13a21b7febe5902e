"""Studies with an LSTM. That with a GRU is in api/test_compare.py, which needs one too."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from conftest import PAPER_PERIODS, PERIODS, QUICK, edited

import hydroke_torch as hk


def test_the_lstm_study_reloads_and_ignores_the_test_period(fulda, tmp_path):
    options = QUICK | {"network": "lstm", "hidden": 6, "epochs": 3, "seeds": 1}
    study = hk.run_study(fulda, **options)
    loaded = hk.load_study(study.save(tmp_path / "run"))
    assert list(study.inputs) == ["P(t)", "ET(t)", "T(t)"] and study.hidden_states.abs().max().max() < 1
    assert loaded.activations.shape == loaded.hidden_states.shape == (3653, 6)
    np.testing.assert_allclose(loaded.predict(fulda)["network"], study.series["network"], rtol=1e-5)
    assert "inside the recurrence" in (tmp_path / "run/report.html").read_text()
    changed = hk.run_study(edited(fulda, "temperature", slice("1985", None), lambda t: t + 5), **options)
    torch.testing.assert_close(changed.network.state_dict(), study.network.state_dict(), rtol=0, atol=0)


def test_the_lstm_meets_its_target_on_booneville(booneville):
    study = hk.run_study(
        booneville, network="lstm", restarts=1, extensions=False, controls=19, **PAPER_PERIODS
    )
    assert study.metrics.set_index(["model", "period"])["nse"]["network", "test"] >= 0.80


LIGHT = {"restarts": 1, "generations": 15, "refine": False}
TINY = {"hidden": 4, "epochs": 3, "seeds": 1, "controls": 0}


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
