"""Anyone's function from a dated table of weather to flow, as a simulator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.basin.date_checks import on_plain_dates
from hydroke_torch.basin.periods import complete_over
from hydroke_torch.errors import HydrokeError
from hydroke_torch.experiments.scenario import Abilities, Flows, Scenario, rows_of

LEAST_PAST, MOST_PAST = 365, 1095


@dataclass(frozen=True, eq=False)
class FunctionSimulator:
    """A simulator that calls `function` once for each run, with one to three years of the record before it.

    `weather` has `rain`, `et` and perhaps `temperature` for every day. The function gets `et` as `pet`.
    """

    function: Callable[[pd.DataFrame], Any]
    weather: pd.DataFrame
    mm_per_unit: float = 1.0

    @property
    def abilities(self) -> Abilities:
        return Abilities(frozenset(self.weather), frozenset(self.weather))

    def ready(self, days: int) -> pd.DatetimeIndex:
        is_known = self.weather.notna().all(axis=1).to_numpy()
        return self.weather.index[complete_over(is_known, 1 - LEAST_PAST, days)]

    def run(self, scenario: Scenario) -> Flows:
        values, calendar = self.weather.to_numpy(), self.weather.index
        future = values[scenario.rows(calendar)]
        for column, name in enumerate(self.weather):
            if name in scenario.changes:
                future[..., column] = scenario.changes[name].apply(future[..., column])
        breaks = np.concatenate([[-1], np.flatnonzero(np.isnan(values).any(1))])
        flows = []
        for row, day, ahead in zip(rows_of(calendar, scenario.eves), scenario.eves, future, strict=True):
            first = max(row + 1 - MOST_PAST, breaks[breaks < row][-1] + 1)
            stretch = np.vstack([values[first : row + 1], ahead])
            last = day + pd.Timedelta(days=scenario.days)
            dates = pd.date_range(end=last, periods=len(stretch), unit=calendar.unit, name="date")
            flows.append(self.flow(pd.DataFrame(stretch, dates, self.weather.columns), scenario.days))
        return Flows(np.array(flows))

    def flow(self, table: pd.DataFrame, days: int) -> np.ndarray:
        """The function's flow in mm/day, on the last `days` of `table`."""
        given = self.function(table.rename(columns={"et": "pet"}))
        if isinstance(given, pd.Series | pd.DataFrame) and isinstance(given.index, pd.DatetimeIndex):
            given = on_plain_dates(given).reindex(table.index)
        try:
            given = given.detach().cpu() if hasattr(given, "detach") else given
            flow = np.asarray(given, dtype=float).reshape(len(table))
        except (TypeError, ValueError):
            raise HydrokeError(
                f"The function must return one flow in mm/day for each of the {len(table):,} days of the table that it "
                "is given, as a dated series or an array."
            ) from None
        if not np.isfinite(flow[-days:]).all():
            first = table.index[-days:][~np.isfinite(flow[-days:])][0]
            raise HydrokeError(
                f"The function gives no finite flow on {first.date()}, in a table that runs from {table.index[0].date()} "
                f"to {table.index[-1].date()}. If it needs later days, as a centred mean does, it sees the future."
            )
        return self.mm_per_unit * flow[-days:]
