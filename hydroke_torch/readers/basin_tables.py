"""The list of basins, and the reading of a CSV that has a row for each basin."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from hydroke_torch.basin.record import Basin
from hydroke_torch.basin.units import parse_unit
from hydroke_torch.disk.claiming import folder_name
from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.agency_formats import PLAIN
from hydroke_torch.readers.files import read_bytes, text_of
from hydroke_torch.readers.read_basin import read_basin
from hydroke_torch.readers.sheet import Sheet, decimal_mark, numbers

MOST_BASINS = 100_000
PLACE_COLUMNS = ("area_km2", "latitude")
READING_OPTIONS = (
    *(f"{one}_{what}" for one in ("flow", "rain", "temperature", "pet") for what in ("unit", "column")),
    *("snowfall_column", "date_column", "header", "missing", "decimal", "time_zone", "accept", "show_unit"),
)
"""The options of `read_basin` that a batch takes, for all basins or as columns of the list."""
_REPEATABLE_COLUMNS = ("rain_column", "temperature_column", "pet_column", "snowfall_column")
_REPEATABLE = (*_REPEATABLE_COLUMNS, "header", "missing", "accept")
NO_FIGURE = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -99999, -999999)
_ALIASES = {"file": "files", "area": "area_km2", "lat": "latitude"}


@dataclass(frozen=True, eq=False)
class BasinList:
    """A `sheet` with a row for each basin, their `names` by line number, and the `options` for reading them."""

    sheet: Sheet
    names: pd.Series
    home: Path
    decimal: str
    options: Mapping[str, Any]

    @property
    def notes(self) -> tuple[str, ...]:
        used = ("", "name", "files", *PLACE_COLUMNS, *READING_OPTIONS)
        unused = [name for name in self.sheet.headers if name not in used]
        return (f"These columns of the list were not used: {', '.join(unused)}.",) if unused else ()

    def read(self, line: int) -> Basin:
        """The basin on that line, whose own cells take the place of `options`."""
        this_row = replace(self.sheet, cells=self.sheet.cells.loc[[line]])
        cells = {
            name: cell for name, cell in zip(self.sheet.headers, this_row.cells.iloc[0], strict=True) if cell
        }
        own: dict[str, Any] = {name: cells[name] for name in READING_OPTIONS if name in cells}
        for name in own.keys() & _REPEATABLE:
            own[name] = _parts(own[name])
        for name in cells.keys() & PLACE_COLUMNS:
            figure = numbers(this_row, self.sheet.headers.index(name), self.decimal, missing=NO_FIGURE).item()
            own[name] = None if pd.isna(figure) else figure
        files = [path for part in _parts(cells.get("files", "")) for path in self._paths(part)]
        if not files:
            raise self.sheet.error(line, "no file is given.")
        return read_basin(*files, name=self.names[line], **{**self.options, **own})

    def _paths(self, text: str) -> list[Path]:
        """One path, unless it is no file and the words between its commas or spaces all are."""
        whole, *words = (self.home / Path(part).expanduser() for part in (text, *re.split(r"[,\s]+", text)))
        return words if not whole.exists() and all(word.is_file() for word in words) else [whole]


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split(r"[;|\n]", cell) if part.strip()]


def read_list(path: str | Path, options: Mapping[str, Any]) -> BasinList:
    if unit := options.get("show_unit"):
        parse_unit("flow", str(unit))  # one error, and not one for each basin
    wanted = "a list of basins. Its header must be: name,files,area_km2,latitude"
    sheet = read_sheet(path, lambda words: {"name", "files"} <= set(words), wanted)
    headers, rows = sheet.headers, sheet.cells
    if not 0 < len(rows) <= MOST_BASINS:
        raise sheet.error(None, f"it lists {len(rows):,} basins, and a batch takes 1 to {MOST_BASINS:,}.")
    if {"train", "test"} & set(headers):
        raise sheet.error(
            None, "a batch has one pair of periods. Give --train and --test in place of those columns."
        )
    names = sheet.cells[headers.index("name")]
    sheet.refuse(names == "", names, "the basin has no name.")
    folders = names.map(folder_name).str.normalize("NFC").str.casefold()
    sheet.refuse(
        folders.duplicated(),
        names,
        "the name {} is listed twice. Put all of a basin's files in one cell, with ; between them.",
    )
    places = [position for position, name in enumerate(headers) if name in PLACE_COLUMNS]
    decimal = decimal_mark(sheet, places, "Write one more decimal, or none.")
    return BasinList(sheet, names, Path(path).expanduser().parent, decimal, options)


def read_sheet(path: str | Path, is_header: Callable[[list[str]], bool], wanted: str) -> Sheet:
    """A CSV's cells as text, by line number. `wanted` says what it is, if no line `is_header`.

    The records' reader cannot do this: it looks for a header of dates and weather, and takes each line for a row.
    """
    text = text_of(read_bytes(str(path), Path(path).expanduser()))
    if text is None:
        raise HydrokeError(f"{path} is not text. Save it as CSV (UTF-8).")
    for separator in ",;\t":
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            headers = next(filter(is_header, ([column_name(cell) for cell in row] for row in reader)))
        except (StopIteration, csv.Error):
            continue
        try:
            rows = _rows(reader, len(headers))
        except csv.Error as error:
            raise HydrokeError(f"{path}, line {reader.line_num}: {error}.") from None
        if twice := [name for name in headers if name and headers.count(name) > 1]:
            raise HydrokeError(f"{path} has two columns named {twice[0]}.")
        cells = pd.DataFrame(rows.values(), list(rows), range(len(headers)), dtype=object)
        return Sheet(str(path), PLAIN, headers, cells, separator=separator)
    raise HydrokeError(f"{path} is not {wanted}.")


def _rows(reader: Any, width: int) -> dict[int, list[str]]:
    """The rest of a csv reader by line number, without blank rows and comments."""
    rows = {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or row[0].startswith("# "):
            continue
        if any(cells[width:]):
            advice = f"Quote a cell that holds {reader.dialect.delimiter!r}"
            raise csv.Error(f"{len(cells)} cells under {width} column names. {advice}")
        rows[reader.line_num] = cells[:width] + [""] * (width - len(cells))
    return rows


def column_name(header: str) -> str:
    """A header in lower case, with an underscore between its words."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", header)).strip("_").lower()
    return _ALIASES.get(name, name)
