"""The Jacobian of a stack of linear layers and elementwise activations with one output, found layer by layer.

It is back-propagation for each sample (Hagan & Menhaj 1994). A layer has sources x, units z = W x + b and an
activation f. Its slopes δ = ∂ output / ∂ z follow from those of the next layer:

    δ = f'(z) (W_nextᵀ δ_next)        ∂ output / ∂ W[i, j] = δ[i] x[j]        ∂ output / ∂ b[i] = δ[i]

So each row of the Jacobian is the product of two *factors*, a slope and a source, and on the CPU compiled_stack.py
sums JᵀJ straight from those. `torch.func.jvp` gives f'. (`vjp` would do, but its first call spends a second importing
torch's compiler.)
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import jvp

from hydroke_torch.networks.mlp import MLP

_PLAIN_LAYERS = (
    *(nn.Linear, nn.Identity, nn.Sigmoid, nn.Tanh),
    *(nn.ReLU, nn.GELU, nn.ELU, nn.SiLU, nn.Softplus, nn.LeakyReLU),
)
_ANY_ROWS = (torch.empty(0, 0),)
_ONES, _ERRORS = 0, 1
"""The first two factors: the source of every bias, and the errors."""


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
        and not has_hooks(module, *layers)
    )
    return weights if plain else []


def has_hooks(*modules: nn.Module) -> bool:
    return any(module._forward_hooks or module._forward_pre_hooks for module in modules)


class Linear(NamedTuple):
    """Where a layer's weights lie in the flat vector, and its sources and its units' slopes among the factors."""

    matrix: range
    bias: range
    sources: range
    slopes: range

    def apply(self, weights: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Its output, and its matrix."""
        matrix = weights[..., _span(self.matrix)].reshape(*weights.shape[:-1], len(self.bias), -1)
        return (matrix @ values).add_(weights[..., _span(self.bias), None]), matrix


def linear_layers(module: nn.Module) -> tuple[Linear, ...]:
    layers, weight, factor = [], 0, _ERRORS + 1
    for layer in module.children():
        if isinstance(layer, nn.Linear):
            units, inputs = layer.weight.shape
            matrix = range(weight, weight + units * inputs)
            bias = range(matrix.stop, matrix.stop + units)
            sources = range(factor, factor + inputs)
            slopes = range(sources.stop, sources.stop + units)
            layers.append(Linear(matrix, bias, sources, slopes))
            weight, factor = bias.stop, slopes.stop
    return tuple(layers)


def layout_of(layers: tuple[Linear, ...]) -> np.ndarray:
    """Rows of the layer, source, unit and place of each weight, with the columns sorted in that order. The errors come last."""
    columns = [(len(layers), _ONES, _ERRORS, layers[-1].bias.stop)]
    for number, layer in enumerate(layers):
        places = iter(layer.matrix)
        for slope, bias in zip(layer.slopes, layer.bias, strict=True):
            columns += [(number, source, slope, next(places)) for source in layer.sources]
            columns.append((number, _ONES, slope, bias))
    return np.array(sorted(columns)).T.copy()


class LayerwiseJacobian:
    """The Jacobian of a module that `plain_stack_weights` accepts.

    `weights` may have leading axes, for several networks of one shape.
    """

    independent_rows = True

    def __init__(self, module: nn.Module) -> None:
        linear = linear_layers(module)
        each = iter(linear)
        self.layers = [next(each) if isinstance(layer, nn.Linear) else layer for layer in module.children()]
        self._factor_count, layout = linear[-1].slopes.stop, layout_of(linear)
        by_place = torch.from_numpy(layout[1:3, layout[3].argsort()])
        self._sources, self._slopes = by_place.to(next(module.parameters()).device)

    def outputs(self, weights: Tensor, inputs: tuple[Tensor, ...]) -> Tensor:
        values = inputs[0].mT
        for layer in self.layers:
            values = layer.apply(weights, values)[0] if isinstance(layer, Linear) else layer.forward(values)
        return values[..., 0, :]

    def linearised(self, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor) -> Tensor:
        factors = self._factors(weights, inputs[0], targets)
        return factors.index_select(-2, self._slopes).mul_(factors.index_select(-2, self._sources))

    def _factors(self, weights: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Rows of samples, of which each row of `linearised` is the product of two."""
        factors = weights.new_empty(*weights.shape[:-1], self._factor_count, len(inputs))
        values, derivatives = inputs.T, []
        for layer in self.layers:
            if isinstance(layer, Linear):
                factors[..., _span(layer.sources), :] = values
                values, derivative = layer.apply(weights, values)
            else:
                values, derivative = with_slope(layer.forward, values, torch.ones_like(values))
            derivatives.append(derivative)
        factors[..., _ONES, :] = 1
        factors[..., _ERRORS, :] = values[..., 0, :] - targets
        slope = factors[..., _ONES, None, :1]  # the same for every sample, until an activation
        for layer, derivative in zip(self.layers[::-1], derivatives[::-1], strict=True):
            if not isinstance(layer, Linear):
                derivative *= slope
                slope = derivative
                continue
            factors[..., _span(layer.slopes), :] = slope
            if layer is not self.layers[0]:
                slope = derivative.mT * slope if len(layer.bias) == 1 else derivative.mT @ slope
        return factors


def with_slope(activation: Callable[[Tensor], Tensor], values: Tensor, ones: Tensor) -> tuple[Tensor, Tensor]:
    """f and f' of the `values`."""
    _prepare_forward_mode()
    return jvp(activation, (values,), (ones,))[:2]


@cache
def _prepare_forward_mode() -> None:
    """torch's first jvp warns about torch's own internals. Get that over with quietly."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torch")
        jvp(torch.neg, (torch.ones(1),), (torch.ones(1),))


def _span(rows: range) -> slice:
    return slice(rows.start, rows.stop)
