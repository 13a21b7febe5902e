"""Dask: where the workers are, and what one of them does with a basin."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hydroke_torch import __version__
from hydroke_torch.data.basin import Basin
from hydroke_torch.errors import HydrokeError, require_extra
from hydroke_torch.study.brought import Brought, judge_brought
from hydroke_torch.study.pipeline import run_study
from hydroke_torch.study.regional import Share, regional_study
from hydroke_torch.study.saving import fill_folder
from hydroke_torch.study.settings import Settings
from hydroke_torch.study.storage.layout import judged_tree, to_tree
from hydroke_torch.study.storage.shared import with_reference
from hydroke_torch.study.storage.tree import Tree

BYTES_PER_WORKER = 1.5e9
CONNECT_SECONDS = 15
SCHEDULER_FILE_SECONDS = 120
RESTART_SECONDS = 90
"""How long a batch waits for a dead local worker to be replaced."""
_LOCAL_SETTINGS = {
    # By default a worker hands freed memory back at once, and spends a fifth of its time fetching it again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # Dask retires a worker for good if it is absent this long after any death, even by a second death.
    "distributed.deploy.lost-worker-timeout": "365 days",
    # A basin that is blamed for two deaths is tried again alone, so more tries here would only cost time.
    "distributed.scheduler.allowed-failures": 1,
    # These feed a dashboard that is not running.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}
_ONE_AT_A_TIME = threading.Lock()
"""A study sets the thread count of its whole process, so a worker with several threads still runs one."""


@dataclass(frozen=True)
class RunFiles:
    """A run folder in memory, since the client may not see the worker's disk."""

    manifest: dict[str, Any]
    files: dict[str, bytes]


def study_files(basin: Basin, settings: Settings, version: str) -> RunFiles:
    return _files(lambda folder: fill_folder(run_study(basin, **asdict(settings)), folder), version)


def regional_files(basin: Basin, settings: Settings, share: Share, reference: Tree, version: str) -> RunFiles:
    def fill(folder: Path) -> Tree:
        study = regional_study(basin, settings, share)
        return fill_folder(study, folder, with_reference(to_tree(study), reference))

    return _files(fill, version)


def examination_files(basin: Basin, settings: Settings, brought: Brought, version: str) -> RunFiles:
    def fill(folder: Path) -> Tree:
        judged = judge_brought(basin, settings, brought)
        return fill_folder(judged.examination, folder, judged_tree(judged, settings))

    return _files(fill, version)


def _files(fill: Callable[[Path], Tree], version: str) -> RunFiles:
    if version != __version__:
        raise HydrokeError(f"A worker has hydroke_torch {__version__} and the client has {version}.")
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        manifest = fill(folder)
        paths = (path for path in folder.rglob("*") if path.is_file())
        return RunFiles(manifest, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})


def default_workers() -> int:
    """One for each core that this process may use, as far as memory allows."""
    cores = require_extra("dask.system", "batch").CPU_COUNT
    return max(
        1, min(cores, int(require_extra("distributed.system", "batch").MEMORY_LIMIT / BYTES_PER_WORKER))
    )


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Any]:
    """A client of `scheduler`, an address or a scheduler file, or of new local `workers` on loopback alone."""
    distributed = require_extra("distributed", "batch")
    configure = require_extra("dask.config", "batch").set
    with ExitStack() as stack:
        # Dask keeps its last thousand messages for debugging, and each of ours holds a basin's record.
        stack.enter_context(configure({"distributed.admin.low-level-log-length": 0}))
        if scheduler is None:
            stack.enter_context(_environment_restored())
            stack.enter_context(configure(_LOCAL_SETTINGS))
            scheduler = stack.enter_context(_local_cluster(distributed, workers))
        where: dict[str, Any]
        if isinstance(scheduler, str) and scheduler.endswith(".json"):
            where = {"scheduler_file": _awaited_file(scheduler)}
        else:
            where = {"address": scheduler}
        try:
            client = distributed.Client(**where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HydrokeError(f"No Dask scheduler answers at {scheduler}: {error}") from None
        with client, client.as_current():
            yield client


def _awaited_file(name: str) -> str:
    """A job script starts its scheduler a moment before the batch. Dask itself would wait for ever."""
    path, deadline = Path(name).expanduser(), time.monotonic() + SCHEDULER_FILE_SECONDS
    while not (path.is_file() and path.stat().st_size):
        if time.monotonic() > deadline:
            raise HydrokeError(f"No Dask scheduler wrote {name} within {SCHEDULER_FILE_SECONDS} seconds.")
        time.sleep(0.1)
    return str(path)


def _local_cluster(distributed: Any, workers: int) -> Any:
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # a worker that Dask paused for its memory would hold its basin for ever
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise HydrokeError(
            f'No worker started ({error}). In a script, put run_batch under `if __name__ == "__main__":`.'
        ) from None


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask limits its workers' threads through variables that it sets in this process."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
