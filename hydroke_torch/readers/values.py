"""A sheet's numbers: decimal marks, and words that stand for a value or for none."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hydroke_torch.readers.sheet import Sheet, is_typed

# From ice on, these are the USGS's reasons for a day without a value.
_MISSING = r"|na|n/a|#n/a|#nv|nan|<na>|null|none|missing|m|-+|–|—|\*+|ice|eqp|bkw|dis|fld|mnt|pr|rat|ssn"
ZERO_WORDS = {"rain": ("t", "tr", "trace", "dry"), "flow": ("dry", "zfl")}
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{0}\d{{3}})+(?:\{1}\d*)?"


def decimal_mark(
    sheet: Sheet, columns: list[pd.Series], advice: str = "Give --decimal . or --decimal ,"
) -> str:
    """The file's decimal mark, settled by the numbers that can be read in one way only."""
    if not (columns := [cells for cells in columns if not is_typed(cells)]):
        return "."
    text = pd.concat(columns)
    text = text[text.str.fullmatch(r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?")]
    grouped = sheet.separator == "\t" and all(text.str.fullmatch(p).any() for p in (r"\d{3}", r"\d+\.\d\d0"))
    if sheet.separator != ";" and not grouped and not text.str.contains(",", regex=False).any():
        return "."
    last = text.str.replace(r"[^.,]", "", regex=True).str[-1:]
    thousands = text.str.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
    repeated = text.str.fullmatch(r"\d+(\.\d{3}){2,}|\d+(,\d{3}){2,}")
    votes = [*last[(last != "") & ~thousands & ~repeated], *last[repeated].map({".": ",", ",": "."})]
    if votes:
        return max(".,", key=votes.count)
    if sheet.separator == ";" and not text.str.fullmatch(r"\d{3}").any():
        return "," if (last == ",").any() else "."
    sheet.refuse(thousands, text, f"{{}} could have a decimal mark or a thousands separator. {advice}")
    return "."


def numbers(
    sheet: Sheet,
    position: int,
    decimal: str,
    zero: Collection[str] = (),
    missing: Collection[str | float] = (),
    advice: str = "",
) -> pd.Series:
    """NaN for a blank, a word for missing and the user's `missing` codes. The words in `zero` are 0."""
    cells, codes = sheet.column(position), pd.Series([str(code).lower() for code in missing], dtype=object)
    problem = f"{{}} in column {sheet.headers[position]!r} is not a number"
    if cells.dtype.kind in "iuf":
        values = _widened(cells)
        sheet.refuse(np.isinf(values), values, f"{problem}.")
    else:
        plain = sheet.text(position).str.lower().str.replace("−", "-")
        plain = plain.mask(plain.isin(codes), "").mask(lambda text: text.isin(zero), "0")
        values = pd.to_numeric(_with_decimal_point(plain, decimal), errors="coerce").astype(float)
        doubtful = ~np.isfinite(values.to_numpy())
        problem += " with a decimal comma" * (decimal == ",") + f". {advice}".rstrip()
        sheet.refuse(~plain[doubtful].str.fullmatch(_MISSING), cells[doubtful], problem)
    return values.mask(values.isin(pd.to_numeric(codes.str.replace(",", "."), errors="coerce")))


def _with_decimal_point(text: pd.Series, decimal: str) -> pd.Series:
    if decimal == "." and not text.str.contains("[, ']").any():
        return text
    group = "," if decimal == "." else "."
    text = text.str.replace(r"(?<=\d)[ '](?=\d{3}\b)", "", regex=True)
    text = text.mask(text.str.fullmatch(_GROUPED.format(group, decimal)), text.str.replace(group, ""))
    return text.str.replace(group, "?").str.replace(decimal, ".")


def _widened(cells: pd.Series) -> pd.Series:
    """As float64. A float32 of 0.1 stands for 0.1, and not for 0.10000000149."""
    values = exact = cells.astype(float)
    if cells.dtype == np.float32:
        for decimals in range(12, -1, -1):
            values = values.mask(exact.round(decimals).astype(np.float32) == cells, exact.round(decimals))
    return values
