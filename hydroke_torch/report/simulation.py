"""A scenario beside its baseline: the table and the figures."""

import calendar
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.experiments.scenario import NETWORK
from hydroke_torch.report.law_section import STATEMENTS, law_names
from hydroke_torch.report.river_plots import draw_duration
from hydroke_torch.report.style import (
    GREY,
    Plot,
    blank,
    colour_of,
    date_axis,
    flow_label,
    listed,
    log_scale,
    unit_label,
)
from hydroke_torch.report.tables import signed, significant
from hydroke_torch.results.simulation import Simulation

_LABELS = {
    "mean_flow": "Mean flow",
    "high_flow": "High flow, exceeded on 5% of days",
    "low_flow": "Low flow, exceeded on 95% of days",
    "flood_flow": "Annual flood, the mean of each year's highest day",
    "peak_flow": "Peak flow",
    "rain": "Rain",
    "et": "Evaporative demand",
}
_SHORT = {
    "mean_flow": "Mean",
    "high_flow": "High",
    "low_flow": "Low",
    "flood_flow": "Annual flood",
    "peak_flow": "Peak",
}
FLOOD_CAUTION = "Take no design flood from these peaks: even models that keep every law mostly underestimate large floods."


def titles(run: Simulation) -> str:
    return run.title if run.models is None else listed(run.models["title"].unique())


def _colour(row: Any) -> str:
    return colour_of(row.model if row.model == NETWORK else row.title)


def _colours(run: Simulation) -> dict[str, str]:
    """Of the first model's two runs."""
    own = colour_of(run.title) if run.models is None else _colour(run.models.iloc[0])
    return {"Baseline": GREY, "Scenario": own}


def _span(values: pd.Series, as_text: Callable[[pd.Series], pd.Series]) -> str:
    least, most = as_text(pd.Series([values.min(skipna=False), values.max(skipna=False)]))
    return least if least == most else f"{least} to {most}"


def side_by_side(run: Simulation) -> pd.DataFrame:
    """A row for each model and one for all: the changes, or with no baseline the flows, and the peak flow."""
    assert run.models is not None
    groups = dict(list(run.models.groupby("title", sort=False)))
    unit, rows = unit_label(run.flow_unit), []
    for title, own in (groups | {"All": run.models} if len(groups) > 1 else groups).items():
        first, quantities = own.iloc[0], own.groupby("quantity", sort=False)
        laws = (law_names(first["broken_laws"]) or "none") if first["laws_tested"] else "not checked"
        row = {
            "Model": title,
            "Broken laws that matter here": "" if own is run.models and len(groups) > 1 else laws,
        }
        for quantity, figures in quantities:
            if run.baseline is not None:
                row[f"{_SHORT[quantity]}, %"] = _span(figures["change"], partial(signed, digits=1))
            if run.baseline is None or quantity == "peak_flow":
                row[f"{_SHORT[quantity]}, {unit}"] = _span(figures["scenario"] * run.flow_factor, significant)
        rows.append(row)
    return pd.DataFrame(rows)


def broken_laws(run: Simulation) -> list[str]:
    """What each law says that some model breaks."""
    broken = set() if run.models is None else set(" ".join(run.models["broken_laws"]).split())
    return [f"The law of {law_names(law)}: {text}" for law, text in STATEMENTS.items() if law in broken]


def models_plot(run: Simulation) -> Plot:
    assert run.models is not None
    names = run.models.drop_duplicates("model").set_index("model")["title"]
    shown, factor = ("scenario", run.flow_factor) if run.baseline is None else ("change", 1)
    figure, panels = blank(1.2 + 0.35 * len(names), 1, len(_SHORT), sharey=True)
    for axes, (quantity, title) in zip(panels.flat, _SHORT.items(), strict=True):
        for row in run.models[run.models["quantity"] == quantity].itertuples():
            look = {"marker": "x" if row.broken_laws else "o", "color": _colour(row)}
            axes.plot(factor * getattr(row, shown), names.index.get_loc(row.model), **look)
        axes.axvline(0, color=GREY, linewidth=0.6)
        label = flow_label(run.flow_unit) if run.baseline is None else "Change, %"
        axes.set(title=title, xlabel=label, ylim=(len(names) - 0.5, -0.5))
    panels[0, 0].set_yticks(range(len(names)), names)
    reading = (
        "Each mark is a model or a seed. A cross is one that breaks a law which matters in this scenario."
    )
    return Plot(figure, "Each model's answer", reading)


def changes(run: Simulation) -> pd.DataFrame:
    table = run.changes.loc[[name for name in _LABELS if name in run.changes.index]]
    is_flow = table.index.to_series().str.endswith("_flow")
    factor = is_flow.map({True: run.flow_factor, False: MEAN_YEAR_DAYS})
    units = is_flow.map({True: unit_label(run.flow_unit), False: "mm/year"})
    shown = pd.DataFrame(
        {
            "Quantity": table.index.to_series().map(_LABELS) + ", " + units,
            "Baseline": significant(table["baseline"] * factor),
            "Scenario": significant(table["scenario"] * factor),
            "Change, %": signed(table["change"], 1),
        }
    )
    return shown[["Quantity", "Scenario"]] if run.baseline is None else shown


def _flows(run: Simulation) -> dict[str, pd.Series]:
    """The first model's, after its warm-up and in the user's unit."""
    return {
        side.capitalize(): table["flow"][table["warmed_up"]] * run.flow_factor
        for side, table in run.sides.items()
    }


def _highest(run: Simulation) -> float:
    return max(flow.max() for flow in _flows(run).values())


def regimes(run: Simulation) -> Plot:
    figure, panels = blank(3.4, 1, 2)
    seasons, durations = panels.flat
    for name, flow in _flows(run).items():
        monthly = flow.groupby(flow.index.month).mean()
        seasons.plot(monthly, "o-", color=_colours(run)[name], label=name, markersize=4)
        draw_duration(durations, flow, color=_colours(run)[name])
    label = flow_label(run.flow_unit)
    seasons.set(title="Mean flow by month", ylabel=label, ylim=(0, None))
    seasons.set_xticks(range(1, 13), [name[0] for name in calendar.month_abbr[1:]])
    seasons.legend()
    durations.set(title="Flow duration", ylabel=label)
    baseline = next(iter(_flows(run).values()))
    if baseline.max() > 0:
        lowest = max(baseline.quantile(0.002), 1e-3 * baseline.mean())
        durations.set_ylim(lowest / 3, 1.5 * _highest(run))
        log_scale(durations)
    reading = "On the right, floods are at the left edge and droughts at the right."
    return Plot(figure, "Seasons and extremes", reading)


def hydrographs(run: Simulation) -> Plot:
    flows = {name: flow.dropna().asfreq("D") for name, flow in _flows(run).items()}
    apart = not next(iter(flows.values())).index.equals(flows["Scenario"].index)
    figure, panels = blank(4.4, 2, sharey=True) if apart else blank(2.8, sharey=True)
    top = 1.05 * _highest(run) or 1
    for axes, (name, flow) in zip(cycle(panels.flat), flows.items()):
        axes.plot(flow, color=_colours(run)[name], label=name, linewidth=0.7, alpha=0.8)
        axes.set(ylabel=flow_label(run.flow_unit), ylim=(0, top), xmargin=0)
        date_axis(axes)
        axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    return Plot(figure, "Hydrographs", f"This is the flow of {run.title}, after its warm-up.")
