"""Skill scores, and their intervals from resampling whole years. `skill` gives the equations."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hydroke_torch.basin.date_checks import on_plain_dates
from hydroke_torch.basin.other_weather import LOW_FLOW
from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.errors import HydrokeError

THRESHOLDS = (1, 5, 10, 25, 50, 100)
DRAWS, FEWEST_YEARS = 2000, 3
FLOOD_DAYS = 3
NEARLY_DRY = 0.005
"""Of the mean flow. An error in percent of a lower flow says nothing."""


def skill(*, observed: ArrayLike, simulated: ArrayLike) -> dict[str, float]:
    """Score a simulation on the days that were observed.

    With simulated flow s, observed flow o, and their correlation r:

        NSE = 1 - Σ(s - o)² / Σ(o - mean o)²                                       Nash & Sutcliffe (1970)
        KGE = 1 - √((r - 1)² + (sd s / sd o - 1)² + (mean s / mean o - 1)²)        Gupta et al. (2009)
        bias = 100 (mean s / mean o - 1)
        AARE = the mean of 100 |s - o| / o, and TSx the percentage of days on which that is under x

    The arguments are keyword-only, so that they cannot be swapped.

    Args:
        observed: Flow in any unit. NaN is a day that is not scored.
        simulated: Flow in the same unit. Two Series are paired by date. A missing value is an error.

    Returns:
        `nse`, `r` and `kge`; `rmse` in the flow's unit; `aare`, `ts1` to `ts100` and the volume
        `bias` in percent; and the number of `days`. AARE and TSx leave out the `zero_flow_days`.

    Example:
        >>> hk.skill(observed=[1, 2, 4], simulated=[1, 2, 3])["bias"]
        -14.28...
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
        "kge": float(_kge(r, spread, volume)),
        "bias": 100 * (volume - 1),
        "days": truth.size,
        "zero_flow_days": int((~flowing).sum()),
    }


def nse(*, observed: ArrayLike, simulated: ArrayLike) -> float:
    """Nash-Sutcliffe efficiency (the paper's E). NaN where the observed flow is constant."""
    truth, model = _paired(observed, simulated)
    return 1 - _ratio(np.mean((model - truth) ** 2), _variance(truth))


def design_errors(observed: pd.Series, simulated: pd.Series) -> dict[str, float]:
    """The errors, in percent, in what engineers design with, on the dates of `observed`.

    They are of the `volume`; of `annual_floods`, the mean of the `yearly_maxima`; of the `largest_flood`, against the
    simulation's highest flow within `FLOOD_DAYS` of it; and of `low_flow`, which is NaN where the river runs nearly dry.
    """
    simulated = simulated.reindex(observed.index)
    is_near = abs((observed.index - observed.idxmax()).days) <= FLOOD_DAYS
    pairs = {
        "volume": (simulated.mean(), observed.mean()),
        "annual_floods": (yearly_maxima(simulated).mean(), yearly_maxima(observed).mean()),
        "largest_flood": (simulated[is_near].max(), observed.max()),
        "low_flow": (simulated.quantile(LOW_FLOW), observed.quantile(LOW_FLOW)),
    }
    if observed.quantile(LOW_FLOW) < NEARLY_DRY * observed.mean():
        pairs["low_flow"] = np.nan, np.nan
    return {name: 100 * (_ratio(*pair) - 1) for name, pair in pairs.items()}


def yearly_maxima(flow: pd.Series) -> pd.Series:
    """The highest flow of each year, counted from the first day."""
    return flow.groupby(_years(flow.index)).max()


def _years(dates: pd.DatetimeIndex) -> np.ndarray:
    """Each date's year, numbered from 0. A stub at the end joins the year before."""
    year = np.unique((dates - dates[0]).days // MEAN_YEAR_DAYS, return_inverse=True)[1]
    days = np.bincount(year)
    return year.clip(max=len(days) - 2) if len(days) > 1 and days[-1] < days.max() / 2 else year


def skill_table(series: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """`skill` for each model and period, from a table with the columns `observed`, `period` and `models`."""
    periods = {name: days for name in ("train", "test") if len(days := series[series["period"] == name])}
    return pd.DataFrame(
        {"model": model, "period": name, **skill_with_intervals(days["observed"], days[model])}
        for model in models
        for name, days in periods.items()
    )


def skill_with_intervals(observed: pd.Series, simulated: pd.Series, seed: int = 0) -> dict[str, float]:
    """`skill` with the 90% intervals of NSE and KGE, from resampling whole years."""
    scores, draws = skill(observed=observed, simulated=simulated), resampled_scores(observed, simulated, seed)
    for name in ("nse", "kge"):
        scores[f"{name}_low"], scores[f"{name}_high"] = interval(draws[name])
    return scores


def resampled_scores(observed: pd.Series, simulated: pd.Series, seed: int) -> dict[str, np.ndarray]:
    """NSE, KGE and bias when whole years are drawn again, with replacement. NaN for under three years.

    The draws follow from the dates and the seed, so two models' scores can be subtracted draw by draw.
    """
    year = _years(observed.index)
    count = year.max() + 1
    o, s = observed.to_numpy(), simulated.reindex(observed.index).to_numpy()
    sums = np.stack([np.bincount(year, term) for term in (np.ones(len(o)), o, s, o * o, s * s, o * s)])
    drawn = sums @ _drawn_years(int(count), seed).T
    if count < FEWEST_YEARS:
        drawn[:] = np.nan
    mean_o, mean_s, square_o, square_s, product = drawn[1:] / drawn[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance_o, variance_s = square_o - mean_o**2, square_s - mean_s**2
        r = (product - mean_o * mean_s) / np.sqrt(variance_o * variance_s)
        spread, volume = np.sqrt(variance_s / variance_o), mean_s / mean_o
        return {
            "nse": 1 - (square_o - 2 * product + square_s) / variance_o,
            "kge": _kge(r, spread, volume),
            "bias": 100 * (volume - 1),
        }


def draw_years(count: int, random: np.random.Generator, draws: int = DRAWS) -> np.ndarray:
    """A bootstrap of whole years, as (draws, years): how often each of `count` years is drawn, with replacement."""
    return random.multinomial(count, np.full(count, 1 / count), draws)


@lru_cache(8)
def _drawn_years(count: int, seed: int) -> np.ndarray:
    """Every model of a study is scored on the same draws."""
    return draw_years(count, np.random.default_rng(seed))


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The middle 90% of the draws that gave a number."""
    known = draws[np.isfinite(draws)]
    low, high = np.quantile(known, (0.05, 0.95)) if len(known) else (np.nan, np.nan)
    return float(low), float(high)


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


def _kge(r: Any, spread: Any, volume: Any) -> Any:
    return 1 - np.sqrt((r - 1) ** 2 + (spread - 1) ** 2 + (volume - 1) ** 2)
