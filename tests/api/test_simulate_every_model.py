"""`simulate` with several models and a network's seeds."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import PERIODS, QUICK, assert_same

import hydroke_torch as hk
from hydroke_torch.networks.running import seed_flows, stores_fill_slowly
from hydroke_torch.report.law_section import next_steps

BRIEF = QUICK | PERIODS | {"controls": 0, "model": "awbm,gr4j", "extensions": False}


@pytest.fixture(scope="module")
def study(fulda):
    return hk.run_study(fulda, network="stores", **BRIEF | {"laws": True})


def test_each_model_and_seed_gives_what_it_gives_alone_on_a_file_of_that_weather(study, fulda, tmp_path):
    run = hk.simulate(study, rain="+20%")
    assert run.models["column"].unique().tolist() == ["awbm", "gr4j", "network_seed0", "network_seed1"]
    wetter = study.predict(replace(fulda, table=fulda.table.assign(rain=1.2 * fulda.table["rain"])))["1980":]
    usual, central = study.series["1980":], f"network_seed{study.networks.forecaster.central}"
    figures = run.models.set_index(["column", "quantity"])
    for column, model in {"awbm": "awbm", "gr4j": "gr4j", central: "network"}.items():
        change = 100 * (wetter[model].mean() / usual[model].mean() - 1)
        assert figures["change"][column, "mean_flow"] == pytest.approx(change, abs=0.05)
        assert figures["scenario"][column, "peak_flow"] == pytest.approx(wetter[model].max())
        yearly = wetter[model].groupby(wetter.index.year).max().mean()
        assert figures["scenario"][column, "flood_flow"] == pytest.approx(yearly, rel=0.02)
    peaks = figures["scenario"][:, "peak_flow"]
    assert run.ranges.loc["peak_flow", ["scenario_least", "scenario_most"]].tolist() == [
        peaks.min(),
        peaks.max(),
    ]
    assert_same(run.changes, hk.simulate(study.calibration, rain="+20%").changes)
    assert_same(hk.load_study(run.save(tmp_path / "run")), run)
    np.testing.assert_allclose(
        hk.simulate(study, rain="+20%", model="network").series["flow"], run.series[central]
    )


def test_a_model_is_marked_only_for_the_laws_that_the_scenario_leans_on(study):
    table = study.laws.table.assign(holds=True)
    is_broken = (table["model"] + table["law"]).isin(["networkwarmth", "gr4jlarge_storms"])
    laws = replace(study.laws, table=table.assign(holds=~is_broken, typical=0.5))
    faulty = replace(study, examination=replace(study.examination, laws=laws))

    def marks(**change):
        models = hk.simulate(faulty, **change).models
        return dict(models.query("broken_laws != ''")[["model", "broken_laws"]].to_numpy())

    assert marks(rain="+10%") == {"gr4j": "large_storms"} and marks(temperature=2) == {"network": "warmth"}
    assert marks(pet="+10%") == {} and len(marks(basin=replace(study.basin))) == 2
    assert (
        "GR4J here: it breaks a law of water that matters in this scenario (large storms"
        in hk.simulate(faulty, rain="+10%").headline
    )
    assert next_steps(laws)[1].startswith("Do not rely on GR4J for storms larger")


def test_a_network_on_past_flow_is_left_out_and_the_laws_are_checked_where_they_were_not(quick_study):
    run = hk.simulate(quick_study, rain="+10%")
    assert set(run.models["model"]) == {"awbm"} and run.models["laws_tested"].eq(5).all()
    assert any("Left out: network" in note and "past flow" in note for note in run.notes)
    with pytest.raises(hk.HydrokeError, match="past flow"):
        hk.simulate(quick_study, rain="+10%", model="network")


def test_a_store_network_that_takes_years_to_fill_starts_settled(study, fulda):
    """Its slowest reservoir is made to take all the water, and to hold it for years."""
    network, scaling = hk.StoreNetwork().requires_grad_(False), study.networks.forecaster.scaling
    assert not stores_fill_slowly(scaling, [network], study.inputs)
    values = dict(
        zip(
            network.routing.shapes,
            network.routing.weights[0].split([shape.numel() for shape in network.routing.shapes.values()]),
            strict=True,
        )
    )
    values["of_all_spills"][0], values["log_capacity"][:] = 20, 20
    values["release"][:], values["evaporation"][:] = -20, -20
    assert stores_fill_slowly(scaling, [network], study.inputs)
    steady = study.inputs.assign(**{"P(t)": 4.0, "ET(t)": 0.0, "T(t)": 15.0})
    fresh, settled = (seed_flows(scaling, [network], steady, spin_up)[0] for spin_up in (False, True))
    assert fresh.iloc[365:730].mean() < 3.2 and settled.iloc[365:730].mean() == pytest.approx(
        0.98 * 4, rel=0.02
    )
