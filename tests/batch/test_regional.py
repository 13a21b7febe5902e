"""One network for many basins: ours, and a user's own."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import PERIODS, QUICK, edited
from torch import nn

import hydroke_torch as hk
from hydroke_torch.batch.region import Region
from hydroke_torch.progress import silent
from hydroke_torch.results.settings import Settings
from hydroke_torch.training import regional

LIGHT = QUICK | PERIODS | {"seeds": 1, "hidden": 3, "epochs": 2, "controls": 0, "extensions": False}


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(regional, "STEPS_AN_EPOCH", 3)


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


def test_a_basin_s_days_within_another_s_test_period_are_not_trained_on(rivers, tmp_path):
    staggered = rivers | {"0101": replace(rivers["0101"], table=rivers["0101"].table.loc[:"1984"])}
    region = region_of(staggered, train=None, test=None)
    # The short record trains on 1980-1982 and is tested from 1983, when the long one would still train.
    assert int(region.samples.flow.isfinite().sum()) == 2 * len(pd.date_range("1980", "1982-12-31"))
    assert (
        "731 of" in region.notes[0]
        and "1,096 of this basin's 1,827"
        in region.networks_of("0202", region.train(tmp_path / "state.pt", silent)).description
    )
    staggered["0202"] = edited(rivers["0202"], "flow", slice("1983", "1984"), lambda flow: 1.3 * flow)
    assert region_of(staggered, train=None, test=None).digest == region.digest


def test_training_that_is_stopped_resumes_to_the_same_weights(rivers, tmp_path, device):
    region, epochs_run = region_of(rivers, seeds=2, epochs=3, device=device), []

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        region.train(tmp_path / "stopped.pt", stop)
    resumed = region.train(
        tmp_path / "stopped.pt", lambda stage, done, total: epochs_run.append((stage[:8], done))
    )
    whole = region.train(tmp_path / "whole.pt", silent)
    assert epochs_run == [("Training", 2), ("Training", 3), ("Fitting ", 2)]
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


class Windowed(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head = nn.LSTM(2, 3, batch_first=True), nn.Linear(3, 1)

    def forward(self, windows):
        return self.head(self.lstm(windows)[0][:, -1])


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
    assert batch.summary["network_nse"][1] == alone.seeds["test_nse"].item()
    assert "your own Windowed" in (tmp_path / "summary.html").read_text("utf-8")

    again = {"out": tmp_path, "scheduler": scheduler, **how, **search}
    assert hk.examine_basins(network, list(rivers.values()), inputs, **again).skipped == 2
    with pytest.raises(hk.HydrokeError, match="other inputs or networks"):
        hk.examine_basins(
            network, list(rivers.values()), lambda basin: (inputs(basin)[0], inputs(basin, 2)[1]), **again
        )
