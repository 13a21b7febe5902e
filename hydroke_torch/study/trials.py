"""Setting up a trial and running it: what `examine`, `run_study` and `Study.examine` share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.analysis.correlation import correlate
from hydroke_torch.analysis.driven import Driven, drive
from hydroke_torch.analysis.evidence import MAIN
from hydroke_torch.analysis.judging import Effort, Trial, judge
from hydroke_torch.analysis.sensitivity import sensitivities
from hydroke_torch.analysis.subject import Subject, Yardstick
from hydroke_torch.data.basin import on_dates
from hydroke_torch.data.periods import Period
from hydroke_torch.errors import HydrokeError, NotTestable
from hydroke_torch.progress import Progress
from hydroke_torch.simulators.declaring import WEATHER, declare
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.examination import Examination
from hydroke_torch.study.yardsticks import weather_of, yardsticks_of

NO_MODEL = NotTestable("there is no calibration")


def numeric_table(values: Any, what: str) -> pd.DataFrame:
    table = on_dates(values.to_frame() if isinstance(values, pd.Series) else values, what).rename(columns=str)
    if table.empty or table.columns.has_duplicates or table.select_dtypes("number").shape != table.shape:
        raise HydrokeError(f"{what} must have numeric columns with distinct names.")
    if reserved := {"unit", "date"} & set(table):
        raise HydrokeError(
            f"A column of {what} is named {reserved.pop()!r}, as the results' own labels are. Rename it."
        )
    return table.astype(float).replace([np.inf, -np.inf], np.nan)


def trial_against_model(
    subject: Subject,
    calibration: Calibration,
    days: tuple[pd.Index, pd.Index],
    declarations: Mapping[str, tuple[str, int]],
    others: Mapping[str, Yardstick] | None = None,
    shown_inputs: pd.DataFrame | None = None,
) -> Trial:
    weather = weather_of(calibration)
    yardsticks = yardsticks_of(calibration, subject.observed) | dict(others or {})
    return Trial(
        yardsticks, *days, weather, driven_by(subject, calibration, declarations, days), shown_inputs
    )


def driven_by(
    subject: Subject,
    calibration: Calibration,
    declarations: Mapping[str, tuple[str, int]],
    days: tuple[pd.Index, pd.Index],
) -> Driven | NotTestable:
    """The networks as simulators on the calibration's weather, or the reason that they cannot be."""
    if not subject.networks:
        return NotTestable("activations alone cannot be run after another past")
    if subject.inputs is None:
        return NotTestable(
            "the inputs are no dated table. Give a row for each day, with `window` for a window"
        )
    if subject.observed is None:
        return NotTestable("without `observed`, the forecast is not known to be a sound flow in mm/day")
    record = calibration.basin.table.assign(**weather_of(calibration)).filter(WEATHER)
    record = record.join(subject.observed.rename("flow"), how="outer").asfreq("D")
    try:
        return drive(subject, declare(subject.inputs, declarations, record), *days)
    except NotTestable as reason:
        return reason


def run_trial(
    subject: Subject,
    trial: Trial,
    effort: Effort,
    name: str,
    periods: tuple[Period, Period],
    progress: Progress,
    compared: pd.DataFrame | None = None,
) -> Examination:
    """The units are correlated with the table `compared`, by default the components."""
    findings = judge(subject, trial, effort, progress)
    units, notes = subject.activations(), []
    slopes = None
    if subject.recorder is not None and subject.inputs is not None:
        slopes = sensitivities(subject.networks[subject.shown], subject.recorder, subject.inputs, trial.train)
    fit = subject.median_nse(trial.test)
    if fit is None:
        notes.append("Without observed flow and a forecast, the network's fit was not checked.")
    else:
        notes.append(f"The forecast has an NSE of {fit:.2f} on test days.")
    compared = trial.yardsticks[MAIN].components if compared is None else compared
    correlations = correlate(units.loc[trial.test], compared.reindex(trial.test))
    return Examination(name, *periods, findings, subject.shown, units, correlations, slopes, tuple(notes))
