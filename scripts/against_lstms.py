"""The store network's speed against our regional LSTM and neuralhydrology's MC-LSTM. benchmark.py runs these."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch

import hydroke_torch as hk
from hydroke_torch.training.regional_stores import RegionalStores

PERIODS = {"train": "1960:1972", "test": "1977:1989"}
BATCHES = (16, 64, 256)


def training(data, device, networks=(("ours", "stores"), ("our regional LSTM", "lstm"))):
    """One seed on the 278 basins: seconds of training alone, and of the whole call with its reading and scoring."""
    times, skill = (
        {"Training one seed on 278 basins": {}, "The same, with reading, scoring and saving": {}},
        {},
    )
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, data / "large" / "unpack.py", "mopex", folder], check=True)
        for name, network in networks:
            marks, start = {}, time.perf_counter()
            regional = hk.train_regional(
                Path(folder, "basins.csv"),
                Path(folder, network),
                network=network,
                attributes=Path(folder, "attributes.csv"),
                seeds=1,
                device=str(device),
                progress=lambda stage, *_, marks=marks: marks.update({stage: time.perf_counter()}),
                **PERIODS,
            )
            spans = (
                marks["Fitting them to each basin"] - marks["Reading the basins"],
                time.perf_counter() - start,
            )
            for own, span in zip(times.values(), spans, strict=True):
                own[name] = span
            skill[network] = round(float(regional.seeds["test_nse"].median()), 3)
    return {work: pd.Series(own) for work, own in times.items()}, skill


def steps(table, device):
    """By contender, a function that takes steps of Adam, and the basin-days in them. Ours come first."""
    from neuralhydrology.modelzoo.mclstm import MCLSTM
    from neuralhydrology.utils.config import Config

    def stepper(weights, flow):
        optimizer = torch.optim.Adam(weights)

        def step():
            optimizer.zero_grad()
            flow().square().mean().backward()
            optimizer.step()

        return step

    weather = torch.tensor(hk.StoreNetwork.inputs(table).to_numpy(), dtype=torch.float32, device=device)
    days, network = RegionalStores.windows.days, hk.StoreNetwork().to(weather)
    found = {}
    for batch in BATCHES:
        windows = weather.unfold(0, days, 30).mT[:batch].contiguous()
        weights = weather.new_zeros(batch, sum(map(torch.numel, network.parameters())), requires_grad=True)
        step = stepper(
            [weights], lambda weights=weights, windows=windows: network.with_weights(weights, windows)
        )
        # Its steps are short, so several follow each other, as in training.
        found[f"batches of {batch}"] = lambda step=step: [step() for _ in range(10)], 10 * batch * days

    names = ["rain", "pet", "temperature"]
    config = {"mass_inputs": names[:1], "dynamic_inputs": names[1:], "target_variables": ["flow"]}
    peer = MCLSTM(Config(config | {"hidden_size": 64, "head": "regression", "model": "mclstm"})).to(device)
    for batch in BATCHES:
        years = weather.unfold(0, 365, 30).mT[:batch]
        inputs = {"x_d": {name: years[..., [column]] for column, name in enumerate(names)}}
        step = stepper(peer.parameters(), lambda inputs=inputs: peer(inputs)["y_hat"])
        found[f"MC-LSTM of 64 cells, batches of {batch}"] = step, batch * 365
    return found


def studies(record, device):
    """By contender, a function that runs the whole command."""

    def study(*options):
        with tempfile.TemporaryDirectory() as folder:
            place = ["--area", "1870", "--latitude", "37.48", "--device", str(device), "--out", folder]
            periods = [f"--{name}={period}" for name, period in PERIODS.items()]
            command = [sys.executable, "-m", "hydroke_torch", "study", record, *place, *periods, *options]
            subprocess.run(command, check=True, capture_output=True)

    return {"ours": lambda: study("--network", "stores"), "the default study": study}
