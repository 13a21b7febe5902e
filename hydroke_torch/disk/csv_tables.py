"""Tables as CSV files that come back with the same values and types, under pandas 2 or 3."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:  # the command imports this package before it knows that it needs pandas
    import pandas as pd

TEXT = "str"
"""The stored name of a text column's type, which pandas 2 calls `object`."""
_CELLS_AT_ONCE = 200_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n", "'")

Cells = Callable[[slice], Sequence[str]]
"""From some rows to their cells, ready to be written. A missing value is blank."""


def write_table(table: "pd.DataFrame", path: Path) -> dict[str, str]:
    """Write a CSV in which a spreadsheet sees no formula. Returns the types that `read_table` needs."""
    table = table.reset_index(drop=table.index.name is None).rename(columns=_escaped)
    types = {column: _type_name(dtype) for column, dtype in table.dtypes.items()}
    rows = _CELLS_AT_ONCE // max(1, len(types)) + 1
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(_lines([map(_quoted, table.columns)]))
        parts: list[Cells] = []
        for are_numbers, group in groupby((column for _, column in table.items()), _holds_numbers):
            columns = list(group)
            parts += [_figures(columns)] if are_numbers else map(_texts, columns)
        for first in range(0, len(table), rows):
            block = [cells_of(slice(first, first + rows)) for cells_of in parts]
            file.write(_lines(zip(*block, strict=True)))
    return types


def _holds_numbers(column: "pd.Series") -> bool:
    """Whether JSON can hold it, which has no infinity."""
    return column.dtype == "float64" and not (abs(column.to_numpy()) == math.inf).any()


def _figures(columns: "list[pd.Series]") -> Cells:
    """Columns of numbers as one piece of each row. orjson finds the shortest exact digits far faster than Python."""
    import numpy as np

    arrays = [column.to_numpy() for column in columns]

    def figures(rows: slice) -> list[str]:
        block = np.ascontiguousarray(np.column_stack([values[rows] for values in arrays]))
        text = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        return text[2:-2].replace("null", "").split("],[")

    return figures


def _texts(column: "pd.Series") -> Cells:
    is_text = _type_name(column.dtype) in (TEXT, "category")
    cells = map(_text_cell, column.to_numpy()) if is_text else column.astype(str).tolist()
    texts = ["" if blank else cell for cell, blank in zip(cells, column.isna().tolist(), strict=True)]
    return lambda rows: texts[rows]


def _lines(rows: Iterable[Iterable[str]]) -> str:
    """The csv module would look at each character of each number, which takes longer than all the rest."""
    return "\n".join([line or '""' for line in map(",".join, rows)]) + "\n"  # an empty line would be skipped


@lru_cache(maxsize=1000, typed=True)
def _text_cell(cell: Any) -> str:
    return _quoted(_escaped(cell))


def _quoted(cell: Any) -> str:
    text = str(cell)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\n]', text) else text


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
    for column, dtype in types.items():
        if column in dated:
            table[column] = table[column].astype(date_type)
        elif dtype == TEXT and any(_unescaped(cell) != cell for cell in table[column].unique()):
            table[column] = table[column].map(_unescaped).astype(str)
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
