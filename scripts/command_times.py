"""Every command, timed as a whole process on a short record and a long one. A part of benchmark.py."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import hydroke_torch as hk

HEADERS = {"rain": "rain (mm)", "pet": "pet (mm)", "temperature": "temperature (C)", "flow": "flow (mm/day)"}
HYDROKE = [sys.executable, "-m", "hydroke_torch"]
LOAD = [sys.executable, "-c", "import sys, hydroke_torch as hk; hk.load_study(sys.argv[1])"]


def write_long_record(mopex, path):
    """The Potomac's South Branch, 1960 to 1987, four times over: 112 years."""
    table = pd.concat([hk.read_basin(mopex / "01608500.dly").table.loc["1960":"1987"]] * 4)
    table.index = pd.date_range("1904", periods=len(table), name="date")
    table.round(3).rename(columns=HEADERS).to_csv(path)


def commands(record, folder):
    """In an order in which each finds the runs that it needs."""
    studies = {
        f"`study --network {network}`": [
            *HYDROKE,
            "study",
            *record,
            "--network",
            network,
            "--out",
            folder / network,
        ]
        for network in ("mlp", "stores", "lstm", "gru")
    }
    run = folder / "mlp"
    return {
        "`--help`": [*HYDROKE, "--help"],
        "`inspect`": [*HYDROKE, "inspect", *record],
        "`calibrate`": [*HYDROKE, "calibrate", *record, "--out", folder / "calibration"],
        **studies,
        "`simulate --temperature +2`": [
            *HYDROKE,
            "simulate",
            run,
            "--temperature",
            "+2",
            "--out",
            folder / "warmer",
        ],
        "`report`": [*HYDROKE, "report", run],
        "`compare`, of three": [
            *HYDROKE,
            "compare",
            run,
            folder / "lstm",
            folder / "stores",
            "--out",
            folder / "all",
        ],
        "`paper`": [*HYDROKE, "paper", run],
        "`hk.load_study`, with its imports": [*LOAD, run],
    }


def seconds_of(command, folder=None):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def times(mopex):
    with tempfile.TemporaryDirectory() as scratch:
        write_long_record(mopex, path := Path(scratch, "long.csv"))
        records = {"Fulda, 10 years": [], "112 years": [path, "--area", 3810, "--latitude", 39.45]}
        return pd.DataFrame(
            {
                name: {
                    work: seconds_of(command)
                    for work, command in commands(record, Path(scratch, name)).items()
                }
                for name, record in records.items()
            }
        )
