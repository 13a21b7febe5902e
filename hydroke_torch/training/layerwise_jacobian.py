"""The Jacobian of a stack of linear layers and elementwise activations with one output, found layer by layer.

It is back-propagation for each sample (Hagan & Menhaj 1994). A layer has sources x, units z = W x + b and an
activation f. Its slopes δ = ∂ output / ∂ z follow from those of the next layer:

    δ = f'(z) (W_nextᵀ δ_next)        ∂ output / ∂ W[i, j] = δ[i] x[j]        ∂ output / ∂ b[i] = δ[i]

So each row of the Jacobian is the product of two *factors*, a slope and a source, and on the CPU compiled kernels
sum JᵀJ straight from those. `torch.func.jvp` gives f'. (`vjp` would do, but its first call spends a second importing
torch's compiler.)
"""

import warnings
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import jvp

from hydroke_torch.networks.mlp import MLP
from hydroke_torch.numerics import Array, compiled

_PLAIN_LAYERS = (
    *(nn.Linear, nn.Identity, nn.Sigmoid, nn.Tanh),
    *(nn.ReLU, nn.GELU, nn.ELU, nn.SiLU, nn.Softplus, nn.LeakyReLU),
)
_ANY_ROWS = (torch.empty(0, 0),)
_ONES, _ERRORS = 0, 1
"""The first two factors: the source of every bias, and the errors."""

SAMPLES = 288
"""The samples whose Jacobian is formed at a time. Not a power of two, which would make the rows collide in the cache."""
TALL, WIDE = 4, 3
"""The shape of a tile of JᵀJ. Its twelve sums and the rows that go into them just fill sixteen vector registers."""
PANEL = 16 * TALL * WIDE
"""The rows that stay in the second-level cache while the others pass by."""
_LINE = 8
"""Numbers in a cache line."""

_summing = partial(compiled, reordering=True)


def plain_stack_weights(module: nn.Module, inputs: tuple[Tensor, ...] = _ANY_ROWS) -> list[nn.Parameter]:
    """The module's weights if it is a stack of linear layers and elementwise activations with one output, else none.

    Exact types only: a subclass, a hook or a shared weight could change what a layer computes.
    """
    if type(module) not in (MLP, nn.Sequential) or len(inputs) != 1 or inputs[0].ndim != 2:
        return []
    layers = [layer for layer in module._modules.values() if layer is not None]
    linear = [layer for layer in layers if type(layer) is nn.Linear]
    # By name, since pruning or a parametrisation can leave the bias registered first.
    named = (layer._parameters.get(name) for layer in linear for name in ("weight", "bias"))
    weights = [weight for weight in named if weight is not None and weight.requires_grad]
    plain = (
        bool(linear)
        and layers[0] is linear[0]
        and linear[-1].out_features == 1
        and not module._parameters
        and len(set(layers)) == len(layers)
        and len(set(map(id, weights))) == 2 * len(linear)
        and all(type(layer) in _PLAIN_LAYERS for layer in layers)
        and not any(part._forward_hooks or part._forward_pre_hooks for part in (module, *layers))
    )
    return weights if plain else []


class _Linear(NamedTuple):
    """Where a layer's weights lie in the flat vector, and its sources and its units' slopes among the factors."""

    matrix: range
    bias: range
    sources: range
    slopes: range

    def apply(self, weights: Array, values: Array) -> tuple[Array, Array]:
        """Its output, and its matrix."""
        matrix = weights[..., _span(self.matrix)].reshape(*weights.shape[:-1], len(self.bias), -1)
        if isinstance(weights, np.ndarray):
            each, values = weights.reshape(-1, weights.shape[-1]), np.ascontiguousarray(values)
            return _affine(each, self.matrix.start, len(self.bias), values), matrix
        return (matrix @ values).add_(weights[..., _span(self.bias), None]), matrix


class LayerwiseJacobian:
    """The Jacobian of a module that `plain_stack_weights` accepts.

    Tensors of `weights` may have leading axes, for several networks of one shape. In `outputs` an array may have one
    too, and each network then takes its equal share of the rows, in order.
    """

    independent_rows = True

    def __init__(self, module: nn.Module) -> None:
        _prepare_forward_mode()
        self.layers: list[_Linear | nn.Module] = []
        weight, factor = 0, _ERRORS + 1
        for layer in module.children():
            if not isinstance(layer, nn.Linear):
                self.layers.append(layer)
                continue
            matrix = range(weight, weight + layer.weight.numel())
            bias = range(matrix.stop, matrix.stop + layer.out_features)
            sources = range(factor, factor + layer.in_features)
            slopes = range(sources.stop, sources.stop + layer.out_features)
            self.layers.append(_Linear(matrix, bias, sources, slopes))
            weight, factor = bias.stop, slopes.stop
        self._factor_count = factor
        self._layout = _layout([layer for layer in self.layers if isinstance(layer, _Linear)])
        by_place = torch.from_numpy(self._layout[1:3, self._layout[3].argsort()])
        self._sources, self._slopes = by_place.to(next(module.parameters()).device)

    def outputs(self, weights: Array, inputs: tuple[Array, ...]) -> Array:
        values = inputs[0].mT
        for layer in self.layers:
            if isinstance(layer, _Linear):
                values = layer.apply(weights, values)[0]
            else:
                values = _like(values, layer.forward(_as_tensor(values)))
        return values[..., 0, :]

    def linearised(self, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor) -> Tensor:
        factors = self._factors(weights, inputs[0], targets)
        return factors.index_select(-2, self._slopes).mul_(factors.index_select(-2, self._sources))

    def products(
        self, weights: np.ndarray, inputs: tuple[np.ndarray, ...], targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`linearised` times its own transpose, and the errors."""
        factors = self._factors(weights, inputs[0], targets)
        return symmetric_product(factors, self._layout), factors[_ERRORS]

    def _factors(self, weights: Array, inputs: Array, targets: Array) -> Array:
        """Rows of samples, of which each row of `linearised` is the product of two."""
        shape = (*weights.shape[:-1], self._factor_count, len(inputs))
        factors: Array = weights.new_empty(shape) if isinstance(weights, Tensor) else np.empty(shape)
        values, derivatives = inputs.T, []
        for layer in self.layers:
            if isinstance(layer, _Linear):
                factors[..., _span(layer.sources), :] = values
                values, derivative = layer.apply(weights, values)
            else:
                given = _as_tensor(values)
                both = jvp(layer.forward, (given,), (torch.ones_like(given),))
                values, derivative = _like(values, both[0]), _like(values, both[1])
            derivatives.append(derivative)
        factors[..., _ONES, :] = 1
        factors[..., _ERRORS, :] = values[..., 0, :] - targets
        slope = factors[..., _ONES, None, :1]  # the same for every sample, until an activation
        for layer, derivative in zip(self.layers[::-1], derivatives[::-1], strict=True):
            if not isinstance(layer, _Linear):
                derivative *= slope
                slope = derivative
                continue
            factors[..., _span(layer.slopes), :] = slope
            if layer is not self.layers[0]:
                slope = derivative.mT * slope if len(layer.bias) == 1 else derivative.mT @ slope
        return factors


@cache
def _prepare_forward_mode() -> None:
    """torch's first jvp warns about torch's own internals. Get that over with quietly."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torch")
        jvp(torch.neg, (torch.ones(1),), (torch.ones(1),))


@compiled
def _affine(weights: np.ndarray, start: int, units: int, values: np.ndarray) -> np.ndarray:
    """matrix @ values + bias, of the layer at `start` in each row of `weights`, on that network's share of the samples.

    For so thin a matrix, BLAS spends longer on packing than on the product.
    """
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


def _span(rows: range) -> slice:
    return slice(rows.start, rows.stop)


def _as_tensor(values: Array) -> Tensor:
    return values if isinstance(values, Tensor) else torch.from_numpy(values)


def _like(kind: Array, values: Tensor) -> Array:
    return values if isinstance(kind, Tensor) else values.numpy()


def _layout(layers: list[_Linear]) -> np.ndarray:
    """The layer, source, unit and place of each weight, as `symmetric_product` takes them. The errors come last."""
    columns = [(len(layers), _ONES, _ERRORS, layers[-1].bias.stop)]
    for number, layer in enumerate(layers):
        places = iter(layer.matrix)
        for slope, bias in zip(layer.slopes, layer.bias, strict=True):
            columns += [(number, source, slope, next(places)) for source in layer.sources]
            columns.append((number, _ONES, slope, bias))
    return np.array(sorted(columns)).T.copy()


@_summing
def symmetric_product(factors: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """A Aᵀ, where A is `linearised`: A[place] = factors[unit] * factors[source].

    The Jacobian is formed a few hundred samples at a time and used while it is in the cache, so it never reaches memory.
    Within a layer, two weights' product stays the same when they swap units, so only one of each such pair is summed.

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
