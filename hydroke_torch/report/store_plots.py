"""One component at a time: the network's response beside the model's, and the probe's estimate."""

import numpy as np
import pandas as pd

from hydroke_torch.report.style import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    SKY,
    Margins,
    Plot,
    blank,
    date_axis,
    name_of,
)

SHOWN_YEARS = 4


def response(pairs: pd.DataFrame, component: str, store: str, reproduced: float) -> Plot:
    figure, panels = blank(3.3, width=4.2, margins=Margins(left=0.72, right=0.1))
    axes = panels[0, 0]
    for rainless, colour, label in ((False, BLUE, "Real rain follows"), (True, ORANGE, "No rain follows")):
        own = pairs[pairs["rainless"] == rainless]
        axes.plot(own["model"], own["network"], ".", markersize=3.5, alpha=0.55, color=colour, label=label)
    reach = 1.05 * max(np.abs(pairs[["model", "network"]].to_numpy()).max(), 1e-9)
    axes.axline((0, 0), slope=1, color="#222222", linestyle="--", label="A perfect copy")
    axes.axline((0, 0), slope=reproduced, color=GREEN, linewidth=1.8, label=f"The network: {reproduced:z.0%}")
    axes.axhline(0, color=GREY, label="No such memory")
    axes.set(
        title=f"Response to another past: {store}",
        xlabel="Change in the model's flow, √(mm/day)",
        ylabel="Change in the network's flow",
        xlim=(-reach, reach),
        ylim=(-reach, reach),
    )
    axes.locator_params(nbins=5)
    axes.legend(
        loc="upper left",
        fontsize=7.5,
        handlelength=1.4,
        markerscale=2,
        borderpad=0.2,
        frameon=True,
        edgecolor="none",
        framealpha=0.85,
    )
    return Plot(figure, f"{name_of(component)}: the network's response against the model's", "")


def estimate(days: pd.DataFrame, component: str, unit: str, beside_response: bool) -> Plot:
    series = days.set_index("date")[["value", "estimate"]]
    series = series.loc[: series.index[0] + pd.Timedelta(days=365 * SHOWN_YEARS)]
    step = series.index.diff().median()
    breaks = series.index[1:][series.index.diff()[1:] > 3 * step] - step
    series = series.reindex(series.index.union(breaks))  # no line across a gap
    figure, panels = (
        blank(3.3, width=5.8, margins=Margins())
        if beside_response
        else blank(2.2, margins=Margins(bottom=0.3))
    )
    axes = panels[0, 0]
    axes.plot(series["estimate"], color=SKY, linewidth=1.2, label="Read from the neurons")
    axes.plot(series["value"], color=COLOURS["observed"], linewidth=0.9, label=name_of(component)[:30])
    axes.set(title="On test days", ylabel=unit, xmargin=0)
    date_axis(axes)
    axes.legend(handles=axes.lines[::-1], ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    return Plot(figure, f"{name_of(component)} and the probe's estimate", "")
