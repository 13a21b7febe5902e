"""A sheet's dates: which columns hold them, and how they are spelled."""

import re

import numpy as np
import pandas as pd

from hydroke_torch.data.date_checks import local_days, steps_between
from hydroke_torch.readers.names import DATE_PARTS, QUANTITY
from hydroke_torch.readers.sheet import Sheet, as_text, is_typed

_ORDERS = ("%d-%m-{}", "%m-%d-{}", "%d-%b-{}", "%b-%d-{}", "%d-%B-{}", "%B-%d-{}")
_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%b-%d", "%Y-%m", "%m-%Y", "%b-%Y", "%d%b%Y"),
    *(order.format(year) for year in ("%Y", "%y") for order in _ORDERS),
)
_TIME = r"[T\s]+(\d{1,2}:\d\d)(?::\d\d(?:\.\d+)?)?\s*([AaPp][Mm])?\s*(.*)$"
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+"
_UTC = r"(?i)z|utc|gmt|(utc|gmt)?[+-]00:?(00)?"
_LOOKS_LIKE_A_DATE = r"\d{1,4}[-/. ]+\w{1,9}[-/. ]+\d{1,4}(\b|T).*|[A-Za-z]{3,9}\.? \d\d?,? \d{4}|[12]\d{7}"


def date_columns(sheet: Sheet, named: tuple[str, ...] = ()) -> dict[str, int]:
    """The position of `date`, or else those of `year`, `month`, `day` or `yday`."""
    top = sheet.cells.head(20).apply(lambda cells: as_text(cells).str.strip())
    datelike = [n for n in top if top[n].str.fullmatch(_LOOKS_LIKE_A_DATE).mean() > 0.5]
    dates = sheet.named(named) or [n for n in sheet.with_role("date", "day") if n in datelike]
    parts = {role: own for role in DATE_PARTS[1:] if (own := sheet.with_role(role))}
    if not dates and "year" in parts and (len(parts) > 1 or not sheet.with_role("date")):
        for role, own in parts.items():  # after a month, mm is minutes or millimetres
            _check_same(sheet, role, top[[n for n in own if n == own[0] or sheet.headers[n].lower() != "mm"]])
        return {role: own[0] for role, own in parts.items()}
    dates = dates or sheet.with_role("date") or datelike[:1]
    if not named:  # a second table to the right, whatever its dates are called
        values = sheet.with_role(*QUANTITY)
        beside = [
            n for n in datelike if n + 1 in values and min(values) < n not in values and top[n].is_unique
        ]
        dates = list(dict.fromkeys(dates + beside))
    if not dates:
        advice = (
            "Months and days need a calendar year." if "month" in parts else "Name it with --date-column."
        )
        raise sheet.error(None, f"no column holds dates (found: {sheet.listing}). {advice}")
    if len(dates) > 1:
        _check_same(sheet, "date", pd.DataFrame({n: sheet.text(n).str[:10] for n in dates}))
    return {"date": dates[0]}


def _check_same(sheet: Sheet, role: str, rivals: pd.DataFrame) -> None:
    if (rivals.ne(rivals.iloc[:, 0], axis=0) & (rivals != "")).any(axis=None):
        listed = " and ".join(repr(sheet.headers[n]) for n in rivals)
        advice = "Pick one with --date-column, or give each a file." if role == "date" else "Rename one."
        raise sheet.error(None, f"{listed} could each be the {role}. {advice}")


def read_dates(sheet: Sheet, parts: dict[str, int], time_zone: str | None, notes: list[str]) -> pd.Series:
    """The day of each row at the gauge."""
    if "date" not in parts:
        return _from_parts(sheet, {role: sheet.column(position) for role, position in parts.items()})
    stamps = sheet.column(parts["date"])
    timed = [n for n, header in enumerate(sheet.headers) if re.match(r"(?i)time|tz|zone", header)]
    clocks = [n for n in timed if re.fullmatch(r"\d?\d:[\d:]+Z?|UTC|GMT", sheet.text(n).iloc[0])]
    titles = " ".join(f"{sheet.headers[n]} {sheet.units.get(n, '')}" for n in [parts["date"], *clocks])
    in_utc = bool(re.search(r"(?i)(?<![a-z])(utc|gmt)(?![a-z+-])", titles))
    if stamps.dtype.kind == "M":
        sheet.refuse(stamps.isna(), stamps, "{} is not a date.")
    else:
        text = sheet.text(parts["date"])
        whole = text.str.cat([sheet.text(n) for n in clocks], sep=" ") if clocks else text
        stamps = _with_times(sheet, _from_text(sheet, text, notes), whole, in_utc, time_zone)
    if in_utc and stamps.dt.tz is None:
        stamps = stamps.dt.tz_localize("UTC")
    return local_days(stamps, time_zone, sheet.error)


def _with_times(
    sheet: Sheet, days: pd.Series, raw: pd.Series, in_utc: bool, time_zone: str | None
) -> pd.Series:
    """`days` as moments in UTC where the zone can move them to another day, and otherwise as they are."""
    clock, half, zone = (column for _, column in raw.str.extract(_TIME).fillna("").items())
    zone = zone.mask(zone.str.fullmatch(_UTC) | (zone == "") & (clock != "") & in_utc, "+00:00")
    if not ((zone == "+00:00").all() or time_zone and (zone != "").any()):
        return days
    times = pd.to_datetime(
        "2000-01-01 " + clock + half + " " + zone, format="mixed", utc=True, errors="coerce"
    )
    sheet.refuse(times.isna() | (zone == ""), raw, "{} has no time and zone such as 14:00Z or 00:00+10:00.")
    return (days + (times - pd.Timestamp("2000-01-01", tz="UTC"))).dt.tz_localize("UTC")


def _parsed(text: pd.Series, spelling: str) -> pd.Series:
    dates = pd.to_datetime(text, format=spelling, errors="coerce")
    return dates.where(text.str.len() == 8) if spelling == "%Y%m%d" else dates


def _from_text(sheet: Sheet, raw: pd.Series, notes: list[str]) -> pd.Series:
    if raw.str.fullmatch(r"\d{5}([.,]\d+)?").all():
        notes.append(f"{sheet.label}: dates are read as spreadsheet day numbers, counted from 1899-12-30.")
        return pd.Timestamp("1899-12-30") + pd.to_timedelta(raw.str[:5].astype(int), unit="D")
    text = raw.str.replace(_TIME, "", regex=True).str.replace(_WEEKDAY, "", regex=True)
    text = text.str.replace(r"(?<=^\d{8})\.0$|(?<=\d)(st|nd|rd|th)\b", "", regex=True)
    text = text.str.replace(r"[-/.,\s]+", "-", regex=True).str.strip("-")
    sample = text.iloc[:: max(1, len(text) // 50)]
    readings = {one: _parsed(text, one) for one in _FORMATS if _parsed(sample, one).notna().mean() > 0.3}
    if not readings:
        raise sheet.error(raw.index[0], f"{raw.iloc[0][:40]!r} is not a date. Write dates as 1980-01-31.")
    complete = {one: dates for one, dates in readings.items() if dates.notna().all()}
    if not complete:
        likeliest = max(readings.values(), key=lambda dates: dates.notna().sum())
        sheet.refuse(likeliest.isna(), raw, "{} is not a valid date in the form of the others.")
    spelling, dates = next(iter(complete.items()))
    if not all(dates.equals(other) for other in complete.values()):
        # No day is above 12. Monthly rows would look like twelve days of each January.
        steps = {one: steps_between(dates) for one, dates in complete.items()}
        daily = [one for one in complete if (steps[one] == 1).all()]
        if len(daily) != 1:
            monthly = any(28 <= np.median(step) <= 31 for step in steps.values() if len(step))
            advice = "The rows look monthly, and daily data are needed." if monthly else "Write 1980-01-31."
            problem = f"cannot tell whether {raw.iloc[0]!r} has the day or the month first."
            raise sheet.error(raw.index[0], f"{problem} {advice}")
        spelling, dates = daily[0], complete[daily[0]]
    if "%y" in spelling:
        dates = dates.mask(dates > pd.Timestamp.now(), dates - pd.DateOffset(years=100))
        jumps = dates.diff().abs().dt.days > 50 * 365
        sheet.refuse(jumps, raw, "two-digit years leave the century of {} in doubt. Write four digits.")
        notes.append(f"{sheet.label}: two-digit years are read as {dates.min().year} to {dates.max().year}.")
    return dates


def _from_parts(sheet: Sheet, cells: dict[str, pd.Series]) -> pd.Series:
    """From year, month and day columns, or year and day of the year."""
    parts = {
        role: pd.to_numeric(own if is_typed(own) else own.str.replace(",", "."), errors="coerce").astype(
            float
        )
        for role, own in cells.items()
    }
    if "day" in parts and not {"month", "yday"} & set(parts):
        if not parts["day"].max() > 31:
            raise sheet.error(None, "there is a year and a day but no month. Name a day of the year 'doy'.")
        parts["yday"], cells["yday"] = parts.pop("day"), cells.pop("day")
    by_month = "month" in parts and "day" in parts
    if not by_month and "yday" not in parts:
        step = "month" if "month" in parts else "year"
        raise sheet.error(None, f"there is no day column: the step is a {step}, not a day.")
    if by_month and parts["month"].isna().all():
        parts["month"] = pd.to_datetime(
            as_text(cells["month"]).str[:3], format="%b", errors="coerce"
        ).dt.month
    most = {"year": 9999, "month": 12, "day": 31} if by_month else {"year": 9999, "yday": 366}
    for role, highest in most.items():
        valid = parts[role].between(1000 if role == "year" else 1, highest) & (parts[role] % 1 == 0)
        sheet.refuse(~valid, cells[role], f"{{}} is not a valid {role}.")
    day, month = (parts["day"], parts["month"]) if by_month else (parts["yday"], 1)
    first = pd.to_datetime(pd.DataFrame({"year": parts["year"], "month": month, "day": 1}), errors="coerce")
    dates = first + pd.to_timedelta(day - 1, unit="D")
    overflows = (dates.dt.day if by_month else dates.dt.day_of_year) != day
    sheet.refuse(
        overflows, day.astype(int), f"there is no day {{}} in that {'month' if by_month else 'year'}."
    )
    return dates
