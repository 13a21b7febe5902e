"""Dask: finding or starting workers, handing them jobs a few at a time, and finding out which job kills its worker."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from hydroke_torch.errors import HydrokeError, require_extra, require_within
from hydroke_torch.process import WORKER_ENVIRONMENT, environment_restored, set_up_this_process
from hydroke_torch.runtime import resolve_device

BYTES_PER_WORKER, GPU_BYTES_PER_WORKER = 1.5e9, 8e9
CONNECT_SECONDS = 15
SCHEDULER_FILE_SECONDS = 120
RESTART_SECONDS = 90
"""How long a batch waits for a dead local worker to be replaced."""
_LOCAL_SETTINGS = {
    # In place of Dask's own, with which a worker hands freed memory back at once.
    "distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT,
    # Dask retires a worker for good if it is absent this long after any death, even by a second death.
    "distributed.deploy.lost-worker-timeout": "365 days",
    # A basin that is blamed for two deaths is tried again alone, so more tries here would only cost time.
    "distributed.scheduler.allowed-failures": 1,
    # These feed a dashboard that is not running.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}

RESULT_SECONDS = 60
_GO_ON = "Finished basins are saved: run this again to go on."

Job = Callable[[], Any]


def local_workers(scheduler: str | None, workers: int | None, device: str) -> int:
    """How many processes to start here. With someone's `scheduler`, none."""
    require_extra("distributed", "batch")
    if scheduler is not None:
        if workers is not None:
            raise HydrokeError("A scheduler has its own workers: give --scheduler or --workers, not both.")
        return 0
    resolved = resolve_device(device)
    workers = default_workers(resolved) if workers is None else workers
    require_within("workers", workers, 1, 1024)
    return workers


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
            stack.enter_context(environment_restored())  # Dask sets its workers' variables in this process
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
                client.run(set_up_this_process)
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


class DaskQueue:
    """Runs jobs on `client`, and calls `collect` with each one's number and its result or exception.

    With `patience`, a cluster that has had no worker for that many seconds is an error.
    """

    def __init__(self, client: Any, collect: Callable[[int, Any], None], patience: float | None) -> None:
        self.client, self.collect, self.patience = client, collect, patience
        self.running: dict[Any, int] = {}
        self.killed: list[int] = []
        self.workers_last_seen = time.monotonic()

    def run(self, numbers: Iterable[int], job_of: Callable[[int], Job | None]) -> None:
        """`job_of` is asked as workers come free, so that few records are in memory. None means no job."""
        from distributed.client import ClosedClientError

        try:
            self._run_together(numbers, job_of)
            # Dask blames a death on every job that the worker held, queued or running. Alone, there is no doubt.
            suspects, self.killed = self.killed, []
            for number in suspects:
                self._run_together([number], job_of)
        except (CancelledError, ClosedClientError, OSError):
            raise HydrokeError(f"The Dask scheduler was lost. {_GO_ON}") from None
        for number in self.killed:
            died = HydrokeError("Every worker that tried this basin died, perhaps for lack of memory.")
            self.collect(number, died)

    def _run_together(self, numbers: Iterable[int], job_of: Callable[[int], Job | None]) -> None:
        for number in numbers:
            if (job := job_of(number)) is None:
                continue
            # One job more than there are workers, so that an adaptive cluster sees a reason to grow.
            while self.running and len(self.running) > self._count_workers():
                self._collect_finished()
            self.running[self.client.submit(job, pure=False)] = number
        while self.running:
            self._count_workers()
            self._collect_finished()

    def _count_workers(self) -> int:
        count = len(self.client.nthreads())
        if count:
            self.workers_last_seen = time.monotonic()
        elif self.patience is not None and time.monotonic() - self.workers_last_seen > self.patience:
            raise HydrokeError(f"The workers died, and none came back in {self.patience:g} seconds. {_GO_ON}")
        return count

    def _collect_finished(self) -> None:
        from distributed import KilledWorker, wait

        finished: set[Any] = set()
        with suppress(TimeoutError):  # to look again for workers that have joined or gone
            finished = wait(list(self.running), timeout=1, return_when="FIRST_COMPLETED").done
        for future in finished:
            try:
                outcome = future.result(timeout=RESULT_SECONDS)
            except Exception as error:
                if future.status == "error":
                    outcome = error
                elif isinstance(error, TimeoutError):
                    continue  # its worker died before handing the result over, and Dask runs it again
                else:
                    raise
            number = self.running.pop(future)
            future.release()
            if isinstance(outcome, KilledWorker):
                self.killed.append(number)
            else:
                self.collect(number, outcome)
