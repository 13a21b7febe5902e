"""Handing jobs to Dask's workers, a few at a time, and finding out which job kills its worker."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from hydroke_torch.errors import HydrokeError

RESULT_SECONDS = 60
_GO_ON = "Finished basins are saved: run this again to go on."

Job = Callable[[], Any]


class Spreader:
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
