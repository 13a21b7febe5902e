"""A sheet's columns as dated series in mm/day and °C, one for each station."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from hydroke_torch.data.audit import Audit
from hydroke_torch.data.codes import negative_codes, without_positive_codes
from hydroke_torch.data.date_checks import check_calendar, check_one_row_a_day, check_order
from hydroke_torch.data.joining import Gauge
from hydroke_torch.data.limits import noaa_system, within_limits
from hydroke_torch.data.units import UNITS, to_internal
from hydroke_torch.readers import values
from hydroke_torch.readers.columns import Column
from hydroke_torch.readers.dates import date_columns, read_dates
from hydroke_torch.readers.layouts import NOAA
from hydroke_torch.readers.place import stations_of
from hydroke_torch.readers.sheet import Sheet, is_typed

_ASSUMED = {"rain": "mm/day", "pet": "mm/day", "temperature": "C"}


@dataclass
class Reading:
    """The options that every sheet is read with, and what reading has had to say."""

    units: Mapping[str, str]
    date_column: tuple[str, ...]
    time_zone: str | None
    missing: tuple[str | float, ...]
    area_km2: float | None
    audit: Audit
    sources: list[str] = field(default_factory=list)


def read_gauges(sheet: Sheet, columns: list[Column], decimal: str, reading: Reading) -> list[Gauge]:
    notes, parts = reading.audit.notes, date_columns(sheet, reading.date_column)
    sheet = _data_rows(sheet, columns, next(iter(parts.values())), notes)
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
    for rows in rows_of.values() if sheet.layout.ordered else ():
        check_order(days.iloc[rows], reading.audit, sheet.error)

    numbers = {column: _numbers(sheet, column, days, decimal, reading) for column in columns}
    numbers = {column: series for column, series in numbers.items() if series.notna().any()}
    defaults = _noaa_units(sheet, numbers, reading) if sheet.layout is NOAA else {}
    gauges = []
    for column, series in numbers.items():
        unit, assumed = _unit(sheet, column, defaults, reading)
        for station, rows in rows_of.items():
            label = f"{column.header!r} in {sheet.label}" + f" at {station}" * (len(rows_of) > 1)
            own = _converted(sheet, column, series.iloc[rows], days.iloc[rows], label, unit, reading)
            gauges.append(Gauge(column.role, label, sheet.label, station, own, unit, assumed))
    return [gauge for gauge in gauges if len(gauge.series)]


def _data_rows(sheet: Sheet, columns: list[Column], date_position: int, notes: list[str]) -> Sheet:
    """Without other parameters' rows, remarks, and a closing row of totals."""
    keep = pd.Series(True, sheet.cells.index)
    for header, pattern in sheet.layout.keep.items():
        for position in sheet.named([header]):
            keep &= sheet.text(position).str.fullmatch(pattern).to_numpy()
    cells = pd.concat([sheet.column(column.position) for column in columns], axis=1)
    blank, date = (cells.isna() | cells.isin([""])).all(axis=1), sheet.column(date_position)
    if is_typed(date):
        keep &= ~(blank & date.isna())
    else:
        is_summary = date.str.fullmatch(r"(?i)(total|summe|sum|mean|average|min|max)s?:?")
        keep &= ~(blank & ~date.str.match(r"\d")) & ~is_summary
    if not keep.any():
        raise sheet.error(None, "no row holds a daily value that can be used.")
    if not keep.all():
        first = f"{sheet.line_word} {keep.index[~keep][0]}"
        notes.append(
            f"{sheet.label}: left out {(~keep).sum():,} rows that are not daily values, from {first}."
        )
        sheet = replace(sheet, cells=sheet.cells[keep.to_numpy()])
    for position in sheet.with_role("kind"):
        if len(kinds := [kind for kind in sheet.text(position).unique() if kind]) > 1:
            listed = f"{sheet.headers[position]!r} is {', '.join(kinds[:5])}"
            raise sheet.error(None, f"its rows hold different things ({listed}). Keep the rows of one.")
    return sheet


def _numbers(sheet: Sheet, column: Column, days: pd.Series, decimal: str, reading: Reading) -> pd.Series:
    """In the file's unit and order, by date, without what the file marks as missing or bad."""
    audit, where = reading.audit, f"{column.header!r} in {sheet.label}"
    cells, zero = sheet.column(column.position), values.ZERO_WORDS.get(column.role, ())
    advice = "If it marks a missing day, give --missing."
    series = values.numbers(sheet, column.position, decimal, zero, reading.missing, advice).set_axis(days)
    series = series.mask(negative_codes(series, column.quantity))
    if not is_typed(cells) and len(words := cells[cells.str.lower().isin(zero).to_numpy()]):
        audit.notes.append(f"{where}: {len(words):,} values count as 0 ({', '.join(words.unique())}).")
    if missing := series.isna().sum():
        marks = ", ".join(str(mark) or "blank" for mark in cells[series.isna().to_numpy()].unique()[:5])
        audit.notes.append(f"{where}: {missing:,} of {len(series):,} values are missing ({marks}).")
    for flag in sheet.layout.flags:
        for position in sheet.named([flag.column.format(column.header)]):
            flagged = sheet.text(position).str.fullmatch(flag.pattern).set_axis(days)
            flagged &= (series.isna() if flag.action == "zero" else series.notna()).to_numpy()
            if flag.action == "drop":
                series = audit.drop(series, flagged, column.quantity, where, flag.meaning)
            elif flagged.any():
                series = series.mask(flagged.to_numpy() & (flag.action == "zero"), 0.0)
                audit.notes.append(f"{where}: {flagged.sum():,} values {flag.meaning}.")
    return without_positive_codes(series, column.quantity, where, audit)


def _noaa_units(sheet: Sheet, numbers: dict[Column, pd.Series], reading: Reading) -> dict[str, str]:
    if "units: metric" in sheet.preamble:  # as `fetch` writes it
        return {"rain": "mm/day", "temperature": "C"}
    pooled = {
        quantity: [series for column, series in numbers.items() if column.quantity == quantity]
        for quantity in ("rain", "temperature")
    }
    system = noaa_system(*(pd.concat(own or [pd.Series(dtype=float)]) for own in pooled.values()))
    unknown = [
        f"--{quantity}-unit" for quantity, own in pooled.items() if own and quantity not in reading.units
    ]
    if system:
        reading.audit.notes.append(
            f"{sheet.label} states no units. Only {' and '.join(system)} fit its values."
        )
    elif unknown:
        problem = "NOAA files state no units, and these values do not settle them."
        raise sheet.error(None, f"{problem} Give {' and '.join(unknown)}.")
    return dict(zip(pooled, system or (), strict=False)) | dict(reading.units)


def _unit(sheet: Sheet, column: Column, defaults: Mapping[str, str], reading: Reading) -> tuple[str, bool]:
    """The column's unit, and whether it is only assumed. An extra column has none."""
    quantity = column.quantity
    if quantity not in UNITS:
        return "", False
    stated = column.unit or defaults.get(quantity)
    unit = stated if stated in UNITS[quantity] else reading.units.get(quantity)
    if unit is None and (stated or quantity == "flow"):
        problem = f"has the unknown unit {stated!r}" if stated else "states no unit"
        advice = f"Give --{quantity}-unit: {', '.join(UNITS[quantity])}."
        raise sheet.error(None, f"column {column.header!r} {problem}. {advice}")
    where, used = f"{column.header!r} in {sheet.label}", unit or _ASSUMED[quantity]
    if unit is None:
        reading.audit.notes.append(f"{where}: no unit is stated, so {used} is assumed.")
    reading.sources.append(f"{column.role}: {where} ({sheet.layout.name}), in {used}")
    return used, unit is None


def _converted(
    sheet: Sheet, column: Column, series: pd.Series, days: pd.Series, label: str, unit: str, reading: Reading
) -> pd.Series:
    """One value for each day that has one. A date may come twice only with the same value."""
    rows = pd.DataFrame({"day": days.to_numpy(), "value": series.to_numpy()}, days.index)
    rows = rows.dropna().drop_duplicates()
    twice = f"{{}} comes twice, with different values of {column.header!r}."
    sheet.refuse(rows["day"].duplicated(), rows["day"].dt.date, twice)
    series, lines = rows.set_index("day")["value"].sort_index(), pd.Series(rows.index, rows["day"])
    if unit:
        series = to_internal(series, unit, reading.area_km2)
    # Before gauges are averaged, since a mean would hide one gauge's bad value.
    return within_limits(
        series, column.quantity, label, reading.audit, lambda day, problem: sheet.error(lines[day], problem)
    ).dropna()
