"""Resampling whole years, because neighbouring days are far from independent."""

import math

import numpy as np
import pandas as pd

DRAWS = 1999
YEAR = 365.25
NEAREST_DAYS = 16
_POWERS = ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
"""Of x and y, in the six sums that a correlation needs."""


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
        year, day = np.divmod((dates - self.origin).days.to_numpy() + 0.5, YEAR)
        return year.astype(int), day.astype(int)

    def _grid(self, values: np.ndarray, dates: pd.DatetimeIndex, years: np.ndarray) -> np.ndarray:
        """(3, years, days of the year): 1, the value and its square where there is one, and otherwise 0."""
        year, day = self._place(dates)
        kept = np.isin(year, years)
        grid = np.zeros((3, len(years), 366))
        grid[:, np.searchsorted(years, year[kept]), day[kept]] = values[kept] ** np.arange(3)[:, None]
        return grid

    @property
    def arrangements(self) -> int:
        return math.perm(len(self.pool), len(self.tested)) ** self.parts

    def swaps(self, random: np.random.Generator, draws: int) -> np.ndarray:
        """(draws, parts, test years): which year of the pool stands in for each. The first draw is the truth."""
        shuffled = random.permuted(np.tile(np.arange(len(self.pool)), (draws + 1, self.parts, 1)), axis=2)
        swaps = shuffled[..., : len(self.tested)]
        swaps[0] = np.searchsorted(self.pool, self.tested)
        return swaps

    def swap_test(self, predicted: np.ndarray, series: np.ndarray, swaps: np.ndarray) -> float:
        """How often other years of `series` correlate with the test days' `predicted` as well as its own."""
        x = self._grid(predicted - predicted.mean(), self.test, self.tested)
        y = self._grid((series - series.mean())[self.nearest], self.filled, self.pool)
        sums = np.zeros((len(_POWERS), len(swaps)))
        for part, days in enumerate(np.array_split(np.arange(366), self.parts)):
            pairs = np.stack([x[i][:, days] @ y[j][:, days].T for i, j in _POWERS])
            sums += pairs[:, np.arange(len(self.tested)), swaps[:, part]].sum(-1)
        n, sx, sy, sxx, syy, sxy = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            r = (n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
        return float(np.mean(~(r < r[0] - 1e-9)))

    def intervals(
        self, series: np.ndarray, predicted: np.ndarray, unit: np.ndarray, random: np.random.Generator
    ) -> dict[str, float]:
        """90% intervals for the probe's R² and the unit's r, from resampled test years."""
        year = self._place(self.test)[0]
        terms = (
            np.ones_like(unit),
            series,
            series**2,
            (series - predicted) ** 2,
            unit,
            unit**2,
            unit * series,
        )
        sums = np.stack([np.bincount(year, term) for term in terms])[:, np.unique(year)]
        counts = random.multinomial(sums.shape[1], np.full(sums.shape[1], 1 / sums.shape[1]), 500)
        n, sy, syy, error, sx, sxx, sxy = sums @ counts.T
        with np.errstate(divide="ignore", invalid="ignore"):
            r2 = 1 - n * error / (n * syy - sy**2)
            r = np.abs(n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
        ends = [
            np.quantile(x[np.isfinite(x)], (0.05, 0.95)) if np.isfinite(x).any() else (np.nan,) * 2
            for x in (r2, r)
        ]
        return dict(zip(("r2_low", "r2_high", "r_low", "r_high"), np.array(ends).ravel(), strict=True))
