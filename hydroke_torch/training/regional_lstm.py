"""One LSTM for many basins: its training, and the network that it is for each of them.

It is an `LSTM` whose inputs are each day's weather and its basin's constant attributes, after Kratzert et al. (2019).
As there, a basin's errors are divided by the spread of its flow, so that wet basins do not outweigh dry ones:

    loss = the mean of (output - flow / (the basin's sd of flow + 0.1 mm/day))²

Unlike there, it is the targets that come so divided, and a window of 540 days scores its last 360, not only its last.
A step draws 32 windows, drops a fifth of the hidden states for the whole of each, and shortens the gradient to a length
of at most 1. The optimizer is AdamW (Loshchilov & Hutter 2019), whose rate rises to 0.005 and falls again in one cycle.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hydroke_torch.errors import HydrokeError
from hydroke_torch.networks import lstm
from hydroke_torch.networks.lstm import LSTM
from hydroke_torch.networks.recipe import WINDOW_DAYS
from hydroke_torch.progress import Progress
from hydroke_torch.training.checkpoint import Checkpoint

UNSCORED_DAYS = 180
WINDOWS_A_STEP, STEPS_AN_EPOCH = 32, 100
HIGHEST_RATE, DROPOUT = 0.005, 0.2
MOST_THREADS = 8

RECIPE = replace(
    lstm.RECIPE, title="Regional LSTM", powers={}, defaults={**lstm.RECIPE.defaults, "hidden": 64}
)

Arrays = Mapping[str, np.ndarray]


def default_epochs(days: int) -> int:
    """The epochs for so many training days: 15 for 28 basins of 13 years. More data get more steps, and fewer passes."""
    return max(2, round(math.sqrt(days) / 25))


@dataclass(frozen=True, eq=False)
class RegionalSamples:
    """All basins' scaled days, end to end. `targets` is NaN on the days that are not scored.

    Each window starts at one of `starts`, and stays within the basin that `basin_of` gives for that row.
    """

    inputs: Tensor
    targets: Tensor
    constants: Tensor
    basin_of: Tensor
    starts: Tensor

    @classmethod
    def of(
        cls, inputs: Sequence[np.ndarray], targets: Sequence[np.ndarray], constants: np.ndarray
    ) -> "RegionalSamples":
        # Padding puts a basin's last days in as many windows as the others.
        spare = WINDOW_DAYS - UNSCORED_DAYS - 1
        targets = [np.pad(one, (0, spare), constant_values=np.nan) for one in targets]
        starts, first = [], 0
        for one in targets:
            scored = np.concatenate([[0], np.isfinite(one).cumsum()])
            rows = np.arange(len(one) - WINDOW_DAYS + 1)
            starts.append(first + rows[scored[rows + WINDOW_DAYS] > scored[rows + UNSCORED_DAYS]])
            first += len(one)
        return cls(
            torch.from_numpy(np.concatenate([np.pad(one, ((0, spare), (0, 0))) for one in inputs])).float(),
            torch.from_numpy(np.concatenate(targets)).float(),
            torch.tensor(constants).float(),
            torch.arange(len(targets)).repeat_interleave(torch.tensor(list(map(len, targets)))),
            torch.from_numpy(np.concatenate(starts)),
        )

    def to(self, device: torch.device) -> "RegionalSamples":
        return RegionalSamples(*(part.to(device) for part in vars(self).values()))

    def draw(self, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """One step's windows of inputs, and the targets of their scored days."""
        device = self.starts.device
        drawn = torch.randint(len(self.starts), (WINDOWS_A_STEP,), generator=random, device=device)
        starts = self.starts[drawn]
        rows = starts[:, None] + torch.arange(WINDOW_DAYS, device=device)
        constants = self.constants[self.basin_of[starts], None].expand(-1, WINDOW_DAYS, -1)
        return torch.cat([self.inputs[rows], constants], -1), self.targets[rows[:, UNSCORED_DAYS:]]


class _Learner:
    """One seed's network and optimizer. It has its own generator, so seeds can run in threads and a resumed run is the same."""

    def __init__(self, samples: RegionalSamples, cells: int, seed: int, epochs: int) -> None:
        self.samples, self.seed = samples, seed
        inputs, steps = samples.inputs.shape[1] + samples.constants.shape[1], epochs * STEPS_AN_EPOCH
        self.network = LSTM(inputs, cells, seed=seed).to(samples.inputs.device)
        self.optimizer = torch.optim.AdamW(self.network.parameters())
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(self.optimizer, HIGHEST_RATE, steps)
        self.parts: tuple[Any, ...] = self.network, self.optimizer, self.schedule

    def run_epoch(self, epoch: int) -> float:
        random = torch.Generator(self.samples.inputs.device)
        random.manual_seed(np.random.SeedSequence([self.seed, epoch]).generate_state(1).item())
        return float(torch.stack([self._step(random) for _ in range(STEPS_AN_EPOCH)]).mean())

    @torch.enable_grad()
    def _step(self, random: torch.Generator) -> Tensor:
        inputs, targets = self.samples.draw(random)
        hidden = self.network.lstm(inputs)[0][:, UNSCORED_DAYS:]
        kept = torch.rand(len(hidden), 1, hidden.shape[2], generator=random, device=hidden.device) > DROPOUT
        flow = self.network.output(hidden * (kept / (1 - DROPOUT))).squeeze(-1)
        known = targets.isfinite()
        loss = ((flow - targets.nan_to_num()) * known).square().sum() / known.sum()
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
        self.schedule.step()
        return loss.detach()


def train_regional(
    samples: RegionalSamples,
    cells: int,
    seeds: Sequence[int],
    epochs: int,
    checkpoint_path: Path,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Train one network for each seed. Returns each weight with the seeds on its first axis, and their `losses` by epoch."""
    learners = [_Learner(samples, cells, seed, epochs) for seed in seeds]
    weights = [list(learner.network.state_dict().values()) for learner in learners]
    checkpoint = Checkpoint(checkpoint_path, checkpoint_path.name, (), weights)
    losses = []
    if state := checkpoint.load():
        losses = state["losses"]
        for learner, saved in zip(learners, state["learners"], strict=True):
            for part, content in zip(learner.parts, saved, strict=True):
                part.load_state_dict(content)
    with ThreadPoolExecutor(min(len(seeds), MOST_THREADS)) as threads:
        for epoch in range(len(losses), epochs):
            progress("Training the regional networks", epoch, epochs)
            losses.append(list(threads.map(_Learner.run_epoch, learners, [epoch] * len(learners))))
            if not np.isfinite(losses[-1]).all():
                raise HydrokeError(
                    "The training error is not finite. Look for a basin with impossible values."
                )
            states = [[part.state_dict() for part in learner.parts] for learner in learners]
            checkpoint.save({"losses": losses, "learners": states}, weights)
    progress("Training the regional networks", epochs, epochs)
    each = [learner.network.state_dict() for learner in learners]
    stacked = {name: torch.stack([one[name] for one in each]).cpu().numpy() for name in each[0]}
    return stacked | {"losses": np.transpose(losses)}


def weights_for_basin(regional: Arrays, constants: Sequence[float]) -> list[dict[str, np.ndarray]]:
    """Each seed as a network of the weather alone. A basin's constants add a fixed amount to each gate, as a bias does."""
    weights = {name: regional[name] for name in regional if name.startswith(("lstm.", "output."))}
    from_inputs = weights["lstm.weight_ih_l0"]
    of_weather, of_constants = np.split(from_inputs, [from_inputs.shape[-1] - len(constants)], -1)
    weights["lstm.weight_ih_l0"] = of_weather
    weights["lstm.bias_ih_l0"] = weights["lstm.bias_ih_l0"] + of_constants @ np.array(constants, np.float32)
    return [{name: values[seed] for name, values in weights.items()} for seed in range(len(from_inputs))]
