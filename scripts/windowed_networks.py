"""Networks of windows as users write them, for benchmark.py and measure_strides.py.

Run as a script, it judges one of them with default settings on one core, and prints the seconds and the peak MB.
It uses only what release 0.2.0 has too, so that either can be timed.
"""

import sys
import time
from functools import partial
from pathlib import Path

import torch
from torch import nn

import hydroke_torch as hk

PERIODS = {"train": "1960:1972", "test": "1977:1989"}
COLUMNS = ["rain", "pet", "temperature"]


class LastDay(nn.Module):
    """A recurrent layer whose last step gives the flow, as in neuralhydrology."""

    def __init__(self, width, kind=nn.LSTM, depth=1, keep_bias=3.0):
        super().__init__()
        self.memory = kind(len(COLUMNS), width, depth, batch_first=True)
        self.memory.bias_hh_l0.data[width : 2 * width] = keep_bias
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 1))

    def forward(self, windows):
        return self.head(self.memory(windows)[0][:, -1])


class FinalState(LastDay):
    def forward(self, windows):
        _, (hidden, _) = self.memory(windows)
        return self.head(hidden[-1])


class EachDay(LastDay):
    def forward(self, windows):
        return self.head(self.memory(windows)[0])


class CellLoop(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.memory, self.head = nn.LSTMCell(len(COLUMNS), width), nn.Linear(width, 1)

    def forward(self, windows):
        state = None
        for day in windows.unbind(1):
            state = self.memory(day, state)
        return self.head(state[0])


class Convolution(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.memory = nn.Sequential(
            *(nn.ZeroPad1d((7, 0)), nn.Conv1d(len(COLUMNS), width, 8), nn.ReLU()),
            *(nn.ZeroPad1d((88, 0)), nn.Conv1d(width, width, 12, dilation=8), nn.ReLU()),
        )
        self.head = nn.Conv1d(width, 1, 1)

    def forward(self, windows):
        return self.head(self.memory(windows.mT)).mT


class Transformer(nn.Module):
    def __init__(self, width, days, depth):
        super().__init__()
        self.embedding, self.position = nn.Linear(len(COLUMNS), width), nn.Parameter(torch.randn(days, width))
        layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0.0, batch_first=True)
        self.memory, self.head = nn.TransformerEncoder(layer, depth), nn.Linear(width, 1)

    def forward(self, windows):
        return self.head(self.memory(self.embedding(windows) + self.position)[:, -1])


TIMED = {
    "An LSTM of 64 cells on 365-day windows": (partial(EachDay, 64), 365, "memory:cell", 40),
    "An LSTM of 256 cells on 365-day windows": (partial(EachDay, 256), 365, "memory:cell", 20),
    "A Transformer of two layers, 16 wide, on 90-day windows": (
        partial(Transformer, 16, 90, 2),
        90,
        "memory",
        60,
    ),
}
"""Each network's constructor, window, layer and epochs."""


def read(file):
    """The basin, its scaled inputs and its flow."""
    basin = hk.read_basin(file)
    inputs = basin.table[COLUMNS].interpolate()
    return basin, (inputs - inputs[:"1972"].mean()) / inputs[:"1972"].std(), basin.table["flow"]


def trained(build, file, window, epochs):
    _, inputs, flow = read(file)
    torch.manual_seed(0)
    network = build()
    hk.train(
        network,
        inputs[:"1972"],
        flow["1960":"1972"] ** 0.5,
        window=window,
        epochs=epochs,
        learning_rate=0.005,
    )
    return network


def last_day_in_mm(network, windows):
    """The last day's flow alone, which is how most published networks give it."""
    return network(windows).flatten(1)[:, -1].clamp(min=0) ** 2


def examination(network, file, window, layer):
    """A function that examines the network. The calibration is no part of it."""
    basin, inputs, flow = read(file)
    options = {"observed": flow, "window": window, "layer": layer, "forward": last_day_in_mm}
    return partial(hk.examine, network, inputs, hk.calibrate(basin, **PERIODS), **options, **PERIODS)


if __name__ == "__main__":
    name, file, weights = sys.argv[1:]
    build, window, layer, _ = TIMED[name]
    torch.set_num_threads(1)
    network = build()
    network.load_state_dict(torch.load(weights))
    examine, start = examination(network, file, window, layer), time.process_time()
    examine()
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(time.process_time() - start, int(peak_kb) // 1024)
