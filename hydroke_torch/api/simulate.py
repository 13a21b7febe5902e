"""`simulate`: a calibrated model on other weather, or in another climate."""

import math
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hydroke_torch.api.load_study import load_calibrations
from hydroke_torch.basin.other_weather import ClimateChange, OtherWeatherRule, flow_statistics, percent_change
from hydroke_torch.basin.record import Basin
from hydroke_torch.basin.units import mm_per_day
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.metrics import skill
from hydroke_torch.models import simulation
from hydroke_torch.models.extensions import SNOW
from hydroke_torch.results.calibration import Calibration, fills_slowly, rule_for
from hydroke_torch.results.simulation import Simulation, years_after_warmup
from hydroke_torch.results.study import Study

MOST_RAIN_FILLED = 0.05


def simulate(
    run: Calibration | Study | str | Path,
    basin: Basin | None = None,
    *,
    rain: str | None = None,
    pet: str | None = None,
    temperature: str | float | None = None,
    model: str | None = None,
) -> Simulation:
    """Run a calibrated model on other weather, or in a changed climate, beside its baseline.

    With a change, the baseline is the same weather unchanged. Without one, it is the calibration's own record.

    Args:
        run: A calibration, a study, or the folder of either.
        basin: Other weather for the same river. It needs no flow. Its area, if it has one, is that of the flows.
            By default, the calibration's own.
        rain: A change such as "+10%".
        pet: A change such as "-5%". It takes the place of what `temperature` does to PET, and
            the PET of other weather is then never moved to suit its temperature.
        temperature: A change in °C. It moves the snow, and PET by the ratio that Thornthwaite's formula gives.
        model: Which of a study's models to run. By default, the first.

    Returns:
        A `Simulation`, with its `changes`, and its `series` in mm/day.

    Example:
        >>> hk.simulate(fit, rain="-10%", temperature=2).changes
    """
    climate, calibration = ClimateChange.of(rain, pet, temperature), calibration_in(run, model)
    if basin is None and not climate:
        raise HydrokeError("Give other weather, or a change in rain, PET or temperature.")
    own = calibration.basin
    weather = own if basin is None else basin
    unchanged = replace(rule_for(calibration, weather), as_written=climate.pet is not None)
    changed = OtherWeatherRule.of(unchanged, own, climate)
    _require_an_effect(calibration, changed, weather)
    if not climate:
        _require_comparable(changed, weather)
    spin_up = fills_slowly(calibration)
    baseline = _run(calibration, unchanged, weather if climate else own, spin_up)
    scenario = _run(calibration, changed, weather, spin_up)
    summaries = pd.DataFrame({"baseline": _summary(baseline), "scenario": _summary(scenario)})
    changes = summaries.assign(change=percent_change(summaries["scenario"], summaries["baseline"]))

    area = weather.area_km2 or own.area_km2
    parts, notes = [f"the weather of {basin.name}" if basin else "", str(climate)], []
    if area and own.area_km2 and not math.isclose(area, own.area_km2, rel_tol=0.02):
        parts[0] += f" on {area:,.6g} km²"
        notes.append(
            f"Both flows are for {area:,.6g} km², but the parameters are those of {own.name}, of {own.area_km2:,.6g} km². "
            "They were not calibrated for another basin."
        )
    if spin_up:
        notes.append(
            "The model takes years to fill, so each run starts with the stores that its first years settle to."
        )
    return Simulation(
        name=own.name,
        title=calibration.model.title,
        scenario=", ".join(filter(None, parts)),
        flow_unit=own.flow_unit,
        flow_factor=1 / mm_per_day(own.flow_unit, area),
        series=scenario,
        baseline=baseline,
        changes=changes.rename_axis("quantity"),
        notes=(
            f"The baseline is {'the same weather unchanged' if climate else 'the record of the calibration'}: {_span(baseline)}.",
            f"The scenario has {_span(scenario)}.",
            *notes,
            *_notes_on_weather(changed, weather),
            *_notes_on_skill(calibration, weather, baseline if climate else scenario),
        ),
    )


def calibration_in(run: Calibration | Study | str | Path, model: str | None = None) -> Calibration:
    if not isinstance(run, Calibration | Study | str | Path):
        raise HydrokeError(f"Expected a calibration or a study, not {type(run).__name__}.")
    calibrations = load_calibrations(run) if isinstance(run, str | Path) else run.calibrations
    each = {one.model.name: one for one in calibrations}
    name = str(getattr(model, "name", model)).lower() if model else next(iter(each))
    require_choice("model of this run", name, each)
    return each[name]


def _require_an_effect(calibration: Calibration, rule: OtherWeatherRule, weather: Basin) -> None:
    rule.require_temperature_for_warming(weather)
    climate = rule.climate
    if (
        climate.temperature
        and climate.pet == 0
        and not climate.rain
        and SNOW[0] not in calibration.parameters
    ):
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


def _run(calibration: Calibration, rule: OtherWeatherRule, basin: Basin, spin_up: bool) -> pd.DataFrame:
    forcing = rule.apply(basin)
    run = simulation.run_model_spun_up if spin_up else simulation.run_model
    table = run(calibration.model, calibration.parameters, forcing)
    table = table.assign(rain=forcing["rain"], et=forcing["et"], warmed_up=forcing["scored"])
    if years_after_warmup(table).empty:
        raise HydrokeError(
            f"The model starts empty and needs {rule.warmup_days} days to warm up, and a year after that, "
            f"so that no season is left out. That is more than {basin.span}. Put earlier weather before it."
        )
    return table


def _span(table: pd.DataFrame) -> str:
    days = years_after_warmup(table).index
    return f"{len(days):,} days after warm-up, from {days[0].date()} to {days[-1].date()}"


def _summary(table: pd.DataFrame) -> pd.Series:
    days = years_after_warmup(table)
    return pd.concat(
        [pd.Series(flow_statistics(days["flow"])).add_suffix("_flow"), days[["rain", "et"]].mean()]
    )


def _notes_on_weather(rule: OtherWeatherRule, weather: Basin) -> list[str]:
    climate, is_other = rule.climate, weather is not rule.record
    notes = [*(rule.check_climate(weather) if is_other else ()), *weather.notes, *rule.describe(weather)]
    if climate.temperature and climate.pet is not None:
        notes.append("PET changes as stated, and the warming adds nothing to that.")
    elif rule.heat_index is not None and (climate.temperature or is_other):
        notes.append(
            "PET follows the temperature by Thornthwaite's formula, with a heat index that follows it too."
        )
    elif is_other and rule.moves_the_files_pet(weather):
        notes.append(
            "This weather's PET is much the same as the record's, so it is moved to follow the temperature, by the "
            "ratio that Thornthwaite's formula gives. With --pet 0% it is used as written."
        )
    elif climate.temperature:
        notes.append(
            "The record's own PET follows the temperature: it is multiplied by the ratio that Thornthwaite's formula gives."
        )
    elif is_other and "temperature" in weather.table and "temperature" not in rule.record.table:
        notes.append(
            "The run's record has no temperature, so this weather's is not used. Only its PET counts."
        )
    if climate.rain:
        notes.append("Every day's rain is scaled alike, so no dry day becomes wet.")
    return notes


def _notes_on_skill(calibration: Calibration, weather: Basin, unchanged: pd.DataFrame) -> list[str]:
    notes = list(calibration.fit.warnings(calibration.model.title))
    observed = weather.table.reindex(columns=["flow"])["flow"][unchanged["warmed_up"]].dropna()
    if weather is not calibration.basin and len(observed):
        scores = skill(observed=observed, simulated=unchanged["flow"])
        notes.append(
            f"Against the flow that came with this weather, NSE is {scores['nse']:.2f} and the volume bias "
            f"{scores['bias']:+.1f}%, on {scores['days']:,} days."
        )
    if calibration.test is None:
        notes.append("The model was fitted to its whole record, so its skill was never tested.")
    elif len(calibration.metrics):
        tested = calibration.metrics.iloc[-1]
        notes.append(
            f"On its test period the model had an NSE of {tested['nse']:.2f} and a volume bias of {tested['bias']:+.1f}%."
        )
    return notes
