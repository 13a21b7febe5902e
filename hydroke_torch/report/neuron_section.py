"""A report's tables and figures of the hidden units. Of a large network they show the leading few."""

import re
from typing import Any

import numpy as np
import pandas as pd

from hydroke_torch.probes.ablation import PHASES
from hydroke_torch.report.style import (
    BLUE,
    Margins,
    Plot,
    blank,
    name_of,
    store_name,
    store_title,
    unit_label,
)
from hydroke_torch.report.tables import between, number, numbers, percentages, significant
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.study import Study
from hydroke_torch.verdict.evidence import INPUT, MAIN
from hydroke_torch.verdict.rules import LEARNED, UNDETERMINED

MOST_UNITS = 16
PAPER_COMPONENTS = ("surface_flow", "baseflow", "excess")
PAPER_BEST_R = {"surface_flow": 0.80, "baseflow": 0.83}
"""Vidyarthi & Jain's, for the Kentucky River at Lock 14."""
MOST_SCATTERED = 4


def components(found: Examination) -> list[str]:
    """The components that have a series. A store that the yardstick lacks has only a verdict."""
    return [name for name in found.verdicts["component"] if name in found.correlations]


def leading_units(found: Examination) -> pd.Index:
    """All units of a small network. Of a large one, the best matches to each component in turn."""
    return _leading(found.correlations[components(found)].fillna(0), MOST_UNITS).index


def _leading(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """The rows that are largest in each column in turn, in their own order."""
    place = table.abs().rank(ascending=False, method="first").min(axis=1)
    return table[table.index.isin(place.nsmallest(most).index)]


def leading_columns(found: Examination, table: pd.DataFrame) -> pd.DataFrame:
    """The components, and up to eight inputs."""
    inputs = table.drop(columns=components(found)).abs().max().fillna(0).nlargest(8).index
    return table.loc[:, table.columns.isin([*inputs, *components(found)])]


def best_neurons(found: Examination) -> pd.DataFrame:
    """The verdicts on the components that were probed, with the shown seed's best neuron and its own `r`.

    Every table and sentence takes that correlation from `found.correlations`, so that it has one value on a page.
    """
    evidence = found.findings.evidence
    own = found.verdicts[["component", "layer"]].merge(evidence[evidence["yardstick"] == MAIN])
    each = own["r"].abs().groupby(own["component"])
    shown = own[own["seed"] == found.shown].set_index("component")
    r = [found.correlations[name].get(unit, np.nan) for name, unit in shown["unit"].items()]
    best = shown[["unit", "untrained_r_low", "untrained_r_high"]].assign(
        r=r, r_least=each.min(), r_most=each.max()
    )
    verdicts = found.verdicts.drop(columns=["r", "untrained_r_low", "untrained_r_high"])
    return verdicts.join(best, on="component", how="inner")


def following(found: Examination) -> pd.DataFrame:
    """For each component: its best neuron, and how many seeds pass each test of all the neurons together."""
    best = best_neurons(found)
    has_controls, is_judged = best["untrained_r_high"].notna(), best["probe_verdict"] != UNDETERMINED

    def of_seeds(count: str, is_tested: Any = True) -> pd.Series:
        several = best[count].astype(str) + " of " + best["seeds"].astype(str)
        cells = several.where(best["seeds"] > 1, best[count].map({0: "no", 1: "yes"}))
        return cells.where(is_judged & is_tested, "–")

    return pd.DataFrame(
        {
            "Component": best["component"].map(name_of),
            "Best neuron": best["unit"],
            "Its r": numbers(best["r"]),
            "|r|, range over seeds": between(best["r_least"], best["r_most"]).where(best["seeds"] > 1, "–"),
            "|r|, best untrained": between(best["untrained_r_low"], best["untrained_r_high"]),
            "Seeds that follow it": of_seeds("seeds_tracked"),
            "and beat untrained ones": of_seeds("seeds_beats_untrained", has_controls),
            "and add to the forecast": of_seeds("seeds_beats_forecast", has_controls),
        }
    )


def correlations(found: Examination, table: pd.DataFrame, controls: bool = False) -> pd.DataFrame:
    text = leading_columns(found, table.loc[leading_units(found)]).map(number)
    evidence = found.findings.evidence
    evidence = evidence[evidence["yardstick"].isin([MAIN, INPUT]) & (evidence["seed"] == found.shown)]
    if controls and evidence["untrained_r_high"].notna().any():
        for layer, rows in evidence.groupby("layer", sort=False):
            rows = rows.drop_duplicates("component").set_index("component")
            suffix = f", {layer}" if evidence["layer"].nunique() > 1 else ""
            text.loc[f"|r|, best untrained{suffix}"] = between(
                rows["untrained_r_low"], rows["untrained_r_high"]
            )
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
    """Each unit's portion of each store's effect, beside its correlation with that store's component."""
    table = found.findings.carriers
    if table is None or found.stores is None:
        return None
    table = table[table["seed"] == seed_of_carriers(found)]
    portions = table.pivot_table("portion", "unit", "component", sort=False)
    shown, columns = _leading(portions, MOST_UNITS), {}
    owners = set(table.loc[table["own"], ["component", "unit"]].itertuples(index=False, name=None))
    for component, portion in shown.items():
        marks = ["its own: " if (component, unit) in owners else "" for unit in shown.index]
        columns[f"{store_title(component)}, portion"] = marks + percentages(portion)
        if component in found.correlations and seed_of_carriers(found) == found.shown:
            r = found.correlations[component].reindex(shown.index)
            columns[f"r with {name_of(component, capital=False)}"] = numbers(r)
    return pd.DataFrame(columns).rename_axis("Neuron").reset_index(allow_duplicates=True)


def ownership(found: Examination) -> list[str]:
    """Sentences on whether any one neuron can be called a store's own."""
    carriers = found.findings.carriers
    if carriers is None or found.stores is None or not found.verdicts["verdict"].eq(LEARNED).any():
        return []
    owners = carriers[carriers["own"]]
    seeds = int(found.stores.table["seeds"].iloc[0])
    if owners.empty:
        return ["No single neuron was shown to carry a store."]
    sentences = []
    for component, rows in owners.groupby("component", sort=False):
        shown = rows["unit"][rows["seed"] == found.shown]
        who = shown.iloc[0] if len(shown) else "One neuron"
        store = store_name(component)
        if seeds == 1:
            sentences.append(f"{who} can be called {store}'s own neuron.")
        elif 2 * len(rows) > seeds:
            sentences.append(
                f"{who} can be called {store}'s own: {len(rows)} of {seeds} seeds have such a neuron."
            )
        else:
            sentences.append(
                f"Only {len(rows)} of {seeds} seeds give {store} a neuron of its own, so that does not recur."
            )
    if owners["component"].nunique() < carriers["component"].nunique():
        sentences.append("No other store has a neuron of its own.")
    return sentences


def heat_map(correlations: pd.DataFrame) -> Plot:
    figure, panels = blank(0.7 + 0.34 * len(correlations), margins=Margins(left=1.2, top=0.1, bottom=0.55))
    axes = panels[0, 0]
    axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), r in np.ndenumerate(correlations.to_numpy()):
        text = "–" if np.isnan(r) else f"{r:z.2f}"
        axes.text(column, row, text, ha="center", va="center", color="white" if abs(r) > 0.6 else "black")
    labels = [re.sub("[ _]", "\n", name_of(name)) for name in correlations]
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(correlations)), correlations.index)
    reading = (
        "Red: the neuron rises with that series on test days. Blue: it falls. A dash marks a constant neuron."
    )
    return Plot(figure, "Correlation heat map", reading)


def scatter(study: Study, of_inputs: bool) -> Plot:
    """The paper's scatter plots: a row for each leading neuron, against up to six inputs or against the components."""
    days = study.series.index[study.series["period"] == "test"]
    own = components(study.examination)
    own = [name for name in PAPER_COMPONENTS if name in own] or own
    units = _leading(study.correlations[own].fillna(0), MOST_SCATTERED).index
    if of_inputs:
        inputs = study.inputs
        strongest = (
            study.networks.training_correlations.loc[units, inputs.columns].abs().max().fillna(0).nlargest(6)
        )
        table, what = inputs.loc[days, inputs.columns.isin(strongest.index)], "the inputs"
    else:
        table, what = study.series.loc[days, own], f"{study.calibration.model.title}'s components"
    margins = Margins(left=0.7, top=0.28, across=0.25, down=0.3)
    figure, panels = blank(0.5 + 1.5 * len(units), len(units), table.shape[1], margins=margins, sharey="row")
    for column, (name, values) in zip(panels.T, table.items(), strict=True):
        label, factor = _label_and_factor(name, study)
        for axes, unit in zip(column, units, strict=True):
            axes.plot(
                values * factor, study.activations.loc[days, unit], ".", markersize=2, alpha=0.4, color=BLUE
            )
            r = study.correlations.loc[unit, name]
            axes.set_title("r undefined" if np.isnan(r) else f"r = {r:z.2f}", fontsize="medium")
            axes.locator_params(nbins=3)
            axes.xaxis.set_visible(axes is column[-1])
        column[-1].set_xlabel(label)
    for axes, unit in zip(panels[:, 0], units, strict=True):
        axes.set_ylabel(unit)
    reading = "A row is a neuron, and a dot is a test day. A narrow band is a close relation."
    return Plot(figure, f"The neurons against {what}", reading)


def _label_and_factor(name: str, study: Study) -> tuple[str, float]:
    label, (unit, factor) = name_of(name, symbol=True), study.unit
    if name.startswith("Q(") or name in ("surface_flow", "baseflow"):
        return f"{label}, {unit_label(unit)}", factor
    return f"{label}, mm/day" if name.startswith(("P(", "ET(")) or name == "excess" else label, 1
