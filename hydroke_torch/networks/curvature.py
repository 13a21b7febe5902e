"""JᵀJ on the CPU for a stack of linear layers, where a weight's derivative is its unit's slope times its source.

The Jacobian is formed a few hundred samples at a time and used while it is in the cache, so it never reaches memory.
Within a layer, two weights' product stays the same when they swap units, so only one of each such pair is summed.
"""

from functools import partial

import numpy as np

from hydroke_torch.compiling import compiled

SAMPLES = 288
"""Formed at a time. Not a power of two, which would make the rows collide in the cache."""
TALL, WIDE = 4, 3
"""A tile's twelve sums and the rows that feed them just fill sixteen vector registers."""
PANEL = 16 * TALL * WIDE
"""So many rows stay in the second-level cache while the others pass by."""
_LINE = 8
"""Numbers in a cache line."""

_summing = partial(compiled, reordering=True)


@_summing
def symmetric_product(factors: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """J Jᵀ, where J[place] = factors[unit] * factors[source].

    `layout` has the rows layer, source, unit and place, and its columns are sorted in that order.
    """
    layer, source, unit, place = layout[0], layout[1], layout[2], layout[3]
    count = len(place)
    padded = -(-count // (TALL * WIDE)) * TALL * WIDE
    space, sums = np.zeros(padded * SAMPLES + _LINE), np.zeros((padded, padded))
    aligned = _LINE - np.int64(space.ctypes.data) // 8 % _LINE
    rows = space[aligned : aligned + padded * SAMPLES].reshape(padded, SAMPLES)
    tiles = _needed_tiles(layer, unit)
    for first in range(0, factors.shape[1], SAMPLES):
        span = min(SAMPLES, factors.shape[1] - first)
        for i in range(count):
            row, one, other = rows[i], factors[unit[i], first:], factors[source[i], first:]
            for n in range(span):
                row[n] = one[n] * other[n]
            row[span:] = 0.0
        _add_tiles(sums, rows, tiles)
    product = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            swap = max(unit[j] - unit[i], 0) if layer[i] == layer[j] else 0
            product[place[i], place[j]] = product[place[j], place[i]] = sums[i + swap, j - swap]
    return product


@compiled
def _needed_tiles(layer: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The corners of the tiles of the lower triangle, panel by panel, but for those that a swap of units gives."""
    count = len(unit)
    tiles, found = np.empty(((count // TALL + 1) * (count // WIDE + 1), 2), np.uint32), 0
    for panel in range(0, count, PANEL):
        for i in range(panel, count, TALL):
            last = min(i + TALL, count) - 1
            for j in range(panel, min(panel + PANEL, last + 1), WIDE):
                if layer[j] != layer[last] or unit[i : i + TALL].max() >= unit[j : j + WIDE].min():
                    tiles[found, 0], tiles[found, 1] = i, j
                    found += 1
    return tiles[:found]


@_summing
def _add_tiles(sums: np.ndarray, rows: np.ndarray, tiles: np.ndarray) -> None:
    """Written out, since the compiler keeps only named sums in registers."""
    for tile in range(len(tiles)):
        i, j = tiles[tile, 0], tiles[tile, 1]
        ax = ay = az = bx = by = bz = cx = cy = cz = dx = dy = dz = 0.0
        for n in range(rows.shape[1]):
            a, b, c, d = rows[i, n], rows[i + 1, n], rows[i + 2, n], rows[i + 3, n]
            x, y, z = rows[j, n], rows[j + 1, n], rows[j + 2, n]
            ax, ay, az = ax + a * x, ay + a * y, az + a * z
            bx, by, bz = bx + b * x, by + b * y, bz + b * z
            cx, cy, cz = cx + c * x, cy + c * y, cz + c * z
            dx, dy, dz = dx + d * x, dy + d * y, dz + d * z
        for down, along in enumerate(((ax, ay, az), (bx, by, bz), (cx, cy, cz), (dx, dy, dz))):
            sums[i + down, j] += along[0]
            sums[i + down, j + 1] += along[1]
            sums[i + down, j + 2] += along[2]
