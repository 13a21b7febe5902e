"""Compiled kernels, cached in the user's cache folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from platformdirs import user_cache_dir


def compiled(function: Callable, reordering: bool = False) -> Any:
    """`function` under numba, for finite numbers. Where nothing is writable it is compiled in every process.

    With `reordering`, the terms of a sum may be added in any order, so that it vectorises.
    By default numba caches inside the package, where pip leaves the files behind on uninstalling.
    """
    liberties = {"nnan", "ninf", "nsz", "contract"} | ({"reassoc"} if reordering else set())
    kernel = numba.njit(function, nogil=True, fastmath=liberties, error_model="numpy")
    config: Any = numba.config
    users_choice = config.CACHE_DIR
    config.CACHE_DIR = users_choice or user_cache_dir("hydroke_torch", appauthor=False)
    try:
        with suppress(RuntimeError):
            kernel.enable_caching()  # this is when numba settles the folder
    finally:
        config.CACHE_DIR = users_choice
    return kernel
