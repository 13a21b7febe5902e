"""`calibrate`: a water-balance model fitted to one basin, alone or as the first half of a study."""

from dataclasses import replace
from typing import Any

import pandas as pd

from hydroke_torch.basin.forcing import covers, fit_forcing, weather_columns
from hydroke_torch.basin.periods import Period, parse_period
from hydroke_torch.basin.record import Basin, require_basin
from hydroke_torch.basin.split import Split, split_record
from hydroke_torch.calibration.extensions import TrainingYears, choose_extensions, try_slower_store
from hydroke_torch.calibration.fitting import ModelFit, Search, fit_model
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.calibration.space import SearchSpace
from hydroke_torch.errors import HydrokeError, require_choice
from hydroke_torch.metrics import skill_table
from hydroke_torch.models.extensions import ADDED, SNOW
from hydroke_torch.models.model import WaterBalanceModel
from hydroke_torch.models.registry import resolve_models
from hydroke_torch.models.simulation import run_model
from hydroke_torch.models.soundness import absent_stores, degenerate_split
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.settings import CalibrationSettings
from hydroke_torch.runtime import one_thread, resolve_device

NOTHING_TESTED = (
    "The whole record was used for calibration, so nothing was tested: expect less skill on other years."
)


def calibrate(
    basin: Basin,
    *,
    model: str | WaterBalanceModel = "awbm",
    progress: ProgressOption = None,
    show_unit: str | None = None,
    **options: Any,
) -> Calibration:
    """Calibrate a water-balance model on the training period, and score it on both periods.

    With every parameter fixed and no periods, it only simulates, and the basin needs no flow.

    Args:
        basin: From `read_basin`.
        model: "awbm", "gr4j", "hbv", or a `WaterBalanceModel` of your own.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.
        show_unit: The unit of flow in the report and in `flows()`, such as "m3/s". By default, the basin's.
        **options: `train` and `test`, such as "1960:1972", or `whole_record=True` to test nothing; `objective`,
            `fixed`, `bounds`, `classic`, `seed` and the others of docs/reference.md.

    Returns:
        A `Calibration`, with its `parameters`, its `metrics`, and its `series` in mm/day.

    Example:
        >>> fit = hk.calibrate(basin, model="gr4j", train="1980:1984", test="1985:1988")
        >>> fit.metrics[["period", "nse", "bias"]]
    """
    require_basin(basin)
    basin = basin.shown_in(show_unit)
    models = resolve_models(model)
    if len(models) > 1:
        raise HydrokeError("Calibrate one model at a time, and compare the runs. A study takes several.")
    (settings,) = settings_for_each(models, CalibrationSettings.of(options))
    resolve_device(settings.device)
    with one_thread(), reporting(progress) as report:
        if not search_space(models[0], settings).free and not (settings.train or settings.test):
            return _simulate_only(basin, models[0], settings)
        return fit_calibration(split_for(basin, settings, models), models[0], settings, report)


def _forcing_columns(
    basin: Basin, settings: CalibrationSettings, models: tuple[WaterBalanceModel, ...]
) -> tuple[str, ...]:
    columns = weather_columns(_needed_part(basin, settings), derive_pet=settings.paper)
    if "temperature" in columns:
        return columns
    wanted = set(SNOW) & {*settings.fixed, *settings.bounds}
    useful = any(_may_extend(model, settings) for model in models) and covers(basin, "temperature", columns)
    if wanted or useful:
        basin.require("temperature")
        return (*columns, "temperature")
    return columns


def _needed_part(basin: Basin, settings: CalibrationSettings) -> Basin:
    """The two periods and their warm-up, where both are given."""
    basin.require("rain")
    if not (settings.train and settings.test):
        return basin
    periods = parse_period(settings.train), parse_period(settings.test)
    first = min(period.first for period in periods) - pd.Timedelta(days=settings.warmup_days)
    span = Period(first, max(period.last for period in periods)).covers(basin.table.index)
    return basin.keeping(span) if basin.table["rain"][span].notna().any() else basin


def split_for(
    basin: Basin, settings: CalibrationSettings, models: tuple[WaterBalanceModel, ...] = ()
) -> Split:
    """The record divided into its periods, with the weather that the `models` need."""
    columns = _forcing_columns(basin, settings, models or resolve_models(settings.model))
    return split_record(
        basin, settings.train, settings.test, columns, settings.warmup_days, settings.whole_record
    )


def fit_calibration(
    split: Split, model: WaterBalanceModel, settings: CalibrationSettings, progress: Progress
) -> Calibration:
    """Choose the model's extensions, search its parameters on the training days, and run it over the whole record."""
    forcing = split.rule.apply(split.fitting)
    observed = split.fitting.table["flow"].where(forcing["scored"] & split.train.covers(forcing.index))
    space = search_space(model, settings)
    objective = Objective(model, settings.objective, forcing, observed)
    search = Search(objective, settings.generations, settings.seed)
    years = TrainingYears(objective, forcing, observed)
    choices: tuple[str, ...] = ()
    if _may_extend(model, settings) and space.free:
        space, choices = choose_extensions(search, years, space, settings.restarts, progress)
    fit = fit_model(search, space, settings.restarts, settings.refine, progress)
    if _may_recede_more_slowly(model, settings):
        fit = try_slower_store(search, years, space, fit, settings.restarts, settings.refine)
        choices += fit.extensions

    forcing, flow = split.stitch(split.rule.apply), split.basin.table["flow"]
    simulation = split.stitch(lambda basin: run_model(model, fit.parameters, split.rule.apply(basin)))
    series = _series(model, flow, split.label(forcing["scored"] & flow.notna()), forcing, simulation)
    training = series[series["period"] == "train"]
    fit = replace(fit, degenerate=degenerate_split(model, training), extensions=choices)
    notes: tuple[str, ...] = (
        *split.basin.notes,
        *split.rule.describe(split.basin),
        *choices,
        *fit.warnings(model.title),
        *(f"Beware: {reason}." for reason in absent_stores(model.title, training).values()),
    )
    if split.test is None:
        notes += (NOTHING_TESTED,)
    metrics = skill_table(series, [model.name])
    return Calibration(
        split.basin, model, settings, split.train, split.test, split.rule, fit, series, metrics, notes
    )


def _simulate_only(basin: Basin, model: WaterBalanceModel, settings: CalibrationSettings) -> Calibration:
    """Nothing is fitted, so every day after warm-up is a test day."""
    rule = fit_forcing(basin, _forcing_columns(basin, settings, (model,)), settings.warmup_days)
    forcing = rule.apply(basin)
    parameters = {name: low for name, (low, _) in search_space(model, settings).ranges.items()}
    flow = basin.table.reindex(columns=["flow"])["flow"]
    period = (forcing["scored"] & flow.notna()).map({True: "test", False: ""})
    series = _series(model, flow, period, forcing, run_model(model, parameters, forcing))
    fit = ModelFit(parameters, degenerate=degenerate_split(model, series))
    notes = (
        *basin.notes,
        *rule.describe(basin),
        "Every parameter is fixed: nothing was fitted.",
        *fit.warnings(model.title),
    )
    whole, metrics = Period(series.index[0], series.index[-1]), skill_table(series, [model.name])
    return Calibration(basin, model, settings, None, whole, rule, fit, series, metrics, notes)


def _series(
    model: WaterBalanceModel,
    flow: pd.Series,
    period: pd.Series,
    forcing: pd.DataFrame,
    simulation: pd.DataFrame,
) -> pd.DataFrame:
    parts = [
        period.rename("period"),
        flow.rename("observed"),
        simulation.rename(columns={"flow": model.name}),
    ]
    return pd.concat([*parts, forcing[["rain", "et"]]], axis=1)


def settings_for_each(
    models: tuple[WaterBalanceModel, ...], settings: CalibrationSettings
) -> list[CalibrationSettings]:
    """Each model's own settings, with the fixed and bounded parameters that it has. Bad ranges are refused here."""
    known = {name: None for model in models for name in (*model.parameters, *ADDED)}
    for name in (*settings.fixed, *settings.bounds):
        require_choice("parameter", name, known)
    each = []
    for model in models:
        own = {*model.parameters, *ADDED}
        fixed = {name: value for name, value in settings.fixed.items() if name in own}
        bounds = {name: ends for name, ends in settings.bounds.items() if name in own}
        each.append(replace(settings, model=(model.name,), fixed=fixed, bounds=bounds))
        search_space(model, each[-1])
    return each


def search_space(model: WaterBalanceModel, settings: CalibrationSettings) -> SearchSpace:
    """The model's ranges, as `classic`, `paper`, `bounds` and `fixed` change them."""
    ranges = {name: parameter.searched for name, parameter in model.parameters.items()}
    classic = dict(model.classic_ranges or ranges)
    if settings.classic and (beyond := {*settings.fixed, *settings.bounds} - set(classic)):
        raise HydrokeError(
            f"Classic {model.title} has no {', '.join(sorted(beyond))}. It has {', '.join(classic)}."
        )
    if both := settings.fixed.keys() & settings.bounds.keys():
        raise HydrokeError(f"Give {min(both)} either a fixed value or bounds.")
    if _is_classic(model, settings):
        ranges = classic
    elif settings.paper:
        ranges |= classic
    fixed = {name: (value, value) for name, value in settings.fixed.items()}
    bounded = {name: (low, high) for name, (low, high) in settings.bounds.items()}
    return SearchSpace(model, ranges | bounded | fixed)


def _is_classic(model: WaterBalanceModel, settings: CalibrationSettings) -> bool:
    return settings.classic or settings.fixed.keys() >= set(model.classic_ranges or model.parameters)


def _may_extend(model: WaterBalanceModel, settings: CalibrationSettings) -> bool:
    return (
        settings.extensions
        and bool(model.extensions)
        and not (settings.paper or _is_classic(model, settings))
    )


def _may_recede_more_slowly(model: WaterBalanceModel, settings: CalibrationSettings) -> bool:
    """A range that the user or the paper has set stands."""
    if model.slower_recession is None or settings.paper or _is_classic(model, settings):
        return False
    return model.slower_recession[0] not in settings.bounds
