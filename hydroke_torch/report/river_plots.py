"""Figures of the river and of the two models' fits."""

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from hydroke_torch.calibration.objective import OBJECTIVES
from hydroke_torch.report.style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    SKY,
    Plot,
    blank,
    log_scale,
    name_of,
    unit_label,
)
from hydroke_torch.study.calibration import Calibration
from hydroke_torch.study.result import Study, TrainedNetworks


def _flows(run: Calibration | Study) -> tuple[pd.DataFrame, str]:
    flows = run.series[[name for name in COLOURS if name in run.series]].dropna(axis=1, how="all")
    return flows * run.basin.flow_factor, f"Flow, {unit_label(run.basin.flow_unit)}"


def _periods(run: Calibration | Study) -> dict[str, pd.DatetimeIndex]:
    period = run.series["period"]
    scored = {name: period.index[period == name] for name in ("train", "test") if (period == name).any()}
    return scored or {"whole record": period.index}


def _close_up(run: Calibration | Study) -> slice:
    """The test year of median observed flow: typical of the river, and blind to how the models do."""
    days = list(_periods(run).values())[-1]
    years = run.series["observed"][days].groupby((days - days[0]).days // 365)
    means = years.mean()[years.count() >= 300].sort_values()
    first = days[0] + pd.Timedelta(days=365 * (means.index[len(means) // 2] if len(means) else 0))
    return slice(first, first + pd.Timedelta(days=364))


def hydrographs(run: Calibration | Study) -> Plot:
    flows, label = _flows(run)
    spans = {f"{name_of(name)} period": slice(days[0], days[-1]) for name, days in _periods(run).items()}
    spans["A typical year in close-up"] = _close_up(run)
    figure, panels = blank(2.2 * len(spans), len(spans))
    for axes, (title, span) in zip(panels.flat, spans.items(), strict=True):
        for name, flow in flows.loc[span].items():
            width = 1.4 if name == "observed" else 0.8
            axes.plot(flow, color=COLOURS[name], label=name_of(name), linewidth=width)
        axes.set(title=title, ylabel=label, ylim=(0, None), xmargin=0)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator(), show_offset=False))
    panels[0, 0].legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 0.97))
    reading = (
        "The closer a coloured line stays to the black one, the better the model. No fit saw the test period."
    )
    return Plot(figure, "Hydrographs", reading)


def components(run: Calibration | Study) -> Plot:
    year = run.series.loc[_close_up(run)]
    figure, panels = blank(5.6, 3, sharex=True, height_ratios=(1, 2, 1))
    rain, flow, stores = panels.flat
    rain.fill_between(year.index, year["rain"], step="mid", color=SKY, linewidth=0, label="Rain")
    rain.fill_between(
        year.index, year["excess"], step="mid", color=BLUE, linewidth=0, label=name_of("excess", True)
    )
    parts = (year[["baseflow", "surface_flow"]] * run.basin.flow_factor).fillna(0)
    flow.stackplot(
        year.index, parts.T, colors=(GREEN, ORANGE), labels=[name_of(part, True) for part in parts]
    )
    flow.plot(year["observed"] * run.basin.flow_factor, color=COLOURS["observed"], label="Observed")
    for name, colour in (("soil_moisture", GREEN), ("snowpack", GREY)):
        if name in year:
            stores.plot(year[name], color=colour, label=name_of(name))
    for axes, label in zip(panels.flat, ("mm/day", _flows(run)[1], "mm"), strict=True):
        axes.set(ylabel=label, ylim=(0, None), xmargin=0)
        axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 0.95))
    reading = (
        "Rain or meltwater that the soil cannot hold becomes excess, which leaves quickly as surface flow or slowly as "
        "baseflow. These are AWBM's estimates, not measurements."
    )
    return Plot(figure, "AWBM's components", reading)


def flow_duration(run: Calibration | Study) -> Plot:
    (flows, label), periods = _flows(run), _periods(run)
    figure, panels = blank(3.4, 1, len(periods), sharey=True)
    typical = flows.iloc[:, 0][flows.iloc[:, 0] > 0]
    for axes, (period, days) in zip(panels.flat, periods.items(), strict=True):
        for name, flow in flows.loc[days].items():
            ranked = np.sort(flow.dropna())[::-1]
            exceeded = 100 * np.arange(1, len(ranked) + 1) / (len(ranked) + 1)
            axes.plot(exceeded[ranked > 0], ranked[ranked > 0], color=COLOURS[name], label=name_of(name))
        axes.set(
            title=f"{name_of(period)} period", xlabel="Days on which the flow is exceeded, %", xlim=(0, 100)
        )
    if len(typical):
        panels[0, 0].set_ylim(typical.quantile(0.002) / 3, flows.max().max() * 1.5)
        log_scale(panels[0, 0])
    panels[0, 0].set_ylabel(label)
    panels[0, 0].legend()
    reading = "Floods are on the left and droughts on the right. A gap between curves shows which flows a model gets wrong."
    return Plot(figure, "Flow-duration curves", reading)


def convergence(run: Calibration, networks: TrainedNetworks | None) -> Plot:
    figure, panels = blank(3.2, 1, 2 if networks else 1)
    axes = panels[0, 0]
    axes.set(
        title="AWBM: runs of the genetic algorithm",
        xlabel="Generation",
        ylabel=OBJECTIVES[run.settings.objective],
    )
    if run.fit.history is not None:
        for _, history in run.fit.history.groupby("run"):
            axes.plot(history["generation"], history["score"], color=ORANGE, alpha=0.6)
    if networks:
        axes = panels[0, 1]
        for seed, history in networks.history.groupby("seed"):
            look = (
                {"color": BLUE, "zorder": 3}
                if seed == networks.forecaster.central
                else {"color": GREY, "alpha": 0.5}
            )
            axes.plot(history["epoch"], history["loss"], **look)
        axes.set(
            title="Network: the central seed in blue",
            xlabel="Epoch",
            ylabel="Mean squared error, scaled flow",
        )
        log_scale(axes)
    reading = "Each line is one start. Lines that flatten at the same level have found equally good fits."
    return Plot(figure, "Convergence", reading)
