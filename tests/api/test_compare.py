import HydroErr
import numpy as np
import pytest
from conftest import assert_same, edited

import hydroke_torch as hk
from hydroke_torch.report import comparison

LIGHT = {"restarts": 1, "generations": 15, "refine": False}


@pytest.fixture(scope="module")
def gru_study(fulda, quick_study):
    return hk.run_study(
        fulda, calibration=quick_study, network="gru", hidden=4, epochs=3, seeds=1, controls=0
    )


def test_a_gru_study_reloads(fulda, gru_study, tmp_path):
    loaded = hk.load_study(gru_study.save(tmp_path / "run"))
    assert_same(loaded, gru_study)
    assert loaded.design == "GRU 3-4-1" and list(loaded.activations)[0] == "gru.1"
    np.testing.assert_allclose(loaded.predict(fulda)["network"], gru_study.series["network"], rtol=1e-5)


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
    assert "<i>" not in page and "&lt;i&gt;mlp is given yesterday" in page
    assert "GR4J fits better than gru" in page and "than &lt;i&gt;mlp" not in page  # like is set against like


def test_a_network_of_unknown_inputs_is_not_taken_for_a_simulation(quick_study, gru_study):
    inputs = quick_study.inputs.set_axis(list("abcdef"), axis=1)
    periods = {"train": quick_study.train, "test": quick_study.test}
    unknown = hk.examine(
        quick_study.network,
        inputs,
        quick_study.calibration,
        observed=quick_study.series["observed"],
        **periods,
    )
    fit = comparison.answers(hk.compare({"mine": unknown, "gru": gru_study}))[0].text
    assert "mine could not be run on weather alone, and so may be given past flow" in fit


def test_a_run_does_not_differ_from_itself_and_another_basin_is_refused(fulda, quick_study):
    same = hk.compare(quick_study, quick_study).differences.iloc[:3]
    assert (same[["difference", "low", "high"]] == 0).all(axis=None) and not same["clear"].any()
    other = hk.calibrate(edited(fulda, "flow", slice(None), lambda flow: 0.9 * flow), **LIGHT)
    with pytest.raises(hk.HydrokeError, match="not of one basin"):
        hk.compare(quick_study, other)
