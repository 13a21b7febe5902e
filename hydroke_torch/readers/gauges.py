"""A sheet's columns as dated series in mm/day and °C, one for each station."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hydroke_torch.basin.audit import Audit
from hydroke_torch.basin.date_checks import ErrorAtLine, check_calendar, check_one_row_a_day, check_order
from hydroke_torch.basin.impossible_values import (
    InFile,
    negative_codes,
    within_limits,
    without_positive_codes,
)
from hydroke_torch.basin.record import QUANTITIES
from hydroke_torch.basin.units import UNITS, to_internal
from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.agency_formats import NOAA
from hydroke_torch.readers.columns import Column, stations_of
from hydroke_torch.readers.dates import date_columns, read_dates
from hydroke_torch.readers.joining import QUANTITY, Gauge
from hydroke_torch.readers.sheet import NAME_THE_CODE, ZERO_WORDS, Sheet, is_typed, numbers

ASSUMED = {"rain": "mm/day", "pet": "mm/day", "temperature": "C"}
FLUXES, MOST_FLUX = ("pr", "prsn", "evspsblpot"), 0.01
"""CMIP's names for what it gives in kg/m²/s, and 864 mm a day in that unit."""


@dataclass(frozen=True)
class Converter:
    """From figures as written to mm/day and °C. `units` are the user's, by quantity, for columns that state none."""

    units: Mapping[str, str]
    area_km2: float | None
    audit: Audit

    def unit_of(
        self,
        quantity: str,
        header: str,
        stated: str | None,
        usual: str | None,
        figures: pd.Series,
        error: ErrorAtLine,
    ) -> str | None:
        """A column's unit, or None if it can only be assumed. `usual` is the unit of the file's format."""
        if stated in UNITS[quantity]:
            return stated
        if unit := self.units.get(quantity):
            return unit
        unit = None if stated else _evident_unit(quantity, header, figures) or usual
        if unit is None and (stated or quantity not in ASSUMED):
            problem = f"has the unknown unit {stated!r}" if stated else "states no unit"
            raise error(
                None, f"column {header!r} {problem}. Give --{quantity}-unit: {', '.join(UNITS[quantity])}."
            )
        return unit

    def noaa_units(
        self, figures: Mapping[str, list[pd.Series]], label: str, error: ErrorAtLine
    ) -> dict[str, str]:
        """The units that fit a NOAA export's `figures`, by quantity."""
        unknown = [one for one in ("rain", "temperature") if figures[one] and one not in self.units]
        if system := _noaa_system(figures["rain"], figures["temperature"]):
            self.audit.notes.append(
                f"{label} states no units. Only {' and '.join(system.values())} fit its values."
            )
        elif unknown:
            problem = "NOAA files state no units, and these values do not settle them."
            raise error(None, f"{problem} Give {' and '.join(f'--{one}-unit' for one in unknown)}.")
        return system

    def daily_values(self, column: InFile, quantity: str, unit: str, label: str) -> pd.Series:
        """A gauge's values, on the days that have one. Each gauge is checked alone, since a mean would hide a bad value."""
        dates = column.figures.index
        if column.figures.hasnans or not (dates.is_monotonic_increasing and dates.is_unique):
            column = _once_a_day(column, label)
        values = column.figures
        if unit:
            values = pd.Series(to_internal(values.to_numpy(), unit, self.area_km2), values.index, copy=False)
        return within_limits(values, quantity, label, self.audit, column).dropna()

    def check_units_were_used(self, gauges: list[Gauge]) -> None:
        """Refuse a unit from the user that every column contradicts."""
        for quantity, unit in self.units.items():
            own = [gauge for gauge in gauges if QUANTITY.get(gauge.role) == quantity]
            if own and all(gauge.unit != unit for gauge in own):
                problem = f"--{quantity}-unit is {unit}, but {own[0].label} is in {own[0].unit}."
                raise HydrokeError(f"{problem} Correct one of them.")


@dataclass
class ReadingOptions:
    """The options that every sheet is read with, and what reading has had to say."""

    converter: Converter
    date_column: tuple[str, ...]
    time_zone: str | None
    missing: tuple[str | float, ...]
    sources: list[str] = field(default_factory=list)


def read_gauges(sheet: Sheet, columns: list[Column], decimal: str, reading: ReadingOptions) -> list[Gauge]:
    converter, notes = reading.converter, reading.converter.audit.notes
    parts = date_columns(sheet, reading.date_column)
    sheet = data_rows(sheet, [column.position for column in columns], parts, notes)
    days, stations = read_dates(sheet, parts, reading.time_zone, notes), stations_of(sheet, columns)
    used = {*sheet.with_role("station"), *parts.values(), *(column.position for column in columns)}
    unused = [header[:40] for n, header in enumerate(sheet.headers) if header and n not in used]
    if unused and not sheet.layout.columns:  # an agency's format has many, all known
        notes.append(f"{sheet.label}: no values were read from {', '.join(unused[:20])}.")
    check_calendar(days, sheet.error)
    check_one_row_a_day(sheet.cells, days, stations, sheet.error)
    rows_of = stations.groupby(stations.to_numpy(), sort=False).indices
    if len(rows_of) > 1 and any(column.role == "flow" for column in columns):
        raise sheet.error(None, f"it holds flow for several gauges ({', '.join([*rows_of][:5])}). Keep one.")
    if sheet.layout.ordered:
        for rows in rows_of.values():
            check_order(days.iloc[rows], converter.audit, sheet.error)

    lines = pd.Series(days.index, days)
    numbers = {column: _numbers(sheet, column, lines.index, decimal, reading) for column in columns}
    numbers = {column: series for column, series in numbers.items() if series.count()}
    usual = sheet.layout.usual_units
    if sheet.layout is NOAA and "units: metric" not in sheet.preamble:  # as `fetch` writes it
        figures = {one: [numbers[column] for column in numbers if column.quantity == one] for one in ASSUMED}
        usual = converter.noaa_units(figures, sheet.label, sheet.error)
    gauges = []
    for column, series in numbers.items():
        quantity, where = column.quantity, f"{column.header!r} in {sheet.label}"
        unit, stated = "", None
        if quantity in QUANTITIES:
            stated = converter.unit_of(
                quantity, column.header, column.unit, usual.get(quantity), series, sheet.error
            )
            unit = stated or ASSUMED[quantity]
            if not stated:
                notes.append(f"{where}: no unit is stated, so {unit} is assumed.")
            reading.sources.append(f"{column.role}: {where} ({sheet.layout.name}), in {unit}")
        for station, rows in rows_of.items():
            label = f"{where} at {station}" if len(rows_of) > 1 else where
            written = (series.iloc[rows], lines.iloc[rows]) if len(rows_of) > 1 else (series, lines)
            own = converter.daily_values(InFile(*written, sheet.error), quantity, unit, label)
            gauges.append(Gauge(column.role, label, sheet.label, station, own, unit, not stated))
    return [gauge for gauge in gauges if len(gauge.series)]


def data_rows(sheet: Sheet, positions: list[int], dates: dict[str, int], notes: list[str]) -> Sheet:
    """`sheet` without other parameters' rows, remarks, and a closing row of totals."""
    date_position = next(iter(dates.values()))
    keep, date = np.ones(len(sheet.cells), dtype=bool), sheet.column(date_position)
    for header, pattern in sheet.layout.keep.items():
        for position in sheet.named([header]):
            keep &= sheet.text(position).str.fullmatch(pattern).to_numpy(bool)
    undated = date.isna().to_numpy() if is_typed(date) else ~np.char.isdigit(date.to_numpy().astype("U1"))
    if undated.any():
        blank = np.all([sheet.text(position) == "" for position in positions], axis=0)
        summary = sheet.text(date_position).str.fullmatch(r"(?i)(total|summe|sum|mean|average|min|max)s?:?")
        keep &= ~(undated & blank) & ~summary.to_numpy(bool)
    if not keep.any():
        raise sheet.error(None, "no row holds a daily value that can be used.")
    if not keep.all():
        first = f"{sheet.line_word} {date.index[~keep][0]}"
        notes.append(f"{sheet.label}: left out {(~keep).sum():,} rows with no daily value, from {first}.")
        sheet = replace(sheet, cells=sheet.cells[keep])
    for position in sheet.with_role("kind"):
        if len(kinds := [kind for kind in sheet.text(position).unique() if kind]) > 1:
            listed = f"{sheet.headers[position]!r} is {', '.join(kinds[:5])}"
            raise sheet.error(None, f"its rows hold different things ({listed}). Keep the rows of one.")
    return sheet


def _numbers(
    sheet: Sheet, column: Column, days: pd.Index, decimal: str, reading: ReadingOptions
) -> pd.Series:
    """A column by date, in the file's unit and order, without what the file marks as missing or bad."""
    audit, where = reading.converter.audit, f"{column.header!r} in {sheet.label}"
    cells, zero = sheet.column(column.position), ZERO_WORDS.get(column.role, ())
    series = numbers(sheet, column.position, decimal, zero, reading.missing, NAME_THE_CODE)
    series = pd.Series(np.where(negative_codes(series, column.quantity), np.nan, series.to_numpy()), days)
    zeros = cells[series.to_numpy() == 0]
    if words := [cell for cell in zeros.unique() if str(cell).lower() in zero]:
        audit.notes.append(f"{where}: {zeros.isin(words).sum():,} values count as 0 ({', '.join(words)}).")
    if (missing := np.isnan(series.to_numpy())).any():
        marks = ", ".join(str(mark) or "blank" for mark in cells[missing].unique()[:5])
        audit.notes.append(f"{where}: {missing.sum():,} of {len(series):,} values are missing ({marks}).")
    for flag in sheet.layout.flags:
        for position in sheet.named([flag.column.format(column.header)]):
            flagged = sheet.text(position).str.fullmatch(flag.pattern).to_numpy(bool)
            if flag.action != "take":
                flagged = flagged & (series.isna() if flag.action == "zero" else series.notna()).to_numpy()
            if flag.action == "drop":
                series = audit.drop(series, flagged, column.quantity, where, flag.meaning)
            elif flagged.any():
                if flag.action == "take":
                    series = series.mask(flagged, numbers(sheet, position, decimal).to_numpy())
                elif flag.action == "zero":
                    series = series.mask(flagged, 0.0)
                audit.notes.append(f"{where}: {flagged.sum():,} values {flag.meaning}.")
    return without_positive_codes(series, column.quantity, where, audit)


def _once_a_day(column: InFile, label: str) -> InFile:
    """`column` sorted, without gaps or repeats. A date may come twice only with the same value."""
    rows = pd.DataFrame({"day": column.figures.index, "figure": column.figures.to_numpy()}, column.lines)
    rows = rows.dropna().drop_duplicates()
    if len(twice := rows["day"][rows["day"].duplicated()]):
        raise column.error(
            twice.index[0], f"{twice.iloc[0].date()} comes twice, with different values of {label}."
        )
    figures, lines = rows.set_index("day")["figure"].sort_index(), pd.Series(rows.index, rows["day"])
    return InFile(figures, lines, column.error)


def _evident_unit(quantity: str, header: str, values: pd.Series) -> str | None:
    """A climate model's unit, where the header states none and the values fit no other."""
    if quantity == "temperature":  # tenths of a degree are whole numbers
        is_kelvin = values.min() > 180 and values.max() < 340 and (values.dropna() % 1).any()
        return "K" if is_kelvin else None
    is_flux = header in FLUXES and values.max() < MOST_FLUX and (values > 0).sum() >= 30
    return "kg/m2/s" if is_flux else None


def _noaa_system(rains: list[pd.Series], temperatures: list[pd.Series]) -> dict[str, str]:
    """The units of the one kind of NOAA export that fits the values, or none. Its three kinds share one header."""
    rain, temperature = (pd.concat(own or [pd.Series(dtype=float)]).dropna() for own in (rains, temperatures))

    def whole(values: pd.Series) -> bool:
        return bool(np.allclose(values, values.round(), rtol=0, atol=1e-6))

    many_whole = any(len(values) >= 30 and whole(values) for values in (rain[rain > 0], temperature))
    too_cold_for_tenths = len(temperature) > 180 and temperature.max() <= 60
    fits = {
        ("in/day", "F"): whole(temperature) and not (rain > 45).any() and not (temperature > 135).any(),
        ("mm/day", "C"): whole(10 * rain) and not many_whole and not (temperature > 60).any(),
        ("0.1mm", "0.1C"): whole(rain) and whole(temperature) and not too_cold_for_tenths,
    }
    possible = [units for units, fit in fits.items() if fit]
    return dict(zip(("rain", "temperature"), possible[0], strict=True)) if len(possible) == 1 else {}
