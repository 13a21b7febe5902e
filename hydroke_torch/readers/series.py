"""A table of measured series, which need not be daily."""

from pathlib import Path

import pandas as pd

from hydroke_torch.readers import dates, values
from hydroke_torch.readers.columns import date_columns
from hydroke_torch.readers.files import open_source


def read_series(path: str | Path, decimal: str | None = None) -> pd.DataFrame:
    """Every column beside the dates, under its own header and in its own unit."""
    sheet = open_source(path, ())[0]
    parts = date_columns(sheet, ())
    text = {role: sheet.column(position) for role, position in parts.items()}
    days = dates.from_text(sheet, text["date"], []) if "date" in text else dates.from_parts(sheet, text)
    sheet.refuse(days.duplicated(), days.astype("str"), "{} comes twice. Give one row for each day.")
    columns = [
        (header, sheet.column(n))
        for n, header in enumerate(sheet.headers)
        if header and n not in parts.values()
    ]
    if not columns:
        raise sheet.error(None, "there is no column beside the dates.")
    mark = decimal or values.decimal_mark(sheet, [cells for _, cells in columns])
    series = [
        values.numbers(sheet, header, cells, mark, trace=False).rename(header) for header, cells in columns
    ]
    return pd.concat(series, axis=1).set_index(pd.DatetimeIndex(days))
