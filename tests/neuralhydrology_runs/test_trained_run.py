"""A run that neuralhydrology trains here gives us the forecast of its own evaluation."""

import logging
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import hydroke_torch as hk

pytest.importorskip("neuralhydrology")
from neuralhydrology.evaluation import get_tester
from neuralhydrology.training.train import start_training
from neuralhydrology.utils.config import Config

from hydroke_torch.neuralhydrology.trained_run import TrainedRun, river_record

FLOW, GAUGES = "QObs(mm/d)", ("03439000", "09035900", "02064000")


def write_data_set(folder, forcings, flows):
    for files, place in ((forcings, "basin_mean_forcing/nldas/00"), (flows, "usgs_streamflow/00")):
        (folder / place).mkdir(parents=True)
        for name, text in files.items():
            (folder / place / name).write_text(text)
    (folder / "camels_attributes_v2.0").mkdir()
    rows = [f"{gauge};1;{number + 1};{(number - 1.2) ** 2}" for number, gauge in enumerate(GAUGES)]
    (folder / "camels_attributes_v2.0/camels_topo.txt").write_text(
        "\n".join(["gauge_id;huc_02;slope;clay", *rows])
    )
    (folder / "basins.txt").write_text("\n".join(GAUGES[: len(flows)]))


def trained(folder, first_year, **changes):
    def day(years, which="01/01"):
        return f"{which}/{first_year + years}"

    options = {
        "experiment_name": "run", "run_dir": folder / "runs" / changes["model"], "device": "cpu", "seed": 1, "verbose": 0,
        "num_workers": 0, "dataset": "camels_us", "data_dir": folder, "forcings": ["nldas"], "log_tensorboard": False,
        "train_basin_file": folder / "basins.txt", "test_basin_file": folder / "basins.txt",
        "train_start_date": day(1), "train_end_date": day(1, "31/12"),
        "test_start_date": day(2), "test_end_date": day(2, "31/12"),
        "dynamic_inputs": ["SRAD(W/m2)", "PRCP(mm/day)", "Tmax(C)"], "static_attributes": ["slope", "clay"],
        "target_variables": [FLOW], "head": "regression", "output_activation": "linear", "hidden_size": 5, "output_dropout": 0.2,
        "seq_length": 20, "predict_last_n": 1, "optimizer": "Adam", "loss": "NSE", "learning_rate": {0: 0.05},
        "batch_size": 256, "epochs": 2, "save_weights_every": 1,
    }  # fmt: skip
    config, handlers, hook = Config(options | changes), logging.root.handlers[:], sys.excepthook
    with torch.random.fork_rng():
        start_training(config)
    logging.root.handlers[:], sys.excepthook = handlers, hook
    return config.run_dir


def own_evaluation(run):
    results = get_tester(Config(run / "config.yml"), run, "test", True).evaluate(save_results=False)
    return {
        gauge: one["1D"]["xr"][f"{FLOW}_sim"].isel(time_step=-1).to_series() for gauge, one in results.items()
    }


@pytest.fixture(scope="module")
def fulda_as_camels(fulda, tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("camels"), fulda.table.loc[:"1981"]
    radiation = 200 + np.random.default_rng(0).normal(0, 20, len(table))
    rows = [
        f"{day:%Y %m %d} 12 {rain} {sun:.2f} {warmth} {warmth}"
        for day, rain, sun, warmth in zip(
            table.index, table["rain"], radiation, table["temperature"], strict=True
        )
    ]
    forcing = "\n".join(
        ["50.8", "400", "100000000", "Year Mnth Day Hr PRCP(mm/day) SRAD(W/m2) Tmax(C) Tmin(C)", *rows]
    )
    cfs = table["flow"] * 1e5 / 86400 / 0.028316846592
    flows = {
        f"{gauge}_streamflow_qc.txt": "\n".join(
            f"{gauge} {day:%Y %m %d} {size * flow:.4f} A" for day, flow in cfs.items()
        )
        for gauge, size in zip(GAUGES, (1, 1.3), strict=False)
    }
    write_data_set(folder, {f"{gauge}_lump_nldas_forcing_leap.txt": forcing for gauge in GAUGES[:2]}, flows)
    return folder


@pytest.fixture(scope="module")
def run(fulda_as_camels):
    return trained(fulda_as_camels, 1979, model="cudalstm")


def assert_same_forecasts(run):
    folder = TrainedRun(run, None, None, None, {})
    for line, (gauge, theirs) in enumerate(own_evaluation(run).items()):
        network = folder.network_in(basin := folder.read(line))
        assert basin.name == gauge and theirs.std() > 0.01
        np.testing.assert_allclose(network.forecast(network.inputs)[theirs.index], theirs, atol=1e-4)


EMBEDDING = {"type": "fc", "hiddens": [4], "activation": "tanh", "dropout": 0.1}


@pytest.mark.parametrize(
    "changes",
    [{"model": "ealstm", "statics_embedding": EMBEDDING}, {"model": "gru", "use_basin_id_encoding": True}],
    ids=lambda changes: changes["model"],
)
def test_the_forecast_is_that_of_its_own_evaluation(fulda_as_camels, changes):
    assert_same_forecasts(trained(fulda_as_camels, 1979, **changes))


def test_so_it_is_on_three_camels_basins(data, tmp_path):
    forcings, flows = {}, {}
    for gauge in GAUGES:
        lines = next(data.glob(f"formats/camels_us/{gauge}_lump*")).read_text().splitlines()
        lines[3] = (
            "Year Mnth Day Hr Dayl(s) PRCP(mm/day) SRAD(W/m2) SWE(mm) Tmax(C) Tmin(C) Vp(Pa)"  # as NLDAS spells them
        )
        forcings[f"{gauge}_lump_nldas_forcing_leap.txt"] = "\n".join(lines)
        flows[f"{gauge}_streamflow_qc.txt"] = (
            data / f"formats/camels_us/{gauge}_streamflow_qc.txt"
        ).read_text()
    write_data_set(tmp_path, forcings, flows)
    assert_same_forecasts(trained(tmp_path, 2000, model="cudalstm", seq_length=365, epochs=1))


def test_the_command_judges_each_basin_in_the_river_s_units(run, fulda, hydroke):
    code, *_ = hydroke(
        "examine", run, "--out=out", "--workers=1", "--restarts=1", "--generations=10", "--controls=0"
    )
    assert code == 0 and pd.read_csv("out/summary.csv", dtype=str)["name"].tolist() == list(GAUGES[:2])
    series, theirs = (
        pd.read_csv("out/09035900/series.csv", index_col=0, parse_dates=True),
        own_evaluation(run)["09035900"],
    )
    np.testing.assert_allclose(series["network"][theirs.index], theirs, atol=1e-4)
    np.testing.assert_allclose(series["observed"], 1.3 * fulda.table["flow"][series.index], rtol=1e-4)
    found = hk.load_study("out/09035900")
    assert str(found.test) == "1981-01-01:1981-12-31"
    assert found.laws.table.set_index(["model", "law"])["holds"]["network", "causality"]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("file", ["model_epoch002.pt", "train_data/train_data_scaler.p"])
def test_no_code_in_the_folder_is_run(run, tmp_path, file):
    copy, payload = shutil.copytree(run, tmp_path / "copy"), Touches(tmp_path / "ran")
    if file.endswith(".pt"):
        torch.save(payload, copy / file)
    else:
        (copy / file).write_bytes(pickle.dumps(payload))
        (copy / file).with_suffix(".yml").unlink()
    with pytest.raises(hk.HydrokeError, match="plain weights|could run any code"):
        hk.examine_neuralhydrology(copy, tmp_path / "out")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("model: cudalstm", "model: mtslstm", "mtslstm is not covered"),
        ("head: regression", "head: cmal", "cmal is not covered"),
        ("epochs:", "use_frequencies: [1h]\nepochs:", "only daily"),
        ("epochs:", "per_basin_test_periods_file: days.p\nepochs:", "pickle"),
        ("- QObs(mm/d)", "- QObs(cfs)", "flow in mm/day"),
        ("- Tmax(C)", "- QObs(mm/d)_shift1", "Past flow"),
        ("basins.txt", "gone.txt", "--basin-file"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(run, tmp_path, old, new, cause):
    config = shutil.copytree(run, tmp_path / "copy") / "config.yml"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(hk.HydrokeError, match=cause):
        hk.examine_neuralhydrology(config.parent, tmp_path / "out")


def test_a_finetuned_run_is_not_judged_on_its_base_run_s_training_years(run, tmp_path):
    config = shutil.copytree(run, tmp_path / "copy") / "config.yml"
    swapped = config.read_text().replace("/1980", "/1979").replace("/1981", "/1980")
    config.write_text(f"{swapped}is_finetuning: true\nbase_run_dir: {run}\n")
    with pytest.raises(hk.HydrokeError, match="also trained on 1980-01-01"):
        hk.examine_neuralhydrology(config.parent, tmp_path / "out")


def test_the_last_weights_are_those_of_continued_training(run, tmp_path):
    later = shutil.copytree(run, tmp_path / "copy") / "continue_training_from_epoch002"
    later.mkdir()
    shutil.copy(run / "model_epoch001.pt", later / "model_epoch003.pt")
    assert TrainedRun(later.parent, None, None, None, {}).title.endswith("epoch002/model_epoch003.pt")


def test_caravan_s_era5_land_pet_is_not_given_to_the_water_balance_model():
    names = [
        "total_precipitation_sum",
        "potential_evaporation_sum",
        "dewpoint_temperature_2m_mean",
        "temperature_2m_mean",
    ]
    data = pd.DataFrame([[1, 2, 3, 4, 5]], columns=[*names, "streamflow"])
    assert river_record(data, names, "streamflow", {}).iloc[0].to_dict() == {
        "flow": 5,
        "rain": 1,
        "temperature": 4,
    }
