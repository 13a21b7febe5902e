"""Lines of text or a worksheet to a sheet: finding the separator, the header and the row of units."""

import re
from collections.abc import Collection, Sequence
from io import StringIO

import numpy as np
import pandas as pd

from hydroke_torch.readers.layouts import Layout
from hydroke_torch.readers.names import DATE_PARTS, QUANTITY, understand
from hydroke_torch.readers.sheet import MAX_COLUMNS, Sheet, as_text, bare, check_size

HEAD_ROWS = 300
WIDE_SPACE, ANY_SPACE = r"\s{2,}|\t", r"\s+(?![\s(\[])(?![^(\[]{0,30}[)\]])"
"""These split text columns. The second leaves a bracketed unit with its name."""
SEPARATORS = (",", ";", "\t", "|", WIDE_SPACE, ANY_SPACE)
_VALUE = re.compile(r"[-+\d\s.,:/T]*\d[-+\d\s.,:/TZ]*|.*\d{4}.*")


def grid_of(label: str, rows: Sequence[Sequence]) -> pd.DataFrame:
    """Ragged rows as text, padded with blanks and numbered from 1."""
    check_size(label, len(rows), width := max(map(len, rows), default=0))
    padded = [[*row, *[""] * (width - len(row))] for row in rows]
    return pd.DataFrame(padded, range(1, len(rows) + 1), dtype=object).apply(as_text)


def split(label: str, lines: list[str], separator: str) -> pd.DataFrame:
    """A row of cells for each line, numbered from 1."""
    if len(separator) > 1:
        return grid_of(label, [re.split(separator, line.strip(), maxsplit=MAX_COLUMNS - 1) for line in lines])
    width = 1 + max(line.count(separator) for line in lines)
    check_size(label, len(lines), width)
    # A quote that is left open would swallow the rows after it.
    closed_cells = rf'(?: *+(?:"(?:[^"]|"")*+"|(?!"))[^{separator}]*+[{separator}])*+'
    left_open = re.compile(closed_cells + r' *"(?:[^"]|"")*+')
    text = "".join(line + '"' * bool('"' in line and left_open.fullmatch(line)) + "\n" for line in lines)
    as_written = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    grid = pd.read_csv(StringIO(text), sep=separator, names=range(width), **as_written)
    return grid.set_axis(range(1, len(grid) + 1))


def _widths(grid: pd.DataFrame) -> np.ndarray:
    """How far each row's last filled cell is."""
    return ((grid.to_numpy() != "") * np.arange(1, grid.shape[1] + 1)).max(axis=1, initial=0)


def _headers(cells: list[str]) -> list[str]:
    headers = [cell.strip().lstrip("#").strip() for cell in cells]
    return headers[1:] if cells[0].strip() == "#" else headers


def _best_header(grid: pd.DataFrame, layout: Layout, named: Collection[str]) -> tuple[tuple, int]:
    """How much the likeliest row looks like the header, and its position. Without one, the first row of data."""
    rows, widths = grid[:HEAD_ROWS].to_numpy().tolist(), _widths(grid[:HEAD_ROWS])
    scores: list[tuple[tuple, int]] = [((0,), 0)]
    for position in np.flatnonzero(widths > 1).tolist():
        cells = rows[position][: widths[position]]
        if layout.header:
            scores.append(((bool(re.fullmatch(layout.first_row, cells[0].strip())),), -position))
            continue
        headers = _headers(cells)
        roles = [understand(header).role for header in headers]
        values = sum(
            role in QUANTITY
            or header.casefold() in named
            or bare(header) in named
            or any(re.fullmatch(own, header, re.I) for own in layout.columns)
            for header, role in zip(headers, roles, strict=True)
        )
        dated, below = any(role in DATE_PARTS for role in roles), widths[position + 1 : position + 6]
        fits = 1 < below.max(initial=0) <= len(headers)
        all_words = not any(map(_VALUE.fullmatch, headers))
        likeness = (dated + bool(values)) * (len(headers) > 1)
        score = (likeness, fits, len(headers) in below, dated, all_words, cells[0][:1] != "#", values)
        scores.append((score, -position))
    score, position = max(scores)
    return score, -position


def sheet_of_lines(label: str, lines: list[str], layout: Layout, named: Collection[str]) -> Sheet | None:
    first = [line[:20_000] for line in lines[:HEAD_ROWS]]
    found = {one: _best_header(split(label, first, one), layout, named) for one in SEPARATORS}
    separator = max(found, key=lambda one: found[one][0])
    if separator == WIDE_SPACE and found[ANY_SPACE] == found[WIDE_SPACE]:
        header = lines[found[separator][1]].strip()
        if re.split(ANY_SPACE, header) == re.split(WIDE_SPACE, header):  # a long number may leave one space
            separator = ANY_SPACE
    return sheet_of_grid(label, split(label, lines, separator), first, layout, named, separator)


def sheet_of_grid(
    label: str,
    grid: pd.DataFrame,
    head: list[str],
    layout: Layout,
    named: Collection[str],
    separator: str = "",
) -> Sheet | None:
    """None if `grid` has no header."""
    score, position = _best_header(grid, layout, named)
    if not score[0]:
        return None
    widths = pd.Series(_widths(grid), grid.index)
    header_row = grid.iloc[position].tolist()[: widths.iloc[position]]
    headers = list(layout.header) or _headers(header_row)
    body = grid.iloc[position + (not layout.header) :]
    body, units = body[widths[body.index] > 0], {}
    in_text_columns = len(separator) > 1 and not layout.header
    if len(body) and not layout.header and not any(_VALUE.fullmatch(cell.strip()) for cell in body.iloc[0]):
        cells = [cell.strip(" #()[]") for cell in body.iloc[0]][: widths[body.index[0]]]
        first = len(headers) - len(cells) if in_text_columns else 0  # text columns leave the date's unit out
        body, units = body[1:], dict(enumerate(cells, first))
    is_comment = body[0].str.match(r"#(?!#)|```").astype(bool)
    is_header_again = (body.iloc[:, : len(header_row)] == header_row).all(axis=1) & (not layout.header)
    body = body[~is_comment & ~is_header_again]

    cells = body.reindex(columns=range(len(headers)), fill_value="")
    preamble, word = "\n".join(head[:position]), "line" if separator else "row"
    sheet = Sheet(label, layout, headers, cells, "\n".join(head), preamble, units, separator, word)
    if body.empty:
        raise sheet.error(None, "there is a header but no rows of data.")
    widths = widths[body.index]
    sheet.refuse(
        (widths > len(headers)) | (widths < len(headers)) & in_text_columns,
        widths,
        f"the count of values, {{}}, does not fit the {len(headers)} column names ({sheet.listing}). "
        "Look for a decimal comma in a comma-separated file, or a blank in text columns.",
    )
    return sheet
