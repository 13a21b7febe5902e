"""The store experiments in sentences and tables. Effects are in millimetres of the storm."""

from __future__ import annotations

from typing import Any

import pandas as pd

from hydroke_torch.report.words import listed
from hydroke_torch.results.stores import Stores
from hydroke_torch.stores.rules import FLOORS
from hydroke_torch.stores.wording import STORE_TITLES, behaviour, millimetres, shortfall, span, uncertainty

BEHAVIOURS = {
    "slow": "A storm still feeds the river weeks later.",
    "soil": "A storm yields more when the ground is wet.",
    "snow": "What falls in the cold waits for the thaw.",
}


def titles(stores: Stores) -> dict[str, str]:
    return dict(zip(stores.models["model"], stores.models["title"], strict=True))


def status(row: Any) -> str:
    return "not tested" if pd.isna(row.present) else "present" if row.present else "not shown"


def detail(row: Any, storm_mm: float) -> str:
    """What stands beside the status in a table."""
    if pd.isna(row.present):
        return f"{row.reason[:1].upper()}{row.reason[1:]}."
    sentences = [f"{millimetres(row.effect, storm_mm)} mm ({uncertainty(row, storm_mm)})."]
    if not row.present:
        sentences.append(f"But {shortfall(row, storm_mm)}.")
    if row.marginal:
        sentences.append("This is marginal.")
    return " ".join(sentences)


def floor(store: str, storm_mm: float) -> str:
    return millimetres(FLOORS[store], storm_mm)


def untested(rows: pd.DataFrame, who: str) -> list[str]:
    """For one model's rows, a sentence for each reason that some of its stores were not tested."""
    sentences = []
    for reason, same in rows[rows["present"].isna()].groupby("reason", sort=False):
        names = listed((f"the {STORE_TITLES[store].lower()}" for store in same["store"]), "or")
        sentences.append(
            f"{who} was not tested for {'any store' if len(same) == len(rows) else names}: {reason}."
        )
    return sentences


def opening(stores: Stores) -> list[str]:
    """Of the first model, for a result of `check_stores`."""
    rows = stores.table[stores.table["model"] == stores.models["model"].iloc[0]]
    tested = rows.dropna(subset="present").itertuples()
    return [finding(row, stores.storm_mm, "present") for row in tested] + untested(
        rows, stores.models["title"].iloc[0]
    )


def finding(row: Any, storm_mm: float, word: str, beside: str = "") -> str:
    """The result of a store that was tested. `word` is for one that is present, and `beside` ends the measurement."""
    title, measured = STORE_TITLES[row.store], behaviour(row, storm_mm) + beside
    if row.present:
        return f"{title}: {word}{', but marginal' if row.marginal else ''}. {measured}."
    return f"{title}: not shown. {measured}. But {shortfall(row, storm_mm)}."


def grid(stores: Stores) -> pd.DataFrame:
    """The short form: a row for each store and a column for each model."""
    cells = [
        status(row)
        if pd.isna(row.present)
        else f"{status(row)}, {millimetres(row.effect, stores.storm_mm)} mm"
        for row in stores.table.itertuples()
    ]
    table = stores.table.assign(cell=cells).pivot(index="store", columns="model", values="cell")
    table = table.reindex(index=STORE_TITLES, columns=stores.models["model"])
    table = table.rename(index=STORE_TITLES, columns=titles(stores))
    return table.rename_axis(index=f"Of a storm of {stores.storm_mm:.0f} mm", columns=None).reset_index(
        allow_duplicates=True
    )


def in_full(stores: Stores) -> pd.DataFrame:
    """A row for each model and store."""
    size, names = stores.storm_mm, titles(stores)
    rows = []
    for row in stores.table.itertuples():
        figures = ["–"] * 3
        if row.seeds_tested:
            seeds = span(row.least, row.most, size) if row.seeds_tested > 1 else "–"
            figures = [millimetres(row.effect, size), span(row.low, row.high, size), seeds]
        result = status(row) + (", marginal" if row.marginal else "")
        rows.append((names[row.model], STORE_TITLES[row.store], result, *figures))
    effect = f"Effect, mm of {size:.0f}"
    return pd.DataFrame(
        rows, columns=["Model", "Store", "Result", effect, "90% interval", "Range over seeds"]
    )
