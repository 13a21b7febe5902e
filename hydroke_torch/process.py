"""Settings for a process that is ours: the command's, or a local worker's. The library never makes them."""

import atexit
import gc
import os


def set_up_this_process() -> None:
    """Call it before torch is imported."""
    # Python would search the many objects of torch and its kin for cycles: often as they load, and again on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # On Linux, torch then asks for large tensors in huge pages, as numpy does. Small pages are slow to hand out.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
