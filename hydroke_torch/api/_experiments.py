"""What `check_stores`, `check_physics`, `examine` and a study share: their models, made ready for the experiments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch

from hydroke_torch.basin.forcing import WEATHER, ForcingRule, fit_forcing, weather_columns
from hydroke_torch.basin.other_weather import ClimateChange, OtherWeatherRule
from hydroke_torch.basin.periods import Period, PeriodLike, parse_period
from hydroke_torch.basin.record import Basin, require_basin, same_river_record
from hydroke_torch.basin.units import mm_per_day, parse_unit
from hydroke_torch.errors import HydrokeError
from hydroke_torch.experiments.function_simulator import LEAST_PAST, FunctionSimulator
from hydroke_torch.experiments.model_simulator import ModelSimulator
from hydroke_torch.experiments.network_simulator import TITLE, networks_under_test
from hydroke_torch.experiments.scenario import NETWORK, ModelUnderTest
from hydroke_torch.experiments.store_simulator import StoreSimulator
from hydroke_torch.experiments.weather import YEAR_DAYS, ExperimentWeather
from hydroke_torch.hooks.recorded_networks import RecordedNetworks
from hydroke_torch.laws.checking import check_laws
from hydroke_torch.laws.experiments import CLIMATES
from hydroke_torch.laws.flow_unit import check_unit
from hydroke_torch.networks.forecaster import Forecaster
from hydroke_torch.networks.store_network import StoreNetwork
from hydroke_torch.progress import Progress, silent
from hydroke_torch.results.calibration import Calibration, rule_for
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import NetworksInBasin, Regional
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study, record_forecaster, record_on
from hydroke_torch.runtime import exact_inference
from hydroke_torch.stores.measuring import (
    MeasuredStores,
    measure_stores,
    model_table,
    response_table,
    seed_table,
    store_table,
)

MOST_RUNOFF = 5.0
"""Times the rain. A function that gives more is in another unit."""

Checkable = Study | Calibration | Regional | NetworksInBasin | Callable[[pd.DataFrame], Any]


def weather_by_rule(
    rule: ForcingRule, basin: Basin, test: Period, demand: str = "et"
) -> Callable[[ClimateChange], pd.DataFrame]:
    """From a climate to the weather, with the forcing's column `demand` as its `et`.

    Temperature joins it if most test days have one, whatever the rule needs: a network may have snow where no model does.
    """
    tested = basin.table.reindex(columns=["rain", "temperature"])[test.covers(basin.table.index)].count()
    adds_temperature = "temperature" not in rule.columns and 2 * tested["temperature"] > tested["rain"]
    temperature = rule.including(["temperature"]).filled(basin)["temperature"] if adds_temperature else None

    @cache
    def in_climate(climate: ClimateChange) -> pd.DataFrame:
        forcing = OtherWeatherRule.of(rule, basin, climate).apply(basin)
        if temperature is not None:
            forcing["temperature"] = temperature + climate.temperature
        return forcing.assign(et=forcing[demand]).filter(WEATHER)

    return in_climate


@dataclass(frozen=True, eq=False)
class Experiments:
    """The `models` under test, by name, and the basin whose `weather` is changed in its `test` period."""

    models: Mapping[str, ModelUnderTest]
    basin: Basin
    weather: ExperimentWeather
    test: Period

    @classmethod
    def of(
        cls,
        models: Mapping[str, ModelUnderTest],
        basin: Basin,
        in_climate: Callable[[ClimateChange], pd.DataFrame],
        observed: pd.Series | None,
        periods: tuple[Period | None, Period],
    ) -> "Experiments":
        """Without a training period the other days stand in for it, or all days if those make no year."""
        train, test = periods
        known = in_climate(ClimateChange())[["rain", "et"]].dropna().index
        if not test.covers(known).any():
            raise HydrokeError(f"The test period {test} has no weather. The record runs from {basin.span}.")
        others = known[~test.covers(known)]
        stand_in = others if len(others) >= YEAR_DAYS else known
        training = known[train.covers(known)] if train else stand_in
        weather = ExperimentWeather(in_climate, observed, training, known[test.covers(known)])
        return cls(models, basin, weather, test)

    @classmethod
    def on_calibrations(
        cls,
        calibrations: Sequence[Calibration],
        observed: pd.Series | None,
        periods: tuple[Period | None, Period],
    ) -> "Experiments":
        basin, rule = calibrations[0].basin, calibrations[0].rule
        models = {
            one.model.name: ModelUnderTest(
                one.model.title, [ModelSimulator(one.model, one.parameters, one.rule.apply(basin))]
            )
            for one in calibrations
        }
        return cls.of(models, basin, weather_by_rule(rule, basin, periods[1]), observed, periods)

    def with_networks(
        self, recorded: RecordedNetworks, declarations: Mapping[str, tuple[str, int]], gives_mm: bool
    ) -> "Experiments":
        """`gives_mm` is for a study's networks, whose inputs and units are certain."""
        if gives_mm and isinstance(recorded.networks[0], StoreNetwork):
            seeds: list[Any] = list(recorded.networks)
            networks = ModelUnderTest(TITLE, [StoreSimulator(seed, recorded.inputs) for seed in seeds])
        else:
            networks = networks_under_test(recorded, declarations, self.basin.table, self.weather, gives_mm)
        return replace(self, models={NETWORK: networks, **self.models})

    def stores(self, least_nse: float | None, progress: Progress) -> tuple[Stores, MeasuredStores]:
        """The result for users, and the measurements behind it."""
        measured = measure_stores(self.models, self.weather, least_nse, progress)
        result = Stores(
            name=self.basin.name,
            test=self.test,
            storm_mm=measured.storm_mm,
            least_nse=None if least_nse is None else float(least_nse),
            table=store_table(measured),
            seeds=seed_table(measured),
            responses=response_table(measured),
            models=model_table(measured),
        )
        return result, measured

    def laws(self, progress: Progress) -> Physics:
        found = check_laws(self.models, self.weather, progress)
        return Physics(
            name=self.basin.name,
            test=self.test,
            flow_unit=self.basin.flow_unit,
            flow_factor=self.basin.flow_factor,
            table=found.laws,
            storms=found.storms,
            recessions=found.recessions,
            climate=found.climate,
            models=found.models,
            notes=tuple(_notes(self.weather)),
        )


def _notes(weather: ExperimentWeather) -> list[str]:
    added = weather.added_pet(CLIMATES[-1])
    extra = added[weather.test].sum() / (weather.daily["et"][weather.test].sum() or 1)
    notes = [f"Warming moved PET by {extra:+.0%}, as Thornthwaite's formula gives."] if extra else []
    notes.append("An added storm leaves evaporative demand as it was.")
    if weather.most_runoff > 1:
        notes.append(
            f"The record's runoff is {weather.most_runoff:.2f} times its rain, and the laws allow for that."
        )
    return notes


def experiments_on(
    model: Checkable, basin: Basin | None, test: PeriodLike | None, flow_unit: str | None
) -> Experiments:
    if basin is not None:
        require_basin(basin)
    period = parse_period(test) if test else None
    if flow_unit and isinstance(model, Study | Calibration | Regional | NetworksInBasin):
        raise HydrokeError("flow_unit is for a function. A study or a calibration knows its own.")
    if isinstance(model, Study | Calibration):
        return _on_run(model, basin or model.basin, period or model.test or model.train)
    if isinstance(model, Regional | NetworksInBasin):
        if basin is None or period is None:
            raise HydrokeError("A regional network needs a basin and a test period, as in test='1977:1989'.")
        return _on_regional(model.in_basin(basin) if isinstance(model, Regional) else model, basin, period)
    if isinstance(model, torch.nn.Module) or not callable(model):
        raise HydrokeError(
            f"Expected a study, a calibration or a function from a table of weather to flow, not "
            f"{type(model).__name__}. Wrap a network in such a function, or give it to hk.examine."
        )
    if basin is None or period is None:
        raise HydrokeError("A function needs a basin and a test period, as in test='1977:1989'.")
    return _on_function(model, basin, period, flow_unit)


def _on_run(run: Study | Calibration, basin: Basin, test: Period | None) -> Experiments:
    assert test is not None
    same_record = same_river_record(basin, run.basin)
    if isinstance(run, Study) and not same_record:
        raise HydrokeError(
            "A study is checked on its own record. For another, pass a function that calls study.predict."
        )
    calibrations = [replace(one, basin=basin, rule=rule_for(one, basin)) for one in run.calibrations]
    periods = run.train if same_record else None, test
    experiments = Experiments.on_calibrations(calibrations, basin.table.get("flow"), periods)
    if isinstance(run, Calibration):
        return experiments
    split = run.calibration.split
    assert split is not None
    recorded = record_forecaster(run.networks.forecaster, split)
    return experiments.with_networks(recorded, run.settings.declarations, gives_mm=True)


def _on_regional(found: NetworksInBasin, basin: Basin, test: Period) -> Experiments:
    """The basin's attributes stay as they are, whatever is done to its weather."""
    scaling, observed = found.scaling, basin.table.get("flow")
    inputs = scaling.inputs(scaling.record_of(found.basin, found.rule))
    flow = basin.table.reindex(columns=["flow"])["flow"]
    recorded = record_on(Forecaster(scaling, tuple(found.networks), 0), inputs, flow)
    experiments = Experiments.of(
        {}, basin, weather_by_rule(found.rule, found.basin, test), observed, (None, test)
    )
    return experiments.with_networks(recorded, {}, gives_mm=True)


def table_of_laws(
    model: Checkable, basin: Basin | None = None, test: Period | None = None
) -> pd.DataFrame | None:
    """A study's own table, or one that is made now. None where the experiments cannot be made."""
    if isinstance(model, Study) and model.laws:
        return model.laws.table
    try:
        with exact_inference():
            return experiments_on(model, basin, test and str(test), None).laws(silent).table
    except HydrokeError:
        return None


def _on_function(
    function: Callable[[pd.DataFrame], Any], basin: Basin, test: Period, flow_unit: str | None
) -> Experiments:
    others = ~test.covers(basin.table.index)
    rule = fit_forcing(basin.keeping(others) if others.sum() >= 365 else basin, weather_columns(basin))
    weather_at = weather_by_rule(rule, basin, test, demand="potential")  # PET itself, before the wet-day rule
    mm_per_unit = mm_per_day(parse_unit("flow", str(flow_unit or "mm/day")), basin.area_km2)
    simulator = FunctionSimulator(function, weather_at(ClimateChange()), mm_per_unit)
    _try_out(simulator)
    model = ModelUnderTest("Your model", [simulator])
    experiments = Experiments.of({"model": model}, basin, weather_at, basin.table.get("flow"), (None, test))
    if not flow_unit:
        check_unit(model, experiments.weather, basin.area_km2)
    return experiments


def _try_out(simulator: FunctionSimulator) -> None:
    """Refuse a function that is random or in another unit, which would break laws that it keeps."""
    ready = simulator.ready(LEAST_PAST)
    if ready.empty:
        raise HydrokeError("The experiments need two years of weather without a break.")
    table = simulator.weather.loc[: ready[0] + pd.Timedelta(days=LEAST_PAST)].tail(2 * LEAST_PAST)
    first, _, again = (
        simulator.flow(one, LEAST_PAST) for one in (table, table.assign(rain=1.5 * table["rain"]), table)
    )
    if not np.allclose(first, again, rtol=1e-6, atol=1e-9):
        raise HydrokeError(
            "The function gives another flow for the same weather. Switch dropout off, fix its seed, and let it start "
            "afresh at every call."
        )
    rain = table["rain"].tail(LEAST_PAST).mean()
    if first.mean() > MOST_RUNOFF * rain > 0 or (first < 0).mean() > 0.4:
        raise HydrokeError(
            f"The function's flow is not in mm/day: it runs from {first.min():.3g} to {first.max():.3g}, in a year with "
            f"{rain:.3g} mm of rain a day. Convert it, or state its unit, as in flow_unit='m3/s'."
        )
