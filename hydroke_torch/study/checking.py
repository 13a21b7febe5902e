"""The laws of water, for a study, a calibration or anyone's function."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from hydroke_torch.analysis.laws.checking import Contestant
from hydroke_torch.data.basin import Basin
from hydroke_torch.data.forcing import ForcingRule, covers, fit_forcing, weather_columns
from hydroke_torch.data.periods import Period, PeriodLike, parse_period
from hydroke_torch.errors import HydrokeError
from hydroke_torch.models.simulation import WEATHER
from hydroke_torch.progress import Progress, ProgressOption, reporting
from hydroke_torch.runtime import one_thread
from hydroke_torch.simulators.function import LEAST_PAST, FunctionSimulator
from hydroke_torch.study.calibration import Calibration, require_basin
from hydroke_torch.study.contesting import hold_to_laws, laws_beside, model_contestants
from hydroke_torch.study.physics import Physics
from hydroke_torch.study.result import Study, subject_of
from hydroke_torch.study.trials import driven_by

MOST_RUNOFF = 5.0
"""Times the rain. A function that gives more is in another unit."""


def check_physics(
    model: Study | Calibration | Callable[[pd.DataFrame], Any],
    basin: Basin | None = None,
    *,
    test: PeriodLike | None = None,
    progress: ProgressOption = None,
) -> Physics:
    """Check six laws of water, and the response to another climate, by changing the weather.

    Args:
        model: A study, a calibration, or any function from a dated table of `rain`, `pet` (mm/day) and `temperature`
            (°C) to dated flow in mm/day. The function is called about 1,200 times, on up to seven years each time, and
            must give the same flow for the same weather.
        basin: The record whose weather is changed. A study or a calibration has its own.
        test: The period of the experiments, such as "1977:1989". A study or a calibration has its own.
        progress: True for bars, or a function of a stage's name, the steps done and the steps in all.

    Returns:
        A `Physics`, whose `table` has a row for each model and `law`, with `holds`: True, False or missing.

    Example:
        >>> laws = hk.check_physics(lambda weather: 0.4 * weather["rain"].ewm(span=20).mean(), basin, test="1985:1988")
        >>> laws.table[["law", "holds"]]
    """
    if basin is not None:
        require_basin(basin)
    period = parse_period(test) if test else None
    with one_thread(), torch.no_grad(), reporting(progress) as report:
        if isinstance(model, Study | Calibration):
            return _of_run(model, basin or model.basin, period or model.test or model.train, report)
        if isinstance(model, torch.nn.Module) or not callable(model):
            raise HydrokeError(
                f"Expected a study, a calibration or a function from a table of weather to flow, not "
                f"{type(model).__name__}. Wrap a network in such a function, or give it to hk.examine."
            )
        if basin is None or period is None:
            raise HydrokeError("A function needs a basin and a test period, as in test='1977:1989'.")
        return _of_function(model, basin, period, report)


def _of_run(run: Study | Calibration, basin: Basin, test: Period | None, progress: Progress) -> Physics:
    assert test is not None
    same_record = basin.table.equals(run.basin.table)
    periods = run.train if same_record else None, test
    calibrations = [replace(one, basin=basin) for one in run.calibrations]
    if isinstance(run, Calibration):
        weather_at = partial(run.rule.apply, basin)
        return hold_to_laws(
            model_contestants(calibrations, basin),
            basin,
            weather_at,
            basin.table.get("flow"),
            periods,
            progress,
        )
    if not same_record:
        raise HydrokeError(
            "A study is checked on its own record. For another, pass a function that calls study.predict."
        )
    split = run.calibration.split
    assert split is not None
    subject = subject_of(run.networks.forecaster, split)
    usable = subject.usable_days()
    days = usable[run.train.covers(usable)], usable[test.covers(usable)]
    driven = driven_by(subject, run.calibration, run.settings.declarations, days)
    return laws_beside(subject, driven, calibrations, periods, progress)


def _of_function(
    function: Callable[[pd.DataFrame], Any], basin: Basin, test: Period, progress: Progress
) -> Physics:
    columns = weather_columns(basin)
    if "temperature" not in columns and covers(basin, "temperature", columns):
        columns = (*columns, "temperature")
    others = ~test.covers(basin.table.index)
    rule = fit_forcing(basin.keeping(others) if others.sum() >= 365 else basin, columns)
    weather_at = partial(_plain_weather, rule, basin)
    simulator = FunctionSimulator(function, weather_at(0))
    _try_out(simulator)
    contestants = {"model": Contestant("Your model", [simulator])}
    return hold_to_laws(contestants, basin, weather_at, basin.table.get("flow"), (None, test), progress)


def _plain_weather(rule: ForcingRule, basin: Basin, warming: float) -> pd.DataFrame:
    """With PET itself, and not what the wet-day rule leaves of it."""
    forcing = rule.apply(basin, warming)
    return forcing.assign(et=forcing["potential"]).filter(WEATHER)


def _try_out(simulator: FunctionSimulator) -> None:
    """Randomness or another unit would break laws that the model itself keeps."""
    ready = simulator.ready(LEAST_PAST)
    if ready.empty:
        raise HydrokeError("The laws need two years of weather without a break.")
    table = simulator.weather.loc[: ready[0] + pd.Timedelta(days=LEAST_PAST)].tail(2 * LEAST_PAST)
    first, _, again = (
        simulator.flow(one, LEAST_PAST) for one in (table, table.assign(rain=2 * table["rain"]), table)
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
            f"{rain:.3g} mm of rain a day."
        )
