"""A water-balance model as a simulator."""

import numpy as np
import pandas as pd

from hydroke_torch.basin.forcing import WEATHER
from hydroke_torch.basin.periods import complete_over
from hydroke_torch.experiments.scenario import Abilities, Flows, Scenario, rows_of
from hydroke_torch.models.simulation import ModelRun


class ModelSimulator(ModelRun):
    """A model's run that answers scenarios. Each restarts from the stores of its eve, so no past is cut short."""

    @property
    def abilities(self) -> Abilities:
        weather = frozenset(WEATHER if self._snowy else WEATHER[:2])
        return Abilities(weather, weather)

    def ready(self, days: int) -> pd.DatetimeIndex:
        running = complete_over(np.isfinite(self._weather["rain"]), 0, days)
        return self.forcing.index[running & self.forcing["scored"].to_numpy()]

    def run(self, scenario: Scenario) -> Flows:
        stores = self._history[rows_of(self.forcing.index, scenario.eves), len(self.model.series) :]
        rows = scenario.rows(self.forcing.index)
        weather = {name: values[rows] for name, values in self._weather.items()}
        weather |= {name: change.apply(weather[name]) for name, change in scenario.changes.items()}
        return Flows(self._advance(weather, stores, slice(0, 1))[..., 0])
