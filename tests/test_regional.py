"""One network for many basins: ours, and a user's own."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import QUICK, edited
from distributed import LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import hydroke_torch as hk
from hydroke_torch.batch.region import Region
from hydroke_torch.batch.summary import pooled_effects, shared_cells, summary_columns
from hydroke_torch.hooks.fast_recording import strided_units
from hydroke_torch.hooks.recording import Recorder
from hydroke_torch.progress import silent
from hydroke_torch.results.settings import Settings
from hydroke_torch.training import regional_lstm

PERIODS = {"train": "1980:1984", "test": "1985:1988"}
LIGHT = QUICK | PERIODS | {"seeds": 1, "hidden": 3, "epochs": 2, "controls": 0, "extensions": False}


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(regional_lstm, "STEPS_AN_EPOCH", 3)


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="module")
def rivers(fulda):
    wetter = fulda.table.assign(rain=1.2 * fulda.table["rain"], flow=1.5 * fulda.table["flow"])
    return {"0101": replace(fulda, name="0101"), "0202": replace(fulda, name="0202", table=wetter)}


def region_of(rivers, **options):
    settings = Settings.of(LIGHT | {"regional": True} | options)
    return Region.of(list(rivers), rivers.get, settings)


def test_nothing_in_a_test_period_reaches_the_training(rivers):
    changed = dict(rivers)
    for column in ("rain", "flow", "temperature"):
        changed["0202"] = edited(changed["0202"], column, slice("1985", "1988"), lambda values: 1.3 * values)
    assert region_of(changed).digest == region_of(rivers).digest
    changed["0202"] = edited(rivers["0202"], "flow", "1983-05-01", lambda flow: 1.3 * flow)
    assert region_of(changed).digest != region_of(rivers).digest


def test_a_basin_s_days_within_another_s_test_period_are_not_trained_on(rivers):
    staggered = rivers | {"0101": replace(rivers["0101"], table=rivers["0101"].table.loc[:"1984"])}
    region = region_of(staggered, train=None, test=None)
    # The short record trains on 1980-1982 and is tested from 1983, when the long one would still train.
    assert int(region.samples.targets.isfinite().sum()) == 2 * len(pd.date_range("1980", "1982-12-31"))
    assert (
        "731 of" in region.notes[0]
        and "1,096 of this basin's 1,827" in region.networks_of("0202", {}).description
    )
    staggered["0202"] = edited(rivers["0202"], "flow", slice("1983", "1984"), lambda flow: 1.3 * flow)
    assert region_of(staggered, train=None, test=None).digest == region.digest


@given(st.lists(st.tuples(st.integers(181, 900), st.integers(1, 400)), min_size=1, max_size=3))
def test_every_window_lies_in_one_basin_and_has_a_scored_day(shapes):
    inputs = [np.full((days, 1), number + 1.0) for number, (days, _) in enumerate(shapes)]
    targets = [
        np.where(np.arange(days) >= days - scored, number, np.nan)
        for number, (days, scored) in enumerate(shapes)
    ]
    pool = regional_lstm.RegionalSamples.of(inputs, targets, np.arange(len(shapes))[:, None])
    windows, wanted = pool.draw(torch.Generator().manual_seed(0))
    basin = windows[:, :1, 1]
    assert wanted.isfinite().any(1).all() and ((wanted == basin) | wanted.isnan()).all()
    assert (windows[:, 180:, 0] == basin + 1)[wanted.isfinite()].all()


def test_a_basin_s_own_weights_give_what_the_regional_network_gives_with_its_constants():
    whole, own, weather, constants = hk.LSTM(5, 4), hk.LSTM(3, 4), torch.randn(50, 3), [0.7, -1.2]
    stacked = {name: values[None].numpy() for name, values in whole.state_dict().items()}
    (weights,) = regional_lstm.weights_for_basin(stacked, constants)
    own.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    torch.testing.assert_close(own(weather), whole(torch.cat([weather, torch.tensor([constants] * 50)], 1)))


def test_training_that_is_stopped_resumes_to_the_same_weights(rivers, tmp_path, device):
    region, epochs_run = region_of(rivers, seeds=2, epochs=3, device=device), []

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        region.train(tmp_path / "stopped.pt", stop)
    resumed = region.train(tmp_path / "stopped.pt", lambda stage, done, total: epochs_run.append(done))
    whole = region.train(tmp_path / "whole.pt", silent)
    assert epochs_run == [2, 3]
    np.testing.assert_allclose(resumed["lstm.weight_hh_l0"], whole["lstm.weight_hh_l0"], atol=1e-6)


def test_a_regional_batch_saves_its_networks_once_and_each_basin_opens_with_them(
    rivers, scheduler, tmp_path, hydroke
):
    headers = {"rain": "rain (mm)", "temperature": "temperature (C)", "flow": "flow (mm/day)"}
    for name, basin in rivers.items():
        basin.table[list(headers)].rename(columns=headers).to_csv(f"{name}.csv")
    rows = [f"{name},{name}.csv,50.8" for name in (*rivers, "absent")]
    (tmp_path / "basins.csv").write_text("\n".join(["name,files,latitude", *rows]))
    (tmp_path / "soil.csv").write_text("gauge_id,clay,bfi,q95\n101,0.2,0.3,1\n202,0.4,0.5,2\n")
    options = LIGHT | {"regional": True, "scheduler": scheduler}

    tables = {"attributes": "soil.csv", "keep_attributes": "bfi"}
    batch = hk.run_batch("basins.csv", "out", **tables, **options)
    assert batch.summary["status"].tolist() == ["finished", "finished", "failed"]
    (weights,) = (tmp_path / "out").rglob("*.npz")
    assert "clay" in np.load(weights)["inputs"] and "clay" in (batch.folder / "summary.html").read_text(
        "utf-8"
    )
    assert "bfi" in np.load(weights)["inputs"] and "q95" not in np.load(weights)["inputs"]
    study = hk.load_study("out/0202")
    np.testing.assert_allclose(
        study.predict(study.basin)["network"]["1985":], study.series["network"]["1985":], atol=1e-5
    )
    assert hk.run_batch("basins.csv", "out", **tables, **options).skipped == 2
    with pytest.raises(hk.HydrokeError, match="other inputs or networks"):
        hk.run_batch("basins.csv", "out", **options)

    shutil.copytree("out/0202", "moved")
    with pytest.raises(hk.HydrokeError, match=weights.name):
        hk.load_study("moved")
    assert hydroke("simulate", "moved", "--rain", "+10%", "--out", "wetter")[0] == 0
    pd.testing.assert_frame_equal(hk.load_study("wetter").changes, hk.simulate(study, rain="+10%").changes)
    assert hydroke("batch", "basins.csv", "--regional", "--flow-lags", 2)[0] != 0


def test_the_pooled_effect_is_the_median_of_the_tested_basins():
    effects = pd.Series([0.01, 0.05, 0.06, 0.09, np.nan])
    table = pd.DataFrame({"aridity": [0.5, 0.5, 0.5, 2, 2], "snow_fraction": 0.0}).reindex(
        columns=summary_columns(Settings())
    )
    table = table.assign(
        baseflow=["tracked", *["learned"] * 3, "undetermined"],
        baseflow_effect=effects,
        baseflow_reproduced=effects[:3] * 10,
        awbm_baseflow_effect=[0.1, 0.1, 0.1, 0.3, 0.9],
    )
    pooled = pooled_effects(table, "awbm").set_index("climate")
    figures = ["basins", "learned", "effect", "reproduced", "yardstick_effect"]
    assert pooled.loc["All", figures].tolist() == pytest.approx([4, 3, 0.055, 0.5, 0.1])
    assert pooled.loc["Humid", ["effect_low", "effect_high"]].tolist() == [0.01, 0.06]
    assert np.isnan(pooled.loc["Dry", "effect_low"])


@pytest.mark.parametrize(
    ("truth", "least", "most"), [("by store", 19, 20), ("by basin", 0, 2), ("for all stores", 0, 2)]
)
def test_the_same_cells_are_found_only_where_each_store_has_its_own(truth, least, most):
    random, stores = np.random.default_rng(0), ("baseflow", "soil_moisture")
    leading = {store: random.normal(size=64) ** 3 for store in stores}

    def portions(store):
        pattern = (
            random.normal(size=64) ** 3
            if truth == "by basin"
            else leading[store if truth == "by store" else stores[0]]
        )
        return pd.DataFrame(
            {"component": store, "seed": 0, "unit": range(64), "portion": pattern + random.normal(size=64)}
        )

    cells = shared_cells({str(basin): pd.concat(map(portions, stores)) for basin in range(20)})
    assert cells["basins"].tolist() == [20, 20] and cells["same_cells"].between(least, most).all()


class Windowed(nn.Module):
    def __init__(self, looks_ahead=False):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head, self.looks_ahead = nn.LSTM(2, 3, batch_first=True), nn.Linear(3, 1), looks_ahead

    def forward(self, windows):
        return self.head(self.lstm(windows - self.looks_ahead * windows[:, -1:])[0][:, -1])


@pytest.mark.parametrize("looks_ahead", [False, True])
def test_one_window_serves_several_days_only_where_later_days_do_not_reach_them(fulda, looks_ahead):
    network, steps = Windowed(looks_ahead), []
    inputs = (fulda.table[["rain", "temperature"]][:1500] / 10).drop(pd.Timestamp("1980-06-01"))
    recorder = Recorder.of(network, inputs, "lstm:cell", window=120)
    with torch.no_grad():
        exact = recorder.units(network)
        network.lstm.register_forward_pre_hook(lambda _, given: steps.append(given[0][..., 0].numel()))
        torch.testing.assert_close(strided_units(recorder, network), exact, atol=1e-4, rtol=0)
    assert (sum(steps) > 60 * len(inputs)) == looks_ahead


def test_a_user_s_network_is_judged_in_each_basin_as_examine_judges_it(rivers, scheduler, tmp_path):
    network = Windowed()

    def inputs(basin, factor=1.0):
        size = factor * basin.table["flow"][:"1984"].mean()
        return (basin.table[["rain"]] / 10).assign(size=size), lambda net, x: size * net(x).exp()

    how = {"layer": "lstm:cell", "window": 10, "controls": 0, "laws": False, **PERIODS}
    search = {"restarts": 1, "generations": 10, "refine": False, "extensions": False}
    batch = hk.examine_basins(
        network, list(rivers.values()), inputs, tmp_path, scheduler=scheduler, **how, **search
    )

    basin = rivers["0202"]
    (table, forward), flow = inputs(basin), basin.table["flow"]
    alone = hk.examine(
        network, table, hk.calibrate(basin, **PERIODS, **search), observed=flow, forward=forward, **how
    )
    pd.testing.assert_frame_equal(hk.load_study(tmp_path / "0202").verdicts, alone.verdicts)
    assert f"NSE of {batch.summary['network_nse'][1]:.2f}" in alone.notes[0]
    assert "your own Windowed" in (tmp_path / "summary.html").read_text("utf-8")

    again = {"out": tmp_path, "scheduler": scheduler, **how, **search}
    assert hk.examine_basins(network, list(rivers.values()), inputs, **again).skipped == 2
    with pytest.raises(hk.HydrokeError, match="other inputs or networks"):
        hk.examine_basins(
            network, list(rivers.values()), lambda basin: (inputs(basin)[0], inputs(basin, 2)[1]), **again
        )
