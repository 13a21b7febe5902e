"""Any function of a table of inputs, as a simulator. One that takes past flow runs on its own forecasts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hydroke_torch.basin.periods import complete_over
from hydroke_torch.errors import NotTestable
from hydroke_torch.experiments.declared_inputs import DeclaredInputs, Formula, Input
from hydroke_torch.experiments.scenario import Abilities, Flows, Scenario, rows_of

CHUNK_NUMBERS = 4_000_000
MOST_REMEMBERED = 500
"""The most runs whose state is kept at once. They go through the network in one call, so this bounds the memory."""
PAST_IN_STEPS_OF = 73
"""A long past is rounded down to fifths of a year, so that runs can share a batch."""
MOST_FLOW = 1e6
"""The flow in mm/day at which a model that runs away on its own forecasts is stopped, short of infinity.

Negative flow is left as it is, since a floor at zero would itself act as a soil does.
"""

Forecast = Callable[[np.ndarray, int, bool], Flows]
"""From stretches of inputs, (runs, days, inputs), to the flow on so many last days, with or without its terms."""


@dataclass(frozen=True, eq=False)
class TableSimulator:
    """A simulator that writes a scenario into the `declared` inputs, and calls `forecast` on them.

    `forecast` is given `memory` days of inputs before the first day that it is asked for. With a `long_memory`, it
    is given up to that many, as far as the record goes back.
    Within `remembering`, it goes on from where its last call ended, and so needs only the new day.
    Where it stands for several `seeds`, it is given all the runs of one seed and then those of the next. In the
    answer, each run comes that many times in a row.
    """

    declared: DeclaredInputs
    forecast: Forecast
    memory: int
    remembering: Callable[[], AbstractContextManager] | None = None
    with_terms: bool = True
    window: int | None = None
    seeds: int = 1
    long_memory: int = 0

    @property
    def abilities(self) -> Abilities:
        inputs = self.declared.inputs
        takes = frozenset(one.variable for one in inputs if one.variable)
        return Abilities(
            takes=takes,
            in_units=takes - {one.variable for one in inputs if not one.in_units},
            beyond_record=all(isinstance(one.transform, Formula) for one in inputs if one.variable == "rain"),
            feeds_back=self.declared.takes_past_flow,
            has_other_weather=any(one.variable is None and not one.in_units for one in inputs),
            window=self.window,
        )

    def ready(self, days: int) -> pd.DatetimeIndex:
        table = self.declared.table
        usable = complete_over(table.notna().all(axis=1).to_numpy(), 1 - self.memory, 0)
        for one, (_, column) in zip(self.declared.inputs, table.items(), strict=True):
            needed = min(days, one.lag) if one.variable == "flow" else days
            usable &= complete_over(column.notna().to_numpy(), 1, needed)
        return table.index[usable]

    def run(self, scenario: Scenario) -> Flows:
        future, eves = self._future(scenario), rows_of(self.declared.table.index, scenario.eves)
        if not self.long_memory:
            return self._after(eves[:, None] + np.arange(1 - self.memory, 1), future, scenario)
        # As on the whole record, the network runs on across any earlier gap.
        known = np.flatnonzero(self.declared.table.notna().all(axis=1))
        days_known = np.searchsorted(known, eves, side="right")
        pasts = np.minimum(days_known // PAST_IN_STEPS_OF * PAST_IN_STEPS_OF, self.long_memory)
        groups = {past: np.flatnonzero(pasts == past) for past in np.unique(pasts)}
        parts = [
            self._after(known[days_known[runs, None] + np.arange(-past, 0)], future[runs], scenario)
            for past, runs in groups.items()
        ]
        flows, order = _joined(parts, axis=0), np.concatenate(list(groups.values())).argsort()
        return Flows(flows.flow[order], None if flows.terms is None else flows.terms[order])

    def _after(self, past_rows: np.ndarray, future: np.ndarray, scenario: Scenario) -> Flows:
        """The flow in each `future`, after those rows of the record."""
        values, days = self.declared.table.to_numpy(), scenario.days
        runs = max(1, CHUNK_NUMBERS // ((past_rows.shape[1] + days) * values.shape[1] * self.seeds))
        runs = min(runs, MOST_REMEMBERED) if self.remembering else runs
        step = self._day_by_day if self.declared.takes_past_flow else self._checked
        if scenario.in_one_piece and self.memory:
            is_flow = [one.variable == "flow" for one in self.declared.inputs]
            future[..., is_flow] = future[:, :1, is_flow]
            step = self._checked
        # Windows that end in the lead are needed by no other day, unless their flow is fed back.
        skipped = scenario.lead if self.window and step == self._checked else 0
        parts = []
        for first in range(0, len(future), runs):
            chunk = slice(first, first + runs)
            stretches = np.concatenate([values[past_rows[chunk]], future[chunk]], axis=1)
            if self.declared.takes_past_flow and not self.memory:  # a day's runs lie together in memory
                stretches = np.tile(stretches.transpose(1, 2, 0), self.seeds).transpose(2, 0, 1)
            flows = step(stretches[:, skipped:], days - skipped)
            if self.seeds > 1:
                flows = Flows(flows.flow.reshape(self.seeds, -1, days).swapaxes(0, 1).reshape(-1, days))
            parts.append(flows)
        return _joined(parts, axis=0)

    def _future(self, scenario: Scenario) -> np.ndarray:
        """The inputs in the scenario, as (runs, days, inputs). A lagged one reaches back into the past on the first days."""
        table, ahead = self.declared.table, np.arange(1, scenario.days + 1)
        own_rows = rows_of(table.index, scenario.eves)[:, None] + ahead
        weather_rows = scenario.rows(table.index)
        columns = []
        for one, values in zip(self.declared.inputs, table.to_numpy().T, strict=True):
            rows = np.where(ahead <= one.lag, own_rows, np.roll(weather_rows, one.lag, axis=1) + one.lag)
            columns.append(_changed(values, rows, one, scenario))
        return np.stack(columns, axis=-1)

    def _checked(self, stretches: np.ndarray, days: int) -> Flows:
        flows = self.forecast(stretches, days, self.with_terms)
        if np.abs(flows.flow).max() <= MOST_FLOW:  # and so none is NaN
            return flows
        if np.isnan(flows.flow).any():
            raise NotTestable("the network gives NaN in an experiment")
        return Flows(flows.flow.clip(-MOST_FLOW, MOST_FLOW), flows.terms)

    def _day_by_day(self, stretches: np.ndarray, days: int) -> Flows:
        inputs, past = enumerate(self.declared.inputs), stretches.shape[1] - days
        fed_back = [
            (n, one.lag, one.transform) for n, one in inputs if one.variable == "flow" and one.transform
        ]
        parts: list[Flows] = []
        with self.remembering() if self.remembering else nullcontext():
            for today in range(past, past + days):
                first = today if parts and self.remembering else today - past
                parts.append(self._checked(stretches[:, first : today + 1], 1))
                flow = np.maximum(parts[-1].flow[:, 0], 0)
                for position, lag, transform in fed_back:
                    if today + lag < stretches.shape[1]:
                        stretches[:, today + lag, position] = transform.to_input(flow)
        return _joined(parts, axis=1)


def _changed(in_record: np.ndarray, rows: np.ndarray, one: Input, scenario: Scenario) -> np.ndarray:
    """Those `rows` of an input's column `in_record`, in the scenario's weather."""
    column, change = in_record[rows], scenario.changes.get(one.variable or "")
    if change is None or one.transform is None or one.lag >= scenario.days:
        return column
    values = one.transform.to_value(in_record)
    if one.source is not None:
        values = np.where(np.isnan(one.source), values, one.source)
    # The change is by the day of the weather, which a lagged input shows later.
    usual = values[np.roll(rows, -one.lag, axis=1)]
    changed = change.apply(usual)[:, : scenario.days - one.lag]
    differs = changed != usual[:, : scenario.days - one.lag]
    column[:, one.lag :][differs] = one.transform.to_input(changed[differs])
    return column


def _joined(parts: list[Flows], axis: int) -> Flows:
    if len(parts) == 1:
        return parts[0]
    terms = [part.terms for part in parts if part.terms is not None]
    flow = np.concatenate([part.flow for part in parts], axis)
    return Flows(flow, np.concatenate(terms, axis) if len(terms) == len(parts) else None)
