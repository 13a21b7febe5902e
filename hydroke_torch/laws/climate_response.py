"""How flow answers another climate: in a model, and from year to year in the record."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hydroke_torch.basin.other_weather import ClimateChange, flow_statistics, percent_change
from hydroke_torch.laws.experiments import CLIMATES

RECORD = "record"
FEWEST_YEARS, FEWEST_DAYS = 8, 330
COLUMNS = ["model", "scenario", "flow", "change", "low", "high"]


def model_rows(
    name: str, seeds: Sequence[Mapping[ClimateChange, pd.Series]], testable: Sequence[ClimateChange]
) -> list[tuple]:
    """The median change over the seeds in percent, and the least and the most."""

    def statistics(climate: ClimateChange) -> pd.DataFrame:
        """With a column for each seed."""
        return pd.DataFrame(
            flow_statistics(pd.concat([one[climate] for one in seeds], axis=1, ignore_index=True))
        ).T

    rows, usual = [], statistics(ClimateChange())
    for climate in CLIMATES[1:]:
        changes = percent_change(statistics(climate), usual) * (1 if climate in testable else np.nan)
        spans = zip(
            changes.index, changes.median(axis=1), changes.min(axis=1), changes.max(axis=1), strict=True
        )
        rows += [(name, str(climate), *span) for span in spans]
    return rows


def record_rows(rain: pd.Series, flow: pd.Series) -> list[tuple]:
    """From the slope of log flow on log rain over years, with its 90% interval.

    Water that is carried from one year into the next flattens the slope. So the years start in the month that fits
    best, and the interval also holds the spread among all twelve starts.
    """
    both = pd.DataFrame({"rain": rain, "flow": flow}).dropna()
    cuts = [_yearly(both, month) for month in range(1, 13)] if len(both) else []
    cuts = [years for years in cuts if len(years) >= FEWEST_YEARS and years["rain"].nunique() > 1]
    rows = []
    for name in cuts[0].columns.drop("rain") if cuts else ():
        if not all((years[["rain", name]] > 0).all(axis=None) for years in cuts):
            continue
        slope, slope_error, r = np.transpose(
            [_line(*np.log(years[["rain", name]].to_numpy().T)) for years in cuts]
        )
        best = r.argmax()
        error = np.hypot(slope_error[best], slope.std())
        slopes = slope[best] + stdtrit(len(cuts[best]) - 2, 0.95) * error * np.array([0, -1, 1])
        for climate in (one for one in CLIMATES if one.rain):
            change, *ends = 100 * ((1 + climate.rain / 100) ** slopes - 1)
            rows.append((RECORD, str(climate), name, change, *sorted(ends)))
    return rows


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """The slope, its standard error and r. Importing scipy.stats for these would add a fifth of a second."""
    (xx, xy), (_, yy) = np.cov(x, y)
    r = xy / np.sqrt(xx * yy) if yy else 0.0
    return xy / xx, np.sqrt(max(1 - r**2, 0) * yy / xx / (len(x) - 2)), r


def _yearly(both: pd.DataFrame, last_month: int) -> pd.DataFrame:
    years = both.groupby(both.index.year + (both.index.month > last_month))
    table = pd.DataFrame({"rain": years["rain"].mean(), **flow_statistics(years["flow"])})
    return table[years.size() >= FEWEST_DAYS]
