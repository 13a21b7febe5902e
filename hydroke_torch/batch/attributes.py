"""Tables of constant attributes, keyed by basin, as CAMELS and Caravan supply them."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hydroke_torch.batch.listing import NO_FIGURE, read_sheet
from hydroke_torch.errors import HydrokeError
from hydroke_torch.readers.sheet import Sheet
from hydroke_torch.readers.values import decimal_mark, numbers

KEYS = ("gauge_id", "name")
_LABELS = re.compile(r"name|index|(.*_)?id")
_FROM_THE_RECORD = re.compile(
    r"q_?(mean|\d+)|(high|low|zero)_q_.*|runoff_ratio|slope_fdc|baseflow_index.*|bfi|stream_elas|hfd_mean|dis_m3_.*|run_mm_.*"
    r"|(p|pet)_mean.*|aridity.*|frac_snow.*|(p_)?seasonality.*|moisture_index.*|(high|low)_prec_.*"
)
"""Flow signatures and climate indices, which their makers computed over years that are now test years."""


def read_attributes(paths: Sequence[str | Path], names: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of `names`, and notes on what was left out."""
    parts: dict[str, pd.Series] = {}
    words: list[str] = []
    fitted: list[str] = []
    for path in paths:
        sheet = read_sheet(
            path, lambda headers: not set(headers).isdisjoint(KEYS), "a table with a gauge_id or name column"
        )
        key = sheet.headers.index(next(name for name in KEYS if name in sheet.headers))
        lines = _lines_of(sheet, key, names)
        columns = {name: position for position, name in enumerate(sheet.headers) if name and position != key}
        texts = [
            name
            for name, position in columns.items()
            if _LABELS.fullmatch(name) or _is_text(sheet.cells[position])
        ]
        computed = [name for name in columns if _FROM_THE_RECORD.fullmatch(name)]
        used = {name: position for name, position in columns.items() if name not in (*texts, *computed)}
        words, fitted = words + texts, fitted + computed
        decimal = decimal_mark(
            sheet, [sheet.column(position) for position in used.values()], "Write one more decimal."
        )
        for name, position in used.items():
            values = (
                numbers(sheet, position, decimal, missing=NO_FIGURE)[lines].set_axis(lines.index).dropna()
            )
            earlier = parts.get(name, values)
            if (earlier - values).abs().max() > 0:
                raise sheet.error(None, f"its column {name} differs from that of an earlier table.")
            parts[name] = earlier.combine_first(values)
    table = pd.DataFrame(parts, list(names), dtype=float)
    remarks = {
        "These attributes are text or labels, and were not used": words,
        "These attributes were not used, since they are computed from records that include test years": fitted,
        "These basins lack some attributes, and got the mean of the others": list(
            table.index[table.isna().any(axis=1)]
        ),
    }
    return table, [
        f"{remark}: {', '.join(dict.fromkeys(found))}." for remark, found in remarks.items() if found
    ]


def _is_text(cells: pd.Series) -> bool:
    """A stray word among numbers is an error, which `numbers` names."""
    given = cells[~cells.str.fullmatch(r"(?i)|na|nan|n/a|null|none|-")]
    return given.str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").mean() < 0.5


def _plain(name: str) -> str:
    """Spreadsheets drop a gauge number's leading zeros, and Caravan puts its source before it."""
    return re.sub(r"^([a-z]+_)?0*(?=\d+$)", "", name.casefold())


def _lines_of(sheet: Sheet, key: int, names: Sequence[str]) -> pd.Series:
    """The line of each basin that the table has."""
    keys = sheet.cells[key][sheet.cells[key] != ""] if len(sheet.cells) else pd.Series(dtype=object)
    sheet.refuse(keys.duplicated(), keys, "the basin {} is listed twice.")
    exact, similar = dict(zip(keys, keys.index, strict=True)), keys.groupby(keys.map(_plain)).groups
    lines = {}
    for name in names:
        alike = [line for line in similar.get(_plain(name), ()) if _same_source(name, keys[line])]
        if name in exact or len(alike) == 1:
            lines[name] = exact.get(name) or alike[0]
        elif alike:
            raise sheet.error(
                None,
                f"the basin {name} could be any of {', '.join(keys[alike])}. Use its full name in the list.",
            )
    if not lines:
        raise HydrokeError(f"{sheet.label} has none of the list's basins, such as {names[0]}.")
    return pd.Series(lines)


def _same_source(first: str, second: str) -> bool:
    return len({name.casefold().partition("_")[0] for name in (first, second) if "_" in name}) < 2
