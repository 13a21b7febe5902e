"""Whole commands, and the judging of windows, timed against release 0.2.0. A part of benchmark.py."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import torch
import windowed_networks
from command_times import HYDROKE, seconds_of

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASE = "2fb9c42"
PERIODS = ["--train", "1960:1972", "--test", "1977:1989"]


def seconds_of_command(source, arguments):
    """`python -m` imports the package from its working folder."""
    with tempfile.TemporaryDirectory() as scratch:
        return seconds_of([*HYDROKE, *arguments, "--out", f"{scratch}/out"], source)


@contextmanager
def release_source():
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", RELEASE, "hydroke_torch"], cwd=CHECKOUT)
        subprocess.run(["tar", "-x"], input=archive, cwd=released, check=True)
        yield released


def judging_windows(file):
    """Each network's name, and the processor seconds and the peak MB of each release. 0.2.0 is spared the widest."""
    with release_source() as released:
        for name, (build, window, _, epochs) in windowed_networks.TIMED.items():
            weights = Path(released, "weights.pt")
            torch.save(windowed_networks.trained(build, file, window, epochs).state_dict(), weights)
            command = [sys.executable, windowed_networks.__file__, name, file, weights]
            sources = {"ours": CHECKOUT} | ({} if "256" in name else {"0.2.0": released})
            figures = {
                release: subprocess.check_output(
                    command, env=os.environ | {"PYTHONPATH": str(source)}
                ).split()
                for release, source in sources.items()
            }
            yield name, pd.DataFrame(figures, ["seconds", "megabytes"]).astype(float)


def races(mopex, device):
    """Each command's name, and the median seconds of each release. They take turns."""
    place = ["--area", 1870, "--latitude", 37.48, "--device", device, *PERIODS]
    study = ["study", mopex.resolve() / "03281500.dly", *place]
    batch = ["batch", mopex.resolve() / "basins.csv", "--device", device, *PERIODS]
    with release_source() as released:
        for source in (CHECKOUT, released):  # compiles the kernels and the bytecode
            seconds_of_command(source, study)
        for name, command, rounds in (
            ("The default study", study, 9),
            ("The default study of the Fulda", ["study", "--device", device], 5),
            ("A batch of 28 basins with `--no-reports`", [*batch, "--no-reports"], 3),
        ):
            times = [
                {
                    "ours": seconds_of_command(CHECKOUT, command),
                    "0.2.0": seconds_of_command(released, command),
                }
                for _ in range(rounds)
            ]
            yield name, pd.DataFrame(times).median()
