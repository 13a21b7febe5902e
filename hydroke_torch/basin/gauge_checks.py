"""Whether a series of weather behaves as a working gauge's does, and whether the ratio of flow to rain steps."""

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.periods import days, long_runs, runs

YEAR = 365
WET_DAY_MM = 1.0
STUCK_DAYS = {"rain": 14, "temperature": 45, "pet": 120}
"""Longer than a monthly mean, or for PET a season's, that is repeated on each day."""
DEW_MM = 0.3
SILENT_DAYS, MISSED_WET_DAYS = 120, 60
RECESSION_DAYS, RECESSIONS_A_YEAR, GENTLE_CHANGE = 7, 1, 1.7
"""Real rain falls off for a week once in five years at most, and changes threefold from one wet day to the next."""
RAIN_STEP, ODD_YEAR_OF_RAIN, PET_STEP, TEMPERATURE_STEP = 2.5, 6.0, 2.0, 12.0
RAIN_STEP_AGAINST_FLOW, RAIN_T, FEWEST_YEARS_OF_RAIN = 1.7, 4, 3
FLOW_STEP, FLOW_T = 7.0, 9
"""A step's least size, and its least Student's t. Droughts make large steps, but among years that scatter widely."""
STRICTER_IF_IT_ENDS = 1.5
"""A factor on t. Droughts end too, and a record has many more spells than it has halves."""
NEXT_TO_NO_RUNOFF = 0.001
FEWEST_YEARS = 5


def check_gauge(values: pd.Series, quantity: str, label: str, audit: Audit) -> None:
    """Refuse weather that no working gauge gives. Flow may be constant, so is exempt. `values` has every day."""
    if quantity not in STUCK_DAYS or not values.count():
        return
    if quantity == "rain":
        _check_blank_dry_days(values, label, audit)
        _check_silence(values, label, audit)
        _check_recessions(values.to_numpy(), label, audit)
    _check_stuck(values, quantity, label, audit)
    _check_steps(values, quantity, label, audit)


def _between(values: pd.Series, spell: slice) -> str:
    dates = values.index[spell]
    return f"{days(len(dates))}, from {dates[0].date()} to {dates[-1].date()}"


def _check_blank_dry_days(rain: pd.Series, label: str, audit: Audit) -> None:
    """Refuse rain whose dry days are blank, as in gauge books. As gaps, they would get the wet days' mean."""
    if not rain.hasnans:
        return
    rain = rain.loc[rain.first_valid_index() : rain.last_valid_index()]
    missing, dry = rain.isna().to_numpy(), (rain == 0).to_numpy()
    # Year by year too, since the habit changes with the observer.
    for spell in [slice(None), *(slice(start, start + YEAR) for start in range(0, len(rain), YEAR))]:
        gaps, known, zeros = len(runs(missing[spell])), (~missing[spell]).sum(), dry[spell].sum()
        riddled = gaps >= 10 and known <= 15 * gaps and missing[spell].mean() > 0.15
        if riddled and zeros < min(0.2 * known, missing[spell].sum() / 3):
            audit.fail(
                "dry-days",
                f"In {label}, rain is {'hardly ever' if zeros else 'never'} 0, and has {gaps:,} gaps in "
                f"{_between(rain, spell)}. If a blank or an absent day was dry, write 0.",
            )
            return


def _check_silence(rain: pd.Series, label: str, audit: Audit) -> None:
    """Refuse a dead gauge's zeros. A dry season comes every year, and a desert has few wet days to miss."""
    amounts = rain.to_numpy()
    if not (spells := long_runs(amounts == 0, SILENT_DAYS)):
        return
    months = rain.index.month.to_numpy()
    for spell in spells:
        elsewhere = ~np.isnan(amounts)
        elsewhere[spell] = False
        wet_days = np.bincount(months[elsewhere & (amounts >= WET_DAY_MM)], minlength=13)
        chance = wet_days / np.bincount(months[elsewhere], minlength=13).clip(min=1)
        if (usual := chance[months[spell]].sum()) >= MISSED_WET_DAYS:
            audit.fail(
                "stuck",
                f"In {label}, rain is zero for {_between(rain, spell)}, when other years have {usual:.0f} wet "
                "days. If the gauge had stopped, leave those days blank.",
            )
            return


def _check_recessions(rain: np.ndarray, label: str, audit: Audit) -> None:
    wet = (rain[:-1] > 0) & (rain[1:] > 0)
    recessions = len(long_runs(wet & (rain[1:] < rain[:-1]), RECESSION_DAYS))
    if recessions < max(3, RECESSIONS_A_YEAR * np.isfinite(rain).sum() / YEAR):
        return
    if np.median(np.abs(np.log(rain[1:][wet] / rain[:-1][wet]))) < np.log(GENTLE_CHANGE):
        audit.fail(
            "swapped",
            f"In {label}, rain recedes for a week or more {recessions} times, as only a river does. Are rain and "
            "flow swapped? Name each with --rain-column and --flow-column.",
        )


def _check_stuck(values: pd.Series, quantity: str, label: str, audit: Audit) -> None:
    numbers = values.to_numpy()
    if np.nanmin(numbers) == np.nanmax(numbers):  # a constant is an assumption, and no gauge
        return
    repeats = numbers[1:] == numbers[:-1]
    if quantity != "temperature":
        repeats &= numbers[1:] > DEW_MM
    # PET that only ever changes in steps is a table of means, perhaps of half-years or years.
    is_stepped = quantity == "pet" and (np.abs(np.diff(numbers)) > 0).sum() <= values.count() / 60
    if spells := long_runs(repeats, YEAR + 1 if is_stepped else STUCK_DAYS[quantity] - 1):
        spell = slice(spells[0].start, spells[0].stop + 1)
        audit.fail(
            "stuck",
            f"In {label}, {quantity} is stuck at {numbers[spell.start]:.4g} for {_between(values, spell)}. "
            "Leave those days blank, or give --missing that value as the file has it.",
        )


def whole_years(daily: np.ndarray) -> np.ndarray:
    """A row for each 365 days."""
    return daily[: len(daily) // YEAR * YEAR].reshape(-1, YEAR)


def _check_steps(values: pd.Series, quantity: str, label: str, audit: Audit) -> None:
    """Refuse a change of unit or of site part way through, which shows in the means of whole years."""
    years = whole_years(values.to_numpy())
    usable = np.isfinite(years).sum(axis=1) >= 0.9 * YEAR
    if quantity == "rain":  # where rain is rare, one storm makes a year
        usable &= (years > 0).sum(axis=1) >= 60
    if usable.sum() < 2:
        return
    means = np.nanmean(years[usable], axis=1)
    low, high = means.min(), means.max()
    if quantity == "temperature":
        steps = high - low > TEMPERATURE_STEP
    elif quantity == "pet":
        steps = high * YEAR > 300 and high > PET_STEP * low
    else:
        steps = high * YEAR > 500 and _rain_steps(means)
    if steps:
        starts = values.index[YEAR * np.flatnonzero(usable)]
        audit.fail(
            "steps",
            f"In {label}, {quantity} steps: the daily mean is {low:.3g} in the year from "
            f"{starts[means.argmin()].date()}, and {high:.3g} in that from {starts[means.argmax()].date()}. "
            "Look for a change of unit or of gauge.",
        )


def _rain_steps(means: np.ndarray) -> bool:
    ranked = np.sort(means)
    lower_median, upper_median = ranked[(len(ranked) - 1) // 2], ranked[len(ranked) // 2]
    if ranked[-1] > ODD_YEAR_OF_RAIN * lower_median or upper_median > ODD_YEAR_OF_RAIN * ranked[0]:
        return True
    for change in range(2, len(means) - 2):  # the year of the change belongs to neither side
        before, after = means[:change].tolist(), means[change + 1 :].tolist()
        if min(before) > RAIN_STEP * max(after) or min(after) > RAIN_STEP * max(before):
            return True
    return False


def check_steps_in_runoff(rain: np.ndarray, flow: np.ndarray, dates: pd.DatetimeIndex, audit: Audit) -> None:
    """Refuse a change of unit or gauge for some years. A real change in rain moves the runoff ratio the same way."""
    shared = np.isfinite(rain + flow)
    rains, flows = (whole_years(np.where(shared, one, 0)).sum(axis=1) for one in (rain, flow))
    known = whole_years(shared).sum(axis=1)
    usable = np.flatnonzero((known >= 0.9 * YEAR) & (rains > 0))
    if (years := len(usable)) < FEWEST_YEARS:
        return
    first, last = _spells(years)
    ratios = (flows[usable] / rains[usable]).clip(min=NEXT_TO_NO_RUNOFF)
    rain_step, rain_t = _steps(np.log(rains[usable] / known[usable]), first, last)
    ratio_step, ratio_t = _steps(np.log(ratios), first, last)
    strictness = np.where(last < years, STRICTER_IF_IT_ENDS, 1)
    long_sides = np.minimum(*_counts(years, first, last)) >= FEWEST_YEARS_OF_RAIN
    ratio_opposes = ratio_step * np.sign(rain_step) < -0.2 * np.abs(rain_step)
    rain_explains = rain_step * np.sign(ratio_step) > 0.1 * np.abs(ratio_step)
    rain_is_clear = (np.abs(rain_step) > np.log(RAIN_STEP_AGAINST_FLOW)) & (rain_t > RAIN_T * strictness)
    in_rain = rain_is_clear & ratio_opposes & long_sides
    in_flow = (np.abs(ratio_step) > np.log(FLOW_STEP)) & (ratio_t > FLOW_T * strictness) & ~rain_explains
    if in_rain.any():
        quantity, totals, at = "rain", rains, np.argmax(np.where(in_rain, rain_t, 0))
    elif in_flow.any():
        quantity, totals, at = "flow", flows, np.argmax(np.where(in_flow, ratio_t, 0))
    else:
        return
    within = usable[first[at] + 1 : last[at]]
    outside = np.delete(usable, np.s_[first[at] : last[at] + 1])
    was, becomes = (f"{YEAR * totals[side].sum() / known[side].sum():,.0f}" for side in (outside, within))
    ratio_was, ratio = (f"{flows[side].sum() / rains[side].sum():.2g}" for side in (outside, within))
    calendar_years = dates[YEAR * usable + YEAR // 2].year
    until = f" to about {calendar_years[last[at]]}" if last[at] < years else ""
    audit.fail(
        "steps",
        f"From about {calendar_years[first[at]]}{until} the {quantity} steps from {was} to {becomes} mm a year, and the "
        f"ratio of flow to rain from {ratio_was} to {ratio}. Look for a change of unit or of gauge, or for zeros that "
        "stand for missing days.",
    )


def _spells(years: int) -> tuple[np.ndarray, np.ndarray]:
    """The year in which each possible spell starts, and that in which it ends, or `years` if it never does."""
    first, last = np.triu_indices(years + 1, 2)
    _, others = _counts(years, first, last)
    possible = others >= np.where(last < years, FEWEST_YEARS, 1)
    return first[possible], last[possible]


def _counts(years: int, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many years lie within each spell, and how many outside. The years of the changes belong to neither."""
    return last - first - 1, first + (years - 1 - last).clip(min=0)


def _steps(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each spell, the mean of the yearly `values` within it less that of those outside, and Student's t."""
    counts = np.array(_counts(len(values), first, last))

    def sums(terms: np.ndarray) -> np.ndarray:
        before = np.cumsum([0, *terms, 0])
        return np.array([before[last] - before[first + 1], before[first] + before[-1] - before[last + 1]])

    means = sums(values) / counts
    scatter = (sums(values**2) - counts * means**2).sum(axis=0)
    error = np.sqrt(scatter.clip(min=1e-12) / (counts.sum(axis=0) - 2) * (1 / counts).sum(axis=0))
    step = means[0] - means[1]
    return step, np.abs(step) / error
