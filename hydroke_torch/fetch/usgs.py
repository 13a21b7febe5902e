"""A gauge and its daily flow, from the USGS Water Data API."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hydroke_torch.basin.periods import Period, runs
from hydroke_torch.basin.units import SQUARE_MILE_KM2
from hydroke_torch.errors import HydrokeError, require_extra

FLOW = "flow (cfs)"
TOO_MANY_REQUESTS = 429
_DAILY = ["time", "time_series_id", "value", "unit_of_measure", "qualifier", "approval_status"]


@dataclass(frozen=True)
class Site:
    number: str
    name: str
    latitude: float
    longitude: float
    area_km2: float | None


def site(gauge: str, url: str | None) -> Site:
    number = str(gauge).strip().removeprefix("USGS-")
    if not re.fullmatch(r"[0-9]{8,15}", number):
        raise HydrokeError(
            f"{gauge!r} is no USGS gauge number. It has 8 to 15 digits, with its leading zero."
        )
    found = _ask(
        "get_monitoring_locations", number, url, properties=["monitoring_location_name", "drainage_area"]
    )
    if found.empty:
        raise HydrokeError(f"The USGS knows no gauge {number}.")
    row = found.iloc[0]
    point = row.get("geometry")  # a shapely point if geopandas is installed, and otherwise a list
    if not (hasattr(point, "x") or isinstance(point, list | tuple)):
        raise HydrokeError(f"The USGS gives no location for gauge {number}.")
    longitude, latitude = point[:2] if isinstance(point, list | tuple) else (point.x, point.y)
    square_miles = row.get("drainage_area")
    area = None if pd.isna(square_miles) else float(square_miles) * SQUARE_MILE_KM2
    name = " ".join(str(row.get("monitoring_location_name", "")).split())
    return Site(number, name, latitude, longitude, area)


def daily_flows(number: str, period: Period, url: str | None) -> dict[str, pd.DataFrame]:
    """Mean daily discharge in cfs with the USGS's remarks, by `time_series_id`. The fullest series is first."""
    rows = _daily(number, period, url)
    if rows["value"].isna().all():
        raise HydrokeError(f"The USGS has no daily flow for gauge {number} in {period}.")
    if (units := set(rows["unit_of_measure"].dropna())) != {"ft^3/s"}:
        raise HydrokeError(f"The USGS sent flow in {units}, where ft^3/s was expected.")
    flows = {}
    for series, own in rows.groupby("time_series_id"):
        _check_whole(number, series, own.index, period, url)
        remarks = own["qualifier"].map(lambda words: " ".join(words) if isinstance(words, list) else words)
        flows[series] = pd.DataFrame(
            {FLOW: own["value"], "qualifier": remarks, "status": own["approval_status"]}
        )
    fullest_first = sorted(flows, key=lambda series: -flows[series][FLOW].count())
    return {series: flows[series] for series in fullest_first}


def _check_whole(number: str, series: str, days: pd.Index, period: Period, url: str | None) -> None:
    """Ask again for the longest stretch that is absent, since dataretrieval takes an empty page for the last."""
    calendar = pd.date_range(period.first, period.last)
    if gaps := runs(~calendar.isin(days)):
        start, stop = max(gaps, key=lambda gap: gap[1] - gap[0])
        again = _daily(number, Period(calendar[start], calendar[stop - 1]), url)
        if (again["time_series_id"] == series).any():
            raise HydrokeError(f"The USGS reply for gauge {number} was cut short. Try again.")


def _daily(number: str, period: Period, url: str | None) -> pd.DataFrame:
    query = {"parameter_code": "00060", "statistic_id": "00003", "skip_geometry": True, "properties": _DAILY}
    rows = _ask("get_daily", number, url, time=str(period).replace(":", "/"), **query).reindex(columns=_DAILY)
    rows = rows.set_index(pd.DatetimeIndex(rows.pop("time"), name="date").tz_localize(None)).sort_index()
    rows["time_series_id"] = rows["time_series_id"].astype(object).where(rows["time_series_id"].notna(), "")
    return rows[period.covers(rows.index)]


def _ask(getter: str, number: str, url: str | None, **query: Any) -> pd.DataFrame:
    """A table from dataretrieval, which follows the pages and retries, and raises if one fails for good."""
    package = require_extra("dataretrieval", "fetch")
    waterdata = require_extra("dataretrieval.waterdata", "fetch")
    try:
        with package.configure(waterdata.WaterdataConfiguration(**({"base_url": url} if url else {}))):
            return getattr(waterdata, getter)(monitoring_location_id=f"USGS-{number}", **query)[0]
    except (package.exceptions.DataRetrievalError, RuntimeError, ValueError) as error:
        if getattr(error, "status_code", None) == TOO_MANY_REQUESTS:
            raise HydrokeError(
                "The USGS answered 429: too many requests. Try again later, or get a free key at "
                "https://api.waterdata.usgs.gov/signup/ and put it in the environment variable API_USGS_PAT."
            ) from error
        raise HydrokeError(f"The USGS request for gauge {number} failed: {str(error)[:300]}") from error
