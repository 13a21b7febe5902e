"""Settings for a process that is ours: the command's, or a local worker's. The library never makes them."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc then keeps freed memory at hand. Fetching it again costs more than a small array's arithmetic.
    "MALLOC_TOP_PAD_": str(64 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
}


def set_up_this_process() -> None:
    """Call it before torch is imported."""
    # Python would search the many objects of torch and its kin for cycles: often as they load, and again on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # On Linux, torch then asks for large tensors in huge pages, as numpy does. Small pages are slow to hand out.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


@contextmanager
def preloading_workers() -> Iterator[None]:
    """On Linux, start the process from which Dask will fork local workers, so that it imports torch while this one does."""
    with environment_restored():
        if sys.platform == "linux":
            _start_fork_server()
            os.environ["DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD"] = "forkserver"
        yield


def _start_fork_server() -> None:
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["hydroke_torch.batch.preloaded"])
    with environment_restored():
        # Left alone, it would import from the working folder first.
        os.environ |= WORKER_ENVIRONMENT | {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        forkserver.ensure_running()


@contextmanager
def environment_restored() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
