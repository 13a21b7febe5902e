"""A plain stack on the CPU in float64: its outputs and its JᵀJ by compiled kernels. layerwise_jacobian.py has the equations.

A small network's step is mostly the overhead of calls, so all but the activations and their slopes is compiled.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.numerics import aligned_zeros, compiled
from hydroke_torch.training.layerwise_jacobian import Linear, layout_of, linear_layers, with_slope

SAMPLES = 288
"""The samples whose Jacobian is formed at a time. Not a power of two, which would make the rows collide in the cache."""
TALL, WIDE = 4, 3
"""The shape of a tile of JᵀJ. Its twelve sums and the rows that go into them just fill sixteen vector registers."""
PANEL = 16 * TALL * WIDE
"""The rows that stay in the second-level cache while the others pass by."""

_summing = partial(compiled, reordering=True)


def can_compile(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float64


class CompiledStack:
    """`LayerwiseJacobian` for numpy arrays. It is fastest with inputs that have been through `by_columns`."""

    independent_rows = True

    def __init__(self, module: nn.Module) -> None:
        linear = linear_layers(module)
        following: list[list[nn.Module]] = []
        for layer in module.children():
            if isinstance(layer, nn.Linear):
                following.append([])
            else:
                following[-1].append(layer)
        self.layers = list(zip(linear, map(_in_turn, following), strict=True))
        self._plan = _plan(linear)
        self._ones: dict[tuple[int, ...], Tensor] = {}

    def outputs(self, weights: np.ndarray, inputs: tuple[np.ndarray, ...]) -> np.ndarray:
        """With a row of `weights` for each of several networks, each takes its equal share of the inputs, in order."""
        values = np.ascontiguousarray(inputs[0].T)
        for layer, activation in self.layers:
            values = _applied(layer, weights, values)
            if activation:
                values = activation(torch.from_numpy(values)).numpy()
        return values[0]

    def products(
        self, weights: np.ndarray, inputs: tuple[np.ndarray, ...], targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`LayerwiseJacobian.linearised` times its own transpose, and the errors."""
        values, sources, derivatives = np.ascontiguousarray(inputs[0].T), [], []
        for layer, activation in self.layers:
            sources.append(values)
            values = _applied(layer, weights, values)
            if values.shape not in self._ones:
                self._ones[values.shape] = torch.from_numpy(np.ones(values.shape))
            derivative = self._ones[values.shape]
            if activation:
                activated, derivative = with_slope(activation, torch.from_numpy(values), derivative)
                values = activated.numpy()
            derivatives.append(derivative.numpy())
        errors = values[0] - targets
        return _symmetric_product(weights, tuple(sources), tuple(derivatives), errors, *self._plan), errors


def _applied(layer: Linear, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The layer's output. The kernels check no bounds, so what they are given is checked here."""
    if len(values) != len(layer.sources):
        raise HydrokeError(f"A layer that takes {len(layer.sources)} inputs is given {len(values)}.")
    if weights.shape[-1] < layer.bias.stop:
        raise HydrokeError("A linear layer must have one bias for each of its outputs.")
    return _affine(weights, layer.matrix.start, len(layer.bias), values)


def _in_turn(activations: list[nn.Module]) -> Callable[[Tensor], Tensor] | None:
    """The activations that follow a layer as one function, which leaves its argument as it is."""
    if len(activations) == 1 and not getattr(activations[0], "inplace", False):
        return activations[0].forward
    return partial(_on_a_copy, nn.Sequential(*activations)) if activations else None


def _on_a_copy(activations: nn.Sequential, values: Tensor) -> Tensor:
    return activations(values.clone())


@lru_cache(16)
def _plan(layers: tuple[Linear, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last arguments of `_symmetric_product`."""
    starts, layout = np.array([one.matrix.start for one in layers]), layout_of(layers)
    return starts, layout, _needed_tiles(layout[0], layout[2])


def by_columns(table: np.ndarray) -> np.ndarray:
    """`np.asfortranarray`, in half the time."""
    return table if table.flags.f_contiguous else _transposed(np.ascontiguousarray(table)).T


@compiled
def _transposed(table: np.ndarray) -> np.ndarray:
    turned = np.empty((table.shape[1], len(table)))
    for first in range(0, len(table), SAMPLES):
        for column in range(table.shape[1]):
            for row in range(np.uint64(first), np.uint64(min(first + SAMPLES, len(table)))):
                turned[column, row] = table[row, column]
    return turned


@compiled
def _affine(weights: np.ndarray, start: int, units: int, values: np.ndarray) -> np.ndarray:
    """matrix @ values + bias, of the layer at `start` in each row of `weights`, on that network's share of the samples.

    For so thin a matrix, BLAS spends longer on packing than on the product.
    """
    weights = weights.reshape(-1, weights.shape[-1])
    sources, share = len(values), values.shape[1] // len(weights)
    output = np.empty((units, values.shape[1]))
    for network, own in enumerate(weights):
        end = (network + 1) * share
        for first in range(end - share, end, SAMPLES):
            samples = range(np.uint64(first), np.uint64(min(first + SAMPLES, end)))  # unsigned, to vectorise
            for unit in range(units):
                row, bias = start + unit * sources, own[start + units * sources + unit]
                for n in samples:
                    output[unit, n] = bias
                for k in range(0, sources - 1, 2):  # two at a time, which halves the stores
                    one, other = own[row + k], own[row + k + 1]
                    for n in samples:
                        output[unit, n] = output[unit, n] + one * values[k, n] + other * values[k + 1, n]
                if sources % 2:
                    last = own[row + sources - 1]
                    for n in samples:
                        output[unit, n] += last * values[sources - 1, n]
    return output


@_summing
def _symmetric_product(
    weights: np.ndarray,
    sources: tuple[np.ndarray, ...],
    derivatives: tuple[np.ndarray, ...],
    errors: np.ndarray,
    starts: np.ndarray,
    layout: np.ndarray,
    tiles: np.ndarray,
) -> np.ndarray:
    """JᵀJ with the errors as J's last column, from each layer's `sources` and its activation's `derivatives`.

    The Jacobian is formed a few hundred samples at a time and used while it is in the cache, so it never reaches memory.
    Its rows follow `layout`: each layer has its slopes, which are the rows of its biases, and then those times each source.
    Within a layer, two weights' product stays the same when they swap units, so only one of each such pair is summed.

    `starts` is where each layer starts, among the weights and among the rows alike.
    """
    layer, unit, place = layout[0], layout[2], layout[3]
    count, last = len(place), len(sources) - 1
    padded = -(-count // (TALL * WIDE)) * TALL * WIDE
    rows, sums = aligned_zeros(padded * SAMPLES).reshape(padded, SAMPLES), np.zeros((padded, padded))
    for first in range(0, len(errors), SAMPLES):
        span, offset = np.uint64(min(SAMPLES, len(errors) - first)), np.uint64(first)
        if span < SAMPLES:
            rows[:] = 0.0
        for n in range(span):
            rows[count - 1, n] = errors[offset + n]
        for depth in range(last, -1, -1):
            given, derivative, start = sources[depth], derivatives[depth], starts[depth]
            units = len(derivative)
            for i in range(units):
                slope = start + i
                for n in range(span):
                    rows[slope, n] = depth == last
                for j in range(len(derivatives[depth + 1]) if depth < last else 0):
                    later, weight = starts[depth + 1] + j, weights[starts[depth + 1] + j * units + i]
                    for n in range(span):
                        rows[slope, n] += weight * rows[later, n]
                for n in range(span):
                    rows[slope, n] *= derivative[i, offset + n]
            for k in range(len(given)):
                for slope in range(start, start + units):
                    row = slope + (k + 1) * units
                    for n in range(span):
                        rows[row, n] = rows[slope, n] * given[k, offset + n]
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
    """Add the rows' products to each tile of `sums`. Written out, since the compiler keeps only named sums in registers."""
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
