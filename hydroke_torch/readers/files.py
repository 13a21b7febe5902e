"""Opening a source by its content: text, a workbook, netCDF, JSON, fixed-width records or a DataFrame."""

import json
import re
import zipfile
from collections.abc import Collection
from dataclasses import replace
from io import BytesIO, StringIO
from os import PathLike
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from hydroke_torch.errors import HydrokeError, require_extra
from hydroke_torch.readers.agency_formats import GHCN, MOPEX, UNREAD, WATER_DATA, Layout, recognise
from hydroke_torch.readers.finding_header import HEAD_ROWS, grid_of, head_of, sheet_of_grid, sheet_of_lines
from hydroke_torch.readers.sheet import Sheet, check_size, meant_for

MAX_MEGABYTES = 200
GIVEN_HEADER = "table with the given header"
EXAMPLE = "under a header such as: date, rain (mm), flow (m3/s)."
Source: TypeAlias = str | PathLike | IO | pd.DataFrame


def open_source(source: Source, named: Collection[str] = (), headers: Collection[str] = ()) -> list[Sheet]:
    """A source's sheets. The columns that the user `named` help to find the header; `headers` are for files with none."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return [_of_frame("The DataFrame", pd.DataFrame(source))]
    if isinstance(source, str | PathLike):
        label, content = str(source), read_bytes(str(source), Path(source).expanduser())
    elif hasattr(source, "read"):
        label, content = str(getattr(source, "name", "The stream")), source.read()
        content = content.encode() if isinstance(content, str) else content
    else:
        raise HydrokeError(f"Cannot read a {type(source).__name__}. Give paths, open files or DataFrames.")
    if content.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        return [_netcdf(label, content)]
    read = _workbook if content.startswith(b"PK\x03\x04") else _text
    named = {meant_for(label, name).casefold() for name in named}
    tied = [own for header in headers if (own := meant_for(label, header)) != header]
    sheets = [] if tied else read(label, content, named, None)
    if not sheets and (given := tied or [header for header in headers if ":" not in header]):
        names = tuple(name.strip() for name in given[0].split(","))
        layout = Layout(f"{GIVEN_HEADER} for it" if tied else GIVEN_HEADER, header=names, first_row=r"\d.*")
        sheets = read(label, content, named, layout)
    if not sheets:
        raise HydrokeError(
            f"{label}: found no header in the first {HEAD_ROWS} lines. The table must lie {EXAMPLE} "
            'For a file without one, give the names as --header "date,rain (mm)".'
        )
    return sheets


def read_bytes(label: str, path: Path) -> bytes:
    if not path.is_file():
        raise HydrokeError(f"{label} is a folder." if path.is_dir() else f"There is no file {label}.")
    _check_megabytes(label, path.stat().st_size)
    return path.read_bytes()


def text_of(content: bytes) -> str | None:
    # A tiny sample and no threshold: the first encoding that decodes the whole file wins, however odd its text.
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, steps=1, chunk_size=1, threshold=1e9, cp_isolation=encodings).best()
    return None if text is None or "\0" in str(text) else str(text)


def _check_megabytes(label: str, size: int) -> None:
    if size > MAX_MEGABYTES * 2**20:
        raise HydrokeError(f"{label} holds {size / 2**20:,.0f} MB, and the limit is {MAX_MEGABYTES} MB.")


def _text(label: str, content: bytes, named: Collection[str], layout: Layout | None) -> list[Sheet]:
    if (text := text_of(content)) is None:
        raise HydrokeError(f"{label} is not text, xlsx or netCDF. Save it as CSV (UTF-8) or as xlsx.")
    if not text.strip():
        raise HydrokeError(f"{label} is empty.")
    if re.match(r"\s*[\[\s]*\{", text):
        return [_water_data(label, text)]
    check_size(label, max(text.count("\n"), text.count("\r")), 1)
    lines = ["" if line.isspace() else line for line in text.splitlines()]
    if len(max(lines, key=len)) > 100_000:
        raise HydrokeError(f"{label} has a line of over 100,000 characters, so it is no daily table.")
    head = "\n".join(line[:3000] for line in head_of(lines))
    layout = layout or recognise(head)
    if not named and (kinds := [kind for kind, signature in UNREAD.items() if re.search(signature, head)]):
        raise _unread(label, kinds[0])
    if layout is GHCN or layout is MOPEX:
        records = pd.Series(lines, range(1, len(lines) + 1))
        return [(_ghcn if layout is GHCN else _mopex)(label, records[records != ""])]
    return list(filter(None, [sheet_of_lines(label, lines, layout, named)]))


def _unread(label: str, kind: str) -> HydrokeError:
    return HydrokeError(f"{label}: this layout ({kind}) is not read. Bring a row for each day, {EXAMPLE}")


def _of_frame(label: str, frame: pd.DataFrame) -> Sheet:
    check_size(label, *frame.shape)
    if frame.empty:
        raise HydrokeError(f"{label} has no rows of data.")
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.drop(columns="date", errors="ignore").rename_axis("date")
    numbered = frame.index.names == [None] and frame.index.dtype.kind == "i"
    frame = frame.reset_index(drop=numbered, allow_duplicates=True).infer_objects()
    headers = [str(name).strip() for name in frame.columns]
    cells = frame.set_axis(range(len(headers)), axis=1).set_axis(range(1, len(frame) + 1))
    return Sheet(label, recognise(",".join(headers)), headers, cells, line_word="row")


def _workbook(label: str, content: bytes, named: Collection[str], layout: Layout | None) -> list[Sheet]:
    """Every sheet that has a header."""
    import openpyxl

    pages = {}
    try:
        parts = zipfile.ZipFile(BytesIO(content)).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise ValueError(f"it is a zip archive. Unpack it, and give files such as {parts[0].filename}")
        _check_megabytes(label, sum(part.file_size for part in parts))
        for page in openpyxl.load_workbook(BytesIO(content), read_only=True, data_only=True).worksheets:
            page.reset_dimensions()  # some programs write wrong ones, which would cut the table short
            pages[f"{label} ({page.title})"] = list(page.iter_rows(values_only=True))
    except (zipfile.BadZipFile, LookupError, ValueError, SyntaxError, OSError) as error:
        raise HydrokeError(f"{label} cannot be read as an xlsx workbook: {error}") from None
    sheets = []
    for title, rows in pages.items():
        grid = grid_of(title, rows)
        head = [",".join(cells) for cells in grid[:HEAD_ROWS]]
        sheets.append(sheet_of_grid(title, grid, head, layout or recognise("\n".join(head)), named))
    return list(filter(None, sheets))


def _netcdf(label: str, content: bytes) -> Sheet:
    xarray, netcdf = require_extra("xarray", "netcdf"), require_extra("netCDF4", "netcdf")
    try:
        store = xarray.backends.NetCDF4DataStore(netcdf.Dataset("in memory", memory=content))
        with xarray.open_dataset(store) as dataset:
            bounds = [name for name in dataset.variables if name.endswith(("_bnds", "_bounds"))]
            dataset = dataset.drop_vars(bounds).squeeze()
            if len(dataset.sizes) != 1:
                raise ValueError(f"it has the dimensions {', '.join(dataset.sizes)}, not time alone")
            check_size(label, max(dataset.sizes.values()), len(dataset))
            units = {name: one.attrs["units"] for name, one in dataset.items() if "units" in one.attrs}
            frame = dataset.to_dataframe()
    except (OSError, ValueError, RuntimeError) as error:
        raise HydrokeError(f"{label} is not a netCDF file of one basin's days: {error}") from None
    sheet = _of_frame(label, frame)
    return replace(sheet, units={n: units.get(header, "") for n, header in enumerate(sheet.headers)})


def _water_data(label: str, text: str) -> Sheet:
    try:
        features = (reply := json.loads(text))["features"]
        frame = pd.DataFrame([feature["properties"] for feature in features])
        frame["latitude"] = [(one.get("geometry") or {}).get("coordinates", [0, None])[1] for one in features]
        paged = any(link.get("rel") == "next" for link in reply.get("links", []))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_older = '"timeSeries"' in text[:10_000]
        raise _unread(label, "WaterML; ask the USGS for format=rdb" if is_older else "JSON") from None
    note = "this is one page of a longer reply, so days may be missing" if paged else ""
    return replace(_of_frame(label, frame), layout=replace(WATER_DATA, note=note), line_word="feature")


def _mopex(label: str, records: pd.Series) -> Sheet:
    widths = [4, 2, 2, 10, 10, 10, 10, 10]
    cells = _plain_numbers(records, widths)
    if cells is None:
        cells = pd.read_fwf(StringIO("\n".join(records)), widths=widths, header=None)
    sheet = Sheet(label, MOPEX, list(MOPEX.header), cells.set_axis(records.index))
    wrong_length = pd.Series([len(line.rstrip()) != sum(widths) for line in records.tolist()], records.index)
    sheet.refuse(wrong_length, records, "{} is not a MOPEX record of 58 characters.")
    return sheet


def _plain_numbers(records: pd.Series, widths: list[int]) -> pd.DataFrame | None:
    """`read_fwf` by way of `read_csv`, which is far faster. None unless every cell is a plain number."""
    lines = records.tolist()
    text = "".join(lines).encode()
    if set(map(len, lines)) != {sum(widths)} or text.translate(None, b"0123456789.- "):
        return None
    characters = np.frombuffer(text, np.uint8).reshape(len(lines), -1)
    separators = list(b"," * (len(widths) - 1) + b"\n")
    table = np.insert(characters, np.cumsum(widths), separators, axis=1).tobytes()
    cells = pd.read_csv(BytesIO(table), header=None, skipinitialspace=True, low_memory=False)
    return cells if all(kind.kind in "if" for kind in cells.dtypes) else None


def _ghcn(label: str, records: pd.Series) -> Sheet:
    """GHCN-Daily, where a line is a month of one element: 31 values of 5 characters, each followed by three flags."""
    rows = []
    for number, line in records[records.str[17:21].isin(GHCN.columns)].items():
        if len(line.rstrip()) < 266:
            raise HydrokeError(f"{label}, line {number}: a GHCN month is cut short.")
        month = {"station": line[:11], "year": line[11:15], "month": line[15:17], "line": number}
        element = line[17:21]
        for day, start in enumerate(range(21, 269, 8), start=1):
            value, flags = line[start : start + 5], ",".join(line[start + 5 : start + 7].ljust(2))
            if value != "-9999":
                rows.append({**month, "day": day, element: value, f"{element}_ATTRIBUTES": flags})
    if not rows:
        raise HydrokeError(f"{label} holds no rain or temperature.")
    frame = pd.DataFrame(rows).groupby(["station", "year", "month", "day"], as_index=False).first()
    sheet = _of_frame(label, frame.drop(columns="line"))
    return replace(sheet, layout=GHCN, cells=sheet.cells.set_axis(frame["line"]), line_word="line")
