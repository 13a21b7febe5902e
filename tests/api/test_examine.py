"""`examine` on the network and the activations of a study, and its refusals."""

import numpy as np
import pandas as pd
import pytest
from conftest import PERIODS

import hydroke_torch as hk


def test_activations_alone_answer_question_one_and_say_so(quick_study, tmp_path):
    series = quick_study.series
    components = pd.DataFrame(
        {"<b>=QS": series["surface_flow"], "weekly": series["surface_flow"][::7], "flat": 1.0}
    )
    found = hk.examine(
        activations=quick_study.activations, components=components, train="1980:1984", test="1985:1988"
    )
    assert found.verdicts["verdict"].tolist() == ["tracked", "tracked", "undetermined"]
    assert found.verdicts["not_asked"][0] == "2, 3, 4, 5" and "constant" in found.verdicts["reason"][2]
    folder = found.save(tmp_path / "run")
    assert "<b>" not in (folder / "report.html").read_text()
    pd.testing.assert_frame_equal(hk.load_study(folder).verdicts, found.verdicts)


def test_a_verdict_that_changes_with_the_yardstick_says_so(quick_study):
    flow = quick_study.series[["surface_flow"]]
    alternatives = {"last year's": flow.shift(365), "doubled": 2 * flow}
    row = hk.examine(
        activations=quick_study.activations,
        components=flow,
        alternatives=alternatives,
        train="1980:1984",
        test="1985:1988",
    ).verdicts.iloc[0]
    assert row["depends_on_yardstick"] and row["reason"].endswith(
        "component: it is “not found” against last year's."
    )


def test_examine_refuses_overlapping_periods_and_undated_tables(quick_study):
    units, flow = quick_study.activations, quick_study.series["baseflow"]
    with pytest.raises(hk.HydrokeError, match="overlaps"):
        hk.examine(activations=units, components=flow, train="1980:1986", test="1985:1988")
    with pytest.raises(hk.HydrokeError, match="dates"):
        hk.examine(
            activations=units, components=flow.reset_index(drop=True), train="1980:1984", test="1985:1988"
        )


def test_a_studys_network_takes_the_studys_inputs(quick_study):
    study = quick_study
    np.testing.assert_allclose(hk.record(study.network, study.inputs), study.activations, atol=1e-12)
    found = hk.examine(
        study.network, study.inputs, study, observed=study.series["observed"], controls=0, **PERIODS
    )
    central = study.findings.evidence.query(f"yardstick == 'main' and seed == {study.examination.shown}")
    np.testing.assert_allclose(found.verdicts["r2"], central["r2"], atol=1e-6)
    own_nse = study.stores.models["best_nse"][0], study.stores.models["worst_nse"][0]
    assert np.isclose(found.stores.models["nse"][0], own_nse, atol=1e-6).any()


def test_mistaken_arguments_get_a_message(quick_study):
    with pytest.raises(hk.HydrokeError, match="read_basin"):
        quick_study.predict(quick_study.basin.table)
    with pytest.raises(hk.HydrokeError, match=r"study\.examine"):
        hk.examine(quick_study, components=quick_study.components, **PERIODS)
    with pytest.raises(hk.HydrokeError, match="'unit'.*Rename"):
        quick_study.examine(quick_study.series["baseflow"].rename("unit"))
