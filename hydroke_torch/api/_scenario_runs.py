"""What `simulate` runs: each model of a run and each seed of its network, on a baseline's weather and a scenario's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from torch import nn

from hydroke_torch.basin.forcing import WEATHER
from hydroke_torch.basin.other_weather import OtherWeatherRule, flow_statistics, percent_change
from hydroke_torch.basin.record import Basin
from hydroke_torch.errors import HydrokeError
from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.metrics import yearly_maxima
from hydroke_torch.models import simulation
from hydroke_torch.networks.forecaster import Scaling
from hydroke_torch.networks.inputs import measured_columns, with_season
from hydroke_torch.networks.running import seed_flows, stores_fill_slowly
from hydroke_torch.results.calibration import Calibration, fills_slowly
from hydroke_torch.results.fitness import law_marks
from hydroke_torch.results.simulation import FLOODS, years_after_warmup

Sides = Mapping[str, tuple[OtherWeatherRule, Basin]]
"""The weather of the "baseline", if there is one, and of the "scenario": a record, and the rule that changes it."""


@dataclass(frozen=True, eq=False)
class ModelRuns:
    """One model on each side. Its `tables` have `flow`, the weather and `warmed_up`, and `seeds` each seed's flow."""

    name: str
    title: str
    tables: Mapping[str, pd.DataFrame]
    seeds: Mapping[str, pd.DataFrame] | None
    is_spun_up: bool

    def columns(self, side: str) -> pd.DataFrame:
        """Its flow, under the names that it has in a simulation's tables."""
        if self.seeds is None:
            return self.tables[side]["flow"].to_frame(self.name)
        return self.seeds[side].add_prefix(f"{self.name}_seed")


def run_calibration(calibration: Calibration, sides: Sides) -> ModelRuns:
    spin_up = fills_slowly(calibration)
    run = simulation.run_model_spun_up if spin_up else simulation.run_model
    tables = {}
    for side, (rule, basin) in sides.items():
        forcing = rule.apply(basin)
        tables[side] = _with_weather(
            run(calibration.model, calibration.parameters, forcing), forcing, rule, basin
        )
    return ModelRuns(calibration.model.name, calibration.model.title, tables, None, spin_up)


def run_networks(
    title: str, scaling: Scaling, networks: Sequence[nn.Module], shown: int | None, sides: Sides
) -> ModelRuns:
    """Their `flow` is that of the seed `shown`, or else the seeds' mean."""
    columns = measured_columns(scaling.lags)
    if "flow" in columns:
        raise HydrokeError(
            "The network takes past flow, which a scenario does not have. Train one with --weather-only."
        )
    others = [column for column in columns if column not in WEATHER]
    if others and any(rule.climate for rule, _ in sides.values()):
        raise HydrokeError(
            f"The network takes {', '.join(others)}, which a change of climate would leave as it was."
        )
    tables, seeds, spin_up = {}, {}, None
    for side, (own_rule, basin) in sides.items():
        rule = own_rule.including(columns)
        assert isinstance(rule, OtherWeatherRule)
        if basin is not rule.record:
            rule.check_climate(basin)
        if (scaling.window or 0) > rule.warmup_days + 1:
            raise HydrokeError(
                f"Its window of {scaling.window} days outlasts the warm-up. Study it with warmup_days={scaling.window}."
            )
        forcing = rule.apply(basin)
        inputs = scaling.inputs(with_season(forcing))
        spin_up = stores_fill_slowly(scaling, networks, inputs) if spin_up is None else spin_up
        flows = seeds[side] = seed_flows(scaling, networks, inputs, spin_up).reindex(forcing.index)
        flow = flows.mean(axis=1) if shown is None else flows[shown]
        tables[side] = _with_weather(flow.to_frame("flow"), forcing, rule, basin)
    return ModelRuns(NETWORK, title, tables, seeds, bool(spin_up))


def _with_weather(
    table: pd.DataFrame, forcing: pd.DataFrame, rule: OtherWeatherRule, basin: Basin
) -> pd.DataFrame:
    table = table.assign(rain=forcing["rain"], et=forcing["et"], warmed_up=forcing["scored"])
    if years_after_warmup(table).empty:
        raise HydrokeError(
            f"The model starts empty and needs {rule.warmup_days} days to warm up, and a year after that, "
            f"so that no season is left out. That is more than {basin.span}. Put earlier weather before it."
        )
    return table


def require_every_day(runs: ModelRuns, days: Mapping[str, pd.DataFrame]) -> None:
    """Models are compared on the same `days`, or not at all."""
    for side, table in days.items():
        if lacking := runs.columns(side).reindex(table.index).isna().any(axis=1).sum():
            raise HydrokeError(f"It lacks an input on {lacking:,} days of the {side}.")


def changes_in(days: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """By `quantity`, the figures of a column of flow and of the weather on each side, and their `change` in percent."""
    figures = {}
    for side, table in days.items():
        usual = {f"{name}_flow": value for name, value in flow_statistics(table[column]).items()}
        # By position, since the days make whole years even across a break.
        flow = table[column].set_axis(pd.date_range(table.index[0], periods=len(table)))
        floods = dict(zip(FLOODS, (yearly_maxima(flow).mean(), flow.max()), strict=True))
        figures[side] = usual | table[["rain", "et"]].mean().to_dict() | floods
    found = pd.DataFrame(figures).reindex(columns=["baseline", "scenario"]).rename_axis("quantity")
    parts = found.drop(list(FLOODS)), found.loc[list(FLOODS)]
    return found.assign(change=pd.concat(percent_change(one["scenario"], one["baseline"]) for one in parts))


def model_table(
    runs: Sequence[ModelRuns],
    days: Mapping[str, pd.DataFrame],
    laws: pd.DataFrame | None,
    leaned_on: Sequence[str],
) -> pd.DataFrame:
    """A row for each model, seed and quantity of flow, with those of the laws `leaned_on` that the model breaks."""
    tables = []
    for one in runs:
        marks = law_marks(laws, one.name, leaned_on)
        for seed, column in enumerate(one.columns("scenario")):
            changes = changes_in(days, column).drop(["rain", "et"]).reset_index()
            labels = {"model": one.name, "title": one.title, "seed": seed, "column": column}
            tables.append(pd.DataFrame(labels, changes.index).join(changes).assign(**marks))
    return pd.concat(tables, ignore_index=True)
