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

import torch

from hydroke_torch import __version__
from hydroke_torch.data.basin import Basin
from hydroke_torch.errors import HydrokeError, require_extra
from hydroke_torch.folders.writing import files_in
from hydroke_torch.results.run import Run
from hydroke_torch.study.brought import Brought, judge_brought
from hydroke_torch.study.pipeline import run_study
from hydroke_torch.study.regional import Share, regional_study
from hydroke_torch.study.saving import fill_folder
from hydroke_torch.study.settings import Settings
from hydroke_torch.study.storage.layout import judged_tree, to_tree
from hydroke_torch.study.storage.shared import with_reference
from hydroke_torch.study.storage.tree import Tree
from hydroke_torch.tuning import tune_this_process

BYTES_PER_WORKER, GPU_BYTES_PER_WORKER = 1.5e9, 8e9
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


Work = Callable[[], tuple[Run, Tree]]
"""Gives one basin's result, and the tree in which it is saved."""


def study_work(basin: Basin, settings: Settings) -> tuple[Run, Tree]:
    study = run_study(basin, **asdict(settings))
    return study, to_tree(study)


def regional_work(basin: Basin, settings: Settings, share: Share, reference: Tree) -> tuple[Run, Tree]:
    study = regional_study(basin, settings, share)
    return study, with_reference(to_tree(study), reference)


def examination_work(basin: Basin, settings: Settings, brought: Brought) -> tuple[Run, Tree]:
    judged = judge_brought(basin, settings, brought)
    return judged.examination, judged_tree(judged, settings)


def run_files(work: Work, report: bool, version: str) -> RunFiles:
    if version != __version__:
        raise HydrokeError(f"A worker has hydroke_torch {__version__} and the client has {version}.")
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        folder, (run, tree) = Path(scratch), work()
        manifest = fill_folder(run, folder, report, tree)
        return RunFiles(manifest, {name: (folder / name).read_bytes() for name in files_in(folder)})


def default_workers(device: torch.device) -> int:
    """One for each core that this process may use, as far as memory allows. Much of a study runs on the CPU on any device."""
    limits = [
        require_extra("dask.system", "batch").CPU_COUNT,
        require_extra("distributed.system", "batch").MEMORY_LIMIT / BYTES_PER_WORKER,
    ]
    if device.type == "cuda":
        limits.append(torch.cuda.get_device_properties(device).total_memory / GPU_BYTES_PER_WORKER)
    return max(1, int(min(limits)))


@contextmanager
def connected(scheduler: str | None, workers: int) -> Iterator[Any]:
    """A client of `scheduler`, an address or a scheduler file, or of new local `workers` on loopback alone."""
    distributed = require_extra("distributed", "batch")
    configure = require_extra("dask.config", "batch").set
    with ExitStack() as stack:
        # Dask keeps its last thousand messages for debugging, and each of ours holds a basin's record.
        stack.enter_context(configure({"distributed.admin.low-level-log-length": 0}))
        is_local = scheduler is None
        if is_local:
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
            if is_local:
                client.run(tune_this_process)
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
