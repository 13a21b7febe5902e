"""Tiny data sets, runs that neuralhydrology trains on them, and its own evaluation of those."""

import logging
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch

pytest.importorskip("neuralhydrology")
from neuralhydrology.evaluation import get_tester
from neuralhydrology.training.train import start_training
from neuralhydrology.utils.config import Config
from ruamel.yaml import YAML

from hydroke_torch.neuralhydrology.trained_run import TrainedRun

FLOW, GAUGES = "QObs(mm/d)", ("03439000", "09035900", "02064000")
SCALER = "train_data/train_data_scaler.yml"
AREAS = {"first": 100.0, "second": 250.0}


def write_camels(folder, forcings, flows):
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


def fulda_as_camels(fulda, folder):
    table = fulda.table.loc[:"1981"]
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
    write_camels(folder, {f"{gauge}_lump_nldas_forcing_leap.txt": forcing for gauge in GAUGES[:2]}, flows)
    return folder


def fulda_as_generic(fulda, folder):
    """Two basins of neuralhydrology's `generic` data set, with the Fulda's record in many guises."""
    rain, warmth, flow = (fulda.table.loc[:"1983", name] for name in ("rain", "temperature", "flow"))
    random = np.random.default_rng(0)
    half_range = random.uniform(2, 6, len(rain))
    table = pd.DataFrame(
        {
            "precip": rain,
            "precip_radar": (0.7 * rain + 0.3 * rain.shift(fill_value=0))
            * random.lognormal(0, 0.3, len(rain)),
            "precip_30d_mean": rain.rolling(30, min_periods=1).mean(),
            "precip_wide": rain.rolling(30, min_periods=1).mean(),
            "precip_metres": rain / 1000,
            "tmax": warmth + half_range,
            "tmin": warmth - half_range,
            "T": warmth + 273.15,
            "q_mm": flow,
        }
    ).rename_axis("date")
    for part in ("time_series", "attributes"):
        (folder / part).mkdir()
    for name, area in AREAS.items():
        table.assign(streamflow=flow * area * 1e3 / 86400).to_xarray().to_netcdf(
            folder / f"time_series/{name}.nc"
        )
    attributes = pd.DataFrame({"size": AREAS, "lat": 50.8, "slope": [1, 2], "clay": [3, 1]}, list(AREAS))
    attributes.rename_axis("gauge_id").to_csv(folder / "attributes/all.csv")
    (folder / "basins.txt").write_text("\n".join(AREAS))
    return folder


def trained(folder, first_year=1979, **changes):
    """A run with one year each of warm-up, training and test."""

    def day(years, which="01/01"):
        return f"{which}/{first_year + years}"

    options = {
        "experiment_name": "run", "run_dir": folder / "runs" / str(len(list(folder.glob("runs/*")))), "device": "cpu",
        "seed": 1, "verbose": 0, "num_workers": 0, "log_tensorboard": False,
        "dataset": "camels_us", "data_dir": folder, "forcings": ["nldas"],
        "train_basin_file": folder / "basins.txt", "test_basin_file": folder / "basins.txt",
        "train_start_date": day(1), "train_end_date": day(1, "31/12"),
        "test_start_date": day(2), "test_end_date": day(2, "31/12"),
        "dynamic_inputs": ["SRAD(W/m2)", "PRCP(mm/day)", "Tmax(C)"], "static_attributes": ["slope", "clay"],
        "target_variables": [FLOW], "model": "cudalstm", "head": "regression", "hidden_size": 5, "output_dropout": 0.2,
        "seq_length": 20, "predict_last_n": 1, "optimizer": "Adam", "loss": "NSE", "learning_rate": {0: 0.05},
        "batch_size": 256, "epochs": 2, "save_weights_every": 1,
    }  # fmt: skip
    if (folder / "time_series").exists():
        options |= {
            "dataset": "generic",
            "dynamic_inputs": ["precip", "tmax", "tmin"],
            "target_variables": ["q_mm"],
        }
    config, handlers, hook = Config(options | changes), logging.root.handlers[:], sys.excepthook
    with torch.random.fork_rng():
        start_training(config)
    logging.root.handlers[:], sys.excepthook = handlers, hook
    return config.run_dir


def edited(run, place, **changes):
    """A copy of the run with other values in its config.yml. None takes a key out."""
    path = shutil.copytree(run, place) / "config.yml"
    keys = YAML(typ="safe").load(path) | changes
    YAML().dump({key: value for key, value in keys.items() if value is not None}, path)
    return place


def own_evaluation(run, target=FLOW, metrics=()):
    """Each basin's test flow by neuralhydrology, with any samples as columns. With `metrics`, its scores."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        np.random.seed(0)  # noqa: NPY002  # UMAL's samples come from it
        tester = get_tester(Config(run / "config.yml"), run, "test", True)
        results = tester.evaluate(save_results=False, metrics=list(metrics))
    if metrics:
        return {gauge: one["1D"] for gauge, one in results.items()}
    return {
        gauge: one["1D"]["xr"][f"{target}_sim"].isel(time_step=-1).to_pandas()
        for gauge, one in results.items()
    }


def our_forecast(run, line=0, **options):
    opened = TrainedRun(run, **options)
    network = opened.network_in(opened.read(line))
    return network.forecast(network.inputs)


def assert_same_forecasts(run, target=FLOW, opened=None, **options):
    """The run, or the `opened` copy of it, gives us the flow of its own evaluation."""
    for line, theirs in enumerate(own_evaluation(run, target).values()):
        assert theirs.std() > 0.01
        np.testing.assert_allclose(
            our_forecast(opened or run, line, **options)[theirs.index], theirs, atol=1e-4
        )
