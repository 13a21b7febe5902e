"""Damage to a folder of format version 1. It has no checksums, so its files are held against each other."""

import csv
import hashlib
import io
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from hydroke_torch.folders.manifest import DamagedRun

_MODELS = ("awbm", "network", "persistence", "linear")


def check_files(folder: Path, manifest: dict[str, Any]) -> None:
    """Find a table that ends in the middle of a row, or that a spreadsheet has saved again."""
    for name in manifest["files"]:
        if not name.endswith(".csv"):
            continue
        text = (folder / name).read_text(encoding="utf-8")
        rows = [row for row in csv.reader(io.StringIO(text)) if row]
        if not text.endswith("\n") or any(len(row) != len(rows[0]) for row in rows):
            raise DamagedRun(folder, f"a row of {name} is cut short")
        is_dated = bool(rows) and rows[0][0] == "date"
        if is_dated and not all(re.fullmatch(r"\d{4}-\d\d-\d\d", row[0]) for row in rows[1:]):
            raise DamagedRun(folder, f"the dates of {name} have been rewritten, as by a spreadsheet")


def check_tables(folder: Path, run: dict[str, Any]) -> None:
    """Find tables that contradict each other. `run` is the manifest with its tables read."""
    for finding in _contradictions(run):
        raise DamagedRun(folder, finding)


def _contradictions(run: dict[str, Any]) -> Iterator[str]:
    if "basin" in run:
        yield from _in_the_daily_tables(run)
    if "forecaster" in run and len(run["seeds"]) != len(run["forecaster"]["networks"]):
        yield "seeds.csv does not list every network"
    if "findings" in run:
        verdicts, evidence = run["findings"]["verdicts"], run["findings"]["evidence"]
        judged = evidence.loc[evidence["yardstick"] == "main", "component"] if len(evidence) else ()
        if verdicts.empty or set(judged) - set(verdicts["component"]):
            yield "verdicts.csv lacks a component"


def _in_the_daily_tables(run: dict[str, Any]) -> Iterator[str]:
    record, series, metrics = run["basin"]["table"], run["series"], run["metrics"]
    if record.empty or run["input_hash"] not in _fingerprints(run["basin"]):
        yield "record.csv is not the record that was studied"
    if not series.index.equals(record.index):
        yield "series.csv does not have the days of record.csv"
    if "flow" in record and "observed" in series:
        difference = (series["observed"] - record["flow"]).abs()
        if (difference > 1e-9 * record["flow"].abs()).any():
            yield "the observed flow of series.csv is not that of record.csv"
    test_days = series.index[series["period"] == "test"]
    is_scored = len(metrics) or "network" in series  # a simulation may have no flow to be scored on
    if is_scored and len(test_days):
        tested = metrics.loc[metrics["period"] == "test", "model"]
        if set(series.filter(_MODELS)) - set(tested):
            yield "metrics.csv lacks a model's scores"
    for name in ("activations", "hidden_states"):
        if run.get(name) is not None and not test_days.isin(run[name].index).all():
            yield f"{name}.csv lacks test days that series.csv has"


def _fingerprints(basin: dict[str, Any]) -> Iterator[str]:
    """Version 1's `input_hash`. It took in the Python type of the area and the latitude, which JSON lost."""
    record = basin["table"]
    span = f"{record.index[0].date()} to {record.index[-1].date()}"
    values = np.ascontiguousarray(record.fillna(np.inf).to_numpy()).tobytes()
    for area, latitude in product(_as_each_type(basin["area_km2"]), _as_each_type(basin["latitude"])):
        header = repr((span, list(record), area, latitude, basin["flow_unit"]))
        yield hashlib.sha256(header.encode() + values).hexdigest()


def _as_each_type(figure: float | None) -> list[Any]:
    if figure is None:
        return [None]
    kinds = (np.int64, np.int32) if isinstance(figure, int) else (np.float64, np.float32)
    return [figure, *(kind(figure) for kind in kinds)]
