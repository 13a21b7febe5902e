"""Figures of the hidden units."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hydroke_torch.report.style import BLUE, GREEN, Margins, Plot, blank, name_of, unit_label

if TYPE_CHECKING:
    from hydroke_torch.study.result import Study

PAPER_COMPONENTS = ("surface_flow", "baseflow", "excess")


def heat_map(correlations: pd.DataFrame) -> Plot:
    figure, panels = blank(1.3 + 0.36 * len(correlations))
    axes = panels[0, 0]
    image = axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), r in np.ndenumerate(correlations.to_numpy()):
        text = "–" if np.isnan(r) else f"{r:.2f}"
        axes.text(column, row, text, ha="center", va="center", color="white" if abs(r) > 0.6 else "black")
    labels = [name_of(name).replace(" ", "\n") for name in correlations]
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(correlations)), correlations.index)
    figure.colorbar(image, label="r")
    reading = (
        "Red: the neuron rises with that series on test days. Blue: it falls. A dash marks a constant neuron."
    )
    return Plot(figure, "Correlation heat map", reading)


def scatter(study: Study, unit: str) -> Plot:
    """The paper's 3 × 3 figure: one neuron against six inputs and three components."""
    days = study.series.index[study.series["period"] == "test"]
    inputs = study.inputs
    strongest = (
        study.networks.training_correlations.loc[unit, inputs.columns].abs().fillna(0).nlargest(6).index
    )
    table = inputs.loc[days, inputs.columns.isin(strongest)].join(study.series.filter(PAPER_COMPONENTS))
    rows = -(-table.shape[1] // 3)
    figure, panels = blank(
        2.15 * rows, rows, 3, margins=Margins(left=0.7, across=0.25, down=0.75), sharey=True
    )
    for axes, (name, values) in zip(panels.flat, table.items(), strict=False):
        label = name_of(name, symbol=True)
        if name.startswith("Q(") or name in ("surface_flow", "baseflow"):
            values, label = values * study.basin.flow_factor, f"{label}, {unit_label(study.basin.flow_unit)}"
        elif name.startswith("P(") or name == "excess":
            label += ", mm/day"
        colour = GREEN if name in PAPER_COMPONENTS else BLUE
        axes.plot(values, study.activations.loc[days, unit], ".", markersize=2, alpha=0.4, color=colour)
        r = study.correlations.loc[unit, name]
        axes.set_title("r undefined" if np.isnan(r) else f"r = {r:.2f}", y=1)
        axes.set_xlabel(label)
        axes.locator_params(nbins=4)
    for axes in panels[:, 0]:
        axes.set_ylabel(unit)
    for axes in panels.flat[table.shape[1] :]:
        axes.set_visible(False)
    reading = "A dot is a test day, against an input (blue) or a component (green). A narrow band is a close relation."
    return Plot(figure, f"{unit} against the inputs and the paper's three components", reading)
