"""Levenberg-Marquardt for any module, with Bayesian regularisation (MacKay 1992; Foresee & Hagan 1997)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from scipy.linalg.lapack import dposv, sposv
from torch import Tensor, nn

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.jacobian import Chain, Inputs, Route, choose_route, trainable
from hydroke_torch.networks.running import in_mode

MAX_WEIGHTS = 10_000
FIRST_DAMPING, LEAST_DAMPING, MOST_DAMPING = 1.0, 1e-20, 1e10
LEAST_RELIEF = 1 / 3
FIRST_PENALTY = 1e-2
STALLED = "no step lowers the error"


def gram(rows: Tensor) -> Tensor:
    """rows @ rows.T. numpy sees that it is symmetric and does half the work; torch does not."""
    if rows.device.type == "cpu" and rows.ndim == 2:
        array = rows.numpy()
        return torch.from_numpy(array @ array.T)
    return rows @ rows.mT


def damped_factor(matrix: Tensor, amount: float | Tensor) -> tuple[Tensor, Tensor]:
    """The Cholesky factor of matrix + amount I, and a non-zero flag where there is none."""
    matrix = matrix.clone()
    matrix.diagonal(dim1=-2, dim2=-1).add_(amount)
    return torch.linalg.cholesky_ex(matrix)


def next_penalty(curvature: Tensor, penalty: Tensor, sse: Tensor, weights: Tensor, rows: int) -> Tensor:
    """λ = γ eᵀe / ((n - γ) wᵀw), where γ counts the weights that the data determine."""
    factor, failed = damped_factor(curvature, penalty[..., None])
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    trace = torch.linalg.solve_triangular(factor, identity, upper=False).square().sum((-2, -1))
    effective = factor.shape[-1] - penalty * trace
    estimate = effective * sse / ((rows - effective) * weights.square().sum(-1))
    return torch.where((failed == 0) & (estimate > 0) & estimate.isfinite(), estimate, penalty)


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


def check_size(module: nn.Module) -> int:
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
        check_size(module)
        if damping <= 0 or memory_mb <= 0:
            raise HydrokeError("damping and memory_mb must be above zero.")
        self.module, self.damping, self.memory_mb = module, damping, memory_mb
        self.penalty = FIRST_PENALTY if bayesian else 0.0
        self.history: list[dict[str, float]] = []
        self.stop_reason: str | None = None
        self.route: Route | None = None
        self._problem: object = None
        self._buffer = torch.empty(0)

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
        chain = Chain.weights_of(self.module, inputs)
        parameters = chain or list(trainable(self.module).values())
        weights = torch.cat([weight.reshape(-1) for weight in parameters])
        with nullcontext() if chain else _differentiable_evaluation(self.module):
            problem = [part.shape for part in (weights, targets, *inputs)], bool(chain)
            if self.route is None or problem != self._problem:
                self.route, self._problem = choose_route(self.module, weights, inputs, targets), problem
            inputs = (Chain.arrange(inputs[0], weights.dtype),) if chain else inputs
            targets = targets.to(weights).reshape(-1)
            weights, sse = self._descend(self.route, weights, inputs, targets)
        for weight, part in zip(parameters, weights.split([w.numel() for w in parameters]), strict=True):
            weight.copy_(part.view_as(weight))
        self.history.append({"loss": sse / len(targets), "damping": self.damping, "penalty": self.penalty})
        return weights.new_tensor(sse / len(targets))

    def _descend(
        self, route: Route, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor
    ) -> tuple[Tensor, float]:
        chunks = list(self._chunks(route, weights, inputs, targets))
        row_space = len(weights) > len(targets)
        sse = 0.0
        parts: list[Tensor] = []
        for chunk in chunks:
            block, chunk_sse = self._linearised(route, weights, *chunk)
            sse += chunk_sse
            if row_space or not parts:
                parts.append(block.clone() if row_space else gram(block))
            else:
                parts[0] += gram(block)
        if row_space:
            whole = torch.cat(parts, 1)
            jacobian, errors = whole[:-1], whole[-1]
            curvature, gradient = gram(jacobian.T), jacobian @ errors
        else:
            curvature, gradient = parts[0][:-1, :-1], parts[0][-1, :-1]
        scale = float(curvature.trace())
        if not math.isfinite(sse + scale):
            raise HydrokeError(
                "The error or its gradient is not finite: look for NaN in the inputs and targets."
            )
        if self.penalty:
            state = weights.new_tensor([self.penalty, sse])
            self.penalty = float(next_penalty(curvature, state[0], state[1], weights, len(targets)))
            gradient = gradient + self.penalty * weights

        def cost(sse: float, weights: Tensor) -> float:
            return sse + self.penalty * float(weights @ weights) if self.penalty else sse

        current, growth = cost(sse, weights), 2.0
        damping = FIRST_DAMPING if self.stop_reason else self.damping  # the data may have changed since
        while damping <= MOST_DAMPING * max(1.0, scale):
            if row_space:  # the same step, from a rows × rows system
                shrink = weights * (self.penalty / (damping + self.penalty))
                move = shrink + jacobian @ _solve(
                    curvature, damping + self.penalty, errors - shrink @ jacobian
                )
            else:
                move = _solve(curvature, damping + self.penalty, gradient)
            trial = weights - move
            trial_sse = sum(_squared(route.outputs(trial, x) - y) for x, y in chunks)
            fall = current - cost(trial_sse, trial)
            if is_accepted(fall):
                predicted = float(move @ gradient.add(move, alpha=damping))
                self.damping, self.stop_reason = damping_after(damping, fall, predicted), None
                return trial, trial_sse
            damping, growth = damping * growth, 2 * growth
        self.damping, self.stop_reason = damping, STALLED
        return weights, sse

    def _chunks(
        self, route: Route, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor
    ) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
        size = weights.element_size() * (len(weights) + 1) * len(targets)
        if size <= self.memory_mb * 2**20 or not route.independent_rows:
            yield inputs, targets
            return
        width = len(targets) // len(inputs[0])
        rows = max(1, int(self.memory_mb * 2**20 * len(inputs[0]) / size))
        for first in range(0, len(inputs[0]), rows):
            last = first + rows
            yield tuple(part[first:last] for part in inputs), targets[first * width : last * width]

    def _linearised(
        self, route: Route, weights: Tensor, inputs: tuple[Tensor, ...], targets: Tensor
    ) -> tuple[Tensor, float]:
        """The Jacobian with the errors as one more row, so that one product gives JᵀJ and Jᵀe; and eᵀe."""
        size = (len(weights) + 1) * len(targets)
        if (self._buffer.dtype, self._buffer.device) != (weights.dtype, weights.device) or len(
            self._buffer
        ) < size:
            self._buffer = weights.new_empty(size)  # kept: fresh pages cost more than filling them
        block = self._buffer[:size].view(-1, len(targets))
        block[-1] = errors = route.linearise(weights, inputs, block[:-1]) - targets
        return block, _squared(errors)


@contextmanager
def _differentiable_evaluation(module: nn.Module) -> Iterator[None]:
    """cuDNN differentiates a recurrent layer only in training mode, so torch's own kernels stand in."""
    with in_mode(module), torch.backends.cudnn.flags(enabled=False):
        yield


def _solve(matrix: Tensor, damping: float, vector: Tensor) -> Tensor:
    """Solve (matrix + damping I) x = vector. No step at all where that is numerically singular."""
    if matrix.device.type == "cpu":  # LAPACK directly: at these sizes torch's own overhead dominates
        damped = matrix.numpy().copy()
        damped.flat[:: len(damped) + 1] += damping
        solver = dposv if matrix.dtype == torch.float64 else sposv
        _, solution, failed = solver(damped.T, vector.numpy(), overwrite_a=True)
        return torch.zeros_like(vector) if failed else torch.from_numpy(solution)
    factor, failed = damped_factor(matrix, damping)
    return torch.where(failed == 0, torch.cholesky_solve(vector[:, None], factor)[:, 0], 0)


def _squared(errors: Tensor) -> float:
    return float(errors @ errors)
