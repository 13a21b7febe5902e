"""Which figures each kind of result has, by name."""

from collections.abc import Iterator

from hydroke_torch.report import (
    comparison,
    law_section,
    neuron_section,
    regional,
    river_plots,
    simulation,
    store_network_section,
    store_section,
    verdict_plots,
)
from hydroke_torch.report.style import Plot
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.modelled import Modelled
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.regional import Regional
from hydroke_torch.results.result import Result
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.stores.experiments import STORES

MOST_DRAWN, MOST_SCATTERED = 6, 4
_FLUXES = ("surface_flow", "excess")
_UNITS = {"baseflow": "mm/day", "soil_moisture": "mm", "snowpack": "mm"}

Plots = Iterator[tuple[str, Plot]]


def plots_of(run: Result) -> Plots:
    """Each figure with its name, in the report's order."""
    match run:
        case Study():
            yield from _verdict_plots(run.examination, _UNITS)
            if run.measured:
                yield from _verdict_plots(run.measured, {}, "measured_")
            yield from _law_plots(run.laws)
            if run.water_balance is not None:
                yield "water_balance", store_network_section.fates_by_month(run)
                yield "contents", store_network_section.contents(run)
            yield from _unit_plots(run.examination)
            for unit in neuron_section.leading_units(run.examination, MOST_SCATTERED):
                yield f"scatter_{unit.replace(':', '_')}", neuron_section.scatter(run, unit)
            yield from _river_plots(run)
            yield "convergence", river_plots.convergence(run.calibration, run.networks)
        case Calibration():
            yield from _river_plots(run)
            if run.fit.history is not None:
                yield "convergence", river_plots.convergence(run, None)
        case Examination():
            yield from _verdict_plots(run, _UNITS if run.stores else {})
            yield from _law_plots(run.laws)
            yield from _unit_plots(run)
            if run.series is not None:
                yield from _flow_plots(run)
        case Stores():
            yield from _store_plots(run)
        case Physics():
            yield from _law_plots(run)
        case Regional():
            yield "skill", regional.skill_plot(run)
        case Simulation():
            if run.has_several_runs:
                yield "models", simulation.models_plot(run)
            yield "regimes", simulation.regimes(run)
            yield "hydrographs", simulation.hydrographs(run)
        case Comparison():
            if run.verdicts is not None and run.verdicts["effect"].notna().any():
                yield "effects", comparison.effects(run.verdicts)
            yield "hydrographs", comparison.hydrographs(run)


def _store_plots(stores: Stores | None) -> Plots:
    for store in STORES:
        if stores and stores.responses["store"].eq(store).any():
            yield f"response_{store}", store_section.response_plot(stores, store)


def _verdict_plots(found: Examination, units: dict[str, str], prefix: str = "") -> Plots:
    """The figures of each component, numbered, since a user's name for one is no file name."""
    findings = found.findings
    yield from _store_plots(found.stores)
    for number, row in enumerate(findings.verdicts.itertuples(), start=1):
        if findings.estimates is not None and row.seeds and row.component not in _FLUXES:
            days = findings.estimates[findings.estimates["component"] == row.component]
            unit = units.get(row.component, "")
            yield f"{prefix}estimate_{number}", store_section.estimate_plot(days, row.component, unit)
        if findings.controls is not None and row.seeds:
            plot = verdict_plots.against_controls(findings, row.component, row.layer)
            yield f"{prefix}controls_{number}", plot


def _unit_plots(found: Examination) -> Plots:
    if found.correlations.empty:
        return
    roles = neuron_section.shown_roles(found)
    if roles is not None and roles["cost"].notna().all() and found.sensitivities is not None:
        components = found.correlations[neuron_section.components(found)]
        last_layer = roles[roles["layer"] == roles["layer"].iloc[-1]]
        drawn = last_layer[last_layer["unit"].isin(last_layer.nlargest(MOST_DRAWN, "cost")["unit"])]
        yield "network", verdict_plots.network_picture(drawn, found.sensitivities, components)
    shown = found.correlations.loc[neuron_section.leading_units(found)]
    yield "correlations", neuron_section.heat_map(neuron_section.leading_columns(found, shown))


def _flow_plots(run: Modelled) -> Plots:
    yield "hydrographs", river_plots.hydrographs(run)
    yield "flow_duration", river_plots.flow_duration(run)


def _river_plots(run: Calibration | Study) -> Plots:
    yield from _flow_plots(run)
    yield "components", river_plots.components(run, run.calibrations[0].model)


def _law_plots(laws: Physics | None) -> Plots:
    if laws and len(laws.storms):
        yield "storms", law_section.storm_plot(laws)
    if laws and len(laws.recessions):
        yield "recession", law_section.recession_plot(laws)
