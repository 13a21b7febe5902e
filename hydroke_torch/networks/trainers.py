"""One epoch of training, for one network or for several side by side.

An epoch returns tensors and reads none of them, so that a GPU is never kept waiting.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from hydroke_torch.algebra import Array, damped_factor, gram
from hydroke_torch.data.basin import runs
from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks import levenberg_marquardt as lm
from hydroke_torch.networks.chain import Chain
from hydroke_torch.networks.jacobian import check_targets, trainable
from hydroke_torch.networks.running import in_mode
from hydroke_torch.runtime import seeded

Epoch = dict[str, Array]
"""Figures for the history, with one value for each network."""


def run_together(networks: Sequence[Any], inputs: Tensor) -> Tensor:
    """Each network on its own slice of `inputs`, in one call."""
    if len(networks) == 1:
        return networks[0](inputs[0])[None]
    if hasattr(networks[0], "run_side_by_side"):
        return networks[0].run_side_by_side(networks, inputs)
    stacked = {
        name: torch.stack([one.get_parameter(name) for one in networks]) for name in trainable(networks[0])
    }
    return vmap(lambda weights, x: functional_call(networks[0], weights, x))(stacked, inputs)


class SingleLM:
    def __init__(self, network: nn.Module, inputs: Tensor, targets: Tensor, bayesian: bool) -> None:
        self.optimizer, self.batch = lm.LevenbergMarquardt(network, bayesian=bayesian), (inputs, targets)
        self.state_dict, self.load_state_dict = self.optimizer.state_dict, self.optimizer.load_state_dict

    def epoch(self, number: int) -> Epoch:
        self.optimizer.step(*self.batch)
        row = self.optimizer.history[-1] | {"stalled": bool(self.optimizer.stop_reason)}
        return {name: np.array([value], float) for name, value in row.items()}


class StackedLM:
    """The steps of `LevenbergMarquardt` for many plain networks at once.

    It tries the whole ladder of dampings together and takes the first that works, so nothing branches.
    """

    RUNGS = 12
    CHUNK_NUMBERS = 2**25

    def __init__(
        self, networks: Sequence[nn.Module], inputs: Tensor, targets: Tensor, bayesian: bool
    ) -> None:
        self.chain, self.parameters = (
            Chain(networks[0]),
            [w for one in networks for w in Chain.weights_of(one)],
        )
        self.bayesian, self.rows = bayesian, len(inputs)
        self.damping = inputs.new_full((len(networks),), lm.FIRST_DAMPING)
        self.penalty = inputs.new_full((len(networks),), lm.FIRST_PENALTY * bayesian)
        self.ladder = 2 ** torch.arange(self.RUNGS, device=inputs.device).cumsum(0).to(inputs)
        rows = max(1, self.CHUNK_NUMBERS // (4 * sum(weight.numel() for weight in self.parameters)))
        self.chunks = list(zip(inputs.split(rows), targets.reshape(-1).split(rows), strict=True))

    def state_dict(self) -> dict[str, Tensor]:
        return {"damping": self.damping, "penalty": self.penalty}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.damping, self.penalty = state["damping"].to(self.damping), state["penalty"].to(self.penalty)

    @torch.no_grad()
    def epoch(self, number: int) -> Epoch:
        weights = torch.cat([weight.reshape(-1) for weight in self.parameters]).view(len(self.damping), -1)
        products = reduce(
            Tensor.add_, (gram(self.chain.linearised(weights, (x,), y)) for x, y in self.chunks)
        )
        curvature, sse = products[:, :-1, :-1], products[:, -1, -1]
        if self.bayesian:
            self.penalty = lm.next_penalty(curvature, self.penalty, sse, weights, self.rows)
        penalty, dampings = self.penalty[:, None], self.damping[:, None] * self.ladder
        gradient = (products[:, -1, :-1] + penalty * weights)[:, None]

        factor, failed = damped_factor(
            curvature[:, None].expand(-1, self.RUNGS, -1, -1), (dampings + penalty)[..., None]
        )
        half = torch.linalg.solve_triangular(factor, gradient[..., None], upper=False)
        moves = torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
        trials = weights[:, None] - moves
        errors = torch.stack(
            [(self.chain.outputs(trials, (x,)) - y).square().sum(-1) for x, y in self.chunks]
        ).sum(0)
        fall = (
            sse[:, None]
            - errors
            + penalty * (weights.square().sum(-1, keepdim=True) - trials.square().sum(-1))
        )
        predicted = (moves * (gradient + dampings[..., None] * moves)).sum(-1)
        next_dampings = lm.damping_after(dampings, fall, predicted)

        works = lm.is_accepted(fall) & (failed == 0)
        rung, moved = works.int().argmax(1, keepdim=True), works.any(1)
        self.damping = torch.where(moved, next_dampings.gather(1, rung)[:, 0], self.damping)
        weights = torch.where(moved[:, None], trials.take_along_dim(rung[..., None], 1)[:, 0], weights)
        for weight, part in zip(
            self.parameters, weights.view(-1).split([w.numel() for w in self.parameters]), strict=True
        ):
            weight.copy_(part.view_as(weight))
        loss = torch.where(moved, errors.gather(1, rung)[:, 0], sse) / self.rows
        return {"loss": loss, "damping": self.damping, "penalty": self.penalty, "stalled": (~moved).to(loss)}


@dataclass(frozen=True)
class Batches:
    """How Adam draws its batches: shuffled rows, or random windows of `window` consecutive days."""

    size: int
    window: int | None = None

    WINDOW_BATCHES = 10

    @property
    def spin_up(self) -> int:
        """The first third of a window only fills the memory."""
        return (self.window or 0) // 3

    def starts(self, known: np.ndarray, follows: np.ndarray) -> np.ndarray:
        """Where a window may start: it holds no break (`follows` is False after one) and has a target to score."""
        assert self.window
        unbroken = [np.arange(start, stop - self.window + 2) for start, stop in runs(follows[1:])]
        starts, seen = np.concatenate([np.zeros(0, int), *unbroken]), np.concatenate([[0], np.cumsum(known)])
        starts = starts[seen[starts + self.window] > seen[starts + self.spin_up]]
        if not len(starts):
            raise HydrokeError(
                f"No unbroken window of {self.window} training days has a target to learn from."
            )
        return starts

    def draw(self, choices: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(batches, size) rows, or (batches, size, window)."""
        if self.window:
            return random.choice(choices, (self.WINDOW_BATCHES, self.size, 1)) + np.arange(self.window)
        size = min(self.size, len(choices))
        return random.permutation(choices)[: len(choices) // size * size].reshape(-1, size)


class Adam:
    """Adam on batches, with clipped gradients and a rate that halves over the first 30 epochs. NaN targets are skipped."""

    DECAY_EPOCHS = 30

    def __init__(
        self,
        networks: Sequence[nn.Module],
        inputs: Tensor,
        targets: Tensor,
        batches: Batches,
        choices: np.ndarray,
        rate: float,
        seeds: Sequence[int],
    ) -> None:
        self.networks, self.inputs, self.targets = networks, inputs, targets
        self.batches, self.choices, self.rate, self.seeds = batches, choices, rate, seeds
        self.optimizer = torch.optim.Adam(
            [weight for one in networks for weight in trainable(one).values()], rate
        )
        self.state_dict, self.load_state_dict = self.optimizer.state_dict, self.optimizer.load_state_dict

    @torch.enable_grad()
    def epoch(self, number: int) -> Epoch:
        """Its randomness follows from the seed and the epoch's number, so a resumed run repeats it."""
        generators = [np.random.default_rng([seed, number]) for seed in self.seeds]
        rows = np.stack([self.batches.draw(self.choices, random) for random in generators], 1)
        self.optimizer.param_groups[0]["lr"] = self.rate / (1 + number / self.DECAY_EPOCHS)
        losses = []
        with ExitStack() as stack:
            stack.enter_context(seeded(int(generators[0].integers(2**32)), self.inputs.device))
            for network in self.networks:
                stack.enter_context(in_mode(network, training=True))
            for batch in torch.from_numpy(rows).to(self.inputs.device, non_blocking=True):
                outputs, targets = run_together(self.networks, self.inputs[batch]), self.targets[batch]
                check_targets(outputs.shape, targets)
                errors = (outputs.reshape_as(targets) - targets.nan_to_num()) * ~targets.isnan()
                errors = errors[:, :, self.batches.spin_up :] if self.batches.window else errors
                loss = errors.square().flatten(1).mean(1)
                loss.sum().backward()
                for network in self.networks:
                    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                self.optimizer.step()
                self.optimizer.zero_grad()
                losses.append(loss.detach())
        return {"loss": torch.stack(losses).mean(0)}
