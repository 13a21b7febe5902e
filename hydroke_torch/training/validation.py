"""The error on the held-out rows, by which training is stopped."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hydroke_torch.networks.calling import in_mode
from hydroke_torch.training.adam import Minibatches, run_together


@contextmanager
def _evaluating(networks: Sequence[nn.Module]) -> Iterator[None]:
    with torch.no_grad(), ExitStack() as modes:
        for network in networks:
            modes.enter_context(in_mode(network))
        yield


def loss_in_one_run(networks: Sequence[nn.Module], x: Tensor, y: Tensor, cut: int, windowed: bool) -> Tensor:
    """Each network's mean squared error on the rows from `cut` on. One with a memory starts two years before them."""
    lead = min(cut, 730) if windowed else 0
    inputs = (x[None, cut - lead :] if windowed else x[cut:]).clone()
    with _evaluating(networks):
        outputs = run_together(networks, inputs.expand(len(networks), *inputs.shape))
        errors = outputs.reshape(len(networks), *y[cut - lead :].shape)[:, lead:] - y[cut:]
    return errors.square().flatten(1).nansum(1) / y[cut:].isfinite().sum()


def loss_on_windows(
    networks: Sequence[nn.Module],
    x: Tensor,
    y: Tensor,
    batches: Minibatches,
    held_out: tuple[np.ndarray, np.ndarray],
) -> Tensor:
    """The same, for a network that may take no other length than its window's. `held_out` is from `Minibatches.covering`."""
    rows, counted = (torch.from_numpy(part).to(x.device) for part in held_out)
    targets = y[rows].masked_fill(~counted.view(*counted.shape, *[1] * (y.ndim - 1)), torch.nan)
    total = x.new_zeros(len(networks))
    with _evaluating(networks):
        for some, own in zip(rows.split(batches.size), targets.split(batches.size), strict=True):
            windows = x[some]
            outputs = run_together(networks, windows.expand(len(networks), *windows.shape))
            errors = batches.errors(outputs, own.expand(len(networks), *own.shape))
            total = total + errors.square().flatten(1).sum(1)
    return total / targets.isfinite().sum()
