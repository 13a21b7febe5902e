"""`simulate`: a run's models and networks on other weather, or in another climate."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from hydroke_torch.api import _scenario_notes as wording
from hydroke_torch.api._experiments import table_of_laws
from hydroke_torch.api._scenario_runs import (
    ModelRuns,
    Sides,
    changes_in,
    model_table,
    require_every_day,
    run_calibration,
    run_networks,
)
from hydroke_torch.api.load_study import load_calibrations, load_study
from hydroke_torch.basin.forcing import OWN_PET_NOTE
from hydroke_torch.basin.other_weather import ClimateChange, OtherWeatherRule
from hydroke_torch.basin.periods import Period
from hydroke_torch.basin.record import Basin
from hydroke_torch.basin.units import mm_per_day, parse_unit
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.laws.rules import leaned_on
from hydroke_torch.models.extensions import SNOW
from hydroke_torch.results.attributes import Attributes
from hydroke_torch.results.calibration import Calibration, rule_for
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.simulation import Simulation, years_after_warmup
from hydroke_torch.results.study import Study
from hydroke_torch.run_folder.tree import MissingWeights

MOST_RAIN_FILLED = 0.05


def simulate(
    run: Calibration | Study | Regional | str | Path,
    basin: Basin | None = None,
    *,
    rain: str | None = None,
    pet: str | None = None,
    temperature: str | float | None = None,
    model: str | None = None,
    attributes: Attributes = None,
    show_unit: str | None = None,
) -> Simulation:
    """Run every model of a run, and each seed of a network that takes only weather, on other weather or in another climate.

    With a change, the baseline is the same weather unchanged. Without one, it is the run's own record, and a regional
    network has none.

    Args:
        run: A calibration, a study, a regional network, or the folder of any.
        basin: Other weather for the same river, or for a regional network any river's. It needs no flow. Its area, if
            it has one, is that of the flows. By default, the run's own.
        rain: A change such as "+10%".
        pet: A change such as "-5%". It takes the place of what `temperature` does to PET, and
            the PET of other weather is then never moved to suit its temperature.
        temperature: A change in °C. It moves the snow, and PET by the ratio that Thornthwaite's formula gives.
        model: Run only this one, such as "gr4j" or "network".
        attributes: For a regional network, as for `Regional.predict`.
        show_unit: The unit of flow in the report and in `flows()`, such as "m3/s". By default, the run's.

    Returns:
        A `Simulation`, with the first model's `changes` and `series` in mm/day, those of all the `models`, and their `ranges`.

    Example:
        >>> hk.simulate(study, rain="-10%", temperature=2).ranges
    """
    return Simulated.open(run).under(
        basin, ClimateChange.of(rain, pet, temperature), model, attributes, show_unit
    )


@dataclass(frozen=True, eq=False)
class Simulated:
    """A run that is to be simulated. `calibrations` are its water-balance models, and `notes` say what could not be opened."""

    run: Calibration | Study | Regional
    calibrations: tuple[Calibration, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, run: Calibration | Study | Regional | str | Path) -> "Simulated":
        if isinstance(run, str | Path):
            try:
                run = load_study(run)
            except MissingWeights as error:
                calibrations = load_calibrations(run)
                return cls(calibrations[0], calibrations, (f"Left out: network. {error}",))
        if not isinstance(run, Calibration | Study | Regional):
            raise HydrokeError(
                f"Expected a calibration, a study or a regional network, not {type(run).__name__}."
            )
        return cls(run, () if isinstance(run, Regional) else run.calibrations)

    def under(
        self,
        basin: Basin | None,
        climate: ClimateChange,
        model: str | None,
        attributes: Attributes,
        show_unit: str | None,
    ) -> Simulation:
        name = str(getattr(model, "name", model)).lower() if model else None
        if isinstance(self.run, Regional):
            require_choice("model of this run", name or NETWORK, [NETWORK])
            return _of_a_regional_network(self.run, basin, climate, attributes, show_unit)
        if attributes:
            raise HydrokeError("Attributes are for a regional network, which `hydroke train` saves.")
        if basin is None and not climate:
            raise HydrokeError("Give other weather, or a change in rain, PET or temperature.")
        return self._of_one_river(basin, climate, name, show_unit)

    def _of_one_river(
        self, basin: Basin | None, climate: ClimateChange, only: str | None, show_unit: str | None
    ) -> Simulation:
        fits = {one.model.name: one for one in self.calibrations}
        first = fits.get(only or "", self.calibrations[0])
        own = first.basin
        weather = own if basin is None else basin
        sides = _sides(first, weather, climate)
        changed = sides["scenario"][0]
        _require_an_effect(changed, weather, self._feels_temperature(only))
        if not climate:
            _require_comparable(changed, weather)

        jobs: dict[str, Callable[[], ModelRuns]] = {
            name: partial(run_calibration, one, sides) for name, one in fits.items()
        }
        if isinstance(self.run, Study):
            forecaster, title = self.run.networks.forecaster, self.run.settings.recipe.title
            jobs[NETWORK] = partial(
                run_networks, title, forecaster.scaling, forecaster.networks, forecaster.central, sides
            )
        require_choice("model of this run", only or next(iter(jobs)), jobs)
        runs, left_out = _run_each({only: jobs[only]} if only else jobs)

        area = weather.area_km2 or own.area_km2
        parts, notes = [f"the weather of {basin.name}" if basin else "", str(climate)], []
        if area and own.area_km2 and not math.isclose(area, own.area_km2, rel_tol=0.02):
            parts[0] += f" on {area:,.6g} km²"
            notes.append(
                f"Both flows are for {area:,.6g} km², but the parameters are those of {own.name}, of {own.area_km2:,.6g} km². "
                "They were not calibrated for another basin."
            )
        notes += [*self.notes, *left_out, *wording.on_weather(changed, weather)]
        if weather is not own:
            notes += wording.on_its_own_flow(weather, runs[0].tables["baseline" if climate else "scenario"])
        for one in runs:
            if one.name in fits:
                notes += wording.on_calibration(fits[one.name])
            else:
                notes += wording.on_skill(one.title, self.run.metrics.query("model == 'network'"))
        return _simulation(
            runs,
            self._laws(runs),
            leaned_on(climate, is_other_weather=basin is not None and not climate),
            own,
            area,
            show_unit,
            ", ".join(filter(None, parts)),
            "the same weather unchanged" if climate else "the record of the calibration",
            notes,
        )

    def _feels_temperature(self, only: str | None) -> bool:
        """Whether any model that is to run takes the temperature itself."""
        takes = {one.model.name: SNOW[0] in one.parameters for one in self.calibrations}
        if isinstance(self.run, Study):
            takes[NETWORK] = "temperature" in dict(self.run.networks.forecaster.scaling.lags)
        return takes.get(only, True) if only else any(takes.values())

    def _laws(self, runs: list[ModelRuns]) -> pd.DataFrame | None:
        """The study's own table, or else the laws of the models that ran, checked now."""
        names = {one.name for one in runs}
        if isinstance(self.run, Study) and (self.run.laws or NETWORK in names):
            return table_of_laws(self.run)
        tables = [table_of_laws(one) for one in self.calibrations if one.model.name in names]
        return pd.concat(tables) if any(table is not None for table in tables) else None


def _sides(calibration: Calibration, weather: Basin, climate: ClimateChange) -> Sides:
    own = calibration.basin
    unchanged = replace(rule_for(calibration, weather), as_written=climate.pet is not None)
    changed = OtherWeatherRule.of(unchanged, own, climate)
    return {"baseline": (unchanged, weather if climate else own), "scenario": (changed, weather)}


def _run_each(jobs: dict[str, Callable[[], ModelRuns]]) -> tuple[list[ModelRuns], list[str]]:
    """The first model must run. Any other that cannot, on the same days, is left out with a note."""
    (_, first), *others = jobs.items()
    runs, notes = [first()], []
    days = {side: years_after_warmup(table) for side, table in runs[0].tables.items()}
    for name, job in others:
        try:
            require_every_day(one := job(), days)
            runs.append(one)
        except HydrokeError as error:
            notes.append(f"Left out: {name}. {error}")
    return runs, notes


def _of_a_regional_network(
    regional: Regional,
    basin: Basin | None,
    climate: ClimateChange,
    attributes: Attributes,
    show_unit: str | None,
) -> Simulation:
    """The basin's attributes are those of its unchanged weather, so that a change of climate changes no weight."""
    if basin is None:
        raise HydrokeError(
            "A regional network has no record of its own. Give a basin's weather, with its area and latitude."
        )
    found = regional.in_basin(basin, attributes, pet_as_written=climate.pet is not None)
    weather = found.basin
    unchanged, changed = (OtherWeatherRule.of(found.rule, weather, one) for one in (ClimateChange(), climate))
    _require_an_effect(changed, weather, "temperature" in dict(found.scaling.lags))
    sides = ({"baseline": (unchanged, weather)} if climate else {}) | {"scenario": (changed, weather)}
    runs = run_networks(regional.settings.recipe.title, found.scaling, found.networks, None, sides)
    days = years_after_warmup(runs.tables["scenario"]).index
    has_own_pet = weather.table.filter(["pet"]).equals(basin.table.filter(["pet"]))
    notes = list(found.cautions)
    if found.gauge:
        notes.append(f"{found.gauge} is one of the basins that it was trained on, and has its own fit.")
        notes += wording.on_skill(runs.title, regional.metrics[regional.metrics["name"] == found.gauge])
    else:
        notes.append(f"{basin.name} is run as an ungauged basin. {wording.on_ungauged_skill(regional)}")
        notes += wording.on_its_own_flow(basin, next(iter(runs.tables.values())))
    notes += [note for note in wording.on_weather(changed, weather) if has_own_pet or note != OWN_PET_NOTE]
    return _simulation(
        [runs],
        table_of_laws(found, weather, Period(days[0], days[-1])),
        leaned_on(climate, is_other_weather=not climate),
        basin,
        basin.area_km2,
        show_unit,
        ", ".join(filter(None, [f"the weather of {basin.name}", str(climate)])),
        "the same weather unchanged",
        notes,
    )


def _simulation(
    runs: list[ModelRuns],
    laws: pd.DataFrame | None,
    needed_laws: tuple[str, ...],
    place: Basin,
    area_km2: float | None,
    show_unit: str | None,
    scenario: str,
    baseline: str,
    notes: list[str],
) -> Simulation:
    """`place` gives the name and the usual unit. `scenario` and `baseline` say what those are."""
    tables = {
        side: pd.concat([table, *(one.columns(side).reindex(table.index) for one in runs)], axis=1)
        for side, table in runs[0].tables.items()
    }
    days = {side: years_after_warmup(table) for side, table in tables.items()}
    spans = [f"The baseline is {baseline}: {_span(days['baseline'])}."] if "baseline" in days else []
    spans.append(f"The scenario has {_span(days['scenario'])}.")
    slow = [
        f"{one.title} takes years to fill, so each run starts with the stores that its first years settle to."
        for one in runs
        if one.is_spun_up
    ]
    unit = place.flow_unit if show_unit is None else parse_unit("flow", str(show_unit))
    return Simulation(
        name=place.name,
        title=runs[0].title,
        scenario=scenario,
        flow_unit=unit,
        flow_factor=1 / mm_per_day(unit, area_km2),
        series=tables["scenario"],
        baseline=tables.get("baseline"),
        changes=changes_in(days, "flow"),
        models=model_table(runs, days, laws, needed_laws),
        notes=(*spans, *slow, *notes),
    )


def _require_an_effect(rule: OtherWeatherRule, weather: Basin, feels_temperature: bool) -> None:
    rule.require_temperature_for_warming(weather)
    climate = rule.climate
    if climate.temperature and climate.pet == 0 and not climate.rain and not feels_temperature:
        raise HydrokeError(
            "Temperature cannot change this model: it has no snow store, and PET is held as it was."
        )


def _require_comparable(rule: OtherWeatherRule, weather: Basin) -> None:
    """For other weather that is set beside the record itself."""
    if rule.climate.pet is not None and rule.heat_index is not None:
        raise HydrokeError(
            "This model derives PET from the file's temperature, so --pet 0% cannot hold it still. "
            "Leave that out, or give the warming as --temperature."
        )
    filled = weather.table["rain"][rule.filled(weather)["rain"].notna()].isna().mean()
    if filled > MOST_RAIN_FILLED:
        raise HydrokeError(
            f"The rain is missing on {filled:.0%} of the days, and filling so many would look like a change of "
            f"climate. Up to {MOST_RAIN_FILLED:.0%} are filled. Fill the others, or write 0 if they were dry."
        )


def _span(days: pd.DataFrame) -> str:
    return f"{len(days):,} days after warm-up, from {days.index[0].date()} to {days.index[-1].date()}"
