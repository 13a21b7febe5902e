"""A scenario beside its baseline: the table and the figures."""

import calendar
from itertools import cycle

import pandas as pd

from hydroke_torch.basin.periods import MEAN_YEAR_DAYS
from hydroke_torch.report.river_plots import draw_duration
from hydroke_torch.report.style import GREY, RED, Plot, blank, date_axis, flow_label, log_scale, unit_label
from hydroke_torch.report.tables import signed, significant
from hydroke_torch.results.simulation import Simulation

_LABELS = {
    "mean_flow": "Mean flow",
    "high_flow": "High flow, exceeded on 5% of days",
    "low_flow": "Low flow, exceeded on 95% of days",
    "rain": "Rain",
    "et": "Evaporative demand",
}
_COLOURS = {"Baseline": GREY, "Scenario": RED}


def changes(run: Simulation) -> pd.DataFrame:
    table = run.changes
    is_flow = table.index.to_series().str.endswith("_flow")
    factor = is_flow.map({True: run.flow_factor, False: MEAN_YEAR_DAYS})
    units = is_flow.map({True: unit_label(run.flow_unit), False: "mm/year"})
    return pd.DataFrame(
        {
            "Quantity": table.index.to_series().map(_LABELS) + ", " + units,
            "Baseline": significant(table["baseline"] * factor),
            "Scenario": significant(table["scenario"] * factor),
            "Change, %": signed(table["change"], 1),
        }
    )


def _flows(run: Simulation) -> dict[str, pd.Series]:
    return {name: flow for name, (_, flow) in zip(_COLOURS, run.flows().items(), strict=True)}


def regimes(run: Simulation) -> Plot:
    figure, panels = blank(3.4, 1, 2)
    seasons, durations = panels.flat
    for name, flow in _flows(run).items():
        monthly = flow.groupby(flow.index.month).mean()
        seasons.plot(monthly, "o-", color=_COLOURS[name], label=name, markersize=4)
        draw_duration(durations, flow, color=_COLOURS[name])
    label = flow_label(run.flow_unit)
    seasons.set(title="Mean flow by month", ylabel=label, ylim=(0, None))
    seasons.set_xticks(range(1, 13), [name[0] for name in calendar.month_abbr[1:]])
    seasons.legend()
    durations.set(title="Flow duration", ylabel=label)
    baseline = _flows(run)["Baseline"]
    if baseline.max() > 0:
        lowest = max(baseline.quantile(0.002), 1e-3 * baseline.mean())
        durations.set_ylim(lowest / 3, 1.5 * run.flows().max().max())
        log_scale(durations)
    reading = "On the right, floods are at the left edge and droughts at the right."
    return Plot(figure, "Seasons and extremes", reading)


def hydrographs(run: Simulation) -> Plot:
    flows = {name: flow.dropna().asfreq("D") for name, flow in _flows(run).items()}
    apart = not flows["Baseline"].index.equals(flows["Scenario"].index)
    figure, panels = blank(4.4, 2, sharey=True) if apart else blank(2.8, sharey=True)
    top = 1.05 * run.flows().max().max() or 1
    for axes, (name, flow) in zip(cycle(panels.flat), flows.items()):
        axes.plot(flow, color=_COLOURS[name], label=name, linewidth=0.7, alpha=0.8)
        axes.set(ylabel=flow_label(run.flow_unit), ylim=(0, top), xmargin=0)
        date_axis(axes)
        axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    return Plot(figure, "Hydrographs", "Both are the model's flow, after its warm-up.")
