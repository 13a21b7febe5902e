"""Lines of text or a worksheet to a sheet: finding the separator, the header and the row of units."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from io import BytesIO

import numpy as np
import pandas as pd

from hydroke_torch.readers.agency_formats import Layout
from hydroke_torch.readers.headers import DATE_PARTS, understand
from hydroke_torch.readers.joining import QUANTITY
from hydroke_torch.readers.sheet import MAX_COLUMNS, Sheet, bare, check_size

HEAD_ROWS = 300
WIDE_SPACE, ANY_SPACE = r"\s{2,}|\t", r"\s+(?![\s(\[])(?![^(\[]{0,30}[)\]])"
"""These split text columns. The second leaves a bracketed unit with its name."""
SEPARATORS = (",", ";", "\t", "|", WIDE_SPACE, ANY_SPACE)
_VALUE = re.compile(r"[-+\d\s.,:/T]*\d[-+\d\s.,:/TZ]*|.*\d{4}.*")
_NUMBERS = re.compile(r"(\s*-?[\d.]++(?!-))+\s*")


def grid_of(label: str, rows: Sequence[Sequence]) -> np.ndarray:
    """Ragged rows as text, padded with blanks."""
    check_size(label, len(rows), width := max(map(len, rows), default=0))
    padded = [["" if cell is None else str(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    return np.array(padded, dtype=object).reshape(len(rows), width)


def split(label: str, lines: list[str], separator: str) -> np.ndarray:
    """A row of cells for each line."""
    if len(separator) > 1:
        return grid_of(label, [re.split(separator, line.strip(), maxsplit=MAX_COLUMNS - 1) for line in lines])
    check_size(label, len(lines), 1 + lines[0].count(separator))
    text = "\n".join([*lines, ""])
    if all(lines) and '"' not in text and " " not in text[len(lines[0]) :]:
        with suppress(ValueError):  # numpy takes half as long as pandas, but refuses ragged rows
            return np.loadtxt(lines, dtype=object, comments=None, delimiter=separator, ndmin=2)
    check_size(label, len(lines), width := 1 + max(line.count(separator) for line in lines))
    if '"' in text:  # a quote that is left open would swallow the rows after it
        closed_cells = rf'(?: *+(?:"(?:[^"]|"")*+"|(?!"))[^{separator}]*+[{separator}])*+'
        left_open = re.compile(closed_cells + r' *"(?:[^"]|"")*+')
        text = "".join(f'{line}"\n' if left_open.fullmatch(line) else f"{line}\n" for line in lines)
    as_written = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    return pd.read_csv(BytesIO(text.encode()), sep=separator, names=range(width), **as_written).to_numpy()


def _widths(grid: np.ndarray) -> np.ndarray:
    """How far each row's last filled cell is."""
    return ((grid != "") * np.arange(1, grid.shape[1] + 1)).max(axis=1, initial=0)


def _headers(cells: list[str]) -> list[str]:
    headers = [cell.strip().lstrip("#").strip() for cell in cells]
    return headers[1:] if cells[0].strip() == "#" else headers


def _best_header(grid: np.ndarray, layout: Layout, named: Collection[str]) -> tuple[tuple, int]:
    """How much the likeliest row looks like the header, and its position. Without one, the first row of data."""
    rows, widths = grid.tolist(), _widths(grid)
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
        likeness = [dated, values > 0].count(True) if len(headers) > 1 else 0
        score = (likeness, fits, len(headers) in below, dated, all_words, cells[0][:1] != "#", values)
        scores.append((score, -position))
    score, position = max(scores)
    return score, -position


def head_of(lines: list[str]) -> list[str]:
    """The first lines, as far as they have words, and a few more."""
    worded = [n for n, line in enumerate(lines[:HEAD_ROWS]) if line.lower() != line.upper()]
    return [line[:20_000] for line in lines[: max(worded, default=0) + 12]]


def sheet_of_lines(label: str, lines: list[str], layout: Layout, named: Collection[str]) -> Sheet | None:
    head = head_of(lines)
    used = [one for one in SEPARATORS if len(one) > 1 or any(one in line for line in head)]
    found = {one: _best_header(split(label, head, one), layout, named) for one in used}
    separator = max(found, key=lambda one: found[one][0])
    if separator == WIDE_SPACE and found[ANY_SPACE] == found[WIDE_SPACE]:  # a long number may leave one space
        header = lines[found[separator][1]].strip()
        if re.split(ANY_SPACE, header) == re.split(WIDE_SPACE, header) or _NUMBERS.fullmatch(head[-1]):
            separator = ANY_SPACE
    return sheet_of_grid(label, split(label, lines, separator), head, layout, named, separator)


def sheet_of_grid(
    label: str, grid: np.ndarray, head: list[str], layout: Layout, named: Collection[str], separator: str = ""
) -> Sheet | None:
    """The sheet in a `grid` of text, or None if it has no header."""
    score, position = _best_header(grid[: len(head)], layout, named)
    if not score[0]:
        return None
    widths = _widths(grid)
    header_row = grid[position, : widths[position]].tolist()
    headers = list(layout.header) or _headers(header_row)
    rows, units = np.flatnonzero(widths > 0), {}
    first_row = position if layout.header else position + 1
    rows = rows[rows >= first_row]
    in_text_columns = len(separator) > 1 and not layout.header
    if len(rows) and not layout.header and not any(_VALUE.fullmatch(cell.strip()) for cell in grid[rows[0]]):
        below = grid[rows[0], : widths[rows[0]]].tolist()
        below = re.split(r"(?<=[)\]])\s+(?=[(\[])|\t", "\t".join(below)) if in_text_columns else below
        first = len(headers) - len(below) if in_text_columns else 0  # text columns leave the date's unit out
        rows, units = rows[1:], dict(enumerate((cell.strip(" #()[]") for cell in below), first))
    starts = grid[rows, 0].astype("U3")
    is_skipped = (np.char.startswith(starts, "#") & ~np.char.startswith(starts, "##")) | (starts == "```")
    if not layout.header:  # files that were pasted together repeat their header
        for n in np.flatnonzero(starts == header_row[0][:3]):
            is_skipped[n] |= grid[rows[n], : len(header_row)].tolist() == header_row
    rows = rows[~is_skipped]

    cells = pd.DataFrame(grid[rows], rows + 1, dtype=object, copy=False)
    cells = cells.reindex(columns=range(len(headers)), fill_value="")
    preamble = "\n".join(head[:position])
    word = "line" if separator else "row"
    sheet = Sheet(label, layout, headers, cells, "\n".join(head), preamble, units, separator, word)
    if cells.empty:
        raise sheet.error(None, "there is a header but no rows of data.")
    counts = pd.Series(widths[rows], cells.index)
    sheet.refuse(
        counts != len(headers) if in_text_columns else counts > len(headers),
        counts,
        f"the count of values, {{}}, does not fit the {len(headers)} column names ({sheet.listing}). "
        "Look for a decimal comma in a comma-separated file, or a blank in text columns.",
    )
    return sheet
