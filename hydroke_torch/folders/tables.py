"""Tables as CSV files that come back with the same values and types, under pandas 2 or 3."""

import csv
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:  # the command imports this package before it knows that it needs pandas
    import pandas as pd

TEXT = "str"
"""The stored name of a text column's type, which pandas 2 calls `object`."""
_CELLS_AT_ONCE = 200_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n", "'")


def write_table(table: "pd.DataFrame", path: Path) -> dict[str, str]:
    """Write a CSV in which a spreadsheet sees no formula. Returns the types that `read_table` needs."""
    table = table.reset_index(drop=table.index.name is None).rename(columns=_escaped)
    types = {column: _type_name(dtype) for column, dtype in table.dtypes.items()}
    table, rows = _with_text_changed(table, types, _escaped), _CELLS_AT_ONCE // max(1, len(types)) + 1
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table.columns)
        columns = [_cells(column) for _, column in table.items()]
        for first in range(0, len(table), rows):
            writer.writerows(zip(*(cells(slice(first, first + rows)) for cells in columns), strict=True))
    return types


def _cells(column: "pd.Series") -> Callable[[slice], Sequence]:
    """Some rows of a column, ready to be written. A missing value is blank."""
    if column.dtype != "float64" or (column.abs() == math.inf).any():  # JSON has no infinity
        return column.astype(str).where(column.notna(), "").tolist().__getitem__
    # orjson finds each number's shortest exact digits twenty times as fast as Python does.
    values = column.to_numpy(copy=True)
    return lambda rows: (
        orjson.dumps(values[rows], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        .decode()
        .replace("null", "")
        .split(",")
    )


def read_table(path: Path, types: dict[str, str], index: str | None) -> "pd.DataFrame":
    """The inverse of `write_table`, but that missing text comes back empty."""
    import pandas as pd

    if not types:
        return pd.DataFrame()
    release = tuple(int(part) for part in pd.__version__.split(".")[:2])
    date_type = "datetime64[s]" if release >= (3, 0) else "datetime64[ns]"  # as a basin's are
    dated = {column: date_type for column, dtype in types.items() if dtype.startswith("datetime")}
    plain = {column: dtype for column, dtype in types.items() if column not in dated}
    blank = {column: [""] for column, dtype in plain.items() if dtype != TEXT}
    exact = {"float_precision": "round_trip"} if release < (3, 1) else {}  # or the last digit could change
    with path.open(encoding="utf-8") as lines:  # turns every line ending into \n, inside cells too
        table = pd.read_csv(lines, dtype=plain, keep_default_na=False, na_values=blank, **exact)
    table = _with_text_changed(table.astype(dated), types, _unescaped)
    table = table.astype({column: str for column, dtype in types.items() if dtype == TEXT})
    table = table.rename(columns=_unescaped)
    return table if index is None else table.set_index(index)


def _type_name(dtype: Any) -> str:
    return TEXT if str(dtype) in ("object", "str", "string") else str(dtype)


def _escaped(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def _unescaped(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) else cell


def _with_text_changed(
    table: "pd.DataFrame", types: dict[str, str], change: Callable[[Any], Any]
) -> "pd.DataFrame":
    table = table.copy()
    for column, dtype in types.items():
        if dtype == TEXT:
            table[column] = table[column].map(change)
    return table
