"""The Jacobian of a module's outputs by its weights, and the choice of the fastest exact way to find it.

    J[n, k] = ∂ output n / ∂ weight k        e = outputs - targets

It comes from torch.func's automatic differentiation, never from finite differences. Weights are one flat vector.
`linearised` gives Jᵀ, since that way round each weight's row is contiguous and the products vectorise. It has e as
one more row, so that one product with its own transpose gives both JᵀJ and Jᵀe.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.func import functional_call, jacfwd, jacrev, vjp, vmap

from hydroke_torch.errors import HydrokeError
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

Inputs = Tensor | tuple[Tensor, ...]


def trainable(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def flat_weights(parameters: list[nn.Parameter]) -> Tensor:
    return torch.cat([weight.reshape(-1) for weight in parameters])


def set_weights(parameters: list[nn.Parameter], flat: Tensor) -> None:
    for weight, part in zip(parameters, flat.split([weight.numel() for weight in parameters]), strict=True):
        weight.copy_(part.view_as(weight))


class FunctionalJacobian:
    """The Jacobian of any module, by a `transform` of torch.func.

    `by_rows` takes each row's gradient alone. Otherwise the batch is differentiated whole.
    """

    def __init__(self, module: nn.Module, transform: Callable, by_rows: bool) -> None:
        self.module, self.transform, self.independent_rows = module, transform, by_rows
        self.weights = list(trainable(module).values())
        position = {id(weight): index for index, weight in enumerate(self.weights)}
        # Each slot once: torch's own tying does not restore a layer that is listed twice.
        self.slots = {
            name: position[id(weight)]
            for prefix, layer in module.named_modules()
            for name, weight in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
            if id(weight) in position
        }

    def outputs(self, weights: Tensor, inputs: tuple[Tensor, ...]) -> Tensor:
        parts = weights.split([weight.numel() for weight in self.weights])
        named = {name: parts[i].view(self.weights[i].shape) for name, i in self.slots.items()}
        return functional_call(self.module, named, inputs, tie_weights=False).reshape(-1).to(weights.dtype)

    def linearised(self, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor) -> Tensor:
        def twice(weights: Tensor, *inputs: Tensor) -> tuple[Tensor, Tensor]:
            outputs = self.outputs(weights, inputs)
            return outputs, outputs

        derivative = self.transform(twice, has_aux=True)
        if self.independent_rows:
            derivative = vmap(derivative, in_dims=(None, *(0 for _ in inputs)))
            inputs = tuple(part.unsqueeze(1) for part in inputs)
        slopes, outputs = derivative(weights, *inputs)
        return torch.cat([slopes.reshape(-1, len(weights)).T, outputs.reshape(1, -1) - targets])


Jacobian = LayerwiseJacobian | FunctionalJacobian


def check_targets(shape: torch.Size, targets: Tensor) -> None:
    """Refuse targets of another shape than the outputs, which broadcasting would fit without an error."""
    if not targets.numel() or [n for n in shape if n != 1] != [n for n in targets.shape if n != 1]:
        raise HydrokeError(f"The outputs have shape {tuple(shape)} and the targets {tuple(targets.shape)}.")


def choose_jacobian(
    module: nn.Module, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor
) -> Jacobian:
    """`LayerwiseJacobian` where the module's structure allows, else the first `FunctionalJacobian` that agrees with autograd."""
    if plain_stack_weights(module, inputs):
        check_targets(inputs[0].shape[:1], targets)
        return LayerwiseJacobian(module)
    outputs = module(*inputs)
    if not isinstance(outputs, Tensor):
        raise HydrokeError(f"The module must return one tensor, not {type(outputs).__name__}.")
    check_targets(outputs.shape, targets)
    transforms: list[Callable] = [jacfwd, partial(jacrev, chunk_size=64)]
    if len(weights) >= targets.numel():  # forward mode takes a pass for each weight, reverse for each output
        transforms.reverse()
    candidates = [FunctionalJacobian(module, transform, by_rows=False) for transform in transforms]
    has_rows = outputs.ndim > 0 and all(part.shape[:1] == outputs.shape[:1] for part in inputs)
    if has_rows and len(outputs) > 1:
        candidates.insert(0, FunctionalJacobian(module, jacrev, by_rows=True))
    # Away from the present weights, whose zeros could hide a path between rows.
    noise = torch.randn(len(weights), generator=torch.Generator().manual_seed(0), dtype=weights.dtype)
    nearby = weights + 1e-2 * noise.to(weights) * torch.where(weights == 0, 1, weights)
    failure: Exception | None = None
    for jacobian in candidates:
        try:
            if _agrees(jacobian, nearby if jacobian.independent_rows else weights, inputs):
                return jacobian
        except (RuntimeError, ValueError, IndexError) as error:  # an operator that this transform lacks
            failure = error
    reason = failure or "its gradient is not finite, or its output is random"
    raise HydrokeError(f"torch.func cannot differentiate this module: {reason}. Train it with Adam.")


def _agrees(jacobian: FunctionalJacobian, weights: Tensor, inputs: tuple[Tensor, ...]) -> bool:
    """Whether its outputs, and one mixture of its slopes, are those of autograd."""
    if jacobian.independent_rows:
        inputs = tuple(part[:32] for part in inputs)
    outputs, pullback = vjp(lambda weights: jacobian.outputs(weights, inputs), weights)[:2]
    block = jacobian.linearised(weights, inputs, torch.zeros_like(outputs))
    mix = torch.arange(1, len(outputs) + 1).to(weights).sin()
    tolerance = torch.finfo(weights.dtype).eps ** 0.5
    pairs = ((block[-1], outputs), (block[:-1] @ mix, pullback(mix)[0]))
    return all(bool((ours - true).norm() <= tolerance * true.norm()) for ours, true in pairs)
