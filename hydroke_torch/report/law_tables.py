"""The laws of water in sentences and tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from hydroke_torch.analysis.laws.climate import RECORD
from hydroke_torch.analysis.laws.rules import LAWS
from hydroke_torch.report.answer import listed
from hydroke_torch.report.style import unit_label
from hydroke_torch.report.tables import number, signed, significant

if TYPE_CHECKING:
    from hydroke_torch.study.physics import Physics

TITLES = {law: law.replace("_", " ").capitalize() for law in LAWS}
STATEMENTS = {
    "causality": "Rain cannot change the flow before it falls.",
    "monotonicity": "More rain cannot give less flow.",
    "water_balance": "No more water can leave than fell.",
    "large_storms": "A larger storm cannot lose a larger share of its water.",
    "recession": "Without rain or thaw, the river cannot rise.",
    "evaporation": "More evaporation cannot give more flow.",
}
_BREACHES = {
    "causality": ("flow before the storm changes by {}", "{:.2g} mm"),
    "monotonicity": ("flow falls by {} of the added rain", "{:,.0%}"),
    "water_balance": ("the added flow is {} of the added rain", "{:,.0%}"),
    "large_storms": ("the share that runs off falls by {} of the storm", "{:,.0%}"),
    "recession": ("flow rises by {} of its mean", "{:,.1%}"),
    "evaporation": ("mean flow rises by {}", "{:.1%}"),
}


def titles(laws: Physics) -> dict[str, str]:
    return dict(zip(laws.models["model"], laws.models["title"], strict=True)) | {RECORD: "The record"}


def status(row: Any) -> str:
    return "not tested" if pd.isna(row.holds) else "holds" if row.holds else "broken"


def detail(row: Any) -> str:
    """How often and by how much, and where to see it."""
    if pd.isna(row.holds):
        return f"{row.reason[:1].upper()}{row.reason[1:]}."
    if not row.broken:
        return ""
    phrase, form = _BREACHES[row.law]
    often = f"{'Only ' * bool(row.holds)}{row.broken:.{1 if row.broken < 0.1 else 0}%} of {row.trials:,} trials break it"
    seeds = f", and {row.seeds_broken} of {row.seeds} seeds fail" if row.seeds > 1 and not row.holds else ""
    if row.trials == 1:
        return f"In the one trial, {phrase.format(form.format(row.worst))}."
    where = f"{row.date.date()}" + f", seed {row.worst_seed}" * (row.seeds > 1)
    typical = phrase.format(form.format(row.typical))
    return (
        f"{often}{seeds}. In a typical breach, {typical}; in the worst, {form.format(row.worst)} ({where})."
    )


def breaches(laws: Physics) -> list[str]:
    """A line for each law that a model breaks, or could not be tested on."""
    names = titles(laws)
    return [
        f"{TITLES[row.law]} ({names[row.model]}): {status(row)}. {detail(row)}"
        for row in laws.table.itertuples()
        if status(row) != "holds"
    ]


def opening(laws: Physics) -> list[str]:
    sentences = []
    for model, rows in laws.table.dropna(subset="holds").groupby("model", sort=False):
        who = "The network" if model == "network" else titles(laws)[model]
        broken = [TITLES[law].lower() for law in rows["law"][~rows["holds"]]]
        tested = f"of the {len(rows)} laws of water that were tested"
        sentences.append(
            f"{who} breaks {len(broken)} {tested}: {listed(broken)}."
            if broken
            else f"{who} breaks none {tested}."
        )
    return sentences


def grid(laws: Physics) -> pd.DataFrame:
    """The short form: a row for each law and a column for each model."""
    cells = [
        status(row) + f" in {row.broken:.0%}" * (status(row) == "broken") for row in laws.table.itertuples()
    ]
    table = laws.table.assign(cell=cells).pivot(index="law", columns="model", values="cell")
    table = table.reindex(index=LAWS, columns=laws.models["model"]).rename(index=TITLES, columns=titles(laws))
    return table.rename_axis(index="Law", columns=None).reset_index(allow_duplicates=True)


def climate(laws: Physics) -> pd.DataFrame:
    table = laws.climate
    ends = " (" + signed(table["low"], 0) + " to " + signed(table["high"], 0) + ")"
    cells = signed(table["change"], 0) + ends.where(table["high"] > table["low"], "")
    wide = table.assign(cell=cells).pivot_table("cell", ["scenario", "flow"], "model", "first", sort=False)
    wide = wide.fillna("–").rename(columns=lambda model: f"{titles(laws)[model]}, %")
    return wide.rename_axis(index=["Change", "Flow"], columns=None).reset_index(allow_duplicates=True)


def limits(laws: Physics) -> pd.DataFrame:
    table, unit = laws.models, unit_label(laws.flow_unit)
    flows = {
        f"Highest flow that it can give, {unit}": "highest_possible",
        "Highest in the added storms": "highest_reached",
        "Record flood": "record_flood",
    }
    columns = {
        title: significant(table[name] * laws.flow_factor).where(table[name].notna(), "–")
        for title, name in flows.items()
    }
    return pd.DataFrame({"Model": table["title"], **columns})


def remarks(laws: Physics) -> list[str]:
    sentences = []
    for row in laws.models.itertuples():
        if row.on_own_forecasts and pd.notna(row.nse):
            seeds = f" (seeds {number(row.worst_nse)} to {number(row.best_nse)})" * (
                row.best_nse > row.worst_nse
            )
            sentences.append(
                f"In these experiments the network is fed its own forecasts in place of past flow. Run that way, its test NSE is "
                f"{number(row.nse)}{seeds} and its volume bias {row.bias:+,.0f}%."
            )
        if row.highest_possible < row.record_flood:
            share = row.highest_possible / row.record_flood
            sentences.append(
                f"Whatever the weather, the network cannot give more than {share:.0%} of the record flood "
                "(the median over its seeds)."
            )
    return sentences
