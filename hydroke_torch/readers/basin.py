"""Files and tables to one Basin."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pandas as pd

from hydroke_torch.data.basin import QUANTITIES, Basin
from hydroke_torch.data.units import parse_unit
from hydroke_torch.errors import HydrokeError, require_within
from hydroke_torch.readers.columns import EXTRA, Column, is_named, listing, value_columns
from hydroke_torch.readers.files import open_source
from hydroke_torch.readers.gauges import Reading, check_unit_options, read_gauges
from hydroke_torch.readers.joining import check_hemisphere, check_water_balance, join
from hydroke_torch.readers.place import stated_area, stated_latitude
from hydroke_torch.readers.sheet import Sheet
from hydroke_torch.readers.values import decimal_mark

Names = str | Sequence[str] | None


def read_basin(
    *sources: str | Path | pd.DataFrame,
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
    extra_columns: Names = None,
    decimal: str | None = None,
    accept: Names = None,
) -> Basin:
    """Read daily files or DataFrames, in any format of docs/files.md, and join them by date.

    Units are for columns that state none, and column names for those that are not recognised.
    `extra_columns` are kept as they are, to serve as a network's inputs.
    """
    if not sources:
        raise HydrokeError("Give at least one file or DataFrame.")
    if decimal not in (None, ".", ","):
        raise HydrokeError(f"The decimal mark is . or , and not {decimal!r}.")
    units = {"flow": flow_unit, "rain": rain_unit, "temperature": temperature_unit, "pet": pet_unit}
    options = {
        "date": date_column,
        "flow": flow_column,
        "rain": rain_column,
        "temperature": temperature_column,
    }
    options |= {"pet": pet_column, EXTRA: extra_columns}
    named = {
        key: (names,) if isinstance(names, str) else tuple(names or ()) for key, names in options.items()
    }

    sheets = _open(sources, named)
    marks = {
        sheet: decimal or decimal_mark(sheet, [sheet.column(c.position) for c in own])
        for sheet, own in sheets.items()
    }
    notes = [f"{sheet.label}: {sheet.layout.note}." for sheet in sheets if sheet.layout.note]
    area_km2 = _place(
        "area", area_km2, {sheet.label: stated_area(sheet, marks[sheet]) for sheet in sheets}, notes
    )
    latitude = _place("latitude", latitude, {sheet.label: stated_latitude(sheet) for sheet in sheets}, notes)

    reading = Reading(
        {q: parse_unit(q, unit) for q, unit in units.items() if unit}, named["date"], area_km2, notes
    )
    gauges = [
        gauge for sheet, own in sheets.items() for gauge in read_gauges(sheet, own, marks[sheet], reading)
    ]
    if not gauges:
        raise HydrokeError(f"Every value in {', '.join(sheet.label for sheet in sheets)} is missing.")
    check_unit_options(gauges, reading.units)
    table = join(gauges, notes)
    check_water_balance(table, notes)
    check_hemisphere(table, latitude, notes)
    name = name or ("basin" if isinstance(sources[0], pd.DataFrame) else Path(sources[0]).stem)
    shown_unit = next((gauge.unit for gauge in gauges if gauge.quantity == "flow"), "mm/day")
    return Basin(
        table, name, area_km2, latitude, shown_unit, tuple(reading.sources), tuple(notes), accept or ()
    )


def extra_columns_for(inputs: Sequence[str]) -> list[str]:
    """Those of a network's extra inputs that are not read anyway."""
    return [name for name in inputs if name.casefold() not in (*QUANTITIES, "et")]


def _open(sources: Sequence, named: dict[str, tuple[str, ...]]) -> dict[Sheet, list[Column]]:
    """Each sheet with the columns to read. A source that gives nothing is an error, not a silent omission."""
    paths = [
        Path(source).expanduser().resolve() for source in sources if not isinstance(source, pd.DataFrame)
    ]
    if len(set(paths)) < len(paths):
        raise HydrokeError(f"{max(paths, key=paths.count).name} is given twice.")
    wanted = [name for names in named.values() for name in names]
    opened = [open_source(source, {name.casefold() for name in wanted}) for source in sources]
    sheets = [sheet for own in opened for sheet in own]
    for name in wanted:
        if not any(is_named(header, (name,)) for sheet in sheets for header in sheet.headers):
            found = "; ".join(f"{sheet.label} has {listing(sheet)}" for sheet in sheets)
            raise HydrokeError(f"No column is named {name!r}: {found}.")
    columns = {sheet: used for sheet in sheets if (used := value_columns(sheet, named))}
    for own in opened:
        if not any(sheet in columns for sheet in own):
            raise own[0].error(
                None,
                f"no column is recognised as rain, flow, temperature or PET (found: {listing(own[0])}). "
                "Name one with --rain-column, --flow-column, --temperature-column or --pet-column.",
            )
    return columns


def _place(what: str, given: float | None, stated: dict[str, float | None], notes: list[str]) -> float | None:
    """The user's figure, or else the files'."""
    figures = {label: figure for label, figure in stated.items() if figure is not None}
    listed = " and ".join(f"{figure:g} in {label}" for label, figure in figures.items())
    tolerance = 2.0 if what == "latitude" else 0.02 * max(figures.values(), default=0)
    if given is None and figures:
        if max(figures.values()) - min(figures.values()) > tolerance:
            raise HydrokeError(f"The files disagree on the {what}: {listed}. Give --{what}.")
        given = fmean(figures.values())
        notes.append(f"The {what} is {given:g}{' km²' * (what == 'area')}, from {' and '.join(figures)}.")
    elif given is not None and any(abs(given - figure) > tolerance for figure in figures.values()):
        notes.append(f"The {what} is {given:g} as given, although it is {listed}.")
    if given is not None:
        require_within(f"The {what}", given, *((-90, 90) if what == "latitude" else (0.0001, 10_000_000)))
    return None if given is None else float(given)


def example_basin() -> Basin:
    """The Fulda, Germany, 1979-1988, from spotpy (MIT licence; see data/fulda.LICENSE)."""
    path = Path(__file__).parents[1] / "data" / "fulda.csv"
    basin = read_basin(path, area_km2=2976.41, latitude=50.8, name="Fulda")
    return replace(
        basin, sources=("The bundled Fulda record, from spotpy 1.6.7 (Tobias Houska, MIT licence).",)
    )
