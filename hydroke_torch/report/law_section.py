"""A report's section on the laws of water: its sentences, tables and figures."""

import math
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.laws.climate_response import RECORD
from hydroke_torch.laws.experiments import SMALL_STORM_MM
from hydroke_torch.laws.rules import LAWS, SETTLING_DAYS
from hydroke_torch.report.style import (
    BLACK,
    Margins,
    Plot,
    blank,
    capitalised,
    colour_of,
    date_axis,
    flow_label,
    listed,
    log_scale,
    unit_label,
)
from hydroke_torch.report.tables import number, signed, significant
from hydroke_torch.results.physics import Physics

TITLES = {law: law.replace("_", " ").capitalize() for law in LAWS}
STATEMENTS = {
    "causality": "Rain cannot change the flow before it falls.",
    "water_budget": "Over the years, flow is no more than the rain, and not far below what evaporation leaves in the river.",
    "monotonicity": "More rain cannot give less flow.",
    "water_balance": "Added rain cannot add more flow than itself.",
    "large_storms": "A larger storm cannot lose a larger share of its water.",
    "recession": "Without rain or thaw, the river cannot rise.",
    "evaporation": "More evaporation cannot give more flow.",
    "warmth": "Without rain or snow, a warmer week cannot raise the flow.",
}
_BREACHES = {
    "causality": ("a storm of 20 mm changes the flow before it by {}", "{:.2g} mm"),
    "water_budget": ("the flow of the test years is {} of their rain", "{:,.0%}"),
    "monotonicity": ("a storm of 20 mm lowers the flow by {}", "{:,.1f} mm"),
    "water_balance": ("a storm of 20 mm adds {} of flow", "{:,.0f} mm"),
    "large_storms": (
        "100 mm of a larger storm yield {} less flow than 100 mm of a smaller one",
        "{:,.0f} mm",
    ),
    "recession": ("with no rain, the flow rises by {} of its mean", "{:,.1%}"),
    "evaporation": ("10% more PET raises the mean flow by {}", "{:.1%}"),
    "warmth": ("a dry week that is 5 °C warmer raises the flow by {} of its mean", "{:,.1%}"),
}
_UNFIT_FOR = {
    "causality": "forecasts, or any experiment",
    "water_budget": "yields or water balances",
    "monotonicity": "the effect of more or less rain",
    "water_balance": "the effect of more or less rain",
    "large_storms": "storms larger than the usual ones",
    "recession": "droughts and low flows",
    "evaporation": "a warmer or thirstier climate",
    "warmth": "a warmer or thirstier climate",
}
_IN_MM_OF = {"monotonicity": SMALL_STORM_MM, "water_balance": SMALL_STORM_MM, "large_storms": 100}
MOST_SPELLED_OUT = 3
_SIX_LAWS = "Release 0.2.0 checked only six laws, which a model that makes water could keep. Run it again."
SKILL_TITLE = "Test NSE and bias, on weather alone"
MOST_SHARE_DRAWN = 2.0


def titles(laws: Physics) -> dict[str, str]:
    return dict(zip(laws.models["model"], laws.models["title"], strict=True)) | {RECORD: "The record"}


def law_names(laws: str) -> str:
    """Laws with blanks between them, as words."""
    return ", ".join(TITLES[law].lower() for law in laws.split())


def the_laws_of(laws: list[str]) -> str:
    return f"the law{'s' if len(laws) > 1 else ''} of {listed(map(law_names, laws))}"


def next_steps(laws: Physics, is_store_network: bool = False) -> list[str]:
    """For each model that breaks a law: what not to use it for, and what to try."""
    steps = []
    for model, rows in laws.table.groupby("model", sort=False):
        if not (broken := _broken(rows)):
            continue
        who = "the network" if model == "network" else titles(laws)[model]
        uses = ", nor for ".join(dict.fromkeys(_UNFIT_FOR[row.law] for row in broken))
        remedy = "The store network (--network stores) is built to keep the laws."
        if model == "network" and is_store_network:
            remedy = (
                "Look at the worst trial's date, and set it beside a water-balance model that keeps the law."
            )
        steps.append(f"Do not rely on {who} for {uses}. {remedy}")
    return steps


def status(row: Any) -> str:
    if pd.isna(row.holds):
        return "not tested"
    return "holds" if row.holds else "broken"


def _amount(law: str, breach: float) -> str:
    return _BREACHES[law][1].format(breach * _IN_MM_OF.get(law, 1))


def _typical_breach(row: Any) -> str:
    return row.reason or _BREACHES[row.law][0].format(_amount(row.law, row.typical))


def _gravity(row: Any) -> float:
    """How far a typical breach goes beyond the law, as a share. Any breach of the first two laws comes first."""
    if row.law in ("causality", "water_budget"):
        return math.inf
    return row.typical - 1 if row.law == "water_balance" else row.typical


def _broken(rows: pd.DataFrame) -> list[Any]:
    """The rows of broken laws, the gravest first."""
    return sorted((row for row in rows.itertuples() if status(row) == "broken"), key=_gravity, reverse=True)


def detail(row: Any) -> str:
    """What stands beside a law's status: by how much and how often it is broken, and where to see it."""
    if row.reason:
        return f"{capitalised(row.reason)}."
    if not row.broken:
        return ""
    if row.trials == 1:
        return f"In the one trial, {_typical_breach(row)}."
    digits = 2 if row.broken < 0.1 else 0  # so that just under 5% does not read as 5%
    often = f"{row.broken:.{digits}%} of {row.trials:,} trials break it"
    if row.holds:
        often = f"Only {often}"
    elif row.seeds > 1:
        often += f", and {row.seeds_broken} of {row.seeds} seeds fail"
    where = f"{row.date.date()}, seed {row.worst_seed}" if row.seeds > 1 else row.date.date()
    return f"{often}. In a typical breach, {_typical_breach(row)}; in the worst, {_amount(row.law, row.worst)} ({where})."


def count(rows: pd.DataFrame) -> str:
    """For one model's rows, how many laws it breaks, as in "2 of the 6 that could be tested"."""
    tested, broken = rows["holds"].count(), len(_broken(rows))
    if tested == 1:
        return "the only one that could be tested" if broken else "none, but only one could be tested"
    return f"{broken or 'none'} of the {tested}{' that could be tested' if tested < len(LAWS) else ''}"


def sizes(rows: pd.DataFrame) -> list[str]:
    """For one model's rows, sentences on how far it breaks its laws, the gravest first."""
    broken = _broken(rows)
    spelled_out, others = broken[:MOST_SPELLED_OUT], broken[MOST_SPELLED_OUT:]
    sentences = []
    if spelled_out:
        breaches = (f"{_typical_breach(row)} ({law_names(row.law)})" for row in spelled_out)
        sentences.append(f"In a typical breach, {'; '.join(breaches)}.")
    if others:
        sentences.append(f"It also breaks {the_laws_of([row.law for row in others])}.")
    return sentences


def cautions(laws: Physics) -> list[str]:
    return [] if "water_budget" in set(laws.table["law"]) else [_SIX_LAWS]


def opening(laws: Physics) -> list[str]:
    """An item for each model that could be tested."""
    items = cautions(laws)
    for model, rows in laws.table.dropna(subset="holds").groupby("model", sort=False):
        who = "the network" if model == "network" else titles(laws)[model]
        items.append(" ".join([f"Of the laws of water, {who} breaks {count(rows)}.", *sizes(rows)]))
    return items


def skills(models: pd.DataFrame, metrics: pd.DataFrame | None = None) -> list[str]:
    """Each model's NSE and bias on weather alone. Where the page has those in its `metrics`, they are used."""
    on_the_page = (
        {} if metrics is None else {row.model: row for row in metrics.query("period == 'test'").itertuples()}
    )
    cells = []
    for row in models.itertuples():
        own = row if row.on_own_forecasts else on_the_page.get(row.model, row)
        cell = f"{number(own.nse, 3)}, {own.bias:+z,.1f}%"
        if own is row and row.best_nse > row.worst_nse:
            cell += f" (median; seeds' NSE {number(row.worst_nse, 3)} to {number(row.best_nse, 3)})"
        cells.append("–" if pd.isna(row.nse) else cell)
    return cells


def outcome(row: Any) -> str:
    return f"broken in {row.broken:.0%}" if status(row) == "broken" else status(row)


def grid(laws: Physics, metrics: pd.DataFrame | None = None) -> pd.DataFrame:
    """The short form: a row for each law and for the skill, and a column for each model."""
    table = laws.table.assign(cell=list(map(outcome, laws.table.itertuples())))
    table = table.pivot(index="law", columns="model", values="cell")
    table = table.reindex(index=laws.table["law"].unique(), columns=laws.models["model"])
    table.loc[SKILL_TITLE] = skills(laws.models, metrics)
    table = table.rename(index=TITLES, columns=titles(laws))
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
            sentences.append(
                "In these experiments the network is fed its own forecasts in place of past flow."
            )
        if row.highest_possible < row.record_flood:
            share = row.highest_possible / row.record_flood
            sentences.append(
                f"Whatever the weather, the network cannot give more than {share:.0%} of the record flood "
                "(the median over its seeds)."
            )
    return sentences


def _draw_storms(axes: Any, laws: Physics) -> None:
    largest = laws.storms["added_rain"].max()
    axes.plot([0, largest], [0, largest], "--", color=BLACK, label="All of it runs off", zorder=3)
    for model, storms in laws.storms.groupby("model", sort=False):
        spread = storms.groupby("added_rain")["added_flow"].quantile([0.05, 0.5, 0.95]).unstack()
        rain = [0, *spread.index]
        low, middle, high = ([0, *spread[share]] for share in spread)
        colour, title = colour_of(titles(laws)[model]), titles(laws)[model]
        axes.fill_between(rain, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(rain, middle, "o-", color=colour, markersize=4, markevery=slice(1, None), label=title)
    lowest = laws.storms["added_flow"].quantile(0.02)
    axes.set(xlabel="Rain added on one day, mm", ylabel="Flow added over 180 days, mm")
    axes.set_xlim(0, 1.03 * largest)
    axes.set_ylim(min(0, max(lowest, -0.5 * largest)), 1.15 * largest)
    axes.legend(loc="upper left")


def storm_plot(laws: Physics) -> Plot:
    figure, panels = blank(3.5, 1, 2, margins=Margins(right=0.25))
    large, small = panels.flat
    _draw_storms(large, laws)
    large.set_title("Storms of up to three times the wettest day")
    smallest = laws.storms[laws.storms["added_rain"] == laws.storms["added_rain"].iloc[0]]
    for model, own in smallest.groupby("model", sort=False):
        ranked = np.sort(own["added_flow"] / own["added_rain"])
        small.plot(
            np.linspace(0, 1, len(ranked)), ranked, color=colour_of(titles(laws)[model]), linewidth=1.6
        )
    small.axhline(1, linestyle="--", color=BLACK)
    shares = smallest["added_flow"] / smallest["added_rain"]
    small.set(
        title="A storm of 20 mm",
        xlabel="Storm days, from least runoff to most",
        ylabel="Share of it that runs off",
        xlim=(0, 1),
    )
    small.set_ylim(max(min(shares.min(), 0), -1), min(max(shares.max(), 1) + 0.1, MOST_SHARE_DRAWN))
    for axis in (small.xaxis, small.yaxis):
        axis.set_major_formatter("{x:.0%}")
    reading = (
        "On the dashed line, all the added rain runs off. A model above it adds more flow than the rain that was added. "
        "One that falls ever further below it as storms grow loses more of them than a soil would keep. "
        "On the left, lines are medians and bands hold 90% of the trials. Extremes can run off the axes."
    )
    return Plot(figure, "Added flow against added rain", reading)


def _draw_recession(axes: Any, laws: Physics) -> None:
    for (model, seed), run in laws.recessions.groupby(["model", "seed"], sort=False):
        label = titles(laws)[model] if seed == 0 else None
        flow = run["flow"] * laws.flow_factor
        axes.plot(run["date"], flow, color=colour_of(titles(laws)[model]), label=label, alpha=0.8)
    flows = laws.recessions["flow"] * laws.flow_factor
    if flows.min() > 1e-3 * flows.max() > 0:
        log_scale(axes)
    else:
        days = laws.recessions.groupby(["model", "seed"]).cumcount()
        axes.set_ylim(min(flows.min(), 0), 1.3 * flows[days >= SETTLING_DAYS - 1].max() or None)
    axes.set(ylabel=flow_label(laws.flow_unit), xmargin=0)
    date_axis(axes)
    axes.legend(loc="best")


def recession_plot(laws: Physics) -> Plot:
    figure, panels = blank(2.8, margins=Margins(top=0.12, bottom=0.3))
    _draw_recession(panels[0, 0], laws)
    first = laws.recessions["date"].iloc[0].date()
    reading = (
        f"The rain stops on {first} for 180 days. After the first week, every line should only fall. "
        "A network has a line for each seed. If any drought breaks the law, the worst is shown."
    )
    return Plot(figure, "The recession in a drought", reading)
