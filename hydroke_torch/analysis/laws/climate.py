"""How flow answers another climate: in a model, and from year to year in the record."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import linregress, t

from hydroke_torch.analysis.laws.experiments import CLIMATES
from hydroke_torch.data.scenarios import Climate, flow_statistics, percent_change

RECORD = "record"
FEWEST_YEARS, FEWEST_DAYS = 8, 330
COLUMNS = ["model", "scenario", "flow", "change", "low", "high"]


def model_rows(
    name: str, seeds: Sequence[Mapping[Climate, pd.Series]], testable: Sequence[Climate]
) -> list[tuple]:
    """The median change over the seeds in percent, and the least and the most."""
    rows = []
    for climate in CLIMATES[1:]:
        each = [
            percent_change(flow_statistics(one[climate]), flow_statistics(one[Climate()])) for one in seeds
        ]
        changes = pd.DataFrame(each) * (1 if climate in testable else np.nan)
        rows += [
            (name, str(climate), flow, *changes[flow].dropna().agg(["median", "min", "max"]))
            for flow in changes
        ]
    return rows


def record_rows(rain: pd.Series, flow: pd.Series) -> list[tuple]:
    """From the slope of log flow on log rain over water years, with its 90% interval.

    Those years start after the month of lowest flow, so that little water is carried from one into the next.
    """
    both = pd.DataFrame({"rain": rain, "flow": flow}).dropna()
    if both.empty:
        return []
    driest = both["flow"].groupby(both.index.month).mean().idxmin()
    years = [
        days
        for _, days in both.groupby(both.index.year + (both.index.month > driest))
        if len(days) >= FEWEST_DAYS
    ]
    wetness = np.array([days["rain"].mean() for days in years])
    rows = []
    for name, values in pd.DataFrame([flow_statistics(days["flow"]) for days in years]).items():
        if len(years) < FEWEST_YEARS or not ((values > 0).all() and (wetness > 0).all() and np.ptp(wetness)):
            continue
        line = linregress(np.log(wetness), np.log(values))
        slopes = line.slope + t.ppf(0.95, len(years) - 2) * line.stderr * np.array([0, -1, 1])
        for climate in (one for one in CLIMATES if one.rain):
            change, *ends = 100 * ((1 + climate.rain / 100) ** slopes - 1)
            rows.append((RECORD, str(climate), name, change, *sorted(ends)))
    return rows
