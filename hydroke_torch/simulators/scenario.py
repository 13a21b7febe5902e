"""What an experiment asks of a simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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

    Attributes:
        eves: Each run has lived through the record up to one of these days.
        days: It then runs for this many days.
        changes: To the `rain`, `et` or `temperature` of those days.
        borrowed: (runs, days): the dates whose weather they get, if not their own.
        in_one_piece: A network on past flow gets all the days at once, as it did the record, with that flow held still.
    """

    eves: pd.DatetimeIndex
    days: int
    changes: Mapping[str, Change] = field(default_factory=dict)
    borrowed: np.ndarray | None = None
    in_one_piece: bool = False

    def rows(self, calendar: pd.DatetimeIndex) -> np.ndarray:
        """(runs, days): where each day's weather stands in a table of every day."""
        if self.borrowed is not None:
            return rows_of(calendar, self.borrowed)
        return rows_of(calendar, self.eves)[:, None] + np.arange(1, self.days + 1)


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


def rows_of(calendar: pd.DatetimeIndex, dates: pd.DatetimeIndex | np.ndarray) -> np.ndarray:
    return (np.asarray(dates) - calendar.to_numpy()[0]) // np.timedelta64(1, "D")


def complete_over(known: np.ndarray, first: int, last: int) -> np.ndarray:
    """For each row, whether the rows from `first` to `last` after it all exist and are `known`."""
    counts = np.concatenate([[0], np.cumsum(known)])
    rows = np.arange(len(known))
    start, stop = (np.clip(rows + offset, 0, len(known)) for offset in (first, last + 1))
    return counts[stop] - counts[start] == last - first + 1
