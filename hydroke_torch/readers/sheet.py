"""A table with its header found, whatever it came from, and the numbers in its cells."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np
import pandas as pd

from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.agency_formats import Layout
from hydroke_torch.readers.headers import understand

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_000_000, 1000, 20_000_000
# From ice on, these are the USGS's reasons for a day without a value.
_MISSING = r"|na|n/a|#n/a|#nv|nan|<na>|null|none|missing|m|-+|–|—|\*+|ice|eqp|bkw|dis|fld|mnt|pr|rat|ssn"
ZERO_WORDS = {"rain": ("t", "tr", "trace", "dry"), "flow": ("dry", "zfl")}
NAME_THE_CODE = "If it marks a missing day, give --missing."
_FIGURE = r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:\{0}\d{{3}})+(?:\{1}\d*)?"


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table of `cells` by line number, with a column for each of `headers`. A DataFrame's keep their types.

    `head` is the file's first lines, and `preamble` those of them that are above the header.
    `label` goes into notes, so `path` keeps the folders that it has lost, for errors and FILE:HEADER.
    """

    label: str
    layout: Layout
    headers: list[str]
    cells: pd.DataFrame
    head: str = ""
    preamble: str = ""
    units: dict[int, str] = field(default_factory=dict)
    separator: str = ""
    line_word: str = "line"
    path: str = ""
    _texts: dict[int, pd.Series] = field(default_factory=dict, init=False)

    def error(self, line: int | None, problem: str) -> HydrokeError:
        where = "" if line is None else f", {self.line_word} {line}"
        return HydrokeError(f"{self.path or self.label}{where}: {problem}")

    def refuse(self, bad: pd.Series, cells: pd.Series, problem: str) -> None:
        """Raise for the first `bad` row. {} in `problem` stands for its cell."""
        if bad.any():
            first = int(bad.to_numpy().argmax())
            raise self.error(bad.index[first], problem.replace("{}", repr(str(cells.iloc[first])[:40]), 1))

    def text(self, position: int) -> pd.Series:
        if position not in self._texts:
            cells = self.cells[position]
            if not self.separator:
                cells = cells.astype(object).mask(cells.isna(), "").astype(str).astype(object)
            is_tidy = (whole := joined(cells)).isascii() and whole.split(maxsplit=1) == [whole]
            self._texts[position] = cells if is_tidy else cells.str.normalize("NFKC").str.strip()
        return self._texts[position]

    def column(self, position: int) -> pd.Series:
        """Numbers and dates as they are, and anything else as tidy text."""
        return self.cells[position] if is_typed(self.cells[position]) else self.text(position)

    def top(self, position: int) -> list[str]:
        """A column's first cells, which show what it holds."""
        return ["" if pd.isna(cell) else str(cell).strip() for cell in self.cells[position].iloc[:20]]

    def with_role(self, *roles: str) -> list[int]:
        return [n for n, header in enumerate(self.headers) if understand(header).role in roles]

    def named(self, names: Collection[str]) -> list[int]:
        """The columns that `names` mean: a header, with or without its brackets, or FILE:HEADER."""
        wanted = {meant_for(self.path or self.label, name).casefold() for name in names} - {""}
        return [n for n, header in enumerate(self.headers) if wanted & {header.casefold(), bare(header)}]

    @property
    def listing(self) -> str:
        return ", ".join(header[:40] for header in self.headers[:20] if header)


def meant_for(label: str, option: str) -> str:
    """`option` without the FILE: that ties it to the file `label`. Any other is left as it is."""
    for colon in re.finditer(":", option):
        parts = PurePath(option[: colon.start()]).parts
        if parts and PurePath(re.sub(r" \([^/\\]*\)$", "", label)).parts[-len(parts) :] == parts:
            return option[colon.end() :].strip()
    return option


def bare(header: str) -> str:
    return re.sub(r"\s*[(\[].*", "", header).casefold()


def is_typed(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iufM"


def joined(cells: pd.Series) -> str:
    """All cells as one text. A look at it shows that a step would change no cell, in a fraction of the step's time."""
    return "".join(cells.tolist())


def check_size(label: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise HydrokeError(
            f"{label} is too large for a daily record. The limits are {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def decimal_mark(sheet: Sheet, positions: list[int], advice: str = "Give --decimal . or --decimal ,") -> str:
    """The file's decimal mark, settled by the numbers that can be read in one way only."""
    columns = [sheet.text(n) for n in positions if not is_typed(sheet.cells[n])]
    if not columns or (sheet.separator not in (";", "\t") and "," not in "".join(map(joined, columns))):
        return "."
    text = pd.concat(columns).drop_duplicates()
    text = text[text.str.fullmatch(_FIGURE)]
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
    """A column as floats: NaN for a blank, a word for missing and the `missing` codes, and 0 for the words in `zero`."""
    cells, codes = sheet.column(position), [str(code).lower() for code in missing]
    problem = f"{{}} in column {sheet.headers[position]!r} is not a number"
    if cells.dtype.kind in "iuf":
        # By way of text, float32's 0.1 stays 0.1.
        values = (cells.astype(str) if cells.dtype == np.float32 else cells).astype(float)
        sheet.refuse(np.isinf(values), values, f"{problem}.")
    else:
        places, distinct = pd.factorize(sheet.text(position).to_numpy())
        figures = pd.to_numeric(distinct, errors="coerce").astype(float)
        if (odd := ~np.isfinite(figures) | (decimal == ",")).any():
            plain = pd.Series(distinct[odd], dtype=object).str.lower().str.replace("−", "-")
            plain = plain.mask(plain.isin(codes), "").mask(lambda text: text.isin(zero), "0")
            figures[odd] = pd.to_numeric(_with_decimal_point(plain, decimal), errors="coerce").astype(float)
            odd[odd] = ~np.isfinite(figures[odd]) & ~plain.str.fullmatch(_MISSING).to_numpy(bool)
            problem += " with a decimal comma" if decimal == "," else ""
            sheet.refuse(pd.Series(odd[places], cells.index), cells, f"{problem}. {advice}".rstrip())
        values = pd.Series(figures[places], cells.index)
    coded = pd.to_numeric([code.replace(",", ".").replace("−", "-") for code in codes], errors="coerce")
    return values.mask(values.isin(coded)) if codes else values


def _with_decimal_point(text: pd.Series, decimal: str) -> pd.Series:
    group = "," if decimal == "." else "."
    text = text.str.replace(r"(?<=\d)[ '](?=\d{3}\b)", "", regex=True)
    text = text.mask(text.str.fullmatch(_GROUPED.format(group, decimal)), text.str.replace(group, ""))
    return text.str.replace(group, "?").str.replace(decimal, ".")


def is_text(sheet: Sheet, position: int, missing: Collection[str] = ()) -> bool:
    """Whether a column holds words. A stray one among numbers is an error, which `numbers` names."""
    cells = sheet.text(position).str.lower()
    given = cells[~cells.str.fullmatch(_MISSING) & ~cells.isin([code.lower() for code in missing])]
    return not given.str.fullmatch(f"{_FIGURE}|[-+]?inf").mean() >= 0.5
