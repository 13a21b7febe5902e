"""One epoch of Adam, for one network or for several side by side. It reads no tensor, so a GPU never waits."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from hydroke_torch.basin.periods import runs
from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks.calling import in_mode
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.shapes import first_tensor
from hydroke_torch.runtime import seeded
from hydroke_torch.training.gru_gradient import gru_flow, is_plain_gru
from hydroke_torch.training.jacobian import check_targets, trainable
from hydroke_torch.training.lm_epochs import Epoch


def run_together(networks: Sequence[nn.Module], inputs: Tensor) -> Tensor:
    """Each network's output on its own slice of `inputs`. Several feed-forward ones run in one call."""
    first = networks[0]
    if len(networks) == 1 and is_plain_gru(first, inputs[0]):
        return gru_flow(first, inputs[0])[None]
    if len(networks) == 1 or isinstance(first, LSTM):
        return torch.stack(
            [first_tensor(one(own), "The network") for one, own in zip(networks, inputs, strict=True)]
        )
    stacked = {name: torch.stack([one.get_parameter(name) for one in networks]) for name in trainable(first)}
    return vmap(lambda weights, x: functional_call(first, weights, x))(stacked, inputs)


@dataclass(frozen=True)
class Minibatches:
    """How Adam draws its batches: shuffled rows, or random windows of `window` consecutive days.

    The network returns a flow for so many last days of a window: its `days_returned`.
    """

    size: int
    window: int | None = None
    days_returned: int = 0

    WINDOW_BATCHES = 10

    @property
    def spin_up(self) -> int:
        """The days that only fill the memory, and are not scored: the first third of a window, and any with no flow."""
        window = self.window or 0
        return max(window // 3, window - self.days_returned)

    def errors(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Those of the days that are scored. `targets` is (networks, batch, ...), and a NaN gives no error."""
        if self.window:
            targets = targets[:, :, -self.days_returned :]
        check_targets(outputs.shape, targets)
        errors = (outputs.reshape_as(targets) - targets.nan_to_num()) * ~targets.isnan()
        return errors[:, :, self.spin_up - self.window :] if self.window else errors

    def starts(self, known: np.ndarray, follows: np.ndarray, days: str = "training") -> np.ndarray:
        """Where a window may start: it holds no break (`follows` is False after one) and has a target to score."""
        assert self.window
        unbroken = [np.arange(start, stop - self.window + 2) for start, stop in runs(follows[1:])]
        starts = np.concatenate([np.zeros(0, int), *unbroken])
        targets_before = np.concatenate([[0], np.cumsum(known)])
        starts = starts[targets_before[starts + self.window] > targets_before[starts + self.spin_up]]
        if not len(starts):
            raise HydrokeError(
                f"No unbroken window of {self.window} days has a target among the {days} days."
            )
        return starts

    def covering(self, first: int, known: np.ndarray, follows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Windows that score each row from `first` on once: their rows, and which of those count in each."""
        assert self.window
        windows, counted, covered_from = [], [], len(known)
        for start in self.starts(known & (np.arange(len(known)) >= first), follows, "held-out")[::-1]:
            if start + self.window <= covered_from:
                windows.append(rows := start + np.arange(self.window))
                covered_from = max(first, start + self.spin_up)
                counted.append(rows >= covered_from)
        return np.array(windows), np.array(counted)

    def draw(self, choices: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """One epoch's rows: (batches, size), or for windows (batches, size, window)."""
        if self.window:
            return random.choice(choices, (self.WINDOW_BATCHES, self.size, 1)) + np.arange(self.window)
        size = min(self.size, len(choices))
        return random.permutation(choices)[: len(choices) // size * size].reshape(-1, size)


class Adam:
    """Adam (Kingma & Ba 2015) on the mean squared error of each batch. A NaN target counts as no error.

    At step t, with each network's gradient g first shortened to a length of at most 1:

        m = 0.9 m + 0.1 g        v = 0.999 v + 0.001 g²
        w = w - rate (m / (1 - 0.9^t)) / (√(v / (1 - 0.999^t)) + 1e-8)
        rate = the first rate / (1 + epochs done / 30)

    The shortening and the fall of the rate are ours.
    """

    DECAY_EPOCHS = 30

    def __init__(
        self,
        networks: Sequence[nn.Module],
        inputs: Tensor,
        targets: Tensor,
        batches: Minibatches,
        choices: np.ndarray,
        rate: float,
        seeds: Sequence[int],
    ) -> None:
        self.networks, self.inputs, self.targets = networks, inputs, targets
        self.batches, self.choices, self.rate, self.seeds = batches, choices, rate, seeds
        weights = [weight for network in networks for weight in trainable(network).values()]
        self.optimizer = torch.optim.Adam(weights, rate)
        self.state_dict, self.load_state_dict = self.optimizer.state_dict, self.optimizer.load_state_dict

    @torch.enable_grad()
    def epoch(self, number: int) -> Epoch:
        """Run one epoch. Its randomness follows from the seed and its number, so a resumed run repeats it."""
        generators = [np.random.default_rng([seed, number]) for seed in self.seeds]
        rows = np.stack([self.batches.draw(self.choices, random) for random in generators], 1)
        self.optimizer.param_groups[0]["lr"] = self.rate / (1 + number / self.DECAY_EPOCHS)
        losses = []
        with ExitStack() as stack:
            stack.enter_context(seeded(int(generators[0].integers(2**32)), self.inputs.device))
            for network in self.networks:
                stack.enter_context(in_mode(network, training=True))
            for batch in torch.from_numpy(rows).to(self.inputs.device, non_blocking=True):
                errors = self.batches.errors(
                    run_together(self.networks, self.inputs[batch]), self.targets[batch]
                )
                loss = errors.square().flatten(1).mean(1)
                loss.sum().backward()
                for network in self.networks:
                    nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                self.optimizer.step()
                self.optimizer.zero_grad()
                losses.append(loss.detach())
        return {"loss": torch.stack(losses).mean(0)}
