"""Stretches of days."""

import numpy as np


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and stop of each stretch of True."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], np.asarray(mask, dtype=int), [0]])))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def long_runs(mask: np.ndarray, shortest: int) -> list[slice]:
    return [slice(start, stop) for start, stop in runs(mask) if stop - start >= shortest]


def days(count: int) -> str:
    return f"{count:,} day{'' if count == 1 else 's'}"
