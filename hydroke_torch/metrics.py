"""Skill scores. Arguments are keyword-only, so observed and simulated cannot be swapped."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hydroke_torch.data.periods import on_plain_dates
from hydroke_torch.errors import HydrokeError

THRESHOLDS = (1, 5, 10, 25, 50, 100)


def _paired(observed: ArrayLike, simulated: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(observed, pd.Series) and isinstance(simulated, pd.Series):
        observed = on_plain_dates(observed)
        simulated = on_plain_dates(simulated).reindex(observed.index)
    truth, model = np.asarray(observed, dtype=float), np.asarray(simulated, dtype=float)
    if truth.shape != model.shape:
        raise HydrokeError(f"Observed has shape {truth.shape} and simulated {model.shape}.")
    if not np.isfinite(model).all():
        raise HydrokeError(f"The simulation is missing or infinite on {(~np.isfinite(model)).sum()} days.")
    known = ~np.isnan(truth)
    if not known.any():
        raise HydrokeError("There is no observed day to score.")
    return truth[known], model[known]


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else np.nan


def _variance(values: np.ndarray) -> float:
    # Rounding in the mean would give a constant series a tiny variance, and a huge score.
    return float(values.var()) if np.ptp(values) else 0.0


def nse(*, observed: ArrayLike, simulated: ArrayLike) -> float:
    """Nash-Sutcliffe efficiency (the paper's E). NaN where the observed flow is constant."""
    truth, model = _paired(observed, simulated)
    return 1 - _ratio(np.mean((model - truth) ** 2), _variance(truth))


def skill(*, observed: ArrayLike, simulated: ArrayLike) -> dict[str, float]:
    """NSE, R, RMSE, AARE, TSx, KGE (Gupta et al. 2009) and bias, on the days that were observed.

    AARE, TSx and bias are percentages. AARE and TSx leave out the `zero_flow_days`.
    Two Series are paired by date. A missing simulated value is an error.
    """
    truth, model = _paired(observed, simulated)
    flowing = truth > 0
    relative = 100 * (np.abs(model - truth)[flowing] / truth[flowing])
    covariance = np.mean((truth - truth.mean()) * (model - model.mean()))
    r = _ratio(covariance, np.sqrt(_variance(truth) * _variance(model)))
    spread = np.sqrt(_ratio(_variance(model), _variance(truth)))
    volume = _ratio(model.mean(), truth.mean())
    return {
        "nse": nse(observed=truth, simulated=model),
        "r": r,
        "rmse": float(np.sqrt(np.mean((model - truth) ** 2))),
        "aare": _ratio(relative.sum(), relative.size),
        **{f"ts{x}": 100 * _ratio((relative < x).sum(), relative.size) for x in THRESHOLDS},
        "kge": 1 - float(np.sqrt((r - 1) ** 2 + (spread - 1) ** 2 + (volume - 1) ** 2)),
        "bias": 100 * (volume - 1),
        "days": truth.size,
        "zero_flow_days": int((~flowing).sum()),
    }


def skill_table(series: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """`skill` for each model and period, from a table with the columns `observed`, `period` and `models`."""
    periods = {name: days for name in ("train", "test") if len(days := series[series["period"] == name])}
    return pd.DataFrame(
        {"model": model, "period": name, **skill(observed=days["observed"], simulated=days[model])}
        for model in models
        for name, days in periods.items()
    )
