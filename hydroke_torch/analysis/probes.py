"""Ridge probes from units to components: fitted on training days, scored on test days.

A probe needs only sums of products over blocks of days, so hundreds of controls are cheap.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.analysis.correlation import FLAT
from hydroke_torch.runtime import gram

FOLDS = 4
PENALTIES = (1e-6, 1e-4, 1e-2, 1e-1, 1.0)
BASIS_PENALTY = 1e-7
KNOTS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
HARMONICS = 3


@dataclass(frozen=True, eq=False)
class Scores:
    """Each is (networks, series). `unit` is picked on training days, and the rest are for test days.

    `r2` is the probe on the units alone, and `weights`, (networks, 1 + units, series), are its own.
    `joint_r2` is the probe on forecast, season and units, with a first axis for the forecasts.
    """

    unit: Tensor
    r: Tensor
    r2: Tensor
    joint_r2: Tensor
    weights: Tensor


def forecast_basis(forecast: np.ndarray, dates: pd.DatetimeIndex, train_days: int) -> np.ndarray:
    """What a model of flow knows without any physics: a free curve of its forecast, and the season."""
    known = forecast[:train_days]
    knots = np.quantile(known, KNOTS)
    angles = 2 * np.pi / 365.25 * np.outer(dates.day_of_year, np.arange(1, HARMONICS + 1))
    season = np.column_stack([np.sin(angles), np.cos(angles)])
    rank = np.searchsorted(np.sort(known), forecast) / train_days - 0.5
    hinges = np.maximum(forecast[:, None] - knots, 0) * (
        np.diff(knots, prepend=-np.inf) > 0
    )  # each knot once
    return np.column_stack([forecast, hinges, season, rank[:, None] * season[:, ::HARMONICS]])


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


class Prober:
    """Probes for `series`, whose rows are `train_days` training days and then the test days.

    Each of the `forecasts` has a joint probe of its own. In names, x is a constant and the units, y the series,
    and b a forecast's basis.
    """

    def __init__(
        self, series: pd.DataFrame, train_days: int, forecasts: Sequence[np.ndarray], device: torch.device
    ) -> None:
        self.train_days = train_days
        edges = [*np.linspace(0, train_days, FOLDS + 1).astype(int).tolist(), len(series)]
        self.blocks = [slice(start, stop) for start, stop in zip(edges, edges[1:], strict=False)]
        training = series.iloc[:train_days]
        self.mean, self.spread = training.mean().to_numpy(), training.std(ddof=0).to_numpy()

        def rows(columns: np.ndarray) -> Tensor:
            return self._with_constant(torch.tensor(columns.T.copy(), device=device))[1:]

        self._y = rows(series.to_numpy(float))
        self._yy = torch.stack([self._y[:, block].square().sum(1) for block in self.blocks])
        self._test_spread = (self.test_series - self.test_series.mean(1, keepdim=True)).square().sum(1)
        self._bases = [rows(forecast_basis(forecast, series.index, train_days)) for forecast in forecasts]
        self._bb = [self._sums(basis, basis) for basis in self._bases]
        self._by = [self._sums(basis, self._y) for basis in self._bases]

    @property
    def test_series(self) -> Tensor:
        return self._y[:, self.train_days :]

    def _with_constant(self, rows: Tensor) -> Tensor:
        """A row of ones, and then `rows` scaled by their training days. A constant row, or one that is not finite, is 0."""
        result = rows.new_empty(*rows.shape[:-2], rows.shape[-2] + 1, rows.shape[-1])
        result[..., 0, :] = 1
        mean = rows[..., : self.train_days].mean(-1, keepdim=True)
        centred = torch.sub(rows, mean, out=result[..., 1:, :])
        spread = (
            torch.linalg.vector_norm(centred[..., : self.train_days], dim=-1, keepdim=True)
            / self.train_days**0.5
        )
        live = (spread > FLAT * mean.abs()) & centred.sum(-1, keepdim=True).isfinite()
        centred.mul_(torch.where(live, 1 / spread, 0)).nan_to_num_(0, 0, 0)
        return result

    def _sums(self, first: Tensor, second: Tensor) -> _Sums:
        flat = first.flatten(0, -2)
        return _Sums.of(
            [(flat[:, block] @ second[:, block].T).view(*first.shape[:-1], -1) for block in self.blocks]
        )

    def score(self, units: Tensor, forecasts: Sequence[int] = ()) -> Scores:
        """`units` is (networks, units, days) in float64. `forecasts` numbers those that get a joint probe."""
        x = self._with_constant(units)
        xx, xy = _Sums.of([gram(x[..., block]) for block in self.blocks]), self._sums(x, self._y)
        xb = {number: self._sums(x, self._bases[number]) for number in forecasts}
        weights, errors = [], []
        for penalty in PENALTIES:
            damped = xx.fitted.clone()
            diagonal = damped.diagonal(dim1=-2, dim2=-1)
            diagonal[..., 0] += BASIS_PENALTY * self.train_days
            diagonal[..., 1:] += penalty * self.train_days
            factor = torch.linalg.cholesky_ex(damped).L
            for_y = torch.cholesky_solve(xy.fitted, factor)
            misfit = xx.held_out @ for_y - xy.held_out
            alone = self._yy + (for_y * (misfit - xy.held_out)).sum(-2)
            changes = [self._change_by(number, xb[number], xx, factor, for_y, misfit) for number in forecasts]
            errors.append(torch.stack([alone, *(alone + change for change in changes)]))
            weights.append(for_y[:, -1])

        # Held-out training blocks choose the penalty.
        error = torch.stack(errors)
        best = error[..., :FOLDS, :].sum(-2).argmin(0, keepdim=True)
        r2 = 1 - error[..., -1, :].gather(0, best)[0] / self._test_spread
        chosen = torch.stack(weights).take_along_dim(best[:, 0, :, None], 0)[0]
        return Scores(*self._best_units(xx, xy), r2[0], r2[1:], chosen)

    def _change_by(
        self, number: int, xb: _Sums, xx: _Sums, factor: Tensor, for_y: Tensor, misfit: Tensor
    ) -> Tensor:
        """How a forecast changes the held-out error.

        Ridge on x and b together is ridge of what x leaves of y on what x leaves of b. So the units' costly
        `factor` serves every forecast.
        """
        bb, by, for_b = self._bb[number], self._by[number], torch.cholesky_solve(xb.fitted, factor)
        left = bb.fitted - xb.fitted.mT @ for_b
        left.diagonal(dim1=-2, dim2=-1).add_(BASIS_PENALTY * self.train_days)
        slopes = torch.linalg.solve_ex(left, by.fitted - xb.fitted.mT @ for_y).result
        held_by = by.held_out - xb.held_out.mT @ for_y + for_b.mT @ misfit
        held_bb = bb.held_out - xb.held_out.mT @ for_b + for_b.mT @ (xx.held_out @ for_b - xb.held_out)
        return (slopes * (held_bb @ slopes - 2 * held_by)).sum(-2)

    def _best_units(self, xx: _Sums, xy: _Sums) -> tuple[Tensor, Tensor]:
        """The unit that is nearest each series on training days, and its r on test days."""
        unit = xy.fitted[:, -1, 1:].abs().argmax(1)
        test_xx, test_xy = xx.held_out[:, -1], xy.held_out[:, -1]
        days, sums = test_xx[:, :1, :1], test_xx[:, 1:, :1]
        covariance = test_xy[:, 1:] - sums * test_xy[:, :1] / days
        spread = test_xx.diagonal(dim1=-2, dim2=-1)[:, 1:, None] - sums**2 / days
        r = torch.where(spread > 1e-12 * days, covariance / (spread * self._test_spread).sqrt(), torch.nan)
        return unit, r.gather(1, unit[:, None])[:, 0]

    def predict(self, units: Tensor, weights: Tensor) -> Tensor:
        """One network's probe on test days, (series, days), on the scale of `test_series`."""
        return weights.T @ self._with_constant(units)[:, self.train_days :]
