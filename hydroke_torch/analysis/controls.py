"""Untrained networks: what any network of this shape holds by chance."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from hydroke_torch.instrument.feed import Feed
from hydroke_torch.instrument.hooks import Recorder, Units
from hydroke_torch.instrument.layout import day_axis
from hydroke_torch.instrument.striding import strided_units
from hydroke_torch.runtime import seeded

Moments = dict[int, tuple[Tensor, Tensor]]
"""The mean and spread of each call of a layer, in the order of the calls."""


def _redirect(network: nn.Module) -> None:
    """Point each unit's incoming weights in a random direction, keeping their length."""
    for weight in network.parameters():
        if weight.ndim > 1:
            rows = weight.flatten(1)
            noise = torch.randn_like(rows)
            weight.copy_((noise * (rows.norm(dim=1) / noise.norm(dim=1))[:, None]).view_as(weight))


def _reinitialise(network: nn.Module) -> None:
    for weight in network.parameters():  # for those that no layer below knows how to reset
        weight.copy_(torch.randn_like(weight) * weight.square().mean().sqrt())
    for layer in reversed(list(network.modules())):  # a parent's own scheme comes last, and wins
        reset = getattr(layer, "reset_parameters", None) or getattr(layer, "_reset_parameters", None)
        if reset:
            reset()


def _variants(network: nn.Module, control: nn.Module, fresh: bool, seeds: list[int]) -> Iterator[None]:
    """Load one untrained variant after another into `control`. They are drawn on the CPU on any device."""
    draft = copy.deepcopy(network).cpu()
    drafted = list(draft.state_dict().values())
    trained = [value.clone() for value in drafted]
    for seed in seeds:
        for value, original in zip(drafted, trained, strict=True):
            value.copy_(original)
        with seeded(seed):
            (_reinitialise if fresh else _redirect)(draft)
        for value, drawn in zip(control.state_dict().values(), drafted, strict=True):
            value.copy_(drawn, non_blocking=True)
        yield


def fresh_controls(network: nn.Module, recorder: Recorder, seeds: list[int]) -> Iterator[Units]:
    """The units of networks initialised as their layers do it themselves."""
    control = copy.deepcopy(network)
    for _ in _variants(network, control, True, seeds):
        yield strided_units(recorder, control)


def matched_controls(
    network: nn.Module, recorder: Recorder, train: pd.Index, seeds: list[int]
) -> Iterator[Units]:
    """The units of networks with random directions, but the trained units' mean and spread.

    Linear and convolutional layers are rescaled over the days `train`, or over one batch of their windows.
    Recurrent layers keep their biases and the lengths of their weights, and so the trained gates' time scales.
    """
    control = copy.deepcopy(network)
    sample = recorder.sample(train)
    rows = torch.tensor(np.flatnonzero(sample.dates.isin(train)))
    trained = _Rescaling(control, rows)
    sample.units(control, trained)  # still the trained weights: this notes their means and spreads
    for _ in _variants(network, control, False, seeds):
        rescaling = _Rescaling(control, rows, trained.found)
        if recorder.feed.is_batched:
            sample.units(control, rescaling)
        yield strided_units(recorder, control, rescaling)


class _Rescaling:
    """Notes each layer's mean and spread over the `rows` of its first run, and moves them to those `wanted` on every run."""

    def __init__(self, network: nn.Module, rows: Tensor, wanted: Moments | None = None) -> None:
        self.layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv1d)]
        self.rows, self.wanted = rows, wanted
        self.found: Moments = {}

    @contextmanager
    def __call__(self, batch: Feed) -> Iterator[None]:
        hook = partial(self._rescale, len(batch.dates), count())
        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_hook(hook))
            yield

    def _rescale(
        self, days: int, calls: Iterator[int], layer: nn.Module, arguments: tuple, output: Tensor
    ) -> Tensor | None:
        units = output.ndim - (2 if isinstance(layer, nn.Conv1d) else 1)
        axis = day_axis(output, days, skip=units)
        if axis is None:
            return None
        call = next(calls)
        if call not in self.found:
            others = [other for other in range(output.ndim) if other != units]
            sample = output.index_select(axis, self.rows.to(output.device))
            mean = sample.mean(others, keepdim=True)
            self.found[call] = mean, (sample - mean).square().mean(others, keepdim=True).sqrt()
        if self.wanted is None:
            return None
        (mean, spread), (wanted_mean, wanted_spread) = self.found[call], self.wanted[call]
        return (output - mean) * torch.where(spread > 0, wanted_spread / spread, 0) + wanted_mean
