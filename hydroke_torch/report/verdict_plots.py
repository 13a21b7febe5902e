"""The answer in pictures: trained networks against their controls, and the network with its roles."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hydroke_torch.probes.ablation import NO_ROLE
from hydroke_torch.report.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    Margins,
    Plot,
    blank,
    name_of,
)
from hydroke_torch.verdict.evidence import MAIN
from hydroke_torch.verdict.judging import Findings

ROLE_COLOURS = {
    "rising limb": ORANGE,
    "crest": PINK,
    "falling limb": SKY,
    "low flow": GREEN,
    NO_ROLE: "#d5d9de",
}
_PANELS = {"r2": "R² from all neurons", "joint_r2": "R² from the neurons, the forecast and the season"}
_TESTS = {"r2": "beats_untrained", "joint_r2": "beats_forecast"}
MOST_COMPONENTS = 12


def draw_against_controls(axes: Any, findings: Findings, verdicts: pd.DataFrame, score: str) -> None:
    """A row for each of the `verdicts`: a dot for each trained network, and a bar for the untrained ones."""
    evidence, controls = findings.evidence[findings.evidence["yardstick"] == MAIN], findings.controls
    for place, row in enumerate(verdicts.itertuples()):
        own = evidence[(evidence["component"] == row.component) & (evidence["layer"] == row.layer)]
        passes = own["tracked"] & own[_TESTS[score]]
        for seeds, fill in ((own[passes], BLUE), (own[~passes], "white")):
            if len(seeds):
                look = {
                    "color": BLUE,
                    "markerfacecolor": fill,
                    "markersize": 5,
                    "clip_on": False,
                    "zorder": 3,
                }
                axes.plot(seeds[score].clip(lower=0), np.full(len(seeds), place), "o", **look)
        if controls is not None:
            is_own = (controls["component"] == row.component) & (controls["layer"] == row.layer)
            kinds = controls[is_own & (controls["score"] == score)]
            ends = np.clip([kinds["low"].min(), kinds["high"].max()], 0, 1)
            axes.plot(ends, [place, place], color=GREY, alpha=0.6, linewidth=11, solid_capstyle="butt")
        if score == "joint_r2":
            axes.plot(max(row.forecast_r2, 0), place, "|", color=BLACK, markersize=16, zorder=4)
    axes.set_yticks(range(len(verdicts)), [name_of(name)[:16] for name in verdicts["component"]])
    axes.set(xlim=(0, 1), ylim=(len(verdicts) - 0.4, -0.6), xlabel=_PANELS[score])


def beyond_the_forecast(findings: Findings) -> Plot:
    verdicts = findings.verdicts[findings.verdicts["seeds"] > 0].head(MOST_COMPONENTS)
    figure, panels = blank(0.9 + 0.3 * len(verdicts), margins=Margins(left=1.4, top=0.1))
    draw_against_controls(panels[0, 0], findings, verdicts, "joint_r2")
    reading = (
        "How well each component can be read on test days. The black tick is what the forecast and the season give alone. "
        "Blue dots add the neurons of each trained network, and the grey bar those of untrained ones. "
        "A filled dot clearly beats both."
    )
    return Plot(figure, "What the neurons add to the forecast", reading)


def _column(count: int) -> np.ndarray:
    return 1 - (np.arange(count) + 0.5) / count


def _link(axes: Any, start: tuple, end: tuple, share: float, colour: str) -> None:
    along = np.linspace(0, 1, 30)
    x = start[0] + (end[0] - start[0]) * along
    y = start[1] + (end[1] - start[1]) * (3 - 2 * along) * along**2
    axes.plot(x, y, color=colour, linewidth=0.4 + 4.5 * share, alpha=0.2 + 0.55 * share, zorder=1)


def network_picture(roles: pd.DataFrame, sensitivities: pd.DataFrame, correlations: pd.DataFrame) -> Plot:
    """Inputs, neurons and flow, linked by their strengths. `roles` holds the units to draw, of one network."""
    strength, sign = (
        sensitivities.pivot_table(values, "unit", "input", sort=False, dropna=False)
        .reindex(roles["unit"])
        .fillna(0)
        for values in ("strength", "mean")
    )
    inputs = strength.columns[strength.columns.isin(strength.sum().nlargest(10).index)]
    figure, panels = blank(max(3.8, 0.75 * len(roles) + 0.9))
    axes = panels[0, 0]
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    left, middle, card, right = 0.08, 0.42, 0.73, 0.95
    for name, y in zip(inputs, _column(len(inputs)), strict=True):
        box = {"boxstyle": "round,pad=0.45", "facecolor": "#eef1f5", "edgecolor": GREY}
        axes.text(left, y, name[:14], ha="right", va="center", bbox=box, fontsize=10)
    largest = max(roles["cost"].max(), 1e-9)
    for (_, unit), y in zip(roles.iterrows(), _column(len(roles)), strict=True):
        name, colour = unit["unit"], ROLE_COLOURS[unit["role"]]
        for source, source_y in zip(inputs, _column(len(inputs)), strict=True):
            share = strength.loc[name, source] / max(strength.loc[name].max(), 1e-12)
            _link(axes, (left, source_y), (middle, y), share, BLUE if sign.loc[name, source] >= 0 else RED)
        axes.plot([middle, card], [y, y], color=colour, linewidth=40, alpha=0.22, solid_capstyle="butt")
        _link(axes, (card, y), (right, 0.5), max(unit["cost"], 0) / largest, "#444444")
        axes.plot(middle, y, "o", markersize=40, color=colour, markeredgecolor="white")
        axes.text(middle, y, name.rpartition(".")[2][-5:], ha="center", va="center", weight="bold")
        r = correlations.loc[name].dropna()
        nearest = "Constant"
        if len(r):
            component = r.abs().idxmax()
            nearest = f"Nearest: {name_of(component).lower()[:18]}, r = {r[component]:z.2f}"
        role = "No role" if unit["role"] == NO_ROLE else unit["role"].capitalize()
        write = partial(axes.annotate, textcoords="offset points")
        write(role, (middle, y), xytext=(26, 0), va="bottom", weight="bold", fontsize=10)
        write(f"worth {unit['cost']:z.2f} NSE", (card, y), xytext=(-8, 1), ha="right", va="bottom")
        write(nearest, (middle, y), xytext=(26, -3), va="top")
    axes.plot(right, 0.5, "o", markersize=44, color="#26303b", clip_on=False)
    axes.text(right, 0.5, "Flow", ha="center", va="center", color="white", weight="bold")
    handles = [
        Line2D([], [], color=BLUE, linewidth=3, label="Input raises the neuron"),
        Line2D([], [], color=RED, linewidth=3, label="Input lowers it"),
        Patch(color="none", label="Role: the part of the hydrograph that suffers most without the neuron"),
    ]
    figure.legend(handles=handles, ncols=3, loc="outside lower center")
    reading = (
        "Thicker lines are stronger responses. A neuron's worth is the NSE lost when it is held at its mean. "
        "The nearest component is only a correlation, which untrained neurons may have too."
    )
    return Plot(figure, "What each neuron does", reading)
