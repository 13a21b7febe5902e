"""From a network's last hidden layer to its expected flow, for a regression head and for the probabilistic ones.

neuralhydrology scores a probabilistic head by the mean of many samples. These are the limits of that mean, which
need no sampling. The heads are those of Klotz et al. (2022), "Uncertainty estimation with deep learning for
rainfall-runoff modelling".
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

QUANTILES = 16
"""A UMAL head's mean is an integral over its quantile, tau, which is taken from this many values."""


@dataclass(frozen=True)
class Halves:
    """A distribution of flow Y, cut at zero: P(Y > 0), and the means of max(Y, 0) and of min(Y, 0)."""

    chance_above: Tensor
    above: Tensor
    below: Tensor


@dataclass(frozen=True)
class NegativeFlow:
    """What neuralhydrology does with a negative flow: it is drawn again up to `redraws` times, and then perhaps `clipped`."""

    redraws: int
    clipped: bool

    @classmethod
    def of(cls, config: Any, target: str) -> "NegativeFlow":
        is_sampled = config.head.lower() in ("gmm", "cmal", "umal")
        handling = str(config.negative_sample_handling).lower() if is_sampled else "none"
        redraws = max(1, config.negative_sample_max_retries) if handling == "truncate" else 0
        return cls(redraws, handling == "clip" or target in config.clip_targets_to_zero)

    def mean(self, flow: Halves) -> Tensor:
        """With p = P(Y < 0) and n redraws: (1 + p + ... + pⁿ) E[max(Y, 0)] + pⁿ E[min(Y, 0)]."""
        above, below = flow.above, flow.below
        if self.redraws:
            chance = flow.chance_above.clamp(1e-20, 1)
            above = above * -torch.expm1((self.redraws + 1) * torch.log1p(-chance)) / chance
            below = below * (1 - chance) ** self.redraws
        return above if self.clipped else above + below


def gaussian_mixture(means: Tensor, spreads: Tensor, weights: Tensor) -> Halves:
    """The mixture of the components on the last axis."""
    z = means / spreads
    chance, density = torch.special.ndtr(z), torch.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    above = means * chance + spreads * density
    return Halves(*((weights * part).sum(-1) for part in (chance, above, means - above)))


def asymmetric_laplace(mode: Tensor, width: Tensor, tau: Tensor) -> Halves:
    """The share `tau` lies below the mode, in an exponential tail of length width / (1 - tau). That above is width / tau."""
    left, right = width / (1 - tau), width / tau
    mean = mode - tau * left + (1 - tau) * right
    is_positive = mode >= 0
    tail = torch.where(is_positive, left, right)
    beyond_zero = torch.where(is_positive, tau, 1 - tau) * torch.exp(-mode.abs() / tail)
    above = torch.where(is_positive, mean + tail * beyond_zero, tail * beyond_zero)
    return Halves(torch.where(is_positive, 1 - beyond_zero, beyond_zero), above, mean - above)


def quantile_grid(low: float, high: float) -> tuple[Tensor, Tensor]:
    """Values of tau and their weights, for a mean over a tau that is uniform from `low` to `high`.

    The tails grow as 1/tau and 1/(1 - tau), so the Gauss-Legendre points are laid out in logit(tau).
    """
    points, weights = map(torch.from_numpy, np.polynomial.legendre.leggauss(QUANTILES))
    first, last = torch.tensor([low, high], dtype=torch.float64).logit()
    taus = torch.sigmoid(first + (last - first) * (points + 1) / 2)
    weights = weights * taus * (1 - taus)
    return taus.float(), (weights / weights.sum()).float()
