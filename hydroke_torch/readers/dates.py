"""Reading dates: which of a sheet's columns hold them, and how they are spelled."""

import re
from functools import reduce
from statistics import fmean

import numpy as np
import pandas as pd

from hydroke_torch.basin.date_checks import local_days, steps_between
from hydroke_torch.readers.headers import DATE_PARTS
from hydroke_torch.readers.joining import QUANTITY
from hydroke_torch.readers.sheet import Sheet, joined

_ORDERS = ("%d-%m-{}", "%m-%d-{}", "%d-%b-{}", "%b-%d-{}", "%d-%B-{}", "%B-%d-{}")
_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%b-%d", "%Y-%m", "%m-%Y", "%b-%Y", "%d%b%Y"),
    *(order.format(year) for year in ("%Y", "%y") for order in _ORDERS),
)
_TIME = r"[T\s]+(\d{1,2}:\d\d)(?::\d\d(?:\.\d+)?)?\s*([AaPp][Mm])?\s*(.*)$"
_WEEKDAY = r"(?<=\0)(?i:(mon|tue|wed|thu|fri|sat|sun)[a-z]*)"
_NO_PART_OF_A_DATE = rf"[T\s]+\d\d?:\d\d[^\0]*|{_WEEKDAY}|(?<=\0\d{{8}})\.0(?=\0)|(?<=\d)(st|nd|rd|th)\b"
_UTC = r"(?i:z|([+-]00:?00 )?\(?(etc/)?(utc|gmt)\)?|(utc|gmt)?[+-]00?:?(00)?)"
_DATELIKE = r"\d{1,4}[-/. ]+\w{1,9}[-/. ]+\d{1,4}(\b|T).*|[A-Za-z]{3,9}\.? \d\d?,? \d{4}|[12]\d{7}"
_CLOCK = r"(?i)([\W_]*(hour|hr|hh|utc|gmt|z))+\W*$|(utc\W?|utc_)?time|tz|zone"
_WITH_A_COLON = {r"^(\d?\d)(\.0)?$": r"\1:00", r"^(\d?\d)(\d\d)$": r"\1:\2"}
_CALENDAR_360 = (
    "{} is a day of the 360-day calendar, which is not read. Convert the file to the standard one, as xarray's "
    "convert_calendar('standard', align_on='year') does, or delete every 29 and 30 February."
)
MID_MONTH = 15


def date_columns(sheet: Sheet, named: tuple[str, ...] = ()) -> dict[str, int]:
    """The position of `date`, or else those of `year`, `month`, `day` or `yday`."""
    top = {n: sheet.top(n) for n in range(len(sheet.headers))}
    datelike = [n for n in top if fmean(bool(re.fullmatch(_DATELIKE, cell)) for cell in top[n]) > 0.5]
    dates = sheet.named(named) or [n for n in sheet.with_role("date", "day") if n in datelike]
    parts = {role: own for role in DATE_PARTS[1:] if (own := sheet.with_role(role))}
    if not dates and "year" in parts and (len(parts) > 1 or not sheet.with_role("date")):
        for role, own in parts.items():  # after a month, mm is minutes or millimetres
            _check_same(sheet, role, [n for n in own if n == own[0] or sheet.headers[n].lower() != "mm"])
        return {role: own[0] for role, own in parts.items()}
    dates = dates or sheet.with_role("date") or datelike[:1]
    if not named:  # a second table to the right, whatever its dates are called
        values = sheet.with_role(*QUANTITY)
        beside = [n for n in datelike if n + 1 in values and n not in values and n > min(values)]
        dates = list(dict.fromkeys(dates + [n for n in beside if len(set(top[n])) == len(top[n])]))
    if not dates:
        advice = "Months need a calendar year." if "month" in parts else "Name it with --date-column."
        raise sheet.error(None, f"no column holds dates (found: {sheet.listing}). {advice}")
    _check_same(sheet, "date", dates)
    return {"date": dates[0]}


def _check_same(sheet: Sheet, role: str, positions: list[int]) -> None:
    if len(positions) == 1:
        return
    rivals = pd.DataFrame({n: sheet.text(n).str[:10] for n in positions})
    if (rivals.ne(rivals.iloc[:, 0], axis=0) & (rivals != "")).any(axis=None):
        listed = " and ".join(repr(sheet.headers[n]) for n in rivals)
        advice = "Pick one with --date-column, or give each a file." if role == "date" else "Rename one."
        raise sheet.error(None, f"{listed} could each be the {role}. {advice}")


def read_dates(
    sheet: Sheet, parts: dict[str, int], time_zone: str | None, notes: list[str], daily: bool = True
) -> pd.Series:
    """The day of each row at the gauge. Where they need not be `daily`, a month stands for its 15th."""
    timed = [n for n, header in enumerate(sheet.headers) if re.match(_CLOCK, header)]
    clocks = [n for n in timed if re.fullmatch(r"\d?\d(:[\d:]+Z?|\d\d|\.0)?|UTC|GMT", sheet.top(n)[0])]
    titles = " ".join(f"{sheet.headers[n]} {sheet.units.get(n, '')}" for n in [*parts.values(), *clocks])
    in_utc = bool(re.search(r"(?i)(utc|gmt)(?![a-z]| ?[+-][0:]*[1-9])|\(z\)", titles))
    times = [sheet.text(n).replace(_WITH_A_COLON, regex=True) for n in clocks]
    if "date" not in parts:
        stamps = written = _from_parts(sheet, parts, daily)
    elif (stamps := sheet.column(parts["date"])).dtype.kind == "M":
        sheet.refuse(stamps.isna(), stamps, "{} is not a date.")
        written = stamps.dt.tz_localize(None).dt.floor("D")
    else:
        times.insert(0, sheet.text(parts["date"]))
        stamps = written = _from_text(sheet, times[0], notes, daily)
    zoned = in_utc or time_zone or any(re.search(f"{_UTC}$", cells.iloc[0]) for cells in times)
    if zoned and any(":" in joined(cells) for cells in times) and stamps.equals(written):
        stamps = _with_times(sheet, written, reduce(lambda a, b: a + " " + b, times), in_utc, time_zone)
    if in_utc and stamps.dt.tz is None:
        stamps = stamps.dt.tz_localize("UTC")
    days = local_days(stamps, time_zone, sheet.error)
    if time_zone and (moved := (days != written).sum()):
        notes.append(f"{sheet.label}: {moved:,} rows moved to another day, which is theirs in {time_zone}.")
    return days


def _with_times(
    sheet: Sheet, days: pd.Series, raw: pd.Series, in_utc: bool, time_zone: str | None
) -> pd.Series:
    """`days` as moments in UTC where the zone can move them to another day, and otherwise as they are."""
    clock, half, zone = (column for _, column in (" " + raw).str.extract(_TIME).fillna("").items())
    zone = zone.mask(zone.str.fullmatch(_UTC) | ((zone == "") & (clock != "") & in_utc), "+00:00")
    can_move = (zone == "+00:00").all() or (time_zone and (zone != "").any())
    if (clock == "00:00").all() or not can_move:
        return days
    moments = "2000-01-01 " + clock + half + " " + zone
    times = pd.to_datetime(moments, format="mixed", utc=True, errors="coerce")
    sheet.refuse(times.isna() | (zone == ""), raw, "{} has no time and zone such as 14:00Z or 00:00+10:00.")
    return (days + (times - pd.Timestamp("2000-01-01", tz="UTC"))).dt.tz_localize("UTC")


def _parsed(text: pd.Series, spelling: str) -> pd.Series:
    dates = pd.to_datetime(text, format=spelling, errors="coerce", cache=False)
    return dates.where(text.str.len() == 8) if spelling == "%Y%m%d" else dates


def _from_text(sheet: Sheet, raw: pd.Series, notes: list[str], daily: bool) -> pd.Series:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", raw.iloc[0]) and not (dates := _parsed(raw, "%Y-%m-%d")).hasnans:
        return dates
    if all(re.fullmatch(r"\d{5}([.,]\d+)?", cell) for cell in raw):
        if re.search(r"(?i)since|jd|julian", f"{sheet.headers[raw.name]} {sheet.units.get(raw.name)}"):
            raise sheet.error(None, "its days are counted from a date of their own. Write 1980-01-31.")
        numbers = raw.str[:5].astype(int)
        dates = pd.Timestamp("1899-12-30") + pd.to_timedelta(numbers, unit="D")
        if (numbers % 1000).between(1, 366).all():
            problem = "{} could be a spreadsheet's day number, or a year and a day of it. Write 1980-01-31."
            sheet.refuse((numbers % 1000 == 1) | (dates > pd.Timestamp.now()), raw, problem)
        notes.append(f"{sheet.label}: dates are read as spreadsheet day numbers, counted from 1899-12-30.")
        return dates
    whole = "\0".join(["", *raw.tolist(), ""])  # one pass over it all is far faster than one for each cell
    whole = re.sub(_NO_PART_OF_A_DATE, "", whole) if re.search(r"[^\d\0/.-]|\d{8}\.", whole) else whole
    whole = re.sub(r"[-/.,\s]+", "-", whole).replace("\0-", "\0").replace("-\0", "\0")
    text = pd.Series(whole.split("\0")[1:-1], raw.index, dtype=object)
    sample = text.iloc[:: max(1, len(text) // 50)]
    shares = {one: _parsed(sample, one).notna().mean() for one in _FORMATS}
    readings = {one: _parsed(text, one) for one in shares if 0.3 < shares[one] == max(shares.values())}
    if not readings:
        raise sheet.error(raw.index[0], f"{raw.iloc[0][:40]!r} is not a date. Write dates as 1980-01-31.")
    complete = {one: dates for one, dates in readings.items() if dates.notna().all()}
    if not complete:
        _refuse_invalid(sheet, max(readings.values(), key=pd.Series.count), raw, text)
    spelling, dates = next(iter(complete.items()))
    if not all(dates.equals(other) for other in complete.values()):
        spelling = _day_or_month_first(sheet, complete, raw, daily)
        dates = complete[spelling]
    if "%y" in spelling:
        dates = dates.mask(dates > pd.Timestamp.now(), dates - pd.DateOffset(years=100))
        jumps = dates.diff().abs().dt.days > 50 * 365
        sheet.refuse(jumps, raw, "two-digit years leave the century of {} in doubt. Write four digits.")
        notes.append(f"{sheet.label}: two-digit years are read as {dates.min().year} to {dates.max().year}.")
    return dates if "%d" in spelling else dates + pd.Timedelta(days=MID_MONTH - 1)


def _day_or_month_first(sheet: Sheet, readings: dict[str, pd.Series], raw: pd.Series, daily: bool) -> str:
    """The spelling with regular steps, where no day is above 12. Monthly rows look like twelve days of each January."""
    steps = {one: steps_between(dates) for one, dates in readings.items()}
    months = [one for one in readings if not daily and set(steps[one]) <= {28, 29, 30, 31}]
    regular = months or [one for one in readings if set(steps[one]) <= {1}]
    if len(regular) != 1:
        monthly = any(28 <= np.median(step) <= 31 for step in steps.values() if len(step))
        advice = "The rows look monthly, and daily data are needed." if monthly else "Write 1980-01-31."
        problem = f"cannot tell whether {raw.iloc[0]!r} has the day or the month first."
        raise sheet.error(raw.index[0], f"{problem} {advice}")
    return regular[0]


def _from_parts(sheet: Sheet, parts: dict[str, int], daily: bool) -> pd.Series:
    """Dates from year, month and day columns, or year and day of the year."""
    cells = {role: sheet.text(position) for role, position in parts.items()}
    by_month = "month" in cells and ("day" in cells or "yday" not in cells)
    day = cells.get("day") if by_month else cells.get("yday", cells.get("day"))
    if day is None and (daily or not by_month):
        step = "month" if by_month else "year"
        raise sheet.error(None, f"there is no day column: the step is a {step}, not a day.")
    month = "-" + cells["month"] if by_month else ""
    raw = cells["year"] + month + "-" + (str(MID_MONTH) if day is None else day)
    text = raw.str.replace(r"[.,]0*(?=-|$)", "", regex=True) if re.search("[.,]", joined(raw)) else raw
    spellings = ("%Y-%m-%d", "%Y-%b-%d", "%Y-%B-%d") if by_month else ("%Y-%j",)
    dates = _parsed(text, max(spellings, key=lambda one: _parsed(text[:20], one).count()))
    overflows = False if by_month else text.str.endswith("366") & (dates.dt.month == 1)
    _refuse_invalid(sheet, dates.mask(dates.isna() | overflows), raw, text)
    if not by_month and "yday" not in cells and not dates.dt.day_of_year.max() > 31:
        raise sheet.error(None, "there is a year and a day but no month. Name a day of the year 'doy'.")
    return dates


def _refuse_invalid(sheet: Sheet, dates: pd.Series, raw: pd.Series, text: pd.Series) -> None:
    if dates.hasnans and dates.notna().mean() > 0.9 and not (dates.dt.day == 31).any():
        sheet.refuse(dates.isna() & text.str.contains(r"(?:^|-)0?2-30|30-0?2-|0230$"), raw, _CALENDAR_360)
    sheet.refuse(dates.isna(), raw, "{} is not a valid date in the form of the others.")
