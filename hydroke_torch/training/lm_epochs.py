"""One epoch of Levenberg-Marquardt, for one network or for several side by side."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from hydroke_torch.numerics import Array, damped_factor, gram
from hydroke_torch.training import levenberg_marquardt as lm
from hydroke_torch.training.compiled_stack import can_compile
from hydroke_torch.training.jacobian import flat_weights, set_weights
from hydroke_torch.training.layerwise_jacobian import LayerwiseJacobian, plain_stack_weights

Epoch = dict[str, Array]
"""Figures for the history, with one value for each network."""


class SingleLM:
    """`LevenbergMarquardt` for one network, as the training loop takes it: an epoch is one step on the whole batch."""

    def __init__(self, network: nn.Module, inputs: Tensor, targets: Tensor, bayesian: bool) -> None:
        if plain_stack_weights(network, (inputs,)) and can_compile(inputs):
            inputs = inputs.T.contiguous().T  # or every step would turn them
        self.optimizer, self.batch = lm.LevenbergMarquardt(network, bayesian=bayesian), (inputs, targets)
        self.state_dict, self.load_state_dict = self.optimizer.state_dict, self.optimizer.load_state_dict

    def epoch(self, number: int) -> Epoch:
        self.optimizer.step(*self.batch)
        row = self.optimizer.history[-1] | {"stalled": bool(self.optimizer.stop_reason)}
        return {name: np.array([value], float) for name, value in row.items()}


class StackedLM:
    """The steps of `LevenbergMarquardt` for many feed-forward networks of one shape at once, which suits a GPU.

    It tries the whole ladder of dampings together and takes the first that works, so nothing branches.
    """

    RUNGS = 12
    CHUNK_NUMBERS = 2**25

    def __init__(
        self, networks: Sequence[nn.Module], inputs: Tensor, targets: Tensor, bayesian: bool
    ) -> None:
        self.jacobian = LayerwiseJacobian(networks[0])
        self.parameters = [weight for network in networks for weight in plain_stack_weights(network)]
        self.bayesian, self.rows = bayesian, len(inputs)
        self.damping = inputs.new_full((len(networks),), lm.FIRST_DAMPING)
        self.penalty = inputs.new_full((len(networks),), lm.FIRST_PENALTY if bayesian else 0.0)
        self.ladder = 2 ** torch.arange(self.RUNGS, device=inputs.device).cumsum(0).to(inputs)
        rows = max(1, self.CHUNK_NUMBERS // (4 * sum(weight.numel() for weight in self.parameters)))
        self.chunks = list(zip(inputs.split(rows), targets.reshape(-1).split(rows), strict=True))

    def state_dict(self) -> dict[str, Tensor]:
        return {"damping": self.damping, "penalty": self.penalty}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.damping, self.penalty = state["damping"].to(self.damping), state["penalty"].to(self.penalty)

    @torch.no_grad()
    def epoch(self, number: int) -> Epoch:
        weights = flat_weights(self.parameters).view(len(self.damping), -1)
        blocks = (gram(self.jacobian.linearised(weights, (x,), y)) for x, y in self.chunks)
        products = reduce(Tensor.add_, blocks)
        curvature, sse = products[:, :-1, :-1], products[:, -1, -1]
        if self.bayesian:
            self.penalty = lm.next_penalty(curvature, self.penalty, sse, weights, self.rows)
        penalty, dampings = self.penalty[:, None], self.damping[:, None] * self.ladder
        gradient = (products[:, -1, :-1] + penalty * weights)[:, None]

        on_each_rung = curvature[:, None].expand(-1, self.RUNGS, -1, -1)
        factor, failed = damped_factor(on_each_rung, (dampings + penalty)[..., None])
        half = torch.linalg.solve_triangular(factor, gradient[..., None], upper=False)
        moves = torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
        trials = weights[:, None] - moves
        by_chunk = [(self.jacobian.outputs(trials, (x,)) - y).square().sum(-1) for x, y in self.chunks]
        trial_sse = torch.stack(by_chunk).sum(0)
        shrinkage = weights.square().sum(-1, keepdim=True) - trials.square().sum(-1)
        fall = sse[:, None] - trial_sse + penalty * shrinkage
        predicted = (moves * (gradient + dampings[..., None] * moves)).sum(-1)
        next_dampings = lm.damping_after(dampings, fall, predicted)

        works = (fall > 0) & (failed == 0)
        rung, moved = works.int().argmax(1, keepdim=True), works.any(1)
        self.damping = torch.where(moved, next_dampings.gather(1, rung)[:, 0], self.damping)
        weights = torch.where(moved[:, None], trials.take_along_dim(rung[..., None], 1)[:, 0], weights)
        set_weights(self.parameters, weights.view(-1))
        loss = torch.where(moved, trial_sse.gather(1, rung)[:, 0], sse) / self.rows
        return {"loss": loss, "damping": self.damping, "penalty": self.penalty, "stalled": (~moved).to(loss)}
