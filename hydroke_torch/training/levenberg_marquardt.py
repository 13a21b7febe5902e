"""Levenberg-Marquardt for any module, with Bayesian regularisation (MacKay 1992; Foresee & Hagan 1997)."""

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
from hydroke_torch.training.jacobian import Inputs, Jacobian, choose_jacobian, trainable
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

MAX_WEIGHTS = 10_000
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-20, 1e10
LEAST_RELIEF = 1 / 3
FIRST_PENALTY = 1e-2
STALLED = "no step lowers the error"


def next_penalty(curvature: Array, penalty: Any, sse: Any, weights: Array, rows: int) -> Any:
    """λ = γ eᵀe / ((n - γ) wᵀw), where γ counts the weights that the data determine."""
    effective = curvature.shape[-1] - penalty * inverse_trace(curvature, penalty)
    estimate = effective * sse / ((rows - effective) * (weights * weights).sum(-1))
    where: Any = torch.where if isinstance(estimate, Tensor) else np.where
    return where((estimate > 0) & (estimate < math.inf), estimate, penalty)


def is_accepted(fall: Any) -> Any:
    """A step is kept only if the cost falls. This and `damping_after` take numbers or tensors."""
    return fall > 0


def damping_after(damping: Any, fall: Any, predicted: Any) -> Any:
    """Nielsen's rule: the damping shrinks as far as the cost fell by what the linear model `predicted`."""

    def at_least(value: Any, floor: Any) -> Any:
        return value.clamp(min=floor) if isinstance(value, Tensor) else max(value, floor)

    agreement = fall / at_least(predicted, fall)
    relief = at_least(1 - (2 * agreement - 1) ** 3, LEAST_RELIEF)
    return at_least(damping * relief, LEAST_DAMPING)


def check_weight_count(module: nn.Module) -> int:
    count = sum(weight.numel() for weight in trainable(module).values())
    if not count:
        raise HydrokeError("The module has no weights to train.")
    if count > MAX_WEIGHTS:
        raise HydrokeError(
            f"Levenberg-Marquardt takes up to {MAX_WEIGHTS:,} weights. This network has {count:,}, and its "
            f"JᵀJ would need {8e-9 * count**2:.1f} GB. Train it with Adam."
        )
    return count


class LevenbergMarquardt:
    """Minimises the squared error by solving (JᵀJ + μ I) d = -Jᵀe. A worse step is never kept.

    μ follows Nielsen (1999). The module runs in evaluation mode, since the error must not be random. `history`
    lists every step, and `stop_reason` is None until a step finds no way down.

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
        check_weight_count(module)
        if damping <= 0 or memory_mb <= 0:
            raise HydrokeError("damping and memory_mb must be above zero.")
        self.module, self.damping, self.memory_mb = module, damping, memory_mb
        self.penalty = FIRST_PENALTY if bayesian else 0.0
        self.history: list[dict[str, float]] = []
        self.stop_reason: str | None = None
        self.route: Jacobian | None = None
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

    @torch.no_grad()
    def step(self, inputs: Inputs, targets: Tensor) -> Tensor:
        """Take one step on the whole batch, and return the mean squared error after it."""
        inputs = inputs if isinstance(inputs, tuple) else (inputs,)
        chain = plain_stack_weights(self.module, inputs)
        parameters = chain or list(trainable(self.module).values())
        first, sizes = parameters[0], [weight.numel() for weight in parameters]
        with nullcontext() if chain else _differentiable_evaluation(self.module):
            layers = list(self.module._modules.values()) if chain else None
            problem = sizes, [part.shape for part in (targets, *inputs)], layers, first.device
            if self.route is None or problem != self._problem:
                self.route = choose_jacobian(self.module, _flat(parameters), inputs, targets)
                self._problem = problem
            in_numpy = (
                chain and first.is_cpu and first.dtype == torch.float64 and sum(sizes) <= targets.numel()
            )
            sse = (self._step_in_numpy if in_numpy else self._step)(self.route, parameters, inputs, targets)
        loss = sse / targets.numel()
        self.history.append({"loss": loss, "damping": self.damping, "penalty": self.penalty})
        return first.new_full((), loss)

    def _step(
        self, route: Jacobian, parameters: list[nn.Parameter], inputs: tuple[Tensor, ...], targets: Tensor
    ) -> float:
        weights = _flat(parameters)
        inputs = (inputs[0].to(weights.dtype),) if isinstance(route, LayerwiseJacobian) else inputs
        weights, sse = self._descend(route, weights, inputs, targets.to(weights).reshape(-1))
        for weight, part in zip(parameters, weights.split([w.numel() for w in parameters]), strict=True):
            weight.copy_(part.view_as(weight))
        return sse

    def _step_in_numpy(
        self, route: Jacobian, parameters: list[nn.Parameter], inputs: tuple[Tensor, ...], targets: Tensor
    ) -> float:
        """The same on views of the weights. A small network's step is mostly overhead, and numpy has less."""
        views = [weight.numpy() for weight in parameters]
        x = np.asfortranarray(inputs[0].double().numpy(force=True))
        y = targets.double().numpy(force=True).ravel()
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then not kept
            weights, sse = self._descend(route, np.concatenate(views, axis=None), (x,), y)
        for view in views:
            view[...], weights = weights[: view.size].reshape(view.shape), weights[view.size :]
        increment_version(parameters)  # tells autograd that they have changed
        return sse

    def _descend(
        self, route: Jacobian, weights: Array, inputs: tuple[Array, ...], targets: Array
    ) -> tuple[Array, float]:
        chunks = list(self._chunks(route, weights, inputs, targets))
        row_space = len(weights) > len(targets)
        if row_space:
            whole = torch.cat([route.linearised(weights, *chunk) for chunk in chunks], 1)
            jacobian, errors = whole[:-1], whole[-1]
            curvature, gradient, sse = gram(jacobian.T), jacobian @ errors, _squared(errors)
        else:
            products, sse = _products(route, weights, chunks)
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
            if row_space:  # the same step, from a rows × rows system
                shrink = weights * (self.penalty / (damping + self.penalty))
                move = shrink + jacobian @ solve_damped(
                    curvature, damping + self.penalty, errors - shrink @ jacobian
                )
            else:
                move = solve_damped(curvature, damping + self.penalty, gradient)
            trial = weights - move
            trial_sse = sum(_squared(route.outputs(trial, x) - y) for x, y in chunks)
            fall = current - cost(trial_sse, trial)
            if is_accepted(fall):
                predicted = float(move @ (gradient + damping * move))
                self.damping, self.stop_reason = damping_after(damping, fall, predicted), None
                return trial, trial_sse
            damping, growth = damping * growth, 2 * growth
        self.damping, self.stop_reason = damping, STALLED
        return weights, sse

    def _chunks(
        self, route: Jacobian, weights: Array, inputs: tuple[Array, ...], targets: Array
    ) -> Iterator[tuple[tuple[Array, ...], Array]]:
        size = weights.itemsize * (len(weights) + 1) * len(targets)
        if size <= self.memory_mb * 2**20 or not route.independent_rows:
            yield inputs, targets
            return
        width = len(targets) // len(inputs[0])
        rows = max(1, int(self.memory_mb * 2**20 * len(inputs[0]) / size))
        for first in range(0, len(inputs[0]), rows):
            last = first + rows
            yield tuple(part[first:last] for part in inputs), targets[first * width : last * width]


def _flat(parameters: list[nn.Parameter]) -> Tensor:
    return torch.cat([weight.reshape(-1) for weight in parameters])


@contextmanager
def _differentiable_evaluation(module: nn.Module) -> Iterator[None]:
    """cuDNN differentiates a recurrent layer only in training mode, so torch's own kernels stand in."""
    with in_mode(module), torch.backends.cudnn.flags(enabled=False):
        yield


def _products(
    route: Jacobian, weights: Array, chunks: list[tuple[tuple[Array, ...], Array]]
) -> tuple[Array, float]:
    """JᵀJ with Jᵀe as one more row, and eᵀe. That is summed just as a trial step's is, or rounding could pass for a fall."""
    products: Array
    errors: Array
    total, sse = 0, 0.0
    for chunk in chunks:
        if isinstance(route, LayerwiseJacobian) and isinstance(weights, np.ndarray):
            products, errors = route.products(weights, *chunk)
        else:
            block = route.linearised(weights, *chunk)
            products, errors = gram(block), block[-1].clone()
        products += total
        total, sse = products, sse + _squared(errors)
    return total, sse


def _squared(errors: Array) -> float:
    return float(errors @ errors)
