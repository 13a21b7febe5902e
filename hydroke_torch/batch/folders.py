"""A batch's folder: a run for each basin, and the summary."""

import json
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch import __version__
from hydroke_torch.basin.record import Basin
from hydroke_torch.batch.plans import Work
from hydroke_torch.disk.claiming import claimed
from hydroke_torch.disk.csv_tables import write_table
from hydroke_torch.disk.locking import is_lock
from hydroke_torch.disk.staging import patiently, staged
from hydroke_torch.errors import HydrokeError
from hydroke_torch.results.settings import Settings
from hydroke_torch.run_folder.manifest import (
    BATCH_MARKER,
    FORMAT_VERSION,
    NewerFormat,
    read_manifest,
    verified_manifest,
)
from hydroke_torch.run_folder.replacing import files_in, write_run
from hydroke_torch.run_folder.saving import fill_folder, page_in_place_of_a_report
from hydroke_torch.run_folder.tree import verified_weights

SUMMARIES = ("summary.csv", "pooled.csv", "cells.csv", "summary.html")


_ONE_AT_A_TIME = threading.Lock()
"""A study sets the thread count of its whole process, so a worker with several threads still runs one."""

RunFiles = tuple[dict[str, Any], dict[str, bytes]]
"""A run folder in memory, as its manifest and its files, since the client may not see the worker's disk."""


@contextmanager
def claimed_for_a_batch(folder: Path) -> Iterator[None]:
    with claimed(folder, inside=True):
        if not (folder / BATCH_MARKER).is_file() and not all(map(is_lock, folder.iterdir())):
            raise HydrokeError(f"{folder} holds something that is not a batch. Choose a new or empty folder.")
        yield


def mark(folder: Path) -> None:
    """Mark `folder` as a batch's. Only there may a rerun replace a basin or the summary."""
    marker = folder / BATCH_MARKER
    if not marker.is_file():
        marker.write_text(json.dumps({"format_version": FORMAT_VERSION}) + "\n", encoding="utf-8")


def other_origin(folder: Path, settings: Settings) -> str | None:
    """How the run in `folder` was made otherwise, if it was. A run too damaged to say counts as no run."""
    try:
        saved = read_manifest(folder)
        release = saved["versions"]["hydroke_torch"]
        if release != __version__ or saved["format_version"] != FORMAT_VERSION:
            return f"by another release, {release}"
        earlier, wanted = saved["settings"], json.loads(json.dumps(asdict(settings)))
        changes = [
            f"{name} was {earlier.get(name)}, and is now {wanted.get(name)}"
            for name in wanted | earlier
            if earlier.get(name) != wanted.get(name)
        ]
        if changes:
            return f"with other settings: {'; '.join(changes)}"
        for calibration in saved["calibrations"]:
            if (release := calibration["versions"]["hydroke_torch"]) != __version__:
                return f"with a calibration of another release, {release}"
    except NewerFormat:
        return "by a later release"
    except (HydrokeError, OSError, KeyError, TypeError):
        return None
    return None


def has_other_inputs(folder: Path, basin: Basin, networks_digest: str | None) -> bool:
    with suppress(HydrokeError, OSError, KeyError):
        saved = read_manifest(folder)
        return (saved["input_hash"], saved.get("networks_digest")) != (basin.fingerprint(), networks_digest)
    return False


def is_sound(folder: Path) -> bool:
    try:
        verified_weights(verified_manifest(folder), folder)
    except (HydrokeError, OSError):
        return False
    return True


def run_files(work: Work, report: bool, version: str) -> RunFiles:
    """What a worker runs for one basin."""
    if version != __version__:
        raise HydrokeError(f"A worker has hydroke_torch {__version__} and the client has {version}.")
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        folder, (run, tree) = Path(scratch), work()
        manifest = fill_folder(run, folder, report, tree)
        return manifest, {name: (folder / name).read_bytes() for name in files_in(folder)}


def save_files(folder: Path, run: RunFiles, networks_digest: str | None) -> None:
    manifest, files = run

    def write(staging: Path) -> dict[str, Any]:
        for name, content in files.items():
            (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(content)
        return manifest | {"networks_digest": networks_digest}

    for name in SUMMARIES:  # they would describe runs that are gone, should this batch be cut short
        (folder.parent / name).unlink(missing_ok=True)
    write_run(folder, write, overwrite=True, in_batch=True)


def write_summary(
    folder: Path, tables: Mapping[str, pd.DataFrame | None], draw: Callable[[], str]
) -> tuple[str, ...]:
    """Returns a note if the page could not be drawn. The tables are saved either way."""
    notes: tuple[str, ...] = ()
    try:
        page = draw()
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
        page = page_in_place_of_a_report(fault)
        notes = (f"summary.csv is saved, but summary.html could not be drawn: {fault}",)
    with staged(folder / "summary") as staging:
        for name, table in tables.items():
            if table is not None:
                write_table(table, staging / f"{name}.csv")
        (staging / "summary.html").write_text(page, encoding="utf-8")
        for path in list(staging.iterdir()):
            patiently(path.replace, folder / path.name)
    return notes
