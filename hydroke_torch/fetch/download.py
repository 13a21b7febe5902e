"""A basin's files from a gauge, stations and a period, and the stations near a gauge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from hydroke_torch.basin.periods import Period, PeriodLike, parse_period
from hydroke_torch.disk.claiming import new_folder
from hydroke_torch.errors import HydrokeError
from hydroke_torch.fetch import noaa, usgs
from hydroke_torch.readers.read_basin import read_basin

OTHER_SERIES = "other-series"
_STAND_IN_AREA_KM2 = 1e6


@dataclass(frozen=True)
class Download:
    """The `files` that were fetched, for `read_basin`, and `notes` on what each covers and what was done."""

    files: tuple[Path, ...]
    notes: tuple[str, ...]


def fetch_basin(
    gauge: str,
    stations: Sequence[str],
    period: PeriodLike,
    folder: str | Path | None = None,
    *,
    time_series_id: str | None = None,
    align_days: bool = True,
    usgs_url: str | None = None,
    noaa_url: str | None = None,
) -> Download:
    """Save a USGS gauge's flow, area and latitude, and each NOAA station's weather, in a new folder.

    Args:
        gauge: The USGS gauge's number, with its leading zero.
        stations: GHCN-Daily station ids. One with no data in the period is left out, with a note.
        period: Such as "1959:1989". Include a year for warm-up.
        folder: A new or empty folder. By default, one named for the gauge.
        time_series_id: Which discharge series to take, where the gauge has several. By default, the fullest.
        align_days: Move rain and highest temperature that were read in the morning to the day before.
        usgs_url: A mirror of the USGS Water Data API.
        noaa_url: A mirror of NOAA's NCEI site.

    Returns:
        The files, and notes on them. If a service fails for good, that is an error and no file is left.

    Example:
        >>> download = hk.fetch_basin("03282000", ["USC00153741", "USC00154093"], "1959:1989")
        >>> basin = hk.read_basin(*download.files)
    """
    days = parse_period(period)
    ids = list(dict.fromkeys(map(noaa.station_id, [stations] if isinstance(stations, str) else stations)))
    site = usgs.site(gauge, usgs_url)
    folder = Path(folder or site.number).expanduser()
    with new_folder(folder) as staging:
        flows = usgs.daily_flows(site.number, days, usgs_url)
        flow_file, flow_notes = _save_flow(staging, site, flows, time_series_id)
        weather_files, weather_notes = _save_weather(staging, ids, days, noaa_url, align_days)
    files = tuple(folder / path.name for path in (flow_file, *weather_files))
    coverage = [_coverage(path, days, site.area_km2) for path in files]
    return Download(files, (*coverage, *flow_notes, *weather_notes))


def stations_near(
    gauge: str,
    period: PeriodLike,
    *,
    radius_km: float = 60,
    usgs_url: str | None = None,
    noaa_url: str | None = None,
) -> pd.DataFrame:
    """List the NOAA stations around a USGS gauge. This downloads NOAA's whole station inventory.

    Args:
        gauge: The USGS gauge's number, with its leading zero.
        period: Only stations whose record reaches into it are listed.
        radius_km: How far from the gauge to look.
        usgs_url: A mirror of the USGS Water Data API.
        noaa_url: A mirror of NOAA's NCEI site.

    Returns:
        A row for each `station`, nearest first, with its `name`, `km`, and years of `rain` and `temperature`.

    Example:
        >>> hk.stations_near("03282000", "1959:1989", radius_km=80)
    """
    days, site = parse_period(period), usgs.site(gauge, usgs_url)
    return noaa.stations(site.latitude, site.longitude, radius_km, days, noaa_url)


def _save_flow(
    folder: Path, site: usgs.Site, flows: dict[str, pd.DataFrame], wanted: str | None
) -> tuple[Path, list[str]]:
    """Save one series, and the others out of the way. They may measure different channels, so are never mixed."""
    chosen = next(iter(flows)) if wanted is None else wanted
    if chosen not in flows:
        raise HydrokeError(
            f"Gauge {site.number} has no series {chosen} in this period. It has: {', '.join(flows)}."
        )
    about = [f"USGS {site.number} {site.name}", f"latitude: {site.latitude:.5f}"]
    about += [f"drainage area: {site.area_km2:.2f} km2"] if site.area_km2 else []
    path = _save(folder / f"{site.number}.csv", about, flows[chosen])
    notes = []
    for series, table in flows.items():
        if series != chosen:
            name = re.sub(r"[^\w-]", "_", series) + ".csv"
            (folder / OTHER_SERIES).mkdir(exist_ok=True)
            _save(folder / OTHER_SERIES / name, about, table)
            notes.append(
                f"The gauge has several discharge series, and {path.name} holds {chosen}. Series {series}, with "
                f"{table[usgs.FLOW].count():,} days, is in {OTHER_SERIES}/{name}. Check which one is your river's."
            )
    if negative := (flows[chosen][usgs.FLOW] < 0).sum():
        notes.append(f"{path.name}: flow is negative on {negative:,} of its days, and is saved as published.")
    if not site.area_km2:
        notes.append("The USGS states no drainage area for this gauge: give --area to the study.")
    return path, notes


def _save_weather(
    folder: Path, stations: list[str], period: Period, url: str | None, align: bool
) -> tuple[list[Path], list[str]]:
    paths, notes = [], []
    for station in stations:
        weather, remarks = noaa.daily_weather(station, period, url, align)
        if weather.empty:
            notes.append(
                f"NOAA has no rain or temperature for station {station} in {period}, so it is left out."
            )
            continue
        paths.append(_save(folder / f"{station}.csv", ["NOAA NCEI daily summaries, units: metric"], weather))
        notes += [f"{station}.csv: {remark}" for remark in remarks]
    if stations and not paths:
        raise HydrokeError(
            f"NOAA has no rain or temperature for {', '.join(stations)} in {period}, so nothing was saved. "
            "See --list-stations."
        )
    return paths, notes


def _save(path: Path, about: list[str], table: pd.DataFrame) -> Path:
    comments = "".join(f"# {line.replace(',', ' ').replace(';', ' ')}\n" for line in about)
    rows = table.to_csv(index=table.index.name is not None, lineterminator="\n")
    path.write_text(comments + rows, encoding="utf-8")
    return path


def _coverage(path: Path, period: Period, area_km2: float | None) -> str:
    """A note on what a file covers. Reading it back also shows whether a study can; if not, it is still kept."""
    try:
        basin = read_basin(path, area_km2=area_km2 or _STAND_IN_AREA_KM2)
    except HydrokeError as error:
        return f"{path.name} is saved, but a study will not read it as it is: {error}"
    counts = ", ".join(f"{name} on {count:,}" for name, count in basin.table.count().items())
    return f"{path.name}: {basin.span}; {counts} of {(period.last - period.first).days + 1:,} days."
