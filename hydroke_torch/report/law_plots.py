"""The laws of water at a glance: added flow against added rain, and the drought's recession."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hydroke_torch.analysis.laws.rules import SETTLING_DAYS
from hydroke_torch.report.law_tables import titles
from hydroke_torch.report.style import (
    Margins,
    Plot,
    blank,
    date_axis,
    log_scale,
    model_colours,
    unit_label,
)

if TYPE_CHECKING:
    from hydroke_torch.study.physics import Physics

MOST_SHARE_DRAWN = 2.0


def colours(laws: Physics) -> dict[str, str]:
    return model_colours(laws.models["model"])


def draw_storms(axes: Any, laws: Physics) -> None:
    largest = laws.storms["added_rain"].max()
    axes.plot([0, largest], [0, largest], "--", color="#222222", label="All of it runs off", zorder=3)
    for model, storms in laws.storms.groupby("model", sort=False):
        spread = storms.groupby("added_rain")["added_flow"].quantile([0.05, 0.5, 0.95]).unstack()
        rain, (low, middle, high) = [0, *spread.index], (np.r_[0, spread[column]] for column in spread)
        axes.fill_between(rain, low, high, color=colours(laws)[model], alpha=0.2, linewidth=0)
        axes.plot(
            rain,
            middle,
            "o-",
            color=colours(laws)[model],
            markersize=4,
            markevery=slice(1, None),
            label=titles(laws)[model],
        )
    lowest = laws.storms["added_flow"].quantile(0.02)
    axes.set(
        xlabel="Rain added on one day, mm", ylabel="Flow added over 180 days, mm", xlim=(0, 1.03 * largest)
    )
    axes.set_ylim(min(0, max(lowest, -0.5 * largest)), 1.15 * largest)
    axes.legend(loc="upper left")


def storms(laws: Physics) -> Plot:
    figure, panels = blank(3.5, 1, 2, margins=Margins(right=0.25))
    large, small = panels.flat
    draw_storms(large, laws)
    large.set_title("Storms of up to three times the wettest day")
    smallest = laws.storms[laws.storms["added_rain"] == laws.storms["added_rain"].iloc[0]]
    for model, own in smallest.groupby("model", sort=False):
        ranked = np.sort(own["added_flow"] / own["added_rain"])
        small.plot(np.linspace(0, 1, len(ranked)), ranked, color=colours(laws)[model], linewidth=1.6)
    small.axhline(1, linestyle="--", color="#222222")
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
        "On the left, lines are medians and bands hold 90% of the trials."
    )
    return Plot(figure, "Added flow against added rain", reading)


def draw_recession(axes: Any, laws: Physics) -> None:
    for (model, seed), run in laws.recessions.groupby(["model", "seed"], sort=False):
        label = titles(laws)[model] if seed == 0 else None
        axes.plot(
            run["date"], run["flow"] * laws.flow_factor, color=colours(laws)[model], label=label, alpha=0.8
        )
    flows = laws.recessions["flow"] * laws.flow_factor
    if flows.min() > 1e-3 * flows.max() > 0:
        log_scale(axes)
    else:
        days = laws.recessions.groupby(["model", "seed"]).cumcount()
        axes.set_ylim(min(flows.min(), 0), 1.3 * flows[days >= SETTLING_DAYS - 1].max() or None)
    axes.set(ylabel=f"Flow, {unit_label(laws.flow_unit)}", xmargin=0)
    date_axis(axes)
    axes.legend(loc="best")


def recession(laws: Physics) -> Plot:
    figure, panels = blank(2.8, margins=Margins(top=0.12, bottom=0.3))
    draw_recession(panels[0, 0], laws)
    first = laws.recessions["date"].iloc[0].date()
    reading = (
        f"The rain stops on {first} for 180 days. After the first week, every line should only fall. "
        "A network has a line for each seed. If any drought breaks the law, the worst is shown."
    )
    return Plot(figure, "The recession in a drought", reading)
