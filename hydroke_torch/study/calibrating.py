"""AWBM's half of the study, which also stands alone."""

from dataclasses import replace
from typing import Any

import pandas as pd

from hydroke_torch.calibration.extensions import choose_extensions
from hydroke_torch.calibration.fitting import ModelFit, fit_awbm
from hydroke_torch.calibration.objective import Objective
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.forcing import covers, fit_forcing, weather_columns
from hydroke_torch.data.periods import Period, parse_period
from hydroke_torch.data.split import Split, split_record
from hydroke_torch.errors import HydrokeError
from hydroke_torch.metrics import skill_table
from hydroke_torch.models.awbm import MODEL
from hydroke_torch.models.awbm.parameters import CLASSIC, SearchSpace
from hydroke_torch.models.simulation import simulate
from hydroke_torch.models.snow import SNOW
from hydroke_torch.models.soundness import absent_stores, degenerate_split
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.runtime import one_thread, resolve_device
from hydroke_torch.study.calibration import Calibration, require_basin
from hydroke_torch.study.settings import CalibrationSettings

SLOWEST_RECESSION = 0.995
"""Beyond it, calibration likes a slow store that only fills, as a way to lose water."""


def calibrate(basin: Basin, *, progress: ProgressOption = None, **options: Any) -> Calibration:
    """Calibrate AWBM on the training period and score it on both. `options` are `CalibrationSettings`.

    With every parameter fixed this only simulates, and the basin needs no flow.
    """
    require_basin(basin)
    settings = CalibrationSettings.of(options)
    space = search_space(settings)
    resolve_device(settings.device)
    with one_thread(), reporting(progress) as report:
        if not space.free and not (settings.train or settings.test):
            return _simulate_only(basin, settings, space)
        return fit_calibration(split_for(basin, settings), settings, report)


def search_space(settings: CalibrationSettings) -> SearchSpace:
    if settings.classic and (beyond := {*settings.fixed, *settings.bounds} - set(CLASSIC)):
        raise HydrokeError(f"Classic AWBM has no {', '.join(sorted(beyond))}. It has {', '.join(CLASSIC)}.")
    bounds = dict(settings.bounds)
    if not (settings.paper or _is_classic(settings) or "k_base" in {*bounds, *settings.fixed}):
        bounds["k_base"] = (0.0, SLOWEST_RECESSION)
    return SearchSpace(CLASSIC if _is_classic(settings) else (*CLASSIC, "delay"), settings.fixed, bounds)


def _is_classic(settings: CalibrationSettings) -> bool:
    return settings.classic or settings.fixed.keys() >= set(CLASSIC)


def _may_extend(settings: CalibrationSettings) -> bool:
    return settings.extensions and not (settings.paper or _is_classic(settings))


def _columns(basin: Basin, settings: CalibrationSettings) -> tuple[str, ...]:
    basin.require("rain")
    dates, needed = basin.table.index, basin
    if settings.train and settings.test:
        periods = parse_period(settings.train), parse_period(settings.test)
        first = min(period.first for period in periods) - pd.Timedelta(days=settings.warmup_days)
        span = Period(first, max(period.last for period in periods)).covers(dates)
        needed = basin.keeping(span) if basin.table["rain"][span].notna().any() else basin
    columns = weather_columns(needed, derive_pet=settings.paper)
    wanted = set(SNOW) & {*settings.fixed, *settings.bounds}
    useful = _may_extend(settings) or getattr(settings, "weather_only", False)
    if "temperature" not in columns and (wanted or (useful and covers(basin, "temperature", columns))):
        basin.require("temperature")
        return (*columns, "temperature")
    return columns


def split_for(basin: Basin, settings: CalibrationSettings) -> Split:
    require_basin(basin)
    return split_record(basin, settings.train, settings.test, _columns(basin, settings), settings.warmup_days)


def fit_calibration(split: Split, settings: CalibrationSettings, progress: Progress) -> Calibration:
    forcing = split.rule.apply(split.fitting)
    observed = split.fitting.table["flow"].where(forcing["scored"] & split.train.covers(forcing.index))
    space, device = search_space(settings), resolve_device(settings.device)
    effort: dict[str, Any] = {name: getattr(settings, name) for name in ("generations", "restarts", "seed")}
    objective = Objective(settings.objective, forcing, observed, device, settings.in_batches)
    choices: tuple[str, ...] = ()
    if _may_extend(settings) and space.free:
        space, choices = choose_extensions(objective, forcing, observed, space, progress=progress, **effort)
    fit = fit_awbm(objective, space, refine=settings.refine, progress=progress, **effort)
    forcing = split.stitch(split.rule.apply)
    simulation = _simulated(split, fit.parameters)
    flow = split.basin.table["flow"]
    series = _series(flow, split.label(forcing["scored"] & flow.notna()), forcing, simulation)
    fit = replace(fit, degenerate=degenerate_split(series[series["period"] == "train"]), extensions=choices)
    notes = (
        *split.basin.notes,
        *split.rule.describe(split.basin),
        *choices,
        *fit.warnings(),
        *_absences(series[series["period"] == "train"]),
    )
    metrics = skill_table(series, ["awbm"])
    return Calibration(
        split.basin, settings, split.train, split.test, split.rule, fit, series, metrics, notes
    )


def _simulate_only(basin: Basin, settings: CalibrationSettings, space: SearchSpace) -> Calibration:
    """Nothing is fitted, so every day after warm-up is a test day."""
    rule = fit_forcing(basin, _columns(basin, settings), settings.warmup_days)
    forcing = rule.apply(basin)
    parameters = {name: low for name, (low, _) in space.ranges.items()}
    flow = basin.table.reindex(columns=["flow"])["flow"]
    period = (forcing["scored"] & flow.notna()).map({True: "test", False: ""})
    series = _series(flow, period, forcing, simulate(MODEL, parameters, forcing))
    fit = ModelFit(parameters, degenerate=degenerate_split(series))
    notes = (
        *basin.notes,
        *rule.describe(basin),
        "Every parameter is fixed: nothing was fitted.",
        *fit.warnings(),
    )
    whole = Period(series.index[0], series.index[-1])
    return Calibration(basin, settings, None, whole, rule, fit, series, skill_table(series, ["awbm"]), notes)


def _absences(training: pd.DataFrame) -> list[str]:
    return [f"The fit is unsound in one respect: {reason}." for reason in absent_stores(training).values()]


def _series(
    flow: pd.Series, period: pd.Series, forcing: pd.DataFrame, simulation: pd.DataFrame
) -> pd.DataFrame:
    parts = [period.rename("period"), flow.rename("observed"), simulation.rename(columns={"flow": "awbm"})]
    return pd.concat([*parts, forcing[["rain", "et"]]], axis=1)


def _simulated(split: Split, parameters: dict[str, float]) -> pd.DataFrame:
    return split.stitch(lambda basin: simulate(MODEL, parameters, split.rule.apply(basin)))
