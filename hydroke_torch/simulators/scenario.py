"""What an experiment asks of a simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Protocol

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Change:
    """Multiplies a weather variable, then adds to it. Each is a number or broadcasts against (runs, days)."""

    factor: float | np.ndarray = 1.0
    added: float | np.ndarray = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values * self.factor + self.added


@dataclass(frozen=True, eq=False)
class Scenario:
    """A batch of short runs.

    Run i has lived through the record up to the day `pasts[i]`. It then gets the `days` days of weather that
    followed `futures[i]`, with the `changes` to `rain`, `et` or `temperature`.
    """

    pasts: pd.DatetimeIndex
    futures: pd.DatetimeIndex
    days: int
    changes: Mapping[str, Change] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Flows:
    """`flow` is (runs, days) in mm/day.

    Where flow is read off a weighted sum of units, `terms` is (runs, days, units): the terms of that sum.
    """

    flow: np.ndarray
    terms: np.ndarray | None = None


@dataclass(frozen=True)
class Abilities:
    """The weather that a simulator `takes`, and what of that can be changed by a known amount (`in_units`).

    `beyond_record` says that this holds for more rain than ever fell. One that `feeds_back` runs on its own forecasts.
    One with a `window` sees that many days, and runs all of them again for each day's flow.
    """

    takes: frozenset[str] = frozenset()
    in_units: frozenset[str] = frozenset()
    beyond_record: bool = True
    feeds_back: bool = False
    has_other_weather: bool = False
    window: int | None = None


class Simulator(Protocol):
    """A model together with a record of weather."""

    @property
    def abilities(self) -> Abilities: ...

    def ready(self, days: int) -> pd.DatetimeIndex:
        """The dates with enough of the record before them, and `days` days of weather after."""

    def run(self, scenario: Scenario) -> Flows: ...


class StoreSimulator(Simulator, Protocol):
    """A simulator whose memory is a few named stores."""

    @property
    def store_kinds(self) -> tuple[str, ...]: ...

    def run_mixed(self, scenario: Scenario, kinds: frozenset[str]) -> np.ndarray:
        """Flow when only the stores of these `kinds` come from the past, and the rest from the future's own."""


def ready_for_all(simulators: Sequence[Simulator], days: int) -> pd.DatetimeIndex:
    return reduce(pd.DatetimeIndex.intersection, (one.ready(days) for one in simulators))


def rows_of(calendar: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> np.ndarray:
    return (dates.to_numpy() - calendar.to_numpy()[0]) // np.timedelta64(1, "D")


def complete_over(known: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each row, whether the rows from `first` to `last` after it all exist and are `known`."""
    counts = np.concatenate([[0], np.cumsum(known)])
    rows = np.arange(len(known))
    start, stop = (np.clip(rows + offset, 0, len(known)) for offset in (first, last + 1))
    return counts[stop] - counts[start] == last - first + 1
