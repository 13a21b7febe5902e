"""How flow answers another climate: in a model, and from year to year in the record.

S is the mean, the high or the low flow, and its change is in percent. A model runs the test years in each of the
`CLIMATES`. The record answers for rain alone, by a line through its years' S and mean rain P:

    model     change = 100 (S in that climate / S in the usual one - 1)
    record    change = 100 (factor^b - 1), for rain times that factor, where log S = a + b log P

The model's runs follow the idea of Reichert et al. (2024, HESS 28, 2505). The climates and the record's interval are
this project's choices: see "Another climate" in docs/laws.md.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hydroke_torch.basin.other_weather import ClimateChange, flow_statistics, percent_change
from hydroke_torch.laws.experiments import CLIMATES, DRIER, USUAL, WETTER

RECORD = "record"
FEWEST_YEARS, FEWEST_DAYS = 8, 330
COLUMNS = ["model", "scenario", "flow", "change", "low", "high"]


def model_rows(
    name: str, seeds: Sequence[Mapping[ClimateChange, pd.Series]], testable: Sequence[ClimateChange]
) -> list[tuple]:
    """A model's rows: the median change over its seeds, and the least and the most. They are blank unless `testable`."""

    def statistics(climate: ClimateChange) -> pd.DataFrame:
        flows = pd.concat([one[climate] for one in seeds], axis=1, ignore_index=True)
        return pd.DataFrame(flow_statistics(flows)).T

    rows, usual = [], statistics(USUAL)
    for climate in CLIMATES[1:]:
        changes = percent_change(statistics(climate), usual)
        if climate not in testable:
            changes *= np.nan
        figures = changes.median(axis=1), changes.min(axis=1), changes.max(axis=1)
        rows += [(name, str(climate), *row) for row in zip(changes.index, *figures, strict=True)]
    return rows


def record_rows(rain: pd.Series, flow: pd.Series) -> list[tuple]:
    """The record's rows: the change with more and with less rain, and its 90% interval.

    Water that is carried from one year into the next flattens the slope. So the years start in the month that fits
    best, and the interval also holds the spread among all twelve starts.
    """
    both = pd.DataFrame({"rain": rain, "flow": flow}).dropna()
    cuts = [_yearly(both, month) for month in range(1, 13)] if len(both) else []
    cuts = [years for years in cuts if len(years) >= FEWEST_YEARS and years["rain"].nunique() > 1]
    if not cuts:
        return []
    rows = []
    for name in cuts[0].columns.drop("rain"):
        pairs = [np.array([years["rain"], years[name]]) for years in cuts]
        if not all((pair > 0).all() for pair in pairs):
            continue
        lines = [_line(*np.log(pair)) for pair in pairs]
        slope, slope_error, r = np.transpose(lines)
        best = r.argmax()
        error = np.hypot(slope_error[best], slope.std())
        slopes = slope[best] + stdtrit(len(cuts[best]) - 2, 0.95) * error * np.array([0, -1, 1])
        for climate in (WETTER, DRIER):
            change, *ends = 100 * ((1 + climate.rain / 100) ** slopes - 1)
            rows.append((RECORD, str(climate), name, change, *sorted(ends)))
    return rows


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float, float]:
    """The slope, its standard error and r. Importing scipy.stats for these would add a fifth of a second."""
    (xx, xy), (_, yy) = np.cov(x, y)
    r = xy / np.sqrt(xx * yy) if yy else 0.0
    return xy / xx, np.sqrt(max(1 - r**2, 0) * yy / xx / (len(x) - 2)), r


def _yearly(both: pd.DataFrame, last_month: int) -> pd.DataFrame:
    years = both.groupby(np.where(both.index.month > last_month, both.index.year + 1, both.index.year))
    table = pd.DataFrame({"rain": years["rain"].mean(), **flow_statistics(years["flow"])})
    return table[years.size() >= FEWEST_DAYS]
