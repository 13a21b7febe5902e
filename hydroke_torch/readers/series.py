"""A table of measured series, which need not be daily."""

from pathlib import Path

import pandas as pd

from hydroke_torch.data.codes import negative_codes
from hydroke_torch.readers import values
from hydroke_torch.readers.dates import date_columns, read_dates
from hydroke_torch.readers.files import open_source


def read_series(path: str | Path, decimal: str | None = None, time_zone: str | None = None) -> pd.DataFrame:
    """Every column beside the dates, under its own header and in its own unit."""
    sheet = open_source(path)[0]
    parts = date_columns(sheet)
    days = read_dates(sheet, parts, time_zone, [])
    sheet.refuse(days.duplicated(), days.dt.date, "{} comes twice. Give one row for each day.")
    positions = [n for n, header in enumerate(sheet.headers) if header and n not in parts.values()]
    if not positions:
        raise sheet.error(None, "there is no column beside the dates.")
    mark = decimal or values.decimal_mark(sheet, [sheet.column(n) for n in positions])
    series = [values.numbers(sheet, n, mark).rename(sheet.headers[n]) for n in positions]
    series = [one.mask(negative_codes(one, "series")) for one in series]
    return pd.concat(series, axis=1).set_index(pd.DatetimeIndex(days))
