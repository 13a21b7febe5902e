"""Train a small neuralhydrology LSTM on a CAMELS-US basin, and judge its cells against our AWBM.

Needs the `neuralhydrology` extra, and the basin's forcing and flow files for 1993 to 2013.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from neuralhydrology.datasetzoo.camelsus import load_camels_us_forcings
from neuralhydrology.datautils.utils import load_scaler
from neuralhydrology.modelzoo import get_model
from neuralhydrology.training.train import start_training
from neuralhydrology.utils.config import Config

import hydroke_torch as hk

WEATHER, FLOW = ["PRCP(mm/day)", "Tmax(C)", "SRAD(W/m2)"], "QObs(mm/d)"
PERIODS = {"train": "1994-10-01:2005-09-30", "test": "2005-10-01:2013-09-30"}


def train_their_lstm(forcing: Path, flow: Path, folder: Path, epochs: int):
    """Returns the model, its inputs as it was trained on them, and the mean and spread of its target."""
    gauge = flow.name.split("_")[0]
    for file, place in ((forcing, "basin_mean_forcing/nldas/00"), (flow, "usgs_streamflow/00")):
        (folder / place).mkdir(parents=True)
        shutil.copy(file, folder / place)
    (folder / "basins.txt").write_text(gauge)
    first, last = (f"{pd.Timestamp(day):%d/%m/%Y}" for day in PERIODS["train"].split(":"))
    config = Config(
        {
            "experiment_name": "lstm", "run_dir": folder, "device": "cpu", "seed": 1, "verbose": 0, "num_workers": 0,
            "dataset": "camels_us", "data_dir": folder, "forcings": ["nldas"], "train_basin_file": folder / "basins.txt",
            "train_start_date": first, "train_end_date": last, "dynamic_inputs": WEATHER, "target_variables": [FLOW],
            "model": "cudalstm", "head": "regression", "output_activation": "linear", "hidden_size": 32,
            "initial_forget_bias": 3, "output_dropout": 0.1, "seq_length": 365, "predict_last_n": 120,
            "optimizer": "Adam", "loss": "MSE", "learning_rate": {0: 0.01}, "batch_size": 64, "epochs": epochs,
            "clip_gradient_norm": 1, "log_tensorboard": False, "save_weights_every": 1,
        }
    )  # fmt: skip
    start_training(config)
    model = get_model(config)
    model.load_state_dict(torch.load(config.run_dir / f"model_epoch{epochs:03d}.pt", weights_only=True))
    scaler = load_scaler(config.run_dir)
    mean, spread = (
        pd.Series(
            {name: float(np.asarray(scaler[f"xarray_feature_{part}"][name])) for name in [*WEATHER, FLOW]}
        )
        for part in ("center", "scale")
    )
    weather = load_camels_us_forcings(folder, gauge, "nldas")[0][WEATHER]
    return model, (weather - mean[WEATHER]) / spread[WEATHER], mean[FLOW], spread[FLOW]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forcing", type=Path, help="such as 03439000_lump_nldas_forcing_leap.txt")
    parser.add_argument("flow", type=Path, help="such as 03439000_streamflow_qc.txt")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--out", default="runs/neuralhydrology")
    options = parser.parse_args()

    awbm = hk.calibrate(hk.read_basin(options.flow, options.forcing), **PERIODS)
    with tempfile.TemporaryDirectory() as scratch:
        lstm, inputs, flow_mean, flow_spread = train_their_lstm(
            options.forcing, options.flow, Path(scratch), options.epochs
        )

    def forward(model, x):
        """The whole record as one sequence, in the dictionaries that neuralhydrology uses, and flow in mm/day."""
        batch = {"x_d": {name: x[None, :, [column]] for column, name in enumerate(WEATHER)}}
        return model(batch)["y_hat"] * flow_spread + flow_mean

    observed = awbm.series["observed"]
    found = hk.examine(
        lstm, inputs, awbm, observed=observed, layer="lstm:cell", forward=forward,
        declare=dict(zip(WEATHER, ("rain", "weather", "weather"), strict=True)), name="neuralhydrology's LSTM", **PERIODS,
    )  # fmt: skip
    print(
        awbm.metrics[["model", "period", "nse"]].to_string(index=False),
        *awbm.fit.warnings(),
        *found.notes,
        sep="\n",
    )
    print(
        found.verdicts[["component", "verdict", "reproduced", "linear_filter"]]
        .round(2)
        .to_string(index=False)
    )
    print(f"Report: {found.save(options.out) / 'report.html'}")
