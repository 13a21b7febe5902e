"""Our GRU's gradient through the days, written out for training on the CPU.

torch has no fused GRU there, and its autograd spends most of a step on bookkeeping. With the names of networks/gru.py,
u = U h + b' for the candidate n, and d the loss's slope by a day's h:

    by n's sum    dn = d (1 - z) (1 - n²)             by z's sum    d (yesterday's h - n) z (1 - z)
    by u          dn r                                by r's sum    dn u r (1 - r)

Yesterday's h gets d z, and Uᵀ times the slopes by r's sum, z's sum and u.
"""

from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from hydroke_torch.networks.gru import GRU
from hydroke_torch.training.layerwise_jacobian import has_hooks


def is_plain_gru(network: nn.Module, windows: Tensor) -> TypeGuard[GRU]:
    """Whether `gru_flow` gives what the network does."""
    if type(network) is not GRU or type(layer := network.gru) is not nn.GRU:
        return False
    is_as_built = layer.num_layers == 1 and layer.bias and layer.batch_first and not layer.bidirectional
    on_cpu = windows.is_cpu and windows.ndim == 3 and windows.dtype in (torch.float32, torch.float64)
    return is_as_built and on_cpu and not has_hooks(network, layer)


def gru_flow(network: GRU, windows: Tensor) -> Tensor:
    """`network(windows)`."""
    weights: Any = network.gru.all_weights[0]
    from_inputs, from_hidden, bias, hidden_bias = weights
    sums = nn.functional.linear(windows.transpose(0, 1), from_inputs, bias).mT.contiguous()
    hidden = _Recurrence.apply(sums, torch.cat([from_hidden, hidden_bias[:, None]], 1))
    return network.output(hidden.permute(2, 0, 1))


class _Recurrence(torch.autograd.Function):
    """From W x + b, as (days, 3 × units, batch), and U with its bias as a last column, to h as (days, units, batch)."""

    @staticmethod
    def forward(ctx: Any, sums: Tensor, matrix: Tensor) -> Tensor:
        given, weights = sums.numpy(force=True), matrix.numpy(force=True)
        days, batch, units = len(given), given.shape[2], len(weights) // 3
        states = np.ones((days + 1, units + 1, batch), given.dtype)  # the ones take the bias
        hidden = states[:, :units]
        hidden[0] = 0
        gates, candidates, half = np.empty_like(given), np.empty_like(hidden[1:]), given.dtype.type(0.5)
        for day in range(days):
            np.dot(weights, states[day], out=gates[day])
            both, n, h = gates[day, : 2 * units], candidates[day], hidden[day + 1]
            both += given[day, : 2 * units]
            both *= half  # σ(x) = (tanh(x / 2) + 1) / 2, and numpy's tanh is vectorised
            np.tanh(both, out=both)
            both *= half
            both += half
            np.multiply(both[:units], gates[day, 2 * units :], out=n)
            n += given[day, 2 * units :]
            np.tanh(n, out=n)
            np.subtract(hidden[day], n, out=h)
            h *= both[units:]
            h += n
        ctx.kept = weights, states, gates, candidates
        return torch.tensor(hidden[1:])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_hidden: Tensor) -> tuple[Tensor, Tensor]:
        weights, states, gates, n = ctx.kept
        (r, z, u), before = np.split(gates, 3, 1), states[:-1, :-1]
        by_n = (1 - z) * (1 - n * n)
        slopes = np.stack([by_n * u * r * (1 - r), (before - n) * z * (1 - z), by_n * r], 1)
        flat, back = slopes.reshape(gates.shape), weights[:, :-1].T.copy()
        d = by_hidden.numpy().copy()
        for day in reversed(range(len(d))):
            slopes[day] *= d[day]
            if day:
                d[day - 1] += d[day] * z[day] + back.dot(flat[day])
        by_matrix = np.tensordot(flat, states[:-1], ([0, 2], [0, 2]))
        slopes[:, 2] = by_n * d
        return torch.from_numpy(flat), torch.from_numpy(by_matrix)
