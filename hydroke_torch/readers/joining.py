"""Gauges from any number of files to one table, with the mean of those of one quantity, and one area and latitude."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.date_checks import check_span
from hydroke_torch.basin.gauge_checks import WET_DAY_MM, YEAR, check_gauge
from hydroke_torch.basin.periods import MEAN_YEAR_DAYS, days, long_runs, runs
from hydroke_torch.basin.record import QUANTITIES
from hydroke_torch.basin.units import AREA_OPTION, UNITS
from hydroke_torch.errors import HydrokeError

EXTREMES = ("tmax", "tmin")
QUANTITY = {"tmax": "temperature", "tmin": "temperature", "snowfall": "rain", **{q: q for q in QUANTITIES}}
"""The quantity of each role that a column can have."""
USUAL_ANNUAL_RAIN = (75, 5000)
SHARED_DAYS = 90
"""Fewer say too little about how two gauges compare."""
FEW_DAYS = 31
MOST_RATIO, MOST_RATIO_IN_TURN, MOST_WET_DAY_RATIO, LEAST_CORRELATION = 3.0, 1.5, 2.5, 0.3
MOST_DEGREES_APART, MOST_DEGREES_IN_TURN = 20, 4
_LATITUDE_OPTION = "--latitude (latitude in Python and in a list of basins)"


@dataclass(frozen=True, eq=False)
class Gauge:
    """One column of one `source` at one `station`, in mm/day or °C, on the days that have a value.

    `role` is a quantity, tmax, tmin or an extra column's name. `unit` is what it was read in, and `assumed`
    says that no one stated it.
    """

    role: str
    label: str
    source: str
    station: str
    series: pd.Series
    unit: str = ""
    assumed: bool = False


def join(gauges: list[Gauge], extras: Collection[str], midpoints: bool, audit: Audit) -> pd.DataFrame:
    """The gauges as one daily table. Weather is their mean, and flow must agree.

    Tmax and tmin stay only if they are `extras`. With `midpoints`, they give the temperature of days that have none.
    """
    check_span(min(one.series.index[0] for one in gauges), max(one.series.index[-1] for one in gauges))
    for gauge in gauges:
        _check_assumed_rain(gauge)
    kept = [gauge for gauge in gauges if gauge.role not in EXTREMES or gauge.role in extras]
    if midpoints:
        kept = _with_midpoints(kept, [gauge for gauge in gauges if gauge.role in EXTREMES], audit)
    if not kept:
        raise HydrokeError("A highest or lowest temperature alone gives no mean. Give both.")
    columns = {}
    for role in dict.fromkeys([*QUANTITIES, *(gauge.role for gauge in kept)]):
        if own := [gauge for gauge in kept if gauge.role == role]:
            columns[role] = _as_one(own, role, audit)
    if "snowfall" in columns and "snowfall" not in extras:
        if "rain" not in columns:
            raise HydrokeError("There is snowfall, but no rain to add it to. Name that with --rain-column.")
        columns["rain"] += columns.pop("snowfall").reindex(columns["rain"].index)
        audit.notes.append("The snowfall is taken as water, and added to the rain.")
    for role, values in columns.items():
        _note_gaps(values, role, audit)
    return _daily(pd.DataFrame(columns))


def _daily(values: Any) -> Any:
    """`values`, whose dates are distinct and sorted, with a row for every day."""
    is_whole = len(values) == (values.index[-1] - values.index[0]).days + 1
    return values if is_whole else values.asfreq("D")


def _as_one(gauges: list[Gauge], role: str, audit: Audit) -> pd.Series:
    if len(gauges) == 1:
        return _daily(gauges[0].series)
    table = _side_by_side(gauges)
    return _one_flow(gauges, table, audit) if role == "flow" else mean_of_gauges(table, role, audit)


def _side_by_side(gauges: list[Gauge]) -> pd.DataFrame:
    labels = [gauge.label for gauge in gauges]
    labels = [f"{label} ({n + 1})" if labels.count(label) > 1 else label for n, label in enumerate(labels)]
    return pd.concat([gauge.series for gauge in gauges], axis=1, keys=labels, sort=True).asfreq("D")


def _with_midpoints(gauges: list[Gauge], extremes: list[Gauge], audit: Audit) -> list[Gauge]:
    """`gauges`, where a day without a mean temperature takes the midpoint of its station's highest and lowest."""
    roles = {(gauge.source, gauge.station, gauge.role) for gauge in extremes}
    sites: dict[tuple[str, str], list[Gauge]] = {}
    for gauge in extremes:  # some agencies supply the two in separate files
        paired = all((gauge.source, gauge.station, role) in roles for role in EXTREMES)
        sites.setdefault((gauge.source if paired else "", gauge.station), []).append(gauge)
    gauges = list(gauges)
    for site, own in sites.items():
        highs, lows = ([gauge for gauge in own if gauge.role == role] for role in EXTREMES)
        if not (highs and lows):
            audit.notes.append(f"A highest or lowest temperature alone gives no mean: {own[0].label}.")
            continue
        high, low = (_as_one(side, side[0].role, audit) for side in (highs, lows))
        if len(crossed := (high - low).loc[lambda spread: spread < 0]):
            audit.notes.append(
                f"The lowest temperature is above the highest ({highs[0].label}) on {days(len(crossed))}, "
                f"first on {crossed.index[0].date()}. Their midpoint is used as on other days."
            )
        midpoint = ((high + low) / 2).dropna()
        mean = next((g for g in gauges if g.role == "temperature" and (g.source, g.station) == site), None)
        if mean:
            gauges[gauges.index(mean)] = replace(mean, series=mean.series.combine_first(midpoint))
        elif len(midpoint):
            gauges.append(replace(highs[0], role="temperature", series=midpoint))
    return gauges


def _one_flow(gauges: list[Gauge], table: pd.DataFrame, audit: Audit) -> pd.Series:
    # A spreadsheet drops a gauge number's leading zero, and the USGS's newer service adds a prefix.
    stations = {g.station.upper().removeprefix("USGS-").lstrip("0"): g for g in gauges if g.station}
    if len(stations) > 1:
        listed = " and ".join(f"{gauge.station} in {gauge.source}" for gauge in stations.values())
        audit.fail("stations", f"The flow comes from different gauges: {listed}. Leave all but one out.")
    differs = table.max(axis=1) - table.min(axis=1) > 1e-9 * table.max(axis=1)
    if differs.any():
        row = table.loc[differs.idxmax()]
        raise HydrokeError(
            f"{row.idxmin()} and {row.idxmax()} give different flows on {row.name.date()}. "
            "Leave one out, or pick with --flow-column."
        )
    return table.mean(axis=1)


def _note_gaps(values: pd.Series, role: str, audit: Audit) -> None:
    if gaps := runs(values.isna().to_numpy()):
        start, stop = max(gaps, key=lambda gap: gap[1] - gap[0])
        audit.notes.append(
            f"The {role} is missing on {days(values.isna().sum())}. The longest gap, of "
            f"{days(stop - start)}, starts on {values.index[start].date()}."
        )


def _check_assumed_rain(gauge: Gauge) -> None:
    """Refuse unusual rain whose unit was assumed. The limits are wider once it is stated."""
    if gauge.role != "rain" or not gauge.assumed or len(gauge.series) < 365:
        return
    annual, (low, high) = MEAN_YEAR_DAYS * gauge.series.mean(), USUAL_ANNUAL_RAIN
    if annual and not low <= annual <= high:
        raise HydrokeError(
            f"{gauge.label} states no unit, and as mm would be {annual:,.0f} mm of rain a year. "
            f"Give --rain-unit: {', '.join(UNITS['rain'])}."
        )


def mean_of_gauges(table: pd.DataFrame, quantity: str, audit: Audit) -> pd.Series:
    """The mean of `table`'s columns, without a step where a gauge opens, closes or fails. Messages quote their names."""
    if quantity == "rain" and "stuck" not in audit.accept:
        table = _without_dead_spells(table, audit)
    for label, values in table.items():
        check_gauge(values, quantity, label, audit)
    if quantity in ("rain", "pet", "temperature"):
        for pair in combinations(table.columns, 2):
            _check_alike(table[list(pair)], quantity, audit)

    mean, reporting = table.mean(axis=1), table.count(axis=1)
    if reporting.max() == 1:  # one record in several pieces
        return mean
    partial = reporting.between(1, len(table.columns) - 1)
    note = f"The {quantity} is the mean of {len(table.columns)} gauges"
    if partial.any():
        note += f"; on {days(partial.sum())}, of those that reported"
    if partial.sum() > FEW_DAYS:
        is_water = quantity in ("rain", "pet")
        levels = _levels(table, is_water)
        present = table.notna().mul(levels).sum(axis=1) / reporting.where(partial)
        adjusted = mean * levels.mean() / present if is_water else mean + levels.mean() - present
        mean = mean.mask(partial, adjusted)
        how = "scaled by their ratios to" if is_water else "shifted by their differences from"
        note += f", {how} the others on shared days ({', '.join(f'{level:.2f}' for level in levels)})"
    audit.notes.append(f"{note}.")
    return mean


def _levels(table: pd.DataFrame, is_water: bool) -> pd.Series:
    """Each gauge's ratio to the fullest one, or difference from it, linked through whichever days they share."""
    neutral = 1.0 if is_water else 0.0
    levels: dict[str, float] = {}
    reference = pd.Series(np.nan, table.index)
    while len(levels) < len(table.columns):
        waiting = table.drop(columns=list(levels))
        shared = waiting[reference.notna()].count()
        label = shared.idxmax() if shared.max() >= SHARED_DAYS else waiting.count().idxmax()
        both = table[label].notna() & reference.notna()
        own, others = table[label][both].mean(), reference[both].mean()
        if both.sum() < SHARED_DAYS or (is_water and own * others == 0):
            levels[label] = neutral
        else:
            levels[label] = own / others if is_water else own - others
        levelled = table[label] / levels[label] if is_water else table[label] - levels[label]
        reference = reference.fillna(levelled)
    return pd.Series(levels)[table.columns]


def _without_dead_spells(table: pd.DataFrame, audit: Audit) -> pd.DataFrame:
    """`table` with gaps where a blocked gauge reports 0 through weeks in which its neighbours have rain."""
    working = table.copy()
    for label, rain in table.items():
        others = table.drop(columns=label).mean(axis=1).to_numpy()
        dead = pd.Series(False, table.index)
        for spell in long_runs((rain.ffill() == 0).to_numpy(), 30):
            missed = others[spell][(rain.iloc[spell] == 0).to_numpy()]
            dead.iloc[spell] = bool(np.nansum(missed) >= 100 and (missed >= WET_DAY_MM).sum() >= 15)
        reason = "zeros while the other gauges had rain"
        working[label] = audit.drop(rain, (dead & rain.notna()).to_numpy(), "rain", label, reason)
        if dead.any():
            audit.notes.append(
                f"If the zeros of {label} are real, accept 'stuck' (--accept stuck) to keep them."
            )
    return working


def _check_alike(pair: pd.DataFrame, quantity: str, audit: Audit) -> None:
    """Refuse a column in another unit, or one that is no gauge at all, which would quietly bias the mean."""
    names, both = " and ".join(pair.columns), pair.dropna()
    pick = f"Pick the gauges with --{quantity}-column."
    if len(both) < SHARED_DAYS:
        low, high = sorted(pair.mean())
        if quantity == "temperature":
            steps, levels = high - low > MOST_DEGREES_IN_TURN, f"average {low:.1f} and {high:.1f} °C"
        else:
            steps = high > max(500 / YEAR, MOST_RATIO_IN_TURN * low)
            levels = f"have {YEAR * low:,.0f} and {YEAR * high:,.0f} mm a year"
        if steps and pair.count().min() >= 2 * YEAR:
            problem = f"{names} {levels}, and too few shared days to scale them."
            audit.fail("gauges", f"{problem} Joined, they would make a step. {pick}")
        return
    low, high = sorted(both.mean())
    far_apart = high - low > MOST_DEGREES_APART if quantity == "temperature" else high > MOST_RATIO * low
    if far_apart:
        problem = f"{names} average {low:.3g} and {high:.3g} on the same days."
        audit.fail("gauges", f"{problem} If one is in another unit, state it in its header. {pick}")
    elif quantity == "rain" and not _wet_together(both):
        audit.fail("gauges", f"{names} are not wet on the same days, as gauges of one basin are. {pick}")
    elif quantity == "rain" and _one_bounds_the_other(both):
        problem = f"Of {names}, one is never the wetter, as with percentiles or a part of the rain."
        audit.fail("gauges", f"{problem} {pick}")


def _one_bounds_the_other(both: pd.DataFrame) -> bool:
    """Whether one is never the wetter, as no real gauge is. A copy that is only scaled for height does no harm."""
    wet = both[both.max(axis=1) >= WET_DAY_MM].to_numpy()
    if len(wet) < 30:
        return False
    drier, wetter = wet.T[np.argsort(wet.sum(axis=0))]
    if (drier > wetter).any() or drier.sum() > 0.8 * wetter.sum():
        return False
    return bool(np.std(drier / wetter) > 0.1)


def _wet_together(both: pd.DataFrame) -> bool:
    fewest, most = sorted((both >= WET_DAY_MM).sum())
    if most < 30:
        return True
    # Sums of five days, since observers read their gauges at different hours.
    correlation = both.rolling(5).sum().corr().iloc[0, 1]
    return most <= MOST_WET_DAY_RATIO * fewest and not correlation < LEAST_CORRELATION


def agreed_place(
    what: str, given: float | None, stated: list[tuple[str, float]], audit: Audit
) -> float | None:
    """The area or the latitude: the user's figure, or else the files'."""
    figures = [figure for _, figure in stated]
    listed = " and ".join(f"{figure:g} in {label}" for label, figure in stated)
    tolerance = 2.0 if what == "latitude" else 0.02 * max(figures, default=0)
    if given is None and figures:
        if max(figures) - min(figures) > tolerance:
            option = AREA_OPTION if what == "area" else _LATITUDE_OPTION
            raise HydrokeError(f"The files disagree on the {what}: {listed}. Give {option}.")
        given = fmean(figures)
        unit = " km²" if what == "area" else ""
        audit.notes.append(f"The {what} is {given:g}{unit}, from {' and '.join(dict(stated))}.")
    elif given is not None and any(abs(given - figure) > tolerance for figure in figures):
        audit.notes.append(f"The {what} is {given:g} as given, although it is {listed}.")
    return None if given is None else float(given)
