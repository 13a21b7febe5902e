"""Ridge probes from units to components: fitted on training days, scored on test days.

A probe needs only sums of products over blocks of days, so hundreds of controls are cheap.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from hydroke_torch.analysis.correlation import FLAT

FOLDS = 4
PENALTIES = (1e-6, 1e-4, 1e-2, 1e-1, 1.0)
BASIS_PENALTY = 1e-7
KNOTS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
HARMONICS = 3


@dataclass(frozen=True, eq=False)
class Scores:
    """Each is (networks, series). `unit` is picked on training days, and the rest are for test days.

    `r2` is the probe on the units alone, and `joint_r2` that on forecast, season and units.
    `weights` is (networks, 1 + units, series): the first probe, for `Prober.predict`.
    """

    unit: Tensor
    r: Tensor
    r2: Tensor
    joint_r2: Tensor
    weights: Tensor


def forecast_basis(forecast: np.ndarray, dates: pd.DatetimeIndex, train_days: int) -> np.ndarray:
    """What a model of flow knows without any physics: a free curve of its forecast, and the season."""
    known = forecast[:train_days]
    knots = np.unique(np.quantile(known, KNOTS))
    angles = 2 * np.pi / 365.25 * np.outer(dates.day_of_year, np.arange(1, HARMONICS + 1))
    season = np.column_stack([np.sin(angles), np.cos(angles)])
    rank = np.searchsorted(np.sort(known), forecast) / train_days - 0.5
    hinges = np.maximum(forecast[:, None] - knots, 0)
    return np.column_stack([forecast, hinges, season, rank[:, None] * season[:, ::HARMONICS]])


class Prober:
    """Probes for `series`, whose rows are `train_days` training days and then the test days."""

    def __init__(
        self, series: pd.DataFrame, train_days: int, forecast: np.ndarray | None, device: torch.device
    ) -> None:
        self.train_days = train_days
        edges = [*np.linspace(0, train_days, FOLDS + 1).astype(int).tolist(), len(series)]
        self.blocks = [slice(start, stop) for start, stop in zip(edges, edges[1:], strict=False)]
        basis = (
            np.empty((len(series), 0))
            if forecast is None
            else forecast_basis(forecast, series.index, train_days)
        )
        self.mean, self.spread = (
            series.iloc[:train_days].mean().to_numpy(),
            series.iloc[:train_days].std(ddof=0).to_numpy(),
        )
        columns = self._standardised(
            torch.tensor(np.hstack([basis, series.to_numpy()]).T.copy(), device=device)
        )
        self.known = torch.cat([torch.ones_like(columns[:1]), columns])
        self.basis = 1 + basis.shape[1]
        self.products = torch.stack([self.known[:, block] @ self.known[:, block].T for block in self.blocks])

    @property
    def test_series(self) -> Tensor:
        return self.known[self.basis :, self.train_days :]

    def _standardised(self, rows: Tensor) -> Tensor:
        """Rows of days, scaled by their training days. A constant row, or one that is not finite, is 0."""
        known = rows[..., : self.train_days]
        mean = known.mean(-1, keepdim=True)
        spread = torch.linalg.vector_norm(known - mean, dim=-1, keepdim=True) / self.train_days**0.5
        live = (spread > FLAT * mean.abs()) & rows.sum(-1, keepdim=True).isfinite()
        return ((rows - mean) * torch.where(live, 1 / spread, 0)).nan_to_num_(0, 0, 0)

    def score(self, units: Tensor) -> Scores:
        """`units` is (networks, units, days) in float64."""
        units = self._standardised(units)
        own = torch.stack([units[..., block] @ units[..., block].mT for block in self.blocks], 1)
        cross = torch.stack([units[..., block] @ self.known[:, block].T for block in self.blocks], 1)
        r2, weights = self._fit(own, cross, 1)
        joint_r2, _ = self._fit(own, cross, self.basis)

        with_series = cross[..., self.basis :]
        unit = with_series[:, :FOLDS].sum(1).abs().argmax(1)
        days, sums = self.products[-1, 0, 0], cross[:, -1, :, :1]
        covariance = with_series[:, -1] - sums * self.products[-1, 0, self.basis :] / days
        spread = own[:, -1].diagonal(dim1=-2, dim2=-1)[..., None] - sums**2 / days
        r = torch.where(spread > 1e-12 * days, covariance / (spread * self._test_spread()).sqrt(), torch.nan)
        return Scores(unit, r.gather(1, unit[:, None])[:, 0], r2, joint_r2, weights)

    def predict(self, units: Tensor, weights: Tensor) -> Tensor:
        """One network's probe on test days, (series, days), on the scale of `test_series`."""
        return weights[:1].T + weights[1:].T @ self._standardised(units)[:, self.train_days :]

    def _test_spread(self) -> Tensor:
        test = self.products[-1]
        return test.diagonal()[self.basis :] - test[0, self.basis :] ** 2 / test[0, 0]

    def _fit(self, own: Tensor, cross: Tensor, basis: int) -> tuple[Tensor, Tensor]:
        """Ridge on the first `basis` known rows and the units. Held-out training blocks choose the penalty."""
        known = self.products[:, :basis].expand(len(own), -1, -1, -1)
        top = torch.cat([known[..., :basis], cross[..., :basis].mT], -1)
        xx = torch.cat([top, torch.cat([cross[..., :basis], own], -1)], -2)
        xy = torch.cat([known[..., self.basis :], cross[..., self.basis :]], -2)
        yy = self.products.diagonal(dim1=-2, dim2=-1)[:, self.basis :]

        def others(blocks: Tensor) -> Tensor:
            """For each fold the rest of training, and for the test block all of it."""
            total = blocks[:, :FOLDS].sum(1, keepdim=True)
            return torch.cat([total - blocks[:, :FOLDS], total], 1)

        fit_xx, fit_xy = others(xx), others(xy)
        errors, solutions = [], []
        for penalty in PENALTIES:
            damped = fit_xx.clone()
            diagonal = damped.diagonal(dim1=-2, dim2=-1)
            diagonal[..., :basis] += BASIS_PENALTY * self.train_days
            diagonal[..., basis:] += penalty * self.train_days
            weights = torch.linalg.solve_ex(damped, fit_xy).result
            errors.append(yy + (weights * (xx @ weights - 2 * xy)).sum(-2))
            solutions.append(weights[:, -1])
        error, solution = torch.stack(errors), torch.stack(solutions)
        best = error[:, :, :FOLDS].sum(2).argmin(0, keepdim=True)
        r2 = 1 - error[:, :, -1].gather(0, best)[0] / self._test_spread()
        return r2, solution.take_along_dim(best[:, :, None], 0)[0]
