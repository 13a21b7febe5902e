"""Whether dates that have been read are those of a daily record. `readers/dates.py` reads them from text."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.errors import HydrokeError

_DATE_UNIT = "ns" if pd.__version__.startswith("2.") else "s"
"""Seconds reach further back, but pandas 2 joins daily indexes of them wrongly."""
FIRST_YEAR, LAST_YEAR, MAX_SPAN_YEARS = 1500, 2500, 500
STRAY_DAYS = 5 * 365
EARLIEST_MIDNIGHT_UTC = 10
"""From this hour of UTC on, it is already tomorrow somewhere."""
_STEP_NAMES = {7: "weekly, ", 365: "yearly, ", 366: "yearly, "} | dict.fromkeys(range(28, 32), "monthly, ")

ErrorAtLine = Callable[[int | None, str], Exception]


def steps_between(dates: pd.Series) -> np.ndarray:
    steps = np.diff(np.sort(_day_numbers(dates)))
    return steps[steps > 0]


def _day_numbers(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").view(np.int64)


def check_span(first: pd.Timestamp, last: pd.Timestamp) -> None:
    if last.year - first.year > MAX_SPAN_YEARS:
        raise HydrokeError(
            f"The dates run from {first.date()} to {last.date()}; the limit is {MAX_SPAN_YEARS} years."
        )


def check_calendar(dates: pd.Series, error: ErrorAtLine) -> None:
    """Refuse a mistyped year before it becomes a huge calendar, and any step but a day."""

    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            raise error(dates.index[bad.argmax()], f"{dates.iloc[bad.argmax()].date()} {problem}")

    first, last = np.array([f"{FIRST_YEAR}-01-01", f"{LAST_YEAR}-12-31"], "datetime64[D]").view(np.int64)
    numbers = _day_numbers(dates)
    refuse((numbers < first) | (numbers > last), f"is outside the years {FIRST_YEAR}-{LAST_YEAR}.")
    steps = steps_between(dates)
    if len(steps) < 2:
        return
    step = float(np.median(steps))
    if step > 1 and (steps.min() > 1 or len(steps) > 30):
        name = _STEP_NAMES.get(int(step), "")
        raise error(None, f"the rows are {name}{step:g} days apart, and daily data are needed.")
    if len(steps) > 5 and steps.max() > STRAY_DAYS:
        clusters = pd.Series(np.concatenate([[0], np.cumsum(steps > STRAY_DAYS)]), np.unique(dates))
        stray = dates.map(clusters.map(clusters.value_counts())) <= 2
        refuse(stray.to_numpy(), "is years away from every other date. Is the year mistyped?")


def check_order(dates: pd.Series, audit: Audit, error: ErrorAtLine) -> None:
    """Refuse one station's dates unless they run one way. Sorting would hand their values to the wrong days."""
    if dates.is_monotonic_increasing:
        return
    dates = dates.drop_duplicates()
    forward = np.diff(_day_numbers(dates)) > 0
    mostly_forward = 2 * forward.sum() >= len(forward)
    against = forward != mostly_forward
    if against.any():
        row = int(against.argmax()) + 1
        audit.fail(
            "date-order",
            f"the dates are out of order: {dates.iloc[row].date()} follows {dates.iloc[row - 1].date()}. "
            "Look for a day and month that a spreadsheet swapped, or for water years.",
            lambda problem: error(dates.index[row], problem),
        )


def local_days(stamps: pd.Series, time_zone: str | None, error: ErrorAtLine) -> pd.Series:
    """The day of each time stamp at the gauge. One with no zone, or with a local one, is the day it shows.

    Stamps that are all at midnight are dates, whatever zone a program has given them.
    """
    shown = stamps.dt.tz_localize(None) if stamps.dt.tz else stamps
    days = shown.dt.floor("D")
    if stamps.dt.tz is None or days.equals(shown):
        return days
    if time_zone:
        try:
            return stamps.dt.tz_convert(time_zone).dt.tz_localize(None).dt.normalize()
        except (KeyError, ValueError, OSError):
            raise HydrokeError(
                f"Unknown time zone {time_zone!r}. Write it like Australia/Brisbane, +10:00 or UTC."
            ) from None
    if str(stamps.dt.tz).upper() in ("UTC", "ETC/UTC", "GMT", "TZUTC()"):
        late = (stamps.dt.hour >= EARLIEST_MIDNIGHT_UTC).to_numpy()
        if late.any():
            raise error(
                stamps.index[late.argmax()],
                f"{stamps.iloc[late.argmax()]:%Y-%m-%d %H:%M} UTC may be the next day at the gauge. Give the "
                "gauge's time zone (--time-zone; time_zone in read_basin), or UTC to keep the dates as written.",
            )
    return days


def check_one_row_a_day(
    cells: pd.DataFrame, days: pd.Series, stations: pd.Series, error: ErrorAtLine
) -> None:
    """Refuse steps shorter than a day. Exact repeats do not count: a file pasted together twice is still daily."""
    if pd.Index(days).is_unique:
        return
    distinct = ~cells.astype(str).duplicated().to_numpy()
    rows = days[distinct].groupby([stations[distinct].to_numpy(), days[distinct].to_numpy()]).size()
    if (each := rows.median()) >= 2 and rows.sum() >= 10:
        step = "hourly" if each == 24 else f"a step of {24 / each:.3g} hours"
        raise error(None, f"there are {each:g} rows a day ({step}), and daily data are needed.")


def on_dates(table: pd.DataFrame, what: str) -> pd.DataFrame:
    """`table` sorted on an index of plain, distinct dates."""
    if not isinstance(getattr(table, "index", None), pd.DatetimeIndex):
        raise HydrokeError(f"{what} must be a pandas table with dates as its index.")
    if _is_plain(table.index):
        return table.rename_axis(index="date")
    dates = table.index.tz_localize(None).floor("D").as_unit(_DATE_UNIT).rename("date")
    if dates.has_duplicates:
        raise HydrokeError(f"{what} has more than one row for {dates[dates.duplicated()][0].date()}.")
    return table.set_axis(dates).sort_index()


def on_plain_dates(values: Any) -> Any:
    """A daily table or series without its time zone and hours. Anything else is returned as it is."""
    if not isinstance(values, pd.DataFrame | pd.Series) or not isinstance(values.index, pd.DatetimeIndex):
        return values
    dates = values.index
    has_shorter_steps = not _is_plain(dates) and dates.tz_localize(None).normalize().has_duplicates
    return values if has_shorter_steps else on_dates(values, "A table")


def _is_plain(dates: pd.DatetimeIndex) -> bool:
    """Whether they are as `on_dates` leaves them. Most are, and this is far quicker than making them so."""
    if dates.tz is not None or dates.unit != _DATE_UNIT:
        return False
    ticks, a_day = dates.asi8, pd.Timedelta(days=1) // pd.Timedelta(1, _DATE_UNIT)
    return bool((ticks[1:] > ticks[:-1]).all() and (ticks // a_day * a_day == ticks).all())
