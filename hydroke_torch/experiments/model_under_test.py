"""A network, a water-balance model or a function, as the experiments see it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.experiments.weather import DAY
from hydroke_torch.simulators.scenario import Abilities, Scenario, Simulator

NETWORK = "network"
"""The name of a study's or an examination's networks among the models."""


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
        """(seeds, runs, days)"""
        shape = len(scenario.eves), -1, scenario.days
        each = [one.run(scenario).flow.reshape(shape) for one in self.together or self.seeds]
        return np.concatenate(each, 1).swapaxes(0, 1)

    def lacks(self, variable: str, in_units: bool = True) -> str | None:
        """Why `rain`, `et` or `temperature` cannot be changed for it, or not by a known amount."""
        name = "PET" if variable == "et" else variable
        if variable not in self.abilities.takes:
            return f"it has no input of {name}"
        if in_units and variable not in self.abilities.in_units:
            return f"its {name} is not the basin's, so the unit is unknown"
        return None


def first_days(models: Iterable[ModelUnderTest], length: int) -> pd.DatetimeIndex:
    """The days on which every model can start a run of that length."""
    first, *others = (one.seeds[0].ready(length) for one in models if one.seeds)
    for ready in others:
        first = first.intersection(ready)
    return first + DAY
