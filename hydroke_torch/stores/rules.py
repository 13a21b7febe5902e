"""When a store counts as present, which makes a network's verdict on it `learned`.

docs/stores.md gives the reasons, and docs/error-rates.md the error rates.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from hydroke_torch.errors import HydrokeError
from hydroke_torch.metrics import interval
from hydroke_torch.stores.experiments import Response

FLOORS = {"slow": 0.02, "soil": 0.07, "snow": 0.15}
"""The least effect, in mm for each mm of the storm. Its interval must start at half of this."""
LEAST_LATE_SHARE = 0.15
"""The share of the slow store's effect that must come from day 36 on. A store that fades in five days has 5%."""
CLEAR_SNOW, LEAST_HELD_BACK = 1.5, 0.5
"""A snow effect under this many floors must be this share of what the storm yields with no thaw.

A network that lets a cold storm run straight off can still add a little to each spring, as rain does to any flood.
"""
LEAST_NSE = 0.5
"""The test NSE, on weather alone, that a seed needs to be tested."""
LEEWAY, MOST_IMPOSSIBLE = 0.05, 0.1
"""A seed is not tested if a storm's yield lies over `LEEWAY` outside 0 to 1 in more than this share of the trials."""
FLOOR_MARGIN, FIT_MARGIN = 0.1, 0.02
"""A result is marginal if it changes with the floors moved by this share, the NSE by this much, or one seed."""


def check_least_nse(least_nse: object) -> None:
    if not (least_nse is None or (isinstance(least_nse, Real) and float(least_nse) <= 1)):
        raise HydrokeError(f"least_nse must be a number up to 1, or None, not {least_nse!r}.")


def is_most(count: int, seeds: int, more: float = 0) -> bool:
    """Whether `count` is over half of the `seeds`. Of three or more, `more` moves that bar, to find close calls."""
    return count > seeds // 2 + (more if seeds >= 3 else 0)


@dataclass(frozen=True)
class SeedEffect:
    """One seed's effect in one experiment.

    `nse` is NaN where no flow was observed, and the rest where the seed was not run.
    `impossible` is the share of the trials in which a storm adds less than nothing, or more than itself.
    `compared_yield` is all that it adds in the run that is compared.
    """

    nse: float
    effect: float = np.nan
    low: float = np.nan
    high: float = np.nan
    late_effect: float = np.nan
    impossible: float = np.nan
    compared_yield: float = np.nan

    @classmethod
    def of(cls, nse: float, response: Response, redrawn: np.ndarray, most_runoff: float) -> "SeedEffect":
        yields = response.yields
        impossible = ((yields < -LEEWAY) | (yields > (1 + LEEWAY) * most_runoff)).any(0).mean()
        effects = response.effects
        low, high = interval(redrawn @ effects)
        return cls(nse, effects.mean(), low, high, response.late_effect, impossible, yields[1].mean())


@dataclass(frozen=True)
class StoreRules:
    """The rules for one `store`. With `least_nse` None, any fit will do. The other fields move them, to find close calls."""

    store: str
    least_nse: float | None = LEAST_NSE
    strictness: float = 1.0
    more_seeds: int = 0

    def fits(self, nse: float) -> bool:
        return self.least_nse is None or not nse < self.least_nse

    def is_tested(self, seed: SeedEffect) -> bool:
        return self.fits(seed.nse) and seed.impossible <= MOST_IMPOSSIBLE

    def shortfall(self, seed: SeedEffect) -> str:
        """The first threshold that the seed misses: `floor`, `interval`, `late` or `cold`. Empty if the store is present."""
        floor = self.strictness * FLOORS[self.store]
        if not seed.effect >= floor:
            return "floor"
        if seed.low < floor / 2:
            return "interval"
        if self.store == "slow" and seed.late_effect < self.strictness * LEAST_LATE_SHARE * seed.effect:
            return "late"
        is_faint_snow = self.store == "snow" and seed.effect < CLEAR_SNOW * floor
        if is_faint_snow and seed.effect < self.strictness * LEAST_HELD_BACK * seed.compared_yield:
            return "cold"
        return ""

    def is_present(self, seed: SeedEffect) -> bool:
        return self.is_tested(seed) and not self.shortfall(seed)

    def outcome(self, seeds: Sequence[SeedEffect]) -> bool | None:
        """Whether the store is present in most of all the seeds, or None unless most were tested."""
        if not is_most(sum(map(self.is_tested, seeds)), len(seeds), self.more_seeds):
            return None
        return is_most(sum(map(self.is_present, seeds)), len(seeds), self.more_seeds)

    def with_fit_moved(self, way: int) -> "StoreRules":
        return self if self.least_nse is None else replace(self, least_nse=self.least_nse + way * FIT_MARGIN)

    def close_calls(self, seeds: Sequence[SeedEffect]) -> list[str]:
        """The thresholds that would, if moved a little, change whether the store is present."""
        moved = {
            "effect": [replace(self, strictness=1 + way * FLOOR_MARGIN) for way in (-1, 1)],
            "fit": [self.with_fit_moved(way) for way in (-1, 1)],
            "seeds": [replace(self, more_seeds=way) for way in (-1, 1)],
        }
        present = bool(self.outcome(seeds))
        return [
            name for name, both in moved.items() if any(bool(one.outcome(seeds)) != present for one in both)
        ]
