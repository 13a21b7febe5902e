"""Which figures each kind of result has, by name."""

from collections.abc import Callable, Iterator
from typing import Any

from hydroke_torch.report import (
    comparison,
    law_section,
    river_plots,
    simulation,
    store_section,
    unit_section,
    verdict_plots,
)
from hydroke_torch.report.style import Plot
from hydroke_torch.results.calibration import Calibration
from hydroke_torch.results.comparison import Comparison
from hydroke_torch.results.examination import Examination
from hydroke_torch.results.physics import Physics
from hydroke_torch.results.simulation import Simulation
from hydroke_torch.results.stores import Stores
from hydroke_torch.results.study import Study
from hydroke_torch.stores.experiments import STORES

MOST_DRAWN, MOST_SCATTERED = 6, 4
_FLUXES = ("surface_flow", "excess")
_UNITS = {"baseflow": "mm/day", "soil_moisture": "mm", "snowpack": "mm"}

Plots = Iterator[tuple[str, Plot]]


def _store_plots(stores: Stores | None) -> Plots:
    for store in STORES:
        if stores and stores.responses["store"].eq(store).any():
            yield f"response_{store}", store_section.response_plot(stores, store)


def _verdict_plots(found: Examination, prefix: str = "", units: dict[str, str] | None = None) -> Plots:
    """Numbered, since a user's name for a component is no file name."""
    findings = found.findings
    yield from _store_plots(found.stores)
    for number, row in enumerate(findings.verdicts.itertuples(), start=1):
        if findings.estimates is not None and row.seeds and row.component not in _FLUXES:
            days = findings.estimates[findings.estimates["component"] == row.component]
            unit = (units or {}).get(row.component, "")
            yield f"{prefix}estimate_{number}", store_section.estimate_plot(days, row.component, unit)
        if findings.controls is not None and row.seeds:
            yield (
                f"{prefix}controls_{number}",
                verdict_plots.against_controls(findings, row.component, row.layer),
            )


def _unit_plots(found: Examination) -> Plots:
    roles = unit_section.shown_roles(found)
    if roles is not None and roles["cost"].notna().all() and found.sensitivities is not None:
        components = found.correlations[unit_section.components(found)]
        last_layer = roles[roles["layer"] == roles["layer"].iloc[-1]]
        drawn = last_layer[last_layer["unit"].isin(last_layer.nlargest(MOST_DRAWN, "cost")["unit"])]
        yield "network", verdict_plots.network_picture(drawn, found.sensitivities, components)
    shown = found.correlations.loc[unit_section.leading_units(found)]
    yield "correlations", unit_section.heat_map(unit_section.leading_columns(found, shown))


def _river_plots(run: Calibration | Study, calibration: Calibration) -> Plots:
    yield "hydrographs", river_plots.hydrographs(run, calibration.model)
    yield "flow_duration", river_plots.flow_duration(run, calibration.model)
    yield "components", river_plots.components(run, calibration.model)


def _law_plots(laws: Physics | None) -> Plots:
    if laws and len(laws.storms):
        yield "storms", law_section.storm_plot(laws)
    if laws and len(laws.recessions):
        yield "recession", law_section.recession_plot(laws)


def _of_examination(found: Examination) -> Plots:
    yield from _verdict_plots(found, units=_UNITS if found.stores else None)
    yield from _law_plots(found.laws)
    yield from _unit_plots(found)


def _of_calibration(calibration: Calibration) -> Plots:
    yield from _river_plots(calibration, calibration)
    if calibration.fit.history is not None:
        yield "convergence", river_plots.convergence(calibration, None)


def _of_study(study: Study) -> Plots:
    yield from _verdict_plots(study.examination, units=_UNITS)
    if study.measured:
        yield from _verdict_plots(study.measured, "measured_")
    yield from _law_plots(study.laws)
    yield from _unit_plots(study.examination)
    for unit in unit_section.leading_units(study.examination, MOST_SCATTERED):
        yield f"scatter_{unit.replace(':', '_')}", unit_section.scatter(study, unit)
    yield from _river_plots(study, study.calibration)
    yield "convergence", river_plots.convergence(study.calibration, study.networks)


def _of_simulation(run: Simulation) -> Plots:
    yield "regimes", simulation.regimes(run)
    yield "hydrographs", simulation.hydrographs(run)


def _of_comparison(run: Comparison) -> Plots:
    if run.verdicts is not None and run.verdicts["effect"].notna().any():
        yield "effects", comparison.effects(run.verdicts)
    yield "hydrographs", comparison.hydrographs(run)


PLOTS: dict[str, Callable[[Any], Plots]] = {
    "Study": _of_study,
    "Calibration": _of_calibration,
    "Examination": _of_examination,
    "Stores": _store_plots,
    "Physics": _law_plots,
    "Simulation": _of_simulation,
    "Comparison": _of_comparison,
}
