"""A batch from start to end: its options, its workers and its summary."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch.batch import store
from hydroke_torch.batch.ledger import Ledger
from hydroke_torch.batch.listing import OPTIONS, read_list
from hydroke_torch.batch.spreading import Spreader
from hydroke_torch.batch.workers import RESTART_SECONDS, connected, default_workers
from hydroke_torch.errors import HydrokeError, require_extra, require_within
from hydroke_torch.folders.naming import default_folder, digest
from hydroke_torch.progress import ProgressOption, reporting
from hydroke_torch.readers.basin import extra_columns_for
from hydroke_torch.runtime import resolve_device
from hydroke_torch.study.modelling import resolve_models, settings_for_each
from hydroke_torch.study.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """What `run_batch` did.

    Attributes:
        folder: Holds a run folder for each basin, and the summary.
        summary: summary.csv, with a row for each basin of the list.
        skipped: How many basins an earlier run had finished.
        notes: What else to know, such as a damaged basin that was run again or a report that failed.

    Example:
        >>> batch.summary.set_index("name")["baseflow"]
    """

    folder: Path
    summary: pd.DataFrame
    skipped: int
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
    scheduler: str | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: ProgressOption = None,
    **options: Any,
) -> Batch:
    """Study every basin of a list. Run again, it skips those that are finished and does damaged ones again.

    In a script, call this under `if __name__ == "__main__":`, since local workers import the script again.

    Args:
        basins: A CSV of name, files, area_km2 and latitude. Paths are relative to it.
        out: The batch's folder. By default, one under runs/ for this list and these options.
        scheduler: A running Dask cluster's address or scheduler file (*.json), in place of local processes.
        workers: How many local processes. By default, one for each core as far as memory allows.
        overwrite: Replace finished basins of other settings, inputs or release. Otherwise they are an error,
            raised before anything is changed.
        progress: True for bars, or a function of a stage's name, the count done and the total.
        **options: Those of `run_study`, and the units and columns of `read_basin`.

    Returns:
        The summary. A basin that fails is a row with its reason, and does not stop the rest.

    Example:
        >>> hk.run_batch("basins.csv", "runs/many", workers=4, network="lstm").failed
    """
    if not isinstance(overwrite, bool):  # "false" would count as leave to replace
        raise HydrokeError(f"overwrite must be True or False, not {overwrite!r}.")
    reading = {name: options.pop(name) for name in OPTIONS if name in options}
    settings = Settings.of(options)
    reading["extra_columns"] = extra_columns_for(settings.extra_inputs)
    # A bad option is one error, not one for each basin.
    settings_for_each(resolve_models(settings.model), settings.for_calibration())
    require_extra("distributed", "batch")
    if scheduler is None:
        on_cpu = resolve_device(settings.device).type == "cpu"
        workers = (default_workers() if on_cpu else 1) if workers is None else workers
        require_within("workers", workers, 1, 1024)
    elif workers is not None:
        raise HydrokeError("A scheduler has its own workers: give --scheduler or --workers, not both.")
    listed = read_list(basins)
    folder = Path(out).expanduser() if out else _default_folder(Path(basins), settings, reading)
    store.claim(folder)

    with reporting(progress) as report:
        ledger = Ledger(listed, folder, reading, settings, report)
        ledger.take_stock(overwrite)
        if any(
            ledger.job_of(line) for line in ledger.pending
        ):  # no cluster is started if no basin can be read
            with connected(scheduler, min(workers or 0, len(ledger.pending))) as client:
                # Someone else's cluster may be waiting in a job queue, for any length of time.
                patience = RESTART_SECONDS if scheduler is None else None
                Spreader(client, ledger.collect, patience).run(ledger.pending, ledger.job_of)
    summary = ledger.summary
    notes = store.write_summary(folder, summary, Path(basins).stem, settings, ledger.notes)
    return Batch(folder, summary, ledger.skipped, notes)


def _default_folder(basins: Path, settings: Settings, reading: Mapping[str, Any]) -> Path:
    """The same command finds its folder again, and another command never replaces what is in it."""
    command = repr((basins.expanduser().resolve(), settings, sorted(reading.items())))
    return default_folder(basins.stem, f"-{digest(command)}")
