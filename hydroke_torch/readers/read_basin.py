"""`read_basin`: files and tables to one Basin. A table of measured series is read the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import GeneratorType
from typing import Any

import pandas as pd

from hydroke_torch.basin.audit import Audit, accepted
from hydroke_torch.basin.checks import check_place
from hydroke_torch.basin.record import Basin
from hydroke_torch.basin.units import parse_unit
from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.columns import (
    Column,
    check_snowfall,
    recognised,
    stated_areas,
    stated_latitudes,
    value_columns,
)
from hydroke_torch.readers.dates import date_columns, read_dates
from hydroke_torch.readers.files import GIVEN_HEADER, Source, open_source
from hydroke_torch.readers.gauges import Converter, ReadingOptions, data_rows, read_gauges
from hydroke_torch.readers.headers import DATE_PARTS
from hydroke_torch.readers.joining import EXTREMES, agreed_place, join
from hydroke_torch.readers.sheet import NAME_THE_CODE, Sheet, bare, decimal_mark, is_text, numbers

Names = str | Sequence[str] | None
SERIES_OPTIONS = ("date_column", "header", "missing", "decimal", "time_zone")


def read_basin(
    *sources: Source | Iterable[Source],
    area_km2: float | None = None,
    latitude: float | None = None,
    name: str | None = None,
    flow_unit: str | None = None,
    rain_unit: str | None = None,
    temperature_unit: str | None = None,
    pet_unit: str | None = None,
    date_column: str | None = None,
    flow_column: str | None = None,
    rain_column: Names = None,
    temperature_column: Names = None,
    pet_column: Names = None,
    snowfall_column: Names = None,
    extra_columns: Names = None,
    header: Names = None,
    missing: str | float | Sequence[str | float] | None = None,
    decimal: str | None = None,
    time_zone: str | None = None,
    accept: Names = None,
    show_unit: str | None = None,
) -> Basin:
    """Read daily records in any format of docs/files.md, and join them by date.

    Args:
        sources: Paths, open files or DataFrames, or lists of them.
        area_km2, latitude, name: By default, what the files state, and the first file's name.
        flow_unit, rain_unit, temperature_unit, pet_unit: For columns that state none.
        date_column, flow_column, rain_column, temperature_column, pet_column: Headers that are not
            recognised. "FILE:HEADER" ties one to a file. A quantity that has named columns takes no others.
        snowfall_column: The header of snowfall as water, which is added to the rain.
        extra_columns: Columns to keep as they are, as a network's inputs. tmax and tmin come in °C.
        header: The columns of a file that has no header, as "date,rain (mm)" or "FILE:date,rain (mm)".
        missing: Further codes or words that mark a missing day.
        decimal: "." or ",", where the numbers leave it open.
        time_zone: The gauge's, such as "Australia/Brisbane", for time stamps in UTC.
        accept: The names of checks to waive, such as "runoff".
        show_unit: The unit of flow to show results in, such as "m3/s". By default, the file's.

    Returns:
        The checked record, in mm/day and °C.

    Example:
        >>> basin = hk.read_basin("flow.txt", "weather.csv", area_km2=1870, missing=-1)
    """
    files = [one for source in sources for one in _several(source)]
    if not files:
        raise HydrokeError("Give at least one file or DataFrame.")
    if decimal not in (None, ".", ","):
        raise HydrokeError(f"The decimal mark is . or , and not {decimal!r}.")
    units = {"flow": flow_unit, "rain": rain_unit, "temperature": temperature_unit, "pet": pet_unit}
    options = {"date": date_column, "flow": flow_column, "rain": rain_column, "pet": pet_column}
    options |= {"temperature": temperature_column, "snowfall": snowfall_column, "extra": extra_columns}
    named = {key: tuple(map(str, _several(names))) for key, names in options.items()}

    audit = Audit(accepted(accept))
    sheets = _open(files, named, _several(header), audit.notes)
    marks = {one: decimal or decimal_mark(one, [column.position for column in sheets[one]]) for one in sheets}
    audit.notes += [f"{sheet.label}: {sheet.layout.note}." for sheet in sheets if sheet.layout.note]
    areas = [(sheet.label, area) for sheet in sheets for area in stated_areas(sheet, marks[sheet])]
    latitudes = [(sheet.label, degrees) for sheet in sheets for degrees in stated_latitudes(sheet)]
    area_km2 = agreed_place("area", area_km2, areas, audit)
    latitude = agreed_place("latitude", latitude, latitudes, audit)
    check_place(area_km2, latitude)

    given_units = {quantity: parse_unit(quantity, unit) for quantity, unit in units.items() if unit}
    converter = Converter(given_units, area_km2, audit)
    reading = ReadingOptions(converter, named["date"], time_zone, _several(missing))
    gauges = [one for sheet, own in sheets.items() for one in read_gauges(sheet, own, marks[sheet], reading)]
    if not gauges:
        raise HydrokeError(f"Every value in {', '.join(sheet.label for sheet in sheets)} is missing.")
    converter.check_units_were_used(gauges)
    table = join(gauges, [bare(extra) for extra in named["extra"]], not named["temperature"], audit)

    name = name or (Path(files[0]).stem if isinstance(files[0], str | PathLike) else "basin")
    own_unit = next((gauge.unit for gauge in gauges if gauge.role == "flow"), "mm/day")
    history = tuple(map(str, audit.notes))  # what was found in the files stays, whatever becomes of the table
    origins, dropped = tuple(reading.sources), tuple(audit.dropped)
    basin = Basin(table, name, area_km2, latitude, own_unit, origins, history, audit.accept, dropped)
    return basin.shown_in(show_unit)


def _several(given: Any) -> tuple:
    if isinstance(given, set | frozenset | GeneratorType | map):  # such as a folder's glob, in no fixed order
        return tuple(sorted(given, key=str))
    if isinstance(given, list | tuple):
        return tuple(given)
    return () if given is None else (given,)


def _open(files: list, named: dict[str, tuple], headers: tuple, notes: list) -> dict[Sheet, list[Column]]:
    """Each sheet with the columns to read. A source that gives nothing is an error, not a silent omission."""
    paths = [Path(file).expanduser().resolve() for file in files if isinstance(file, str | PathLike)]
    if len(set(paths)) < len(paths):
        raise HydrokeError(f"{max(paths, key=paths.count).name} is given twice.")
    wanted = [name for names in named.values() for name in names]
    opened = _without_folders([open_source(file, wanted, headers) for file in files])
    sheets = [sheet for own in opened for sheet in own]
    if sum(own[0].layout.name == GIVEN_HEADER for own in opened) > 1:
        raise HydrokeError('Several files have no header. Tie one to each: --header "FILE:date,rain (mm)".')
    for name in wanted:
        by_role = name in named["extra"] and name.lower() in EXTREMES
        if not any(sheet.named([name]) or (by_role and sheet.with_role(name.lower())) for sheet in sheets):
            found = "; ".join(f"{sheet.label} has {sheet.listing}" for sheet in sheets)
            raise HydrokeError(f"No column is named {name!r}: {found}.")
    columns = {sheet: used for sheet in sheets if (used := value_columns(sheet, named))}
    check_snowfall({sheet: columns.get(sheet, []) for sheet in sheets}, named)
    for own in opened:
        if any(sheet in columns for sheet in own):
            continue
        if not any(recognised(sheet)[0] for sheet in own):
            raise own[0].error(
                None,
                f"no column is recognised as rain, flow, temperature or PET (found: {own[0].listing}). "
                "Name one with --rain-column, --flow-column, --temperature-column or --pet-column.",
            )
        notes.append(f"Nothing was read from {own[0].label}, since the named columns are the only ones.")
    return columns


def _without_folders(opened: list[list[Sheet]]) -> list[list[Sheet]]:
    """The sheets, labelled without their folders, since notes are shared. Files of one name get a number."""
    names = [Path(sheet.label).name for own in opened for sheet in own]
    for number, own in enumerate(opened, 1):
        for place, sheet in enumerate(own):
            name = Path(sheet.label).name
            label = f"{name} (no. {number})" if names.count(name) > 1 else name
            own[place] = replace(sheet, label=label, path=sheet.label)
    return opened


def read_series(path: str | Path, **options: Any) -> pd.DataFrame:
    """Every column of figures, under its own header and in its own unit. `options` are the command's."""
    missing = options.get("missing", ())
    named = (options["date_column"],) if options.get("date_column") else ()
    sheet = open_source(path, named, options.get("header", ()))[0]
    parts = date_columns(sheet, named)
    labels = [*parts.values(), *sheet.with_role(*DATE_PARTS, "station", "latitude")]
    headed = [n for n, header in enumerate(sheet.headers) if header]
    read = [n for n in headed if n not in labels and not is_text(sheet, n, missing)]
    if not read:
        raise sheet.error(None, "there is no column of figures beside the dates.")
    sheet = data_rows(sheet, read, parts, [])
    days = read_dates(sheet, parts, options.get("time_zone"), [], daily=False)
    sheet.refuse(days.duplicated(), days.dt.date, "{} comes twice. Give one row for each day.")
    mark = options.get("decimal") or decimal_mark(sheet, read)
    series = [numbers(sheet, n, mark, (), missing, NAME_THE_CODE) for n in read]
    return pd.concat(series, axis=1, keys=[sheet.headers[n] for n in read]).set_index(pd.DatetimeIndex(days))
