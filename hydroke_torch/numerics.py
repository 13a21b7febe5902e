"""Fast arithmetic: compiled kernels, and products and damped solves by whichever library suits the device."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import torch
from platformdirs import user_cache_dir
from scipy.linalg.lapack import dposv, dpotrf, dtrtri
from torch import Tensor

Array = Any
"""A tensor, or on the CPU a float64 numpy array, whose small operations cost less."""
_LINE = 8
"""Numbers in a cache line."""


def compiled(function: Callable, reordering: bool = False) -> Any:
    """`function` under numba, for finite numbers. Where nothing is writable it is compiled in every process.

    With `reordering`, the terms of a sum may be added in any order, so that it vectorises.
    By default numba caches inside the package, where pip leaves the files behind on uninstalling.
    """
    liberties = {"nnan", "ninf", "nsz", "contract"}
    if reordering:
        liberties.add("reassoc")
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


@compiled
def aligned_zeros(count: int) -> np.ndarray:
    """Zeros that start on a cache line. A vector that straddles two lines takes twice as long."""
    space = np.zeros(count + _LINE)
    first = _LINE - np.int64(space.ctypes.data) // 8 % _LINE
    return space[first : first + count]


def product(first: Tensor, second: Tensor) -> Tensor:
    """first @ second. On the CPU numpy is faster for thin matrices, and sees when the product is symmetric."""
    return torch.from_numpy(first.numpy() @ second.numpy()) if first.is_cpu else first @ second


def selected(values: Tensor, axis: int, places: Tensor) -> Tensor:
    """`index_select`, which is slow along the axis on which the values lie together."""
    places = places.to(values.device)
    if values.ndim == 2 and values.stride(axis) == 1:
        rows = values.movedim(axis, 1)
        return rows.gather(1, places.expand(len(rows), -1)).movedim(1, axis)
    return values.index_select(axis, places)


def gram(rows: Tensor) -> Tensor:
    """rows @ rowsᵀ."""
    return product(rows, rows.mT)


def damped_factor(matrix: Tensor, amount: float | Tensor) -> tuple[Tensor, Tensor]:
    """The Cholesky factor of matrix + amount I, and a non-zero flag where there is none."""
    matrix = matrix.clone()
    matrix.diagonal(dim1=-2, dim2=-1).add_(amount)
    return torch.linalg.cholesky_ex(matrix)


def solve_damped(matrix: Array, damping: float, vector: Array) -> Array:
    """Solve (matrix + damping I) x = vector. Zero where that is numerically singular."""
    if isinstance(matrix, np.ndarray):
        _, solution, failed = dposv(_damped(matrix, damping), vector, overwrite_a=True)
        return np.zeros_like(vector) if failed else solution
    factor, failed = damped_factor(matrix, damping)
    return torch.where(failed == 0, torch.cholesky_solve(vector[:, None], factor)[:, 0], 0)


def inverse_trace(matrix: Array, amount: Any) -> Any:
    """The trace of the inverse of matrix + amount I. NaN where that is numerically singular."""
    if isinstance(matrix, np.ndarray):
        factor, failed = dpotrf(_damped(matrix, amount), overwrite_a=True)
        return np.nan if failed else np.square(dtrtri(factor, overwrite_c=True)[0]).sum()
    factor, failed = damped_factor(matrix, amount[..., None] if isinstance(amount, Tensor) else amount)
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    trace = torch.linalg.solve_triangular(factor, identity, upper=False).square().sum((-2, -1))
    return torch.where(failed == 0, trace, torch.nan)


def _damped(matrix: np.ndarray, amount: float) -> np.ndarray:
    """matrix + amount I, as a copy for LAPACK to overwrite. At these sizes a wrapper would cost more than LAPACK does."""
    damped = matrix.copy()
    damped.ravel()[:: len(damped) + 1] += amount
    return damped.T
