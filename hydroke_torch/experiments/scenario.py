"""What an experiment asks of a simulator (a scenario), what it gets back, and a model as a simulator for each seed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from hydroke_torch.errors import NotTestable

NETWORK = "network"
"""The name of a study's or an examination's networks among the models."""
DAY = pd.Timedelta(days=1)
KIND_IN_OWN_UNIT = {"rain": "rain_mm", "temperature": "temperature_c"}
"""How an unscaled input of each variable is declared, where it is not the record's own."""


@dataclass(frozen=True, eq=False)
class Change:
    """A change to one weather variable: value × factor + added. Each is a number, or broadcasts against (runs, days)."""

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
        lead: The first days only lead up to the others, and a simulator may leave them out of its answer.
    """

    eves: pd.DatetimeIndex
    days: int
    changes: Mapping[str, Change] = field(default_factory=dict)
    borrowed: np.ndarray | None = None
    in_one_piece: bool = False
    lead: int = 0

    def rows(self, calendar: pd.DatetimeIndex) -> np.ndarray:
        """Where each day's weather stands in a table of every day, as (runs, days)."""
        if self.borrowed is not None:
            return rows_of(calendar, self.borrowed)
        return rows_of(calendar, self.eves)[:, None] + np.arange(1, self.days + 1)


@dataclass(frozen=True, eq=False)
class Flows:
    """A simulator's answer to a scenario: `flow` is (runs, days) in mm/day.

    Where flow is read off a weighted sum of units, `terms` is (runs, days, units): the terms of that sum.
    """

    flow: np.ndarray
    terms: np.ndarray | None = None


@dataclass(frozen=True)
class Abilities:
    """What experiments can do with a simulator.

    Attributes:
        takes: The weather variables that reach it.
        in_units: Those that can be changed by a known amount.
        beyond_record: That holds for more rain than ever fell.
        feeds_back: It runs on its own forecasts.
        has_other_weather: It has inputs of weather that no experiment changes.
        window: The days that it sees, if it runs all of them again for each day's flow.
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


@dataclass(frozen=True, eq=False)
class ModelUnderTest:
    """One model with all its seeds.

    Attributes:
        title: Its name in reports.
        seeds: A simulator for each seed.
        obstacle: Why its runs cannot be trusted. With seeds all the same, it can still be tested for causality.
        is_given_the_future: The obstacle is an input from later days, which breaks causality without any trial.
        together: Faster simulators of the flow alone, of which one may stand for several seeds.
        units: For each seed, the names of the units that its flow is a weighted sum of, if it is one.
        ceilings: The highest flows that the seeds can give at all, where that is known.
    """

    title: str
    seeds: Sequence[Simulator] = ()
    obstacle: str = ""
    is_given_the_future: bool = False
    together: Sequence[Simulator] = ()
    units: Sequence[Sequence[str]] = ()
    ceilings: Sequence[float] = ()

    @property
    def abilities(self) -> Abilities:
        return self.seeds[0].abilities if self.seeds else Abilities()

    def flows(self, scenario: Scenario) -> np.ndarray:
        """Every seed's flow, as (seeds, runs, days after the lead)."""
        days = scenario.days - scenario.lead
        flows = (one.run(scenario).flow[:, -days:] for one in self.together or self.seeds)
        each = [flow.reshape(len(scenario.eves), -1, days) for flow in flows]
        return np.concatenate(each, 1).swapaxes(0, 1)

    def lacks(self, variable: str, in_units: bool = True) -> str | None:
        """Why `rain`, `et` or `temperature` cannot be changed for it, or not by a known amount."""
        name = "PET" if variable == "et" else variable
        if variable not in self.abilities.takes:
            return f"it has no input of {name}"
        if in_units and variable not in self.abilities.in_units:
            kind = KIND_IN_OWN_UNIT.get(variable)
            advice = f" (declare an unscaled product as {kind})" if kind else ""
            return f"its {name} is not the basin's, so the unit is unknown{advice}"
        return None


def first_days(models: Iterable[ModelUnderTest], length: int) -> pd.DatetimeIndex:
    """The days on which every model can start a run of that length."""
    each = [one.seeds[0].ready(length) for one in models if one.seeds]
    if not each:
        raise NotTestable("no model can be run")
    first, *others = each
    for ready in others:
        first = first.intersection(ready)
    return first + DAY
