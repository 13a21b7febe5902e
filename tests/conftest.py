import io
import os
import subprocess
import sys
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings

import hydroke_torch as hk
from hydroke_torch.runtime import exact_inference

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
QUICK = {
    "seeds": 2,
    "epochs": 15,
    "restarts": 1,
    "generations": 25,
    "refine": False,
    "controls": 19,
    "laws": False,
}
PERIODS = {"train": "1980:1984", "test": "1985:1988"}
PAPER_PERIODS = {"train": ("1960", "1972"), "test": ("1977", "1989")}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def case(*names, **options):
    return hk.read_basin(*(CASES / name for name in names), **options)


def text(*contents, **options):
    return hk.read_basin(*map(io.StringIO, contents), **options)


def assert_values(basin, first_day, **columns):
    assert list(basin.table) == list(columns) and str(basin.table.index[0].date()) == first_day
    np.testing.assert_allclose(basin.table, pd.DataFrame(columns))


def write_list(folder, fulda, names, extra=""):
    """Each basin is the Fulda with its flow scaled, so that no two are alike."""
    rows = ["name,files,area_km2,latitude"]
    for number, name in enumerate(names):
        table = fulda.table.assign(flow=fulda.table["flow"] * (1 + number / 10))
        table[["rain", "temperature"]].add_suffix(" (mm)").rename(
            columns={"temperature (mm)": "temperature (C)"}
        ).to_csv(folder / f"weather{number}.csv")
        table["flow"].rename("flow (mm/day)").to_csv(folder / f"flow{number}.csv")
        rows.append(f"{name},weather{number}.csv;flow{number}.csv,2976.41,50.8")
    (folder / "basins.csv").write_text("\n".join(rows) + "\n" + extra)
    return folder / "basins.csv"


@pytest.fixture(scope="session")
def data():
    """The reference data, from HYDROKE_DATA."""
    folder = Path(os.environ.get("HYDROKE_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"no reference data at {folder}: set HYDROKE_DATA"
        )
    return folder


@pytest.fixture(params=["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def device(request):
    return request.param


@pytest.fixture
def as_when_judging():
    if torch.cuda.is_available():
        torch.cuda.init()
    with exact_inference():
        yield


@pytest.fixture(scope="module")
def scheduler():
    """The address of a Dask cluster whose one worker is a thread of this process, and so starts at once."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="session")
def fulda():
    return hk.example_basin()


@pytest.fixture(scope="session")
def booneville(data):
    return hk.read_basin(data / "mopex" / "03281500.dly", area_km2=1870, latitude=37.48)


@pytest.fixture(scope="session")
def quick_study(fulda):
    return hk.run_study(fulda, **QUICK)


def edited(basin, column, days, change):
    """A copy of `basin` in which `change` has been applied to `column` on `days`."""
    table = basin.table.copy()
    table.loc[days, column] = change(table.loc[days, column])
    return replace(basin, table=table)


def assert_same(first, second):
    """Two results, part by part."""
    if isinstance(second, pd.DataFrame):
        pd.testing.assert_frame_equal(
            first, second, check_exact=True, check_freq=False, check_column_type=False
        )
    elif isinstance(second, torch.nn.Module):
        torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    elif isinstance(second, hk.WaterBalanceModel):
        assert first is second
    elif is_dataclass(second):
        assert_same(*([getattr(one, field.name) for field in fields(one)] for one in (first, second)))
    elif isinstance(second, dict):
        assert first.keys() == second.keys()
        assert_same([first[key] for key in second], list(second.values()))
    elif isinstance(second, list | tuple):
        for parts in zip(first, second, strict=True):
            assert_same(*parts)
    else:
        assert first == second


def refuse_renames(monkeypatch, times):
    """As a virus scanner does, while it reads a folder that has just been written."""
    rename, refusals = Path.rename, iter(range(times))

    def scanned(source, target):
        if source.suffix == ".partial" and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", scanned)
    monkeypatch.setattr("hydroke_torch.disk.staging.FIRST_WAIT_SECONDS", 0)


def run_python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


@pytest.fixture
def hydroke(monkeypatch, capsys, tmp_path):
    """Runs the command in a scratch folder, and returns its exit code, output and errors."""
    from hydroke_torch.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hydroke_torch.cli.main.set_up_this_process", lambda: None)  # the process is pytest's

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hydroke", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run
