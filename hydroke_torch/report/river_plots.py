"""Figures of the river and of the two models' fits."""

from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.calibration.objective import OBJECTIVES
from hydroke_torch.models.model import WaterBalanceModel
from hydroke_torch.report.style import (
    BLACK,
    BLUE,
    GREY,
    SKY,
    Margins,
    Plot,
    blank,
    colour_of,
    date_axis,
    flow_label,
    log_scale,
    name_of,
    unit_label,
)
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Modelled, series_of
from hydroke_torch.results.study import Study, TrainedNetworks


def _flows(run: Modelled) -> list[tuple[str, str, pd.Series]]:
    """Each flow's label, colour and values in the user's unit."""
    labels = {"observed": "Observed"} | {one.model.name: one.model.title for one in run.calibrations[:1]}
    known = series_of(run).dropna(axis=1, how="all")
    return [
        (label, colour_of(label), known[column] * run.unit[1])
        for column, label in (labels | {"network": "Network"}).items()
        if column in known
    ]


def _periods(run: Modelled) -> dict[str, pd.DatetimeIndex]:
    period = series_of(run)["period"]
    scored = {name: period.index[period == name] for name in ("train", "test") if (period == name).any()}
    return scored or {"whole record": period.index}


def close_up(run: Modelled) -> slice:
    *_, last_period = _periods(run).values()
    return typical_year(series_of(run)["observed"][last_period])


def typical_year(observed: pd.Series) -> slice:
    """The year of median observed flow: typical of the river, and blind to how the models do."""
    days = observed.index
    years = observed.groupby((days - days[0]).days // 365)
    means = years.mean()[years.count() >= 300].sort_values()
    median_year = means.index[len(means) // 2] if len(means) else 0
    first = days[0] + pd.Timedelta(days=365 * median_year)
    return slice(first, first + pd.Timedelta(days=364))


def draw_flows(axes: Any, run: Modelled, span: slice) -> None:
    for label, colour, flow in _flows(run):
        axes.plot(flow.loc[span], color=colour, label=label, linewidth=1.4 if label == "Observed" else 0.8)
    axes.set(ylabel=flow_label(run.unit[0]), ylim=(0, None), xmargin=0)
    date_axis(axes)


def hydrographs(run: Modelled) -> Plot:
    spans = {f"{name_of(name)} period": slice(days[0], days[-1]) for name, days in _periods(run).items()}
    spans["A typical year in close-up"] = close_up(run)
    figure, panels = blank(2.2 * len(spans), len(spans), margins=Margins(bottom=0.3))
    for axes, (title, span) in zip(panels.flat, spans.items(), strict=True):
        draw_flows(axes, run, span)
        axes.set_title(title)
    panels[0, 0].legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 0.97))
    reading = "The closer a coloured line stays to the black one, the better the model."
    if run.test is not None and not isinstance(run, Examination):
        reading += " No fit saw the test period."
    return Plot(figure, "Hydrographs", reading)


def observed_against_simulated(run: Modelled) -> Plot:
    (_, _, observed), *models = _flows(run)
    *_, (period, days) = _periods(run).items()
    margins = Margins(across=0.4)
    figure, panels = blank(3.8, 1, len(models), 0.6 + 4.7 * len(models), margins, sharex=True, sharey=True)
    top = 1.05 * max(flow[days].max() for _, _, flow in _flows(run)) or 1
    unit = unit_label(run.unit[0])
    for axes, (label, colour, flow) in zip(panels.flat, models, strict=True):
        axes.plot([0, top], [0, top], "--", color=BLACK)
        axes.plot(observed[days], flow[days], ".", color=colour, markersize=4, alpha=0.5)
        axes.set(title=label, xlabel=f"Observed flow, {unit}", xlim=(0, top), ylim=(0, top))
    panels[0, 0].set_ylabel(f"Simulated flow, {unit}")
    reading = (
        f"A dot is a {name_of(period).lower()} day. On the dashed line the model is right, and below it the model gives "
        "too little."
    )
    return Plot(figure, "Observed against simulated flow", reading)


def components(run: Calibration | Study, model: WaterBalanceModel) -> Plot:
    year = run.series.loc[close_up(run)]
    margins = Margins(bottom=0.3, down=0.4)
    figure, panels = blank(5.6, 3, margins=margins, sharex=True, height_ratios=(1, 2, 1))
    rain, flow, stores = panels.flat
    for name, colour, label in (
        ("rain", SKY, "Rain"),
        ("excess", colour_of(model.title), name_of("excess", symbol=True)),
    ):
        if name in year:
            rain.fill_between(year.index, year[name], step="mid", color=colour, linewidth=0, label=label)
    split = ["baseflow", "surface_flow"] if {"baseflow", "surface_flow"} <= set(year) else [model.name]
    parts = (year[split] * run.basin.flow_factor).fillna(0)
    labels = [model.title if part == model.name else name_of(part, symbol=True) for part in parts]
    flow.stackplot(year.index, parts.T, colors=(GREY, colour_of(model.title)), labels=labels)
    flow.plot(year["observed"] * run.basin.flow_factor, color=BLACK, label="Observed")
    for name, colour in (("soil_moisture", colour_of(model.title)), ("snowpack", GREY)):
        if name in year:
            stores.plot(year[name], color=colour, label=name_of(name))
    for axes, label in zip(panels.flat, ("mm/day", flow_label(run.basin.flow_unit), "mm"), strict=True):
        axes.set(ylabel=label, ylim=(0, None), xmargin=0)
        if axes.has_data():
            axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1, 0.95))
    date_axis(stores)
    reading = (
        "Rain or meltwater that the soil cannot hold becomes excess, which leaves quickly as surface flow or slowly as "
        "baseflow. These are the model's estimates, not measurements."
    )
    return Plot(figure, f"{model.title}'s components", reading)


def draw_duration(axes: Any, flow: pd.Series, **look: Any) -> None:
    ranked = np.sort(flow.dropna())[::-1]
    exceeded = 100 * np.arange(1, len(ranked) + 1) / (len(ranked) + 1)
    axes.plot(exceeded[ranked > 0], ranked[ranked > 0], **look)
    axes.set(xlabel="Days on which the flow is exceeded, %", xlim=(0, 100))


def flow_duration(run: Modelled) -> Plot:
    flows, periods = _flows(run), _periods(run)
    figure, panels = blank(3.4, 1, len(periods), margins=Margins(across=0.35), sharey=True)
    for axes, (period, days) in zip(panels.flat, periods.items(), strict=True):
        for label, colour, flow in flows:
            draw_duration(axes, flow.loc[days], color=colour, label=label)
        axes.set_title(f"{name_of(period)} period")
    _, _, reference = flows[0]
    if (reference > 0).any():
        highest = max(flow.max() for _, _, flow in flows)
        panels[0, 0].set_ylim(reference[reference > 0].quantile(0.002) / 3, 1.5 * highest)
        log_scale(panels[0, 0])
    panels[0, 0].set_ylabel(flow_label(run.unit[0]))
    panels[0, 0].legend()
    reading = "Floods are on the left and droughts on the right. A gap between curves shows which flows a model gets wrong."
    return Plot(figure, "Flow-duration curves", reading)


def convergence(run: Calibration, networks: TrainedNetworks | None) -> Plot:
    figure, panels = blank(3.2, 1, 2 if networks else 1, margins=Margins())
    axes = panels[0, 0]
    axes.set(
        title=f"{run.model.title}: runs of the genetic algorithm",
        xlabel="Generation",
        ylabel=OBJECTIVES[run.settings.objective],
    )
    if run.fit.history is not None:
        for _, history in run.fit.history.groupby("run"):
            axes.plot(history["generation"], history["score"], color=colour_of(run.model.title), alpha=0.6)
    if networks:
        axes = panels[0, 1]
        for seed, history in networks.history.groupby("seed"):
            is_central = seed == networks.forecaster.central
            look = {"color": BLUE, "zorder": 3} if is_central else {"color": GREY, "alpha": 0.5}
            axes.plot(history["epoch"], history["loss"], **look)
        axes.set(
            title="Network: the most typical seed in blue",
            xlabel="Epoch",
            ylabel="Mean squared error, scaled flow",
        )
        log_scale(axes)
    reading = "Each line is one start. Lines that flatten at the same level have found equally good fits."
    return Plot(figure, "Convergence", reading)
