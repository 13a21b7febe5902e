"""Levenberg-Marquardt for any module, with or without Bayesian regularisation."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.graph import increment_version

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.calling import in_mode
from hydroke_torch.numerics import Array, gram, inverse_trace, solve_damped
from hydroke_torch.training.compiled_stack import CompiledStack, by_columns, can_compile
from hydroke_torch.training.jacobian import (
    Inputs,
    Jacobian,
    check_targets,
    choose_jacobian,
    flat_weights,
    set_weights,
    trainable,
)
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

MAX_WEIGHTS = 10_000
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-20, 1e10
LEAST_RELIEF = 1 / 3
FIRST_PENALTY = 1e-2
STALLED = "no step lowers the error"


class LevenbergMarquardt:
    """The Levenberg-Marquardt optimizer (Marquardt 1963) of a module's squared error. A worse step is never kept.

    With weights w, the n errors e = outputs - targets, their Jacobian J, the damping μ and the penalty λ:

        cost = eᵀe + λ wᵀw
        (JᵀJ + (μ + λ) I) d = -(Jᵀe + λ w)        the step is from w to w + d

    Unlike Marquardt's, the damping is the same for every weight, and follows Nielsen (1999). Until the cost falls,
    μ is multiplied by 2, then 4, then 8 and so on. After that, with ρ the fall over what the linear model predicted:

        μ = μ max(1/3, 1 - (2ρ - 1)³)

    λ is zero unless `bayesian`. Then it starts at 0.01, and is estimated again before each step (MacKay 1992;
    Foresee & Hagan 1997, whose α / β it is). γ counts the weights that the data determine:

        γ = the number of weights - λ trace((JᵀJ + λ I)⁻¹)
        λ = γ eᵀe / ((n - γ) wᵀw)

    The module runs in evaluation mode, since the error must not be random. `history` lists every step, and
    `stop_reason` is None until a step finds no way down.

    Args:
        module: Any module of up to 10,000 weights. Its weights are changed in place.
        damping: The first μ.
        bayesian: Add λ wᵀw, and estimate λ again at each step.
        memory_mb: The most of the Jacobian that is held at once.

    Example:
        >>> optimizer = hk.LevenbergMarquardt(hk.MLP(6, 4, 1), bayesian=True)
        >>> mean_squared_error = optimizer.step(inputs, targets)
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        damping: float = FIRST_DAMPING,
        bayesian: bool = False,
        memory_mb: float = 32,
    ) -> None:
        count = sum(weight.numel() for weight in trainable(module).values())
        if not count:
            raise HydrokeError("The module has no weights to train.")
        if count > MAX_WEIGHTS:
            raise HydrokeError(
                f"Levenberg-Marquardt takes up to {MAX_WEIGHTS:,} weights. This network has {count:,}, and its "
                f"JᵀJ would need {8e-9 * count**2:.1f} GB. Train it with Adam."
            )
        if damping <= 0 or memory_mb <= 0:
            raise HydrokeError("damping and memory_mb must be above zero.")
        self.module, self.damping, self.memory_mb = module, damping, memory_mb
        self.penalty = FIRST_PENALTY if bayesian else 0.0
        self.history: list[dict[str, float]] = []
        self.stop_reason: str | None = None
        self.jacobian: Jacobian | CompiledStack | None = None
        self._problem: object = None

    def state_dict(self) -> dict[str, Any]:
        history = [dict(row) for row in self.history]
        return {
            "damping": self.damping,
            "penalty": self.penalty,
            "history": history,
            "stop": self.stop_reason,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.damping, self.penalty, self.stop_reason = state["damping"], state["penalty"], state["stop"]
        self.history = [dict(row) for row in state["history"]]

    def step(self, inputs: Inputs, targets: Tensor) -> Tensor:
        """Take one step on the whole batch, and return the mean squared error after it."""
        inputs = inputs if isinstance(inputs, tuple) else (inputs,)
        plain = plain_stack_weights(self.module, inputs)
        parameters = plain or list(trainable(self.module).values())
        first, sizes = parameters[0], [weight.numel() for weight in parameters]
        layers = list(self.module._modules.values()) if plain else None
        problem = sizes, [part.shape for part in (targets, *inputs)], layers, first.device, first.dtype
        if problem != self._problem:
            self.jacobian, self._problem = None, problem
        if plain and can_compile(first) and sum(sizes) <= targets.numel():
            sse = self._step_in_numpy(parameters, inputs[0], targets)
        else:
            with torch.no_grad(), nullcontext() if plain else _differentiable_evaluation(self.module):
                sse = self._step(parameters, inputs, targets)
        loss = sse / targets.numel()
        self.history.append({"loss": loss, "damping": self.damping, "penalty": self.penalty})
        return torch.scalar_tensor(loss, dtype=first.dtype, device=first.device)

    def _step(self, parameters: list[nn.Parameter], inputs: tuple[Tensor, ...], targets: Tensor) -> float:
        weights = flat_weights(parameters)
        self.jacobian = self.jacobian or choose_jacobian(self.module, weights, inputs, targets)
        inputs = (inputs[0].to(weights.dtype),) if isinstance(self.jacobian, LayerwiseJacobian) else inputs
        weights, sse = self._descend(self.jacobian, weights, inputs, targets.to(weights).reshape(-1))
        set_weights(parameters, weights)
        return sse

    def _step_in_numpy(self, parameters: list[nn.Parameter], inputs: Tensor, targets: Tensor) -> float:
        """`_step` on numpy views of the weights. A small network's step is mostly overhead, and numpy has less."""
        if self.jacobian is None:
            check_targets(inputs.shape[:1], targets)
            self.jacobian = CompiledStack(self.module)
        views = [weight.numpy(force=True) for weight in parameters]
        x, y = by_columns(inputs.double().numpy(force=True)), targets.double().numpy(force=True).ravel()
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then not kept
            weights, sse = self._descend(self.jacobian, np.concatenate(views, axis=None), (x,), y)
        for view in views:
            view.flat[:], weights = weights[: view.size], weights[view.size :]
        increment_version(parameters)  # tells autograd that they have changed
        return sse

    def _descend(
        self, jacobian: Any, weights: Array, inputs: tuple[Array, ...], targets: Array
    ) -> tuple[Array, float]:
        """The weights after one step, and their eᵀe. They stay as they are if no damping lowers the cost."""
        chunks = list(self._chunks(jacobian, weights, inputs, targets))
        row_space = len(weights) > len(targets)
        if row_space:
            whole = torch.cat([jacobian.linearised(weights, *chunk) for chunk in chunks], 1)
            slopes, errors = whole[:-1], whole[-1]
            curvature, gradient, sse = gram(slopes.T), slopes @ errors, _squared(errors)
        else:
            products, sse = _products(jacobian, weights, chunks)
            curvature, gradient = products[:-1, :-1], products[-1, :-1]
        scale = float(curvature.trace())
        if not math.isfinite(sse + scale):
            raise HydrokeError(
                "The error or its gradient is not finite: look for NaN in the inputs and targets."
            )
        if self.penalty:
            self.penalty = float(next_penalty(curvature, self.penalty, sse, weights, len(targets)))
            gradient = gradient + self.penalty * weights

        def cost(sse: float, weights: Array) -> float:
            return sse + self.penalty * float(weights @ weights) if self.penalty else sse

        current, growth = cost(sse, weights), 2.0
        damping = FIRST_DAMPING if self.stop_reason else self.damping  # the data may have changed since
        while damping <= MOST_DAMPING * max(1.0, scale):
            diagonal = damping + self.penalty
            if row_space:  # the same step, from a rows × rows system
                shrink = weights * (self.penalty / diagonal)
                move = shrink + slopes @ solve_damped(curvature, diagonal, errors - shrink @ slopes)
            else:
                move = solve_damped(curvature, diagonal, gradient)
            trial = weights - move
            trial_sse = sum(_squared(jacobian.outputs(trial, x) - y) for x, y in chunks)
            fall = current - cost(trial_sse, trial)
            if fall > 0:
                predicted = float(move @ (gradient + damping * move))
                self.damping, self.stop_reason = damping_after(damping, fall, predicted), None
                return trial, trial_sse
            damping, growth = damping * growth, 2 * growth
        self.damping, self.stop_reason = damping, STALLED
        return weights, sse

    def _chunks(
        self, jacobian: Jacobian, weights: Array, inputs: tuple[Array, ...], targets: Array
    ) -> Iterator[tuple[tuple[Array, ...], Array]]:
        """The batch in parts whose Jacobians fit in `memory_mb`, where its rows are independent."""
        size = weights.itemsize * (len(weights) + 1) * len(targets)
        if size <= self.memory_mb * 2**20 or not jacobian.independent_rows:
            yield inputs, targets
            return
        width = len(targets) // len(inputs[0])
        rows = max(1, int(self.memory_mb * 2**20 * len(inputs[0]) / size))
        for first in range(0, len(inputs[0]), rows):
            last = first + rows
            yield tuple(part[first:last] for part in inputs), targets[first * width : last * width]


def next_penalty(curvature: Array, penalty: Any, sse: Any, weights: Array, rows: int) -> Any:
    """The Bayesian estimate of λ, for one network or several. Where it is not a positive number, `penalty` stays."""
    effective = curvature.shape[-1] - penalty * inverse_trace(curvature, penalty)
    estimate = effective * sse / ((rows - effective) * (weights * weights).sum(-1))
    if isinstance(estimate, Tensor):
        return torch.where((estimate > 0) & (estimate < math.inf), estimate, penalty)
    return estimate if 0 < estimate < math.inf else penalty


def damping_after(damping: Any, fall: Any, predicted: Any) -> Any:
    """μ after a step that is kept, by Nielsen's rule. It takes numbers or tensors."""

    def at_least(value: Any, floor: Any) -> Any:
        return value.clamp(min=floor) if isinstance(value, Tensor) else max(value, floor)

    agreement = fall / at_least(predicted, fall)
    relief = at_least(1 - (2 * agreement - 1) ** 3, LEAST_RELIEF)
    return at_least(damping * relief, LEAST_DAMPING)


@contextmanager
def _differentiable_evaluation(module: nn.Module) -> Iterator[None]:
    """Evaluation mode without cuDNN, which differentiates a recurrent layer only in training mode."""
    with in_mode(module), torch.backends.cudnn.flags(enabled=False):
        yield


def _products(
    jacobian: Jacobian | CompiledStack, weights: Array, chunks: list[tuple[tuple[Array, ...], Array]]
) -> tuple[Array, float]:
    """JᵀJ with Jᵀe as one more row, and eᵀe. That is summed just as a trial step's is, or rounding could pass for a fall."""
    products: Array
    errors: Array
    total, sse = None, 0.0
    for chunk in chunks:
        if isinstance(jacobian, CompiledStack):
            products, errors = jacobian.products(weights, *chunk)
        else:
            block = jacobian.linearised(weights, *chunk)
            products, errors = gram(block), block[-1].clone()
        if total is not None:
            products += total
        total = products
        sse += _squared(errors)
    return total, sse


def _squared(errors: Array) -> float:
    return float(errors @ errors)
