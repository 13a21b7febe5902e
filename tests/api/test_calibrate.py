from dataclasses import replace

import numpy as np
import pytest
from conftest import edited

import hydroke_torch as hk

CLASSIC = {"a1": 0.2, "a2": 0.4, "c1": 15, "c2": 80, "c3": 220, "bfi": 0.45, "k_base": 0.97, "k_surface": 0.5}
LIGHT = {"restarts": 1, "generations": 10, "refine": False, "extensions": False}


def test_all_fixed_simulates_without_flow(fulda):
    run = hk.calibrate(replace(fulda, table=fulda.table.drop(columns="flow")), fixed=CLASSIC)
    assert run.fit.history is None and run.metrics.empty and "delay" not in run.parameters
    assert run.series["awbm"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"c9": 1}}, "c9"),
        ({"bounds": {"c1": (9, 1)}}, "lower one first"),
        ({"fixed": {"k_base": 0.1, "k_surface": 0.9}}, "slower"),
        ({"classic": True, "fixed": {"delay": 1}}, "Classic"),
        ({"objective": "best"}, "kge"),
        ({"train": "1980:1985", "test": "1984:1988"}, "overlaps.*1988-12-31"),
        ({"test": "1995:1999"}, "1979-01-01 to 1988-12-31"),
        ({"train": "the eighties"}, "1960:1972"),
        ({"device": "cuda:99"}, "not available"),
        ({"generation": 5}, "generations"),
    ],
)
def test_bad_options_are_named(fulda, options, message):
    with pytest.raises(hk.HydrokeError, match=message):
        hk.calibrate(fulda, **options)


def test_components_leave_out_the_warm_up_of_training_that_follows_the_test(fulda):
    run = hk.calibrate(fulda, train="1984:1988", test="1980:1983", **LIGHT)
    assert run.components.loc["1984":"1984-12-30"].empty and len(run.components.loc["1983"]) == 365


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


def test_progress_true_draws_bars(fulda, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as on a terminal, since the bars go when the work is done
    monkeypatch.setenv("TERM", "xterm")
    hk.calibrate(fulda, progress=True, **LIGHT)
    assert "Calibrating" in capsys.readouterr().err


def test_evaporation_comes_from_the_source_that_covers_the_record(fulda):
    pet = hk.thornthwaite(fulda.table["temperature"], 50.8)[:"1981"]
    basin = replace(fulda, table=fulda.table.assign(pet=pet))
    run = hk.calibrate(basin, **LIGHT)
    assert run.metrics["days"].tolist() == [1827, 1461] and any("is not used" in note for note in run.notes)
    within = hk.calibrate(basin, train="1980:1980", test="1981:1981", **LIGHT)
    np.testing.assert_array_equal(within.series["et"][:"1981"], pet)
    with pytest.raises(hk.HydrokeError, match="latitude"):
        hk.calibrate(replace(basin, latitude=None), **LIGHT)
