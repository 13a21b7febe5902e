"""GHCN-Daily stations and their weather, from NOAA's NCEI. No key is needed."""

import re
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
import tenacity

from hydroke_torch.basin.periods import Period
from hydroke_torch.errors import HydrokeError, require_extra

NCEI = "https://www.ncei.noaa.gov"
ELEMENTS = ("PRCP", "TMAX", "TMIN")
EARTH_RADIUS_KM = 6371.0
TIMEOUT_SECONDS = 300
ATTEMPTS = 4
FIRST_WAIT_SECONDS = 1.0
NOON, MIDNIGHT = 1200, 2400
LONGEST_LAPSE_DAYS = 31
_MEANINGS = {"PRCP": "rain", "TMAX": "highest temperature"}
_DAY = pd.Timedelta(days=1)


def station_id(text: str) -> str:
    station = text.strip().upper().removeprefix("GHCND:")
    if not re.fullmatch(r"[A-Z]{2}[A-Z0-9_-]{9}", station):
        raise HydrokeError(
            f"{text!r} is no GHCN-Daily station id, which has 11 characters. See --list-stations."
        )
    return station


def daily_weather(
    station: str, period: Period, url: str | None, align: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Rain in mm and temperature in °C, with NOAA's flags, as text, and notes. No data gives no rows."""
    last = period.last + _DAY if align else period.last  # the last day's rain is read on the next morning
    reply = _get(  # the service sends one reply, unpaged
        url,
        "/access/services/data/v1",
        dataset="daily-summaries",
        stations=station,
        startDate=str(period.first.date()),
        endDate=str(last.date()),
        dataTypes=",".join(ELEMENTS),
        units="metric",
        includeAttributes="true",
        format="csv",
    )
    if not reply.strip():
        return pd.DataFrame(), []
    try:
        rows = _dated_rows(reply, station)
        rows, notes = on_flow_days(rows, period) if align and len(rows) else (rows, [])
    except (ValueError, KeyError) as error:
        raise HydrokeError(f"NOAA's reply for station {station} is not its daily table ({error}).") from error
    has_values = rows.filter(ELEMENTS).notna().any(axis=1).to_numpy(bool)
    rows = rows[has_values & period.covers(rows.index)]
    return rows.assign(STATION=station, DATE=rows.index.strftime("%Y-%m-%d")).reset_index(drop=True), notes


def _dated_rows(reply: str, station: str) -> pd.DataFrame:
    rows = pd.read_csv(StringIO(reply), dtype=str).drop_duplicates()
    if others := set(rows["STATION"]) - {station}:
        raise ValueError(f"it holds station {others.pop()}")
    rows.index = pd.DatetimeIndex(pd.to_datetime(rows["DATE"], format="ISO8601"))
    if rows.index.has_duplicates or rows.index.hasnans:
        raise ValueError("a date is missing or comes twice")
    return rows.sort_index()


def on_flow_days(rows: pd.DataFrame, period: Period) -> tuple[pd.DataFrame, list[str]]:
    """A station's text `rows` with morning readings a day earlier, and notes that say so.

    A reading covers the 24 hours before it, and the USGS's day runs from midnight to midnight. So rain that is read
    at 7 a.m. fell mostly on the day before, and the highest temperature is that of the afternoon before. The lowest
    is usually the same morning's, and stays.

    The new column MOVED names the values of each row that were read on the next morning.
    """
    columns: list[pd.DataFrame] = []
    moved, notes = {}, []
    for element, meaning in _MEANINGS.items():
        if element not in rows:
            continue
        readings = rows.reindex(columns=[element, f"{element}_ATTRIBUTES"]).dropna(subset=element)
        readings = readings.astype(object).where(readings.notna(), "")
        hour = _hour_read(readings[f"{element}_ATTRIBUTES"])
        in_morning = (hour < NOON).to_numpy()
        readings.index = readings.index.where(~in_morning, readings.index - _DAY)
        columns.append(_one_a_day(readings, element))
        moved[element] = readings.index[in_morning]

        wanted = period.covers(readings.index)
        if count := (in_morning & wanted).sum():
            notes.append(
                f"{meaning} on {count:,} days was read in the morning, and is moved to the day before "
                "to align it with the flow day."
            )
        if element == "PRCP" and (count := (hour.isna().to_numpy() & wanted).sum()):
            notes.append(f"rain on {count:,} days has no hour of reading, and keeps NOAA's date.")

    others = rows.drop(columns=[name for table in columns for name in table], errors="ignore")
    aligned = pd.concat([others, *columns], axis=1, sort=True)[rows.columns]
    if any(len(days) for days in moved.values()):
        aligned["MOVED"] = [" ".join(name for name in moved if day in moved[name]) for day in aligned.index]
    return aligned, notes


def _hour_read(attributes: pd.Series) -> pd.Series:
    """HHMM, from the fourth of NOAA's attributes. A short lapse between two equal hours takes that hour."""
    text = attributes.astype(str).str.extract(r"^(?:[^,]*,){3}\s*(\d{3,4})\s*$", expand=False)
    hour = text.astype(float)
    hour = hour.where((hour > 0) & (hour <= MIDNIGHT))  # 9999 is unknown, and 0000 could be either midnight
    known_on = hour.index.to_series().where(hour.notna())
    is_short = known_on.bfill() - known_on.ffill() <= (LONGEST_LAPSE_DAYS + 1) * _DAY
    return hour.ffill().where(is_short & (hour.ffill() == hour.bfill()))


def _one_a_day(readings: pd.DataFrame, element: str) -> pd.DataFrame:
    """One reading a day. Two share one where an observer changes to mornings; no rain is lost, nor a quality flag."""
    single = readings[~readings.index.duplicated()].copy()
    for day in readings.index[readings.index.duplicated()]:
        values = readings.loc[day, element].astype(float)
        attributes = readings.loc[day, f"{element}_ATTRIBUTES"]
        failed_checks = attributes[attributes.str.match(r"[^,]*,[^,\s]")]
        single.loc[day, element] = f"{values.sum() if element == 'PRCP' else values.max():.1f}"
        single.loc[day, f"{element}_ATTRIBUTES"] = [*failed_checks, *attributes][0]
    return single


def stations(
    latitude: float, longitude: float, radius_km: float, period: Period, url: str | None
) -> pd.DataFrame:
    """The stations within the radius whose record of rain or temperature reaches into the period, nearest first."""
    inventory = StringIO(_get(url, "/pub/data/ghcn/daily/ghcnd-inventory.txt"))
    names = StringIO(_get(url, "/pub/data/ghcn/daily/ghcnd-stations.txt"))
    try:
        rows = pd.read_csv(inventory, sep=r"\s+", names=["station", "lat", "lon", "element", "first", "last"])
        here, there = np.radians([latitude, longitude]), np.radians(rows[["lat", "lon"]].to_numpy(float))
        overlaps = (rows["first"] <= period.last.year) & (rows["last"] >= period.first.year)
    except (ValueError, TypeError) as error:
        raise HydrokeError(f"NOAA's list of stations cannot be read ({error}).") from error
    if rows.empty:
        raise HydrokeError("NOAA's list of stations came back empty. Try again.")
    across = np.sin((there - here) / 2) ** 2
    haversine = across[:, 0] + np.cos(here[0]) * np.cos(there[:, 0]) * across[:, 1]
    rows["km"] = 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine))
    rows = rows[(rows["km"] <= radius_km) & overlaps & rows["element"].isin(["PRCP", "TMAX"])]
    if rows.empty:
        raise HydrokeError(
            f"No station within {radius_km:g} km has a record in {period}. Try a larger --radius."
        )
    years = rows.assign(years=rows["first"].astype(str) + "-" + rows["last"].astype(str))
    table = years.pivot_table("years", ["km", "station"], "element", "first")
    table = table.reindex(columns=["PRCP", "TMAX"]).set_axis(["rain", "temperature"], axis=1)
    table = table.astype(object).where(table.notna(), "").reset_index().round(1)
    table["name"] = table["station"].map({line[:11]: line[41:71].strip() for line in names})
    return table[["station", "name", "km", "rain", "temperature"]]


def _get(url: str | None, path: str, **query: str) -> str:
    """A reply's text. A busy server or a broken connection is tried again, after a wait that doubles."""
    httpx = require_extra("httpx", "fetch")
    passing_faults = (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(passing_faults) | tenacity.retry_if_result(_is_busy),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(multiplier=FIRST_WAIT_SECONDS),
        retry_error_callback=lambda last: last.outcome.result() if last.outcome else None,
    )
    address = (url or NCEI).rstrip("/") + path
    try:
        reply = retrying(httpx.get, address, params=query, timeout=TIMEOUT_SECONDS, follow_redirects=True)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise HydrokeError(f"The NOAA request failed: {error}") from error
    if reply.status_code != 200:
        tries = f" {ATTEMPTS} times" if _is_busy(reply) else ""
        raise HydrokeError(
            f"NOAA answered {reply.status_code}{tries} for {query.get('stations', path)}: "
            f"{reply.text[:200] or 'nothing'}"
        )
    return reply.text


def _is_busy(reply: Any) -> bool:
    return reply.status_code == 429 or reply.status_code >= 500
