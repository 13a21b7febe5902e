"""Ridge probes from units to components: fitted on training days, scored on test days.

With the series y and the units X standardised on the n training days, a probe is ŷ = X w + B c, where

    w and c minimise  Σ (y - ŷ)² + n λ |w|² + n BASIS_PENALTY |c|²      over the training days
    R² = 1 - Σ (y - ŷ)² / Σ (y - mean y)²                               over the test days

B is a constant, and for a joint probe the `forecast_basis` too. Each series takes the λ of `PENALTIES` that does best
when each of `FOLDS` stretches of the training days is held out in turn. This is ordinary ridge regression, and
the basis and the folds are this project's choices: see docs/verdict.md.

A probe needs only sums of products over blocks of days, so hundreds of controls are cheap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.experiments.weather import HARMONICS, season
from hydroke_torch.numerics import damped_factor, gram, product, solve_damped
from hydroke_torch.probes.correlation import FLAT

FOLDS = 4
PENALTIES = (1e-6, 1e-4, 1e-2, 1e-1, 1.0)
BASIS_PENALTY = 1e-7
KNOTS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
"""The quantiles of the forecast at which its curve may bend."""
WIDE = 32
"""From so many units on, a CPU solves each system alone. At 256 units, that takes 40% off the time of a probe."""


@dataclass(frozen=True, eq=False)
class Scores:
    """How well a batch of networks' units follow each series on test days, as (networks, series).

    Attributes:
        unit: The unit that matches best on training days, and `r` is its correlation.
        r2: That of the probe on the units alone.
        joint_r2: For each forecast, that of the probe on forecast, season and units.
        weights: Those of the probe on the units alone, as (networks, units, series).
    """

    unit: Tensor
    r: Tensor
    r2: Tensor
    joint_r2: list[Tensor]
    weights: Tensor


def forecast_basis(forecast: np.ndarray, dates: pd.DatetimeIndex, train_days: int) -> np.ndarray:
    """What a model of flow knows without any physics: a free curve of its forecast, and the season."""
    known = forecast[:train_days]
    knots = np.quantile(known, KNOTS)
    waves = season(dates)
    rank = np.searchsorted(np.sort(known), forecast) / train_days - 0.5
    once = np.where(np.diff(knots, prepend=-np.inf) > 0, 1, 0)  # a repeated knot gets a column of zeros
    hinges = np.maximum(forecast[:, None] - knots, 0) * once
    return np.column_stack([forecast, hinges, waves, rank[:, None] * waves[:, ::HARMONICS]])


@dataclass(frozen=True, eq=False)
class _Sums:
    """Sums of products, with the blocks of days on the third axis from the end.

    `fitted` holds, for each fold, the sums over the rest of training, and for the test block those over all of it.
    """

    held_out: Tensor
    fitted: Tensor

    @classmethod
    def of(cls, blocks: Sequence[Tensor]) -> "_Sums":
        held_out = torch.stack(list(blocks), -3)
        folds = held_out[..., :FOLDS, :, :]
        total = folds.sum(-3, keepdim=True)
        return cls(held_out, torch.cat([total - folds, total], -3))


class _Basis:
    """Rows b that a probe may use beside the units x, next to free of penalty.

    Ridge on both is ridge of what b leaves of the series y on what it leaves of x. All that needs no x is done once.
    """

    def __init__(self, rows: Tensor, bb: _Sums, by: _Sums, yy: Tensor, penalty: float) -> None:
        self.rows, self.held_bb = rows, bb.held_out
        factor = damped_factor(bb.fitted, penalty)[0]
        # The inverse of the matrix itself would lose twice the digits.
        self.whitening = torch.linalg.inv_ex(factor).inverse
        self.for_y = torch.cholesky_solve(by.fitted, factor)
        self.held_by = by.held_out - bb.held_out @ self.for_y
        self.errors = yy - (self.for_y * (self.held_by + by.held_out)).sum(-2)

    def removed_from(self, xx: _Sums, xy: _Sums, xb: _Sums) -> tuple[_Sums, _Sums]:
        """The sums of what the basis leaves of x and y."""
        white = xb.fitted @ self.whitening.mT
        for_x = white @ self.whitening
        held_xb = xb.held_out - for_x @ self.held_bb
        held_xx = xx.held_out - held_xb @ for_x.mT - for_x @ xb.held_out.mT
        held_xy = xy.held_out - xb.held_out @ self.for_y - for_x @ self.held_by
        left_xx = _Sums(held_xx, xx.fitted - white @ white.mT)
        left_xy = _Sums(held_xy, xy.fitted - xb.fitted @ self.for_y)
        return left_xx, left_xy


def _ridge(xx: Tensor, xy: Tensor, penalties: Sequence[float]) -> Tensor:
    """The weights, with a first axis for the penalties."""
    if xx.is_cpu and xx.shape[-1] >= WIDE:  # one at a time, a matrix stays in the cache
        systems = list(zip(xx.flatten(0, 1).numpy(), xy.flatten(0, 1).numpy(), strict=True))
        solved = [
            [solve_damped(matrix, penalty, right) for matrix, right in systems] for penalty in penalties
        ]
        return torch.from_numpy(np.array(solved)).view(-1, *xy.shape)
    factors = torch.stack([damped_factor(xx, penalty)[0] for penalty in penalties])
    return torch.cholesky_solve(xy, factors)


class Ridge:
    """Probes for `series`, whose rows are `train_days` training days and then the test days.

    Each of the `forecasts` has a joint probe of its own.
    """

    def __init__(
        self, series: pd.DataFrame, train_days: int, forecasts: Sequence[np.ndarray], device: torch.device
    ) -> None:
        self.train_days = train_days
        edges = [*np.linspace(0, train_days, FOLDS + 1).astype(int).tolist(), len(series)]
        self.blocks = [slice(start, stop) for start, stop in pairwise(edges)]
        training = series.iloc[:train_days]
        self.mean, self.spread = training.mean().to_numpy(), training.std(ddof=0).to_numpy()

        def as_rows(columns: np.ndarray) -> Tensor:
            return self._standardised(torch.tensor(columns.T.copy(), device=device))

        self._y = as_rows(series.to_numpy(float))
        self._test_spread = (self.test_series - self.test_series.mean(1, keepdim=True)).square().sum(1)
        yy = torch.stack([self._y[:, block].square().sum(1) for block in self.blocks])

        def basis(rows: Tensor) -> _Basis:
            bb, by = self._sums(rows, rows), self._sums(rows, self._y)
            return _Basis(rows, bb, by, yy, BASIS_PENALTY * train_days)

        ones = torch.ones_like(self._y[:1])
        self._constant = basis(ones)
        self._bases = [
            basis(torch.cat([ones, as_rows(forecast_basis(one, series.index, train_days))]))
            for one in forecasts
        ]

    @property
    def test_series(self) -> Tensor:
        return self._y[:, self.train_days :]

    def _standardised(self, rows: Tensor) -> Tensor:
        """Rows of days, scaled by their training days. A constant row, or one that is not finite, is 0."""
        mean = rows[..., : self.train_days].mean(-1, keepdim=True)
        centred = rows - mean
        spread = centred[..., : self.train_days].square().mean(-1, keepdim=True).sqrt()
        live = (spread > FLAT * mean.abs()) & centred.sum(-1, keepdim=True).isfinite()
        return centred.mul_(torch.where(live, 1 / spread, 0)).nan_to_num_(0, 0, 0)

    def _sums(self, first: Tensor, second: Tensor) -> _Sums:
        flat = first.flatten(0, -2)
        products = [product(flat[:, block], second[:, block].T) for block in self.blocks]
        return _Sums.of([one.view(*first.shape[:-1], -1) for one in products])

    def score(self, units: Tensor, forecasts: Sequence[int] = ()) -> Scores:
        """Fit and score the probes of a batch of networks.

        `units` is (networks, units, days) in float64. `forecasts` numbers those that get a joint probe.
        """
        x = self._standardised(units)
        xx, xy = _Sums.of([gram(x[..., block]) for block in self.blocks]), self._sums(x, self._y)
        totals = _Sums.of([x[..., block].sum(-1, keepdim=True) for block in self.blocks])
        r2, weights = self._fit(self._constant, xx, xy, totals)
        bases = [self._bases[number] for number in forecasts]
        joint_r2 = [self._fit(basis, xx, xy, self._sums(x, basis.rows))[0] for basis in bases]
        return Scores(*self._best_units(xx, xy, totals), r2, joint_r2, weights)

    def _fit(self, basis: _Basis, xx: _Sums, xy: _Sums, xb: _Sums) -> tuple[Tensor, Tensor]:
        """The test R² and the units' weights. Held-out training blocks choose the penalty."""
        xx, xy = basis.removed_from(xx, xy, xb)
        weights = _ridge(xx.fitted, xy.fitted, [penalty * self.train_days for penalty in PENALTIES])
        errors = basis.errors + (weights * (product(xx.held_out, weights) - 2 * xy.held_out)).sum(-2)
        best = errors[:, :, :FOLDS].sum(2).argmin(0, keepdim=True)
        r2 = 1 - errors[:, :, -1].gather(0, best)[0] / self._test_spread
        return r2, weights[:, :, -1].take_along_dim(best[:, :, None], 0)[0]

    def _best_units(self, xx: _Sums, xy: _Sums, totals: _Sums) -> tuple[Tensor, Tensor]:
        """The unit that is nearest each series on training days, and its r on test days."""
        unit = xy.fitted[:, -1].abs().argmax(1)
        days, sums = self.test_series.shape[1], totals.held_out[:, -1]
        covariance = xy.held_out[:, -1] - sums * self.test_series.mean(1)
        spread = xx.held_out[:, -1].diagonal(dim1=-2, dim2=-1)[..., None] - sums**2 / days
        r = torch.where(spread > 1e-12 * days, covariance / (spread * self._test_spread).sqrt(), torch.nan)
        return unit, r.gather(1, unit[:, None])[:, 0]

    def predict(self, units: Tensor, weights: Tensor) -> Tensor:
        """One network's probe on test days, (series, days), on the scale of `test_series`."""
        return weights.T @ self._standardised(units)[:, self.train_days :]
