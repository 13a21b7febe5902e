"""`run_batch`, and the way that a batch of any kind runs from start to end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch.api.calibrate import settings_for_each
from hydroke_torch.batch import folders
from hydroke_torch.batch.cluster import RESTART_SECONDS, DaskQueue, connected, local_workers
from hydroke_torch.batch.plans import Plan, RegionalPlan
from hydroke_torch.batch.status import BatchStatus
from hydroke_torch.batch.summary import learned_carriers, pooled_effects, shared_cells
from hydroke_torch.disk.claiming import default_folder, digest
from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.registry import resolve_models
from hydroke_torch.networks.inputs import extra_columns_for
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.readers.attributes import AttributeTables
from hydroke_torch.readers.basin_tables import READING_OPTIONS, read_list
from hydroke_torch.report.batch_summary import summary_page
from hydroke_torch.results.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """What `run_batch` did.

    Attributes:
        folder: Holds a run folder for each basin, and the summary.
        summary: summary.csv, with a row for each basin of the list.
        pooled: pooled.csv: by `climate` and `component`, the basins where it is `learned`, and the median `effect`.
        cells: cells.csv: whether the same cells carry a store in every basin. None unless they share their networks.
        skipped: How many basins an earlier run had finished.
        settings: The options that it was made with.
        notes: What else to know, such as a damaged basin that was run again or a report that failed.

    Example:
        >>> batch.summary.set_index("name")["baseflow"]
    """

    folder: Path
    summary: pd.DataFrame
    pooled: pd.DataFrame
    cells: pd.DataFrame | None
    skipped: int
    settings: Settings
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Batch({str(self.folder)!r}, {self.summary['status'].value_counts().to_dict()})"

    @property
    def failed(self) -> pd.DataFrame:
        """The `name` and `reason` of each basin that has no result."""
        return self.summary.loc[self.summary["status"] == "failed", ["name", "reason"]]


def run_batch(
    basins: str | Path,
    out: str | Path | None = None,
    *,
    regional: bool = False,
    attributes: str | Path | Sequence[str | Path] = (),
    keep_attributes: str | Sequence[str] = (),
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    reports: bool = True,
    progress: ProgressOption = None,
    **options: Any,
) -> Batch:
    """Study every basin of a list. Run again, it skips those that are finished and does damaged ones again.

    In a script, call this under `if __name__ == "__main__":`, since local workers import the script again.

    Args:
        basins: A CSV of name, files, area_km2 and latitude. Paths are relative to it.
        out: The batch's folder. By default, one under runs/ for this list and these options.
        regional: Train one network on all the basins, and judge it in each: an LSTM, unless `network` is "stores".
        attributes: For that, one or more tables of constant attributes, keyed by basin. Labels, and columns whose
            names speak of flow, are left out. A basin that is in none of the tables is an error.
        keep_attributes: Columns to train on although their names rule them out.
        scheduler: A running Dask cluster's address or scheduler file (*.json), in place of local processes.
        workers: How many local processes. By default, one for each core as far as memory allows.
        overwrite: Replace finished basins of other settings, inputs or release. Otherwise they are an error,
            raised before anything is changed.
        reports: False saves the time and space of each basin's report. `draw_report`, or this call again, draws them later.
        progress: True for bars, or a function of a stage's name, the count done and the total.
        **options: Those of `run_study`, and the units and columns of `read_basin`.

    Returns:
        The summary. A basin that fails is a row with its reason, and does not stop the rest.

    Example:
        >>> hk.run_batch("basins.csv", "runs/many", workers=4, network="lstm").failed
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    settings = checked_settings(options | {"regional": regional})
    reading["extra_columns"] = extra_columns_for(settings.extra_inputs)
    tables = AttributeTables.of(attributes, keep_attributes, reading)
    if tables.paths and not settings.regional:
        raise HydrokeError("Attributes tell basins apart, so they need --regional.")
    listed = read_list(basins, reading)
    choices = reading | {"keep_attributes": sorted(tables.keep)} if tables.keep else reading
    folder = Path(out).expanduser() if out else _default_folder([basins, *tables.paths], settings, choices)

    def make_plan(report: Progress) -> Plan:
        if settings.regional:
            return RegionalPlan(listed, settings, tables, report)
        return Plan(listed, settings)

    return carry_out(
        make_plan,
        folder,
        Path(basins).stem,
        settings.device,
        scheduler=scheduler,
        workers=workers,
        overwrite=overwrite,
        reports=reports,
        progress=progress,
    )


def checked_settings(options: Mapping[str, Any]) -> Settings:
    """The settings, checked once so that a bad option is one error and not one for each basin."""
    if callable(options.get("network")):
        raise HydrokeError(
            "A batch trains our networks only. For your own, call run_study in each basin, or train it and give it "
            "to examine_basins."
        )
    settings = Settings.of(options)
    settings_for_each(resolve_models(settings.model), settings.for_calibration())
    return settings


def carry_out(
    make_plan: Callable[[Progress], Plan],
    folder: Path,
    title: str,
    device: str,
    *,
    scheduler: str | None,
    workers: int | None,
    overwrite: bool,
    reports: bool,
    progress: ProgressOption,
) -> Batch:
    """Run a batch of any kind. The plan is made once the folder is claimed, since a regional one reads every basin."""
    workers = local_workers(scheduler, workers, device)
    for name, flag in {"overwrite": overwrite, "reports": reports}.items():
        if not isinstance(flag, bool):  # "false" would count as true
            raise HydrokeError(f"{name} must be True or False, not {flag!r}.")
    with reporting(progress) as report, folders.claimed_for_a_batch(folder):
        plan = make_plan(report)
        folders.mark(folder)
        status = BatchStatus(plan, folder, reports, report)
        status.find_finished(overwrite)
        if any(map(status.can_read, status.pending)):
            plan.prepare(folder, report)
            with connected(scheduler, min(workers, len(status.pending))) as client:
                # Someone else's cluster may be waiting in a job queue, for any length of time.
                patience = RESTART_SECONDS if scheduler is None else None
                DaskQueue(client, status.collect, patience).run(status.pending, status.job_of)
        status.draw_missing_reports()
        return _summarise(status, title)


def _summarise(status: BatchStatus, title: str) -> Batch:
    plan, folder, summary, notes = status.plan, status.folder, status.summary, status.notes
    finished = summary[summary["status"] == "finished"]
    pooled = pooled_effects(finished, plan.settings.model[0])
    has_cells = plan.shares_networks and not plan.settings.recipe.is_made_of_stores
    cells = shared_cells(learned_carriers(folder, finished)) if has_cells else None
    unreported = {status.rows[line]["name"] for line in status.unreported}
    draw = partial(
        summary_page, summary, pooled, cells, title, plan.description, plan.settings, notes, unreported
    )
    notes += folders.write_summary(folder, {"summary": summary, "pooled": pooled, "cells": cells}, draw)
    return Batch(folder, summary, pooled, cells, status.skipped, plan.settings, notes)


def _default_folder(files: Sequence[str | Path], settings: Settings, choices: Mapping[str, Any]) -> Path:
    """A folder that the same command finds again, and that another command never replaces."""
    command = repr(([Path(file).expanduser().resolve() for file in files], settings, sorted(choices.items())))
    return default_folder(Path(files[0]).stem, f"-{digest(command)}")
