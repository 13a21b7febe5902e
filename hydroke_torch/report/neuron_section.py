"""A report's tables and figures of the hidden units. Of a large network they show the leading few."""

import math
import re

import numpy as np
import pandas as pd

from hydroke_torch.probes.ablation import PHASES
from hydroke_torch.report.answer import store_title
from hydroke_torch.report.style import BLUE, GREEN, Margins, Plot, blank, name_of, unit_label
from hydroke_torch.report.tables import between, number, numbers, significant
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.study import Study
from hydroke_torch.stores.wording import millimetres
from hydroke_torch.verdict.evidence import INPUT, MAIN

MOST_UNITS = 16
PAPER_COMPONENTS = ("surface_flow", "baseflow", "excess")


def components(found: Examination) -> list[str]:
    """The components that have a series. A store that the yardstick lacks has only a verdict."""
    return [name for name in found.verdicts["component"] if name in found.correlations]


def leading_units(found: Examination, most: int = MOST_UNITS) -> pd.Index:
    """All units of a small network. Of a large one, the best matches to each component in turn."""
    return _leading(found.correlations[components(found)].fillna(0), most).index


def _leading(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rows that are largest in each column in turn, in their own order."""
    place = table.abs().rank(ascending=False, method="first").min(axis=1)
    return table[table.index.isin(place.nsmallest(most).index)]


def leading_columns(found: Examination, table: pd.DataFrame) -> pd.DataFrame:
    """The components, and up to eight inputs."""
    inputs = table.drop(columns=components(found)).abs().max().fillna(0).nlargest(8).index
    return table.loc[:, table.columns.isin([*inputs, *components(found)])]


def correlations(found: Examination, table: pd.DataFrame, controls: bool = False) -> pd.DataFrame:
    text = leading_columns(found, table.loc[leading_units(found)]).map(number)
    evidence = found.findings.evidence
    evidence = evidence[evidence["yardstick"].isin([MAIN, INPUT]) & (evidence["seed"] == found.shown)]
    if controls and evidence["untrained_r_high"].notna().any():
        for layer, rows in evidence.groupby("layer", sort=False):
            rows = rows.drop_duplicates("component").set_index("component")
            suffix = f", {layer}" if evidence["layer"].nunique() > 1 else ""
            text.loc[f"Best neuron, |r|{suffix}"] = numbers(rows["r"].abs())
            text.loc[f"Best untrained{suffix}"] = between(rows["untrained_r_low"], rows["untrained_r_high"])
    text = text.fillna("–").rename(columns=lambda name: name_of(name, symbol=True))
    return text.rename_axis("Neuron").reset_index(allow_duplicates=True)


def shown_roles(found: Examination) -> pd.DataFrame | None:
    roles = found.findings.roles
    return None if roles is None else roles[roles["seed"] == found.shown]


def roles(found: Examination) -> pd.DataFrame:
    table = shown_roles(found)
    assert table is not None
    table = table.nlargest(MOST_UNITS, "cost").sort_index()
    costs = {name.capitalize(): numbers(table[name]) for name in PHASES}
    return pd.DataFrame(
        {"Neuron": table["unit"], "Role": table["role"], "All days": numbers(table["cost"]), **costs}
    )


def sensitivities(found: Examination) -> pd.DataFrame:
    assert found.sensitivities is not None
    table = found.sensitivities.pivot_table("mean", "unit", "input", sort=False, dropna=False)
    table = table.reindex([*leading_units(found), "output"])
    table = table.loc[:, table.columns.isin(table.abs().max().nlargest(10).index)]
    return table.map(number).rename_axis("Response of").reset_index(allow_duplicates=True)


def neurons(study: Study) -> pd.DataFrame:
    table, unit = study.neurons.loc[leading_units(study.examination)], unit_label(study.basin.flow_unit)
    return pd.DataFrame(
        {
            "Neuron": table.index.to_series(),
            **{name.capitalize(): numbers(table[name], 3) for name in ("min", "mean", "max", "std")},
            f"Mean contribution, {unit}": significant(table["mean_contribution"] * study.basin.flow_factor),
            f"Largest, {unit}": significant(table["max_contribution"] * study.basin.flow_factor),
        }
    )


def seed_of_carriers(found: Examination) -> int:
    """The seed that the other tables of units show, if it was tested, and otherwise the first that was."""
    assert found.findings.carriers is not None
    tested = found.findings.carriers["seed"]
    return found.shown if tested.eq(found.shown).any() else tested.iloc[0]


def carriers(found: Examination) -> pd.DataFrame | None:
    """Each unit's part in each store's effect, beside its correlation with that store's component."""
    table = found.findings.carriers
    if table is None or found.stores is None:
        return None
    table = table[table["seed"] == seed_of_carriers(found)]
    shares = table.pivot_table("effect", "unit", "component", sort=False)
    shown = _leading(shares, MOST_UNITS)
    rows = [shown, shares.sum().to_frame("All together").T]
    if len(shown) < len(shares):
        rows.insert(1, shares.drop(shown.index).sum().to_frame(f"The other {len(shares) - len(shown)}").T)
    shares, columns = pd.concat(rows), {}
    owners = set(table.loc[table["own"], ["component", "unit"]].itertuples(index=False, name=None))
    for component, share in shares.items():
        marks = ["its own: " if (component, unit) in owners else "" for unit in shares.index]
        depths = share.apply(millimetres, storm_mm=found.stores.storm_mm)
        columns[f"{store_title(component)}, mm"] = marks + depths
        if component in found.correlations and seed_of_carriers(found) == found.shown:
            r = found.correlations[component].reindex(shares.index)
            columns[f"r with {name_of(component, capital=False)}"] = numbers(r)
    return pd.DataFrame(columns).rename_axis("Neuron").reset_index(allow_duplicates=True)


def heat_map(correlations: pd.DataFrame) -> Plot:
    figure, panels = blank(1.3 + 0.36 * len(correlations))
    axes = panels[0, 0]
    image = axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), r in np.ndenumerate(correlations.to_numpy()):
        text = "–" if np.isnan(r) else f"{r:.2f}"
        axes.text(column, row, text, ha="center", va="center", color="white" if abs(r) > 0.6 else "black")
    labels = [re.sub("[ _]", "\n", name_of(name)) for name in correlations]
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
    training_r = study.networks.training_correlations.loc[unit, inputs.columns]
    strongest = training_r.abs().fillna(0).nlargest(6).index
    table = inputs.loc[days, inputs.columns.isin(strongest)].join(study.series.filter(PAPER_COMPONENTS))
    rows, margins = math.ceil(table.shape[1] / 3), Margins(left=0.7, across=0.25, down=0.75)
    figure, panels = blank(2.15 * rows, rows, 3, margins=margins, sharey=True)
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
