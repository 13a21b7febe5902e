"""Handing basins to workers, a few at a time, and saving each as it comes back."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch import __version__
from hydroke_torch.batch import store
from hydroke_torch.batch.listing import OPTIONS, BasinList, folder_name, read_list
from hydroke_torch.batch.workers import connected, default_workers, study_files
from hydroke_torch.data.basin import Basin
from hydroke_torch.errors import HydrokeError, require_extra, require_within
from hydroke_torch.folders import MANIFEST, check_destination
from hydroke_torch.readers.basin import extra_columns_for
from hydroke_torch.runtime import Progress, resolve_device, silent
from hydroke_torch.study.calibrating import search_space
from hydroke_torch.study.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """`summary` is summary.csv. `skipped` counts the basins that an earlier run had finished."""

    folder: Path
    summary: pd.DataFrame
    skipped: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Batch({str(self.folder)!r}, {self.summary['status'].value_counts().to_dict()})"

    @property
    def failed(self) -> pd.DataFrame:
        return self.summary.loc[self.summary["status"] == "failed", ["name", "reason"]]


def run_batch(
    basins: str | Path,
    out: str | Path | None = None,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Batch:
    """Study every basin of the list `basins`, on local processes or on the Dask cluster at `scheduler`.

    `options` are those of `run_study`, and the units and columns of `read_basin`. In a script, call this
    under `if __name__ == "__main__":`, since local workers import the script again.
    """
    reading = {name: options.pop(name) for name in OPTIONS if name in options}
    settings = Settings.of(options)
    reading["extra_columns"] = extra_columns_for(settings.extra_inputs)
    search_space(settings)  # a bad option is one error, not one for each basin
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

    ledger = _Ledger(listed, folder, progress)
    jobs = ledger.unfinished(reading, settings)
    if first := next(jobs, None):
        with connected(scheduler, min(workers or 0, len(listed.names) - ledger.done)) as client:
            _spread(client, chain([first], jobs), settings, ledger.collect)
    summary = pd.DataFrame(ledger.rows.values(), columns=store.COLUMNS)
    notes = listed.notes
    if others := {path.parent.name for path in folder.glob(f"[!.]*/{MANIFEST}")} - set(
        listed.names.map(folder_name)
    ):
        notes += (f"The summary covers this list alone. Other basins in the folder: {len(others):,}.",)
    store.write_summary(folder, summary, Path(basins).stem, settings, notes)
    return Batch(folder, summary, ledger.skipped, notes)


def _default_folder(basins: Path, settings: Settings, reading: Mapping[str, Any]) -> Path:
    """The same command finds its folder again, and another command never replaces what is in it."""
    command = repr((basins.expanduser().resolve(), settings, sorted(reading.items())))
    stem = re.sub(r"\W+", "-", basins.stem)[:80]
    return Path("runs", f"{stem}-{hashlib.sha256(command.encode()).hexdigest()[:8]}")


class _Ledger:
    """The summary's rows, by line of the list. No record or result stays in memory."""

    def __init__(self, listed: BasinList, folder: Path, progress: Progress) -> None:
        self.listed, self.folder, self.progress = listed, folder, progress
        self.rows: dict[int, dict[str, Any]] = {line: {"name": name} for line, name in listed.names.items()}
        self.done = self.skipped = 0
        progress("Basins", 0, len(self.rows))

    def unfinished(self, reading: Mapping[str, Any], settings: Settings) -> Iterator[tuple[int, Basin]]:
        for line, row in self.rows.items():
            with self._recording(line) as folder:
                basin = self.listed.read(line, reading)
                basin.require("rain", "flow")
                row |= store.description(basin)
                check_destination(folder, overwrite=True)
                if store.is_finished(folder, basin, settings):
                    row |= store.results(folder)
                    self.skipped += 1
            if "status" not in row:
                yield line, basin

    def collect(self, line: int, future: Any) -> None:
        with self._recording(line) as folder:
            store.save_files(folder, future.result())
            self.rows[line] |= store.results(folder)

    @contextmanager
    def _recording(self, line: int) -> Iterator[Path]:
        """Whatever goes wrong with one basin becomes its reason, and the rest go on."""
        row = self.rows[line]
        folder = self.folder / folder_name(row["name"])
        try:
            yield folder
        except CancelledError:
            raise
        except Exception as error:
            earlier = " Its folder still holds an earlier run." * (folder / MANIFEST).exists()
            row |= {"status": "failed", "reason": _reason(error) + earlier}
        if "status" in row:
            self.done += 1
            self.progress("Basins", self.done, len(self.rows))


def _reason(error: Exception) -> str:
    if type(error).__name__ == "KilledWorker":
        return "Every worker that tried this basin died, perhaps for lack of memory."
    if isinstance(error, HydrokeError):
        return (
            str(error).replace("--area", "the list's area_km2").replace("--latitude", "the list's latitude")
        )
    return f"{type(error).__name__}: {error}"


def _spread(
    client: Any, jobs: Iterator[tuple[int, Basin]], settings: Settings, collect: Callable[[int, Any], None]
) -> None:
    from distributed import wait
    from distributed.client import ClosedClientError

    running: dict[Any, int] = {}

    def collect_finished() -> None:
        with suppress(TimeoutError):  # to look again for workers that have joined
            for future in wait(list(running), timeout=1, return_when="FIRST_COMPLETED").done:
                collect(running.pop(future), future)
                future.release()

    try:
        for line, basin in jobs:
            # One basin more than there are workers, so that an adaptive cluster sees a reason to grow.
            while running and len(running) > len(client.nthreads()):
                collect_finished()
            running[client.submit(study_files, basin, settings, __version__, pure=False)] = line
        while running:
            collect_finished()
    except (CancelledError, ClosedClientError, OSError):
        raise HydrokeError(
            "The Dask scheduler was lost. Finished basins are saved: run this again to go on."
        ) from None
