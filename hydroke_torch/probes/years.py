"""Tests and intervals that move whole years, because neighbouring days are far from independent."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.metrics import draw_years, interval

DRAWS = 1999
NEAREST_DAYS = 16


class Years:
    """A record cut into years that start on the first test day.

    The `pool` holds the years with at least half as many days as the fullest, and `tested` those of
    them that have test days. With two `parts`, each half of the year is swapped by itself.
    """

    def __init__(self, record: pd.DatetimeIndex, test: pd.DatetimeIndex, parts: int = 1) -> None:
        self.test, self.origin, self.parts = test, test[0], parts
        years, days = np.unique(self._place(record)[0], return_counts=True)
        self.pool = years[days >= days.max() / 2]
        test_years, test_days = np.unique(self._place(test)[0], return_counts=True)
        # A series measured weekly falls on other days each year, so each day takes the nearest measurement.
        calendar = pd.date_range(record[0], record[-1], unit=record.unit)
        nearest = record.get_indexer(calendar, method="nearest", tolerance=pd.Timedelta(days=NEAREST_DAYS))
        self.filled, self.nearest = calendar[nearest >= 0], nearest[nearest >= 0]
        self.tested = np.intersect1d(self.pool, test_years[test_days >= days.max() / 2])

    def _place(self, dates: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
        year, day = np.divmod((dates - self.origin).days.to_numpy() + 0.5, MEAN_YEAR_DAYS)
        return year.astype(int), day.astype(int)

    def _grid(self, values: np.ndarray, dates: pd.DatetimeIndex, years: np.ndarray) -> list[np.ndarray]:
        """1, the value and its square where there is one, and otherwise 0. Each ends in (years, days of the year)."""
        year, day = self._place(dates)
        kept = np.isin(year, years)
        known, grid = np.zeros((1, len(years), 366)), np.zeros((len(values), len(years), 366))
        places = np.searchsorted(years, year[kept]), day[kept]
        known[:, *places], grid[:, *places] = 1, values[:, kept]
        return [known, grid, grid**2]

    @property
    def arrangements(self) -> int:
        return math.perm(len(self.pool), len(self.tested)) ** self.parts

    def swaps(self, random: np.random.Generator, draws: int) -> np.ndarray:
        """Which year of the pool stands in for each test year, as (draws, parts, test years). The first draw is the truth."""
        shuffled = random.permuted(np.tile(np.arange(len(self.pool)), (draws + 1, self.parts, 1)), axis=2)
        swaps = shuffled[..., : len(self.tested)]
        swaps[0] = np.searchsorted(self.pool, self.tested)
        return swaps

    def swap_test(self, series: np.ndarray, swaps: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The swap test: a function from predictions for the test days to their p-values.

            p = the share of the `swaps` k with r(k) ≥ r(0)

        r(k) is Pearson's r of a prediction with the series, when swap k puts years of the pool in the test years' place.
        Swap 0 is the truth, and counts too. Whole years keep the season and the persistence, so those alone cannot pass.
        It is a permutation test of this project's own design: see "Other years" in docs/verdict.md.

        `series` and the predictions have a row for each series.
        """
        y = self._grid(_centred(series)[:, self.nearest], self.filled, self.pool)
        edges = np.linspace(0, 366, self.parts + 1).astype(int)

        def summed(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            """Σ x y over the test days, as (swaps, series)."""
            total = np.zeros((len(swaps), max(len(x), len(y))))
            for part, days in enumerate(map(slice, edges[:-1], edges[1:])):
                pairs = np.moveaxis(x[..., days] @ y[..., days].mT, 0, -1).copy()
                for year, with_others in enumerate(pairs):
                    total += with_others.take(swaps[:, part, year], axis=0)
            return total

        test_days = self._grid(np.zeros((0, len(self.test))), self.test, self.tested)[0]
        n, sy, syy = (summed(test_days, power) for power in y)

        def p_values(predicted: np.ndarray) -> np.ndarray:
            _, x, squares = self._grid(_centred(predicted), self.test, self.tested)
            sx, sxx, sxy = summed(x, y[0]), summed(squares, y[0]), summed(x, y[1])
            with np.errstate(divide="ignore", invalid="ignore"):
                r = (n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
            return np.mean(~(r < r[0] - 1e-9), axis=0)

        return p_values

    def intervals(
        self, series: np.ndarray, predicted: np.ndarray, units: np.ndarray, random: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """90% intervals for the probe's R² and the unit's r, from resampled test years. Each has a row for each series."""
        years = self._place(self.test)[0]
        in_year = (years[:, None] == np.unique(years)).astype(float)
        counts = draw_years(in_year.shape[1], random, 500)
        x, y = _centred(units), series
        terms = (np.ones(len(years)), y, y**2, (y - predicted) ** 2, x, x**2, x * y)
        n, sy, syy, error, sx, sxx, sxy = (term @ in_year @ counts.T for term in terms)
        with np.errstate(divide="ignore", invalid="ignore"):
            r2 = 1 - n * error / (n * syy - sy**2)
            r = np.abs(n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
        return dict(zip(("r2_low", "r2_high", "r_low", "r_high"), (*_ends(r2), *_ends(r)), strict=True))


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - rows.mean(-1, keepdims=True)


def _ends(draws: np.ndarray) -> np.ndarray:
    """The 5% and 95% points of each row's finite values."""
    if np.isfinite(draws).all():
        return np.quantile(draws, (0.05, 0.95), axis=1)
    return np.transpose([interval(row) for row in draws])
